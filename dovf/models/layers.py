"""Reading several named layers of a network in one pass."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from dovf.errors import InputError, unknown
from dovf.models.aliases import aliases
from dovf.models.cells import as_grid, is_nhwc
from dovf.models.consensus import video_head
from dovf.models.guidance import GUIDED_LAYERS, pooled_by_motion
from dovf.models.viewing import Viewing

Maps = Literal["mean", "flatten", "cells"]

SCORES = ("logits", "prob")
HEAD_LAYERS = ("pooled", *SCORES, *GUIDED_LAYERS)
"""Every network has these. The first are the classifier's input, its output, and the softmax."""


class _AllRead(Exception):
    """Ends the forward pass once the deepest wanted layer has been seen."""


def resolve_layers(net: nn.Module, layers: Sequence[str]) -> dict[str, str]:
    """The network's own name for each of `layers`."""
    own = [*HEAD_LAYERS, *(name for name, _ in net.named_modules() if name)]
    known = aliases(net) | {name: name for name in own}
    for layer in layers:
        if layer not in known:
            raise unknown("layer", layer, known)
    return {layer: known[layer] for layer in layers}


def read_snippets(
    net: nn.Module,
    groups: Iterable[Tensor],
    viewing: Viewing,
    layers: Sequence[str],
    maps: Maps = "mean",
) -> dict[str, Tensor]:
    """Each of `layers` for a video's snippets, which go through the network a group at a time.

    Rows (N, D) are averaged over the crops of `viewing`; cells are kept apart, as
    (N, crops, time, height, width, D). A learnt consensus scores all the snippets together, and
    each of them gets that score.
    """
    pieces: dict[str, list[Tensor]] = {layer: [] for layer in layers}
    for group in groups:
        for layer, values in _read_layers(net, viewing, group, layers, maps).items():
            by_crop = values.unflatten(0, (-1, len(group)))
            pieces[layer].append(by_crop.mean(0) if values.ndim == 2 else by_crop.transpose(0, 1))
    read = {layer: torch.cat(values) for layer, values in pieces.items()}
    if head := video_head(net):
        for layer in read.keys() & SCORES:
            logits = torch.cat([head(crop[None]) for crop in read[layer].unbind(1)])
            read[layer] = _scores(layer, logits).mean(0).repeat(len(read[layer]), 1)
    return read


def _read_layers(
    net: Any, viewing: Viewing, snippets: Tensor, layers: Sequence[str], maps: Maps
) -> dict[str, Tensor]:
    """A float32 row (N, D) or grid of cells for each crop, from each of `layers`.

    Under a learnt consensus an image has no scores of its own, so its evidence stands in for them.
    """
    rows: dict[str, Tensor] = {}
    images = viewing.images(snippets)

    def keep(layer: str, values: Tensor) -> None:
        # A copy, since a later in-place activation would change it.
        rows.setdefault(layer, values.float().clone())
        if len(rows) == len(set(layers)):
            raise _AllRead

    def on_output(layer: str, module: object, _inputs: object, output: object) -> None:
        if not isinstance(output, Tensor):
            raise InputError(f"The layer '{layer}' does not put out one tensor; choose another.")
        output = viewing.of_crops(net, output, images)
        if maps == "cells" and output.ndim > 2:
            keep(layer, as_grid(net, output, images, module))
        else:
            keep(layer, _as_rows(net, output.float(), maps))

    inner = [layer for layer in layers if layer not in HEAD_LAYERS]
    hooks = [
        net.get_submodule(layer).register_forward_hook(partial(on_output, layer)) for layer in inner
    ]
    try:
        with suppress(_AllRead):
            features = viewing.of_crops(net, net.forward_features(images), images)
            if guided := set(layers).intersection(GUIDED_LAYERS):
                cells = _last_cells(net, features, images)
                pooled = pooled_by_motion(cells, viewing.motion(snippets))
                for layer in guided:
                    keep(layer, pooled[layer])
            if "pooled" in layers:
                on_output("pooled", None, None, net.forward_head(features, pre_logits=True))
            logits, head = net.forward_head(features).float(), video_head(net)
            for layer in set(layers).intersection(SCORES):
                keep(
                    layer, head.evidence(net, features, images) if head else _scores(layer, logits)
                )
    finally:
        for hook in hooks:
            hook.remove()
    if unused := set(layers) - set(rows):
        raise InputError(f"The network never calls its layer '{unused.pop()}'; choose another.")
    return rows


def _last_cells(net: Any, features: object, images: Tensor) -> Tensor:
    """The last map. The default recipe asks any network for one, so `pooled` may stand in."""
    if isinstance(features, Tensor) and features.ndim > 2:
        with suppress(InputError):
            return as_grid(net, features, images)
    return net.forward_head(features, pre_logits=True)[:, None, None, None]


def _scores(layer: str, logits: Tensor) -> Tensor:
    return logits.softmax(1) if layer == "prob" else logits


def _as_rows(net: nn.Module, output: Tensor, maps: Maps) -> Tensor:
    if output.ndim == 2 or maps == "flatten":
        return output.flatten(1)
    if output.ndim == 3:
        return output[:, getattr(net, "num_prefix_tokens", 0) :].mean(1)
    return output.flatten(1, -2).mean(1) if is_nhwc(net) else output.flatten(2).mean(2)
