"""Temporal segment networks (Wang et al., 2016)."""

from collections import defaultdict
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from dovf.data.drawing import Segments
from dovf.errors import InputError, require_positive
from dovf.inputs import Input
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier
from dovf.models.consensus import HEADS, Consensus
from dovf.motion.flow import FlowMethod

SCALES = (1.0, 0.875, 0.75, 0.66)


class TSN(VideoClassifier):
    """An image network on a snippet of each segment of a video, with a loss on their consensus.

    Args:
        backbone: A timm model, `bninception` or `vgg16`. By default that of the weights file,
            or ResNet-18.
        weights: To start from: `pretrained`, `random`, a file that dovf wrote, or a published file
            or URL with its `layout`.
        layout: The project whose format a published file is in.
        options: Keywords of the backbone's constructor.
        modality: `rgb` frames, stacks of `flow` fields, or stacks of `rgb_diff` differences.
        length: How many make a snippet. By default 1 frame, or 5 fields or differences.
        segments: Snippets a video. One gives the original two-stream network.
        consensus: The `mean` or `max` of the snippets' logits; or one classifier on `parts_max`,
            the maxima of their pooled features in three temporal parts, or on the compact
            `bilinear` pooling of the product of their last maps.
        size: Side of the crop that the network sees.
        resize: The frame that it is cut from: a short side, or [width, height].
        flow: The optical flow method.
        bound: Flow is clipped to so many pixels either way.
        warped: Whether the camera's motion is taken out of the flow.
        mirror: Whether half of the crops are mirrored. Turn it off if left and right matter.
        partial_bn: Whether every batch norm but the first is frozen.
        dropout: Before the classifier.
        lr: The learning rate of weights. Biases get twice that.
        optimizer: `sgd`, as published, or `adamw`, which learns more in a short training.
        momentum: Of SGD.
        weight_decay: On weights only, not on biases or norms.
        milestones: When the rate is multiplied by `gamma`; or `cosine`, for a smooth decay.
        gamma: That factor.
        interval: Whether milestones count `epoch`s or optimiser `step`s.
    """

    default_backbone = "resnet18.a1_in1k"
    head_std = 0.001

    def __init__(
        self,
        backbone: str | None = None,
        weights: str = "pretrained",
        layout: str | None = None,
        options: dict[str, Any] | None = None,
        modality: Literal["rgb", "flow", "rgb_diff"] = "rgb",
        length: int | None = None,
        segments: int = 3,
        consensus: Literal["mean", "max", "parts_max", "bilinear"] = "mean",
        size: int = 224,
        resize: int | list[int] = 256,
        flow: FlowMethod = "tvl1",
        bound: float = 20.0,
        warped: bool = False,
        mirror: bool = True,
        partial_bn: bool = True,
        dropout: float = 0.8,
        lr: float = 0.001,
        optimizer: Literal["sgd", "adamw"] = "sgd",
        momentum: float = 0.9,
        weight_decay: float = 5e-4,
        milestones: list[int] | Literal["cosine"] | None = None,
        gamma: float = 0.1,
        interval: Literal["epoch", "step"] = "epoch",
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        require_positive(segments=segments, lr=lr, length=length)
        still = modality == "rgb"
        self._input = Input(
            modality, length or (1 if still else 5), size, resize, flow, bound, warped
        )
        self.drawing = Segments(segments, SCALES if still else SCALES[:-1], mirror)
        if consensus in HEADS:
            self.learnt_consensus = Consensus(consensus, segments, dropout)

    def input_for(self, start: Backbone) -> Input:
        if start.blueprint.input.modality == "clip":
            raise InputError(
                f"{start.blueprint.name} takes clips, so it is trained by the model C3D."
            )
        return self._input

    def consensus(self, logits: Tensor) -> Tensor:
        return logits.amax(1) if self.hparams.consensus == "max" else logits.mean(1)

    def adopt(self, backbone: Backbone) -> None:
        super().adopt(backbone)
        if backbone.blueprint.consensus:
            self._freeze_bypassed()
        for norm in self._frozen_norms():
            norm.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._frozen_norms():
            norm.eval()
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        settings, groups = self.hparams, defaultdict(list)
        weighted = [m for m in self.net.modules() if isinstance(m, nn.Conv2d | nn.Linear)]
        # Flow is far from what the first layer has learnt, so it must move faster.
        speeds = dict.fromkeys(weighted, 1) | {weighted[0]: 5 if self._input.is_flow else 1}
        for module in self.net.modules():
            for name, parameter in module.named_parameters(recurse=False):
                speed = speeds[module] * (2 if name == "bias" else 1) if module in speeds else 1
                if parameter.requires_grad:
                    groups[speed, module in speeds and name == "weight"].append(parameter)
        return [
            {
                "params": params,
                "lr": settings.lr * speed,
                "weight_decay": settings.weight_decay * decays,
            }
            for (speed, decays), params in sorted(groups.items())
        ]

    def _freeze_bypassed(self) -> None:
        """A consensus may skip layers, such as fc6 and fc7, whose gradients DDP would wait for."""
        spec, parameters = self.backbone.blueprint.input, list(self.net.parameters())
        blank = torch.zeros(1, 1, spec.steps, spec.size, spec.size, 2 if spec.is_flow else 3)
        self.net.eval()
        with torch.enable_grad():
            logits = self(blank.to(parameters[0].device))
            gradients = torch.autograd.grad(logits.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)

    def _frozen_norms(self) -> list[nn.Module]:
        norms: list[nn.Module] = [m for m in self.modules() if isinstance(m, nn.BatchNorm2d)]
        return norms[1:] if self.hparams.partial_bn else []
