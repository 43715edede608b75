"""Reading several named layers of a network in one pass."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from torch import Tensor, nn

from dovf.errors import InputError, unknown

Maps = Literal["mean", "flatten"]

HEAD_LAYERS = ("pooled", "logits", "prob")
"""Every network has these: the classifier's input, its output, and the softmax of that."""


class _AllRead(Exception):
    """Ends the forward pass once the deepest wanted layer has been seen."""


def check_layers(net: nn.Module, layers: Sequence[str]) -> None:
    known = [*HEAD_LAYERS, *(name for name, _ in net.named_modules() if name)]
    for layer in layers:
        if layer not in known:
            raise unknown("layer", layer, known)


def read_layers(net: Any, images: Tensor, layers: Sequence[str], maps: Maps) -> dict[str, Tensor]:
    """A float32 row for each image, (N, D), from each of `layers`."""
    rows: dict[str, Tensor] = {}

    def keep(layer: str, _module: object, _inputs: object, output: object) -> None:
        if not isinstance(output, Tensor):
            raise InputError(f"The layer '{layer}' does not put out one tensor; choose another.")
        # A copy, since a later in-place activation would change it.
        rows.setdefault(layer, _as_rows(net, output.float(), maps).clone())
        if len(rows) == len(set(layers)):
            raise _AllRead

    inner = [layer for layer in layers if layer not in HEAD_LAYERS]
    hooks = [
        net.get_submodule(layer).register_forward_hook(partial(keep, layer)) for layer in inner
    ]
    try:
        with suppress(_AllRead):
            features = net.forward_features(images)
            if "pooled" in layers:
                keep("pooled", None, None, net.forward_head(features, pre_logits=True))
            logits = net.forward_head(features)
            for layer in {"logits", "prob"}.intersection(layers):
                keep(layer, None, None, logits.float().softmax(1) if layer == "prob" else logits)
    finally:
        for hook in hooks:
            hook.remove()
    if unused := set(layers) - set(rows):
        raise InputError(f"The network never calls its layer '{unused.pop()}'; choose another.")
    return rows


def _as_rows(net: nn.Module, output: Tensor, maps: Maps) -> Tensor:
    if output.ndim == 2 or maps == "flatten":
        return output.flatten(1)
    if output.ndim == 3:
        return output[:, getattr(net, "num_prefix_tokens", 0) :].mean(1)
    channels_last = getattr(net, "output_fmt", None) == "NHWC"
    return output.flatten(1, -2).mean(1) if channels_last else output.flatten(2).mean(2)
