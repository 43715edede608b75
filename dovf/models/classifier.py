"""What the TSN and C3D LightningModules share."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, optim
from torch.nn import functional as F
from torch.optim.lr_scheduler import LambdaLR, MultiStepLR

from dovf.data.drawing import Drawing
from dovf.data.history import refuse_leak
from dovf.data.snippets import Batch
from dovf.data.training import VideoData
from dovf.errors import InputError, some
from dovf.evaluation.metrics import measure
from dovf.hardware import keep_freed_memory
from dovf.heads.fusion import Scores
from dovf.inputs import Input
from dovf.models.adaptation import adapt
from dovf.models.backbone import CHECKPOINT_KEY, Backbone
from dovf.models.blueprint import Blueprint, channels_last
from dovf.models.consensus import Consensus, video_head
from dovf.models.layers import read_snippets
from dovf.models.short_inputs import PaddingShortInputs
from dovf.models.viewing import Viewing

SNIPPETS_PER_PASS = 8


class VideoClassifier(LightningModule, ABC):
    """A network that scores snippets, trained on their videos' labels.

    The network is built once the classes are known: in `setup`, or from a checkpoint. Subclasses
    save the settings of weights, dropout and optimiser that they share as hyperparameters.

    Attributes:
        learnt_consensus: The one to train, if any.
        scores: Of the videos of the last validation or test, each once.
    """

    hparams: Any
    drawing: Drawing
    default_backbone: str
    head_std: float
    learnt_consensus: Consensus | None = None
    blueprint: Blueprint | None = None
    scores: Scores | None = None

    @abstractmethod
    def input_for(self, start: Backbone) -> Input:
        """What to take from a video."""

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser, each with its `lr` and `weight_decay`."""

    def consensus(self, logits: Tensor) -> Tensor:
        """Videos' scores (N, classes) from their snippets' (N, snippets, classes)."""
        return logits.mean(1)

    @property
    def backbone(self) -> Backbone:
        if self.blueprint is None:
            raise InputError("The model has no network yet; fit it or load a checkpoint.")
        return Backbone(self.blueprint, self.net)

    @property
    def data(self) -> VideoData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def adopt(self, backbone: Backbone) -> None:
        self.blueprint, self.net = backbone.blueprint, backbone.net.requires_grad_()
        for parameter in self.net.parameters():
            parameter.data = channels_last(parameter.data)

    def untrained(self, classes: list[str]) -> Backbone:
        """The network that training starts from."""
        start, dropout = self._given_weights(), self.hparams.dropout
        if not 0 <= dropout < 1:
            raise InputError(f"dropout must be at least 0 and below 1, not {dropout}.")
        spec = self.input_for(start)
        return adapt(start, spec, classes, dropout, self.head_std, self.learnt_consensus)

    def setup(self, stage: str) -> None:
        # Weights that are only scored stay as they are, with their own input and classes.
        if self.blueprint is None:
            self.adopt(
                self.untrained(self.data.classes) if stage == "fit" else self._given_weights()
            )

    def _given_weights(self) -> Backbone:
        settings = self.hparams
        source = settings.backbone, settings.weights, settings.layout, settings.options
        return Backbone.load(*source, default=self.default_backbone, seed=torch.initial_seed())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[CHECKPOINT_KEY] = self.backbone.blueprint.to_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        earlier = checkpoint.get("hyper_parameters", {})
        changed = [key for key, value in earlier.items() if self.hparams.get(key, value) != value]
        if changed and self._trainer and self.trainer.state.fn == "fit":
            raise InputError(
                f"The checkpoint was trained with another {some(changed)}; "
                "resume with its settings, or start from it with --model.weights."
            )
        blueprint = Blueprint.from_dict(checkpoint[CHECKPOINT_KEY])
        self.adopt(Backbone(blueprint, blueprint.build()))

    def configure_optimizers(self) -> Any:
        settings, groups = self.hparams, self.parameter_groups()
        optimizer: optim.Optimizer = (
            optim.SGD(groups, settings.lr, settings.momentum)
            if settings.optimizer == "sgd"
            else optim.AdamW(groups, settings.lr)
        )
        if settings.milestones != "cosine":
            steps = MultiStepLR(optimizer, settings.milestones or [], settings.gamma)
            return [optimizer], [{"scheduler": steps, "interval": settings.interval}]
        # A function of the step, so that a resumed run with more epochs stretches it.
        total = max(1, self.trainer.estimated_stepping_batches)
        cosine = LambdaLR(optimizer, lambda step: (1 + math.cos(math.pi * step / total)) / 2)
        return [optimizer], [{"scheduler": cosine, "interval": "step"}]

    def on_fit_start(self) -> None:
        blueprint = self.backbone.blueprint
        if blueprint.classes != self.data.classes:
            raise InputError(
                "The checkpoint has other classes than the data; start from it as weights."
            )
        history = blueprint.history.including(e.video for e in self.data.examples["train"])
        self.blueprint = replace(blueprint, history=history)
        self._check_scored("val")
        # Every step needs as much again.
        keep_freed_memory(unbounded=self.device.type == "cpu")
        # Lightning leaves the mode as it finds it, and weights arrive in evaluation mode.
        self.train()

    def on_train_epoch_start(self) -> None:
        # So that dropout, too, is the same in a resumed run.
        key = [self.data.protocol.seed, self.current_epoch, self.global_rank]
        torch.manual_seed(np.random.default_rng(key).integers(2**32))

    def forward(self, snippets: Tensor) -> Tensor:
        """Logits (N, classes) of N videos' uint8 snippets (N, snippets, steps, h, w, channels)."""
        images = self.backbone.blueprint.images(snippets.flatten(0, 1))
        with PaddingShortInputs():
            if head := video_head(self.net):
                evidence = head.evidence(self.net, self.net.forward_features(images), images)
                return head(evidence.unflatten(0, snippets.shape[:2]))
            return self.consensus(self.net(images).unflatten(0, snippets.shape[:2]))

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits = self(batch.snippets)
        loss = F.cross_entropy(logits, batch.label)
        figures = {
            "train/loss": loss,
            "train/accuracy": (logits.argmax(1) == batch.label).float().mean(),
        }
        self.log_dict(
            figures,
            on_step=False,
            on_epoch=True,
            prog_bar=True,
            sync_dist=True,
            batch_size=len(logits),
        )
        self.log("train/step_loss", loss)
        return loss

    def on_train_epoch_end(self) -> None:
        # Before the checkpoint is written, so that the last sound one stays.
        if not all(parameter.isfinite().all() for parameter in self.net.parameters()):
            raise InputError("Training has diverged; use a lower lr.")

    def on_validation_epoch_start(self) -> None:
        self._begin("val")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._score(batch)

    def on_validation_epoch_end(self) -> None:
        self._conclude("val")

    def on_test_epoch_start(self) -> None:
        self._begin("test")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._score(batch)

    def on_test_epoch_end(self) -> None:
        self._conclude("test")

    def _check_scored(self, role: str) -> None:
        blueprint, examples = self.backbone.blueprint, self.data.examples[role]
        refuse_leak("The network", blueprint.history.__contains__, (e.video for e in examples))
        if strange := {self.data.classes[e.label] for e in examples} - set(blueprint.classes or ()):
            raise InputError(f"The network has no output for the class {some(sorted(strange))}.")
        if (asked := self.learnt_consensus) and asked.kind != blueprint.consensus_kind:
            raise InputError(f"The network was not trained with the consensus {asked.kind}.")

    def _begin(self, role: str) -> None:
        self._check_scored(role)
        self._logits: dict[int, Tensor] = {}

    def _score(self, batch: Batch) -> None:
        """Keep each snippet's logits, averaged over its crops."""
        blueprint, groups = self.backbone.blueprint, batch.snippets[0].split(SNIPPETS_PER_PASS)
        viewing = Viewing(blueprint, self.data.test_view, blueprint.input.size)
        logits = read_snippets(self.net, groups, viewing, ["logits"])["logits"]
        self._logits[int(batch.video)] = logits.cpu()

    def _conclude(self, role: str) -> None:
        if self.trainer.sanity_checking:
            return
        # Lightning repeats videos to give every rank as many. Placed by number, each counts once.
        shares: list[Any] = [self._logits] * self.trainer.world_size
        if self.trainer.world_size > 1:
            torch.distributed.all_gather_object(shares, self._logits)
        logits = dict(sorted({k: v for share in shares for k, v in share.items()}.items()))
        classes = self.backbone.blueprint.classes or []
        examples = [self.data.examples[role][index] for index in logits]
        labels = torch.tensor([classes.index(self.data.classes[e.label]) for e in examples])
        videos = torch.cat([self.consensus(snippets[None]) for snippets in logits.values()])
        if not videos.isfinite().all():
            raise InputError("The network's scores are not finite; train it with a lower lr.")
        self.scores = Scores(
            videos.numpy(), labels.numpy(), [e.video.name for e in examples], classes
        )
        self.scored_paths = [example.video.path for example in examples]
        hits = torch.cat([s.argmax(1) == y for s, y in zip(logits.values(), labels, strict=True)])
        figures = {k: v for k, v in measure(self.scores).items() if isinstance(v, float)}
        figures |= {"clip_accuracy": float(hits.float().mean()), "videos": float(len(videos))}
        figures["loss"] = float(F.cross_entropy(videos, labels))
        self.log_dict({f"{role}/{key}": value for key, value in figures.items()}, sync_dist=True)
