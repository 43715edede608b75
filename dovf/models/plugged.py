"""A user's plain `nn.Module`, given the interface of timm's networks."""

import re
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.inputs import Input
from dovf.models.code_digest import code_digest
from dovf.models.pixels import Pixels
from dovf.plugins import imported_class

IMAGENET = Pixels((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CONVOLUTIONS = nn.Conv2d | nn.Conv3d


def is_class_path(name: str) -> bool:
    """Whether a backbone's name is `module.Class`. timm's tags never start with a capital."""
    return bool(re.fullmatch(r"(\w+\.)+_*[A-Z]\w*", name))


class Plugged(nn.Module):
    """The user's `body`, then the mean over its map or tokens, then any classifier of ours.

    Args:
        name: The class path of the body.
        spec: What it is fed. By default, what it declares.
        init_args: Keywords of its constructor.
        in_chans: If they are not the declared ones, its first convolution is made to take them.

    Attributes:
        code: Changes with the user's code.
    """

    def __init__(
        self,
        name: str,
        spec: Input | None = None,
        *,
        init_args: dict[str, Any],
        in_chans: int | None = None,
        num_classes: int = 0,
        drop_rate: float = 0.0,
    ) -> None:
        super().__init__()
        self.name, self.body = name, imported_class(name, nn.Module)(**init_args)
        self.code = code_digest(self.body)
        self.pixels, own = self._declared("pixels", IMAGENET), self._declared("input", Input())
        self.input = spec or own
        if self.input.modality == "clip":
            self.frames = self.input.length
        convs = {key: m for key, m in self.named_modules() if isinstance(m, CONVOLUTIONS)}
        first = [key for key, conv in convs.items() if conv.in_channels == own.channels][:1]
        self.pretrained_cfg = {"first_conv": tuple(first), "classifier": "classifier"}
        if in_chans not in (None, own.channels):
            if not first:
                raise InputError(f"{name} has no first convolution to fit to {in_chans} channels.")
            _set_channels(convs[first[0]], self.input.channels)
        for conv in convs.values():
            conv.register_forward_hook(_contiguous)
        self.dropout = nn.Dropout(drop_rate)
        self.classifier = (
            nn.Linear(self.num_features, num_classes) if num_classes else nn.Identity()
        )

    @cached_property
    def num_features(self) -> int:
        """Found by trying the body. Only training asks, so extraction may use any other size."""
        spec, training = self.input, self.body.training
        time = [spec.length] if spec.modality == "clip" else []
        self.body.eval()
        try:
            with torch.no_grad():
                blank = torch.zeros(1, spec.channels, *time, spec.size, spec.size)
                return self.forward_head(self.forward_features(blank), pre_logits=True).shape[1]
        except (AssertionError, RuntimeError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"{self.name} cannot take {tuple(blank.shape)}: {reason}.") from error
        finally:
            self.body.train(training)

    @property
    def head_hidden_size(self) -> int:
        return self.num_features

    def forward_features(self, images: Tensor) -> Tensor:
        output = self.body(images.contiguous())
        if not isinstance(output, Tensor) or output.ndim < 2 or len(output) != len(images):
            actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise InputError(
                f"{self.name} must return one tensor with a row, map or tokens for each of its "
                f"{len(images)} inputs, not {actual}."
            )
        return output

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        if features.ndim > 2:
            features = features.mean(1) if features.ndim == 3 else features.flatten(2).mean(2)
        return features if pre_logits else self.classifier(self.dropout(features))

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))

    def _declared(self, attribute: str, default: Any) -> Any:
        # By type, since a network may well have a layer of that name.
        value = getattr(self.body, attribute, None)
        return value if isinstance(value, type(default)) else default


def _set_channels(conv: nn.Conv2d | nn.Conv3d, channels: int) -> None:
    """Only the shape matters: the weights are loaded next."""
    conv.in_channels = channels
    conv.weight = nn.Parameter(torch.zeros(conv.out_channels, channels, *conv.kernel_size))


def _contiguous(_module: nn.Module, _inputs: object, output: Any) -> Any:
    """dovf lays weights out channels-last, on whose output the common `x.view(n, -1)` fails."""
    return output.contiguous() if isinstance(output, Tensor) else output
