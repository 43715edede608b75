"""Turn other projects' checkpoints into weights for our networks."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from dovf.errors import InputError
from dovf.models.pixels import Pixels
from dovf.models.zoo.catalogue import NETWORKS
from dovf.models.zoo.layouts import LAYOUTS, Layout
from dovf.models.zoo.weight_files import read_tensors

__all__ = ["LAYOUTS", "Published", "load_published"]

# BatchNorm's step count: older files lack it, and no output depends on it.
_COUNTER = ".num_batches_tracked"


@dataclass(frozen=True)
class Published:
    """A checkpoint in our terms: `NETWORKS[network](**options).load_state_dict(state)`.

    Args:
        network: A name in `NETWORKS`.
        options: Its constructor keywords. `num_classes` is 0 if the file has no classifier.
        pixels: The input scaling that these weights expect.
        state: The weights, under our keys.
        dataset: What they were trained on, if known.
        split: Which official split of it, if known.
    """

    network: str
    options: dict[str, Any]
    pixels: Pixels
    state: dict[str, Tensor] = field(repr=False)
    dataset: str | None = None
    split: int | None = None


def load_published(source: str, layout: str) -> Published:
    """Read a checkpoint from a file or an http(s) URL, in the format that `layout` names.

    Raises:
        InputError: The file is absent or no checkpoint, or a tensor in it is missing, unexpected
            or of the wrong shape.
    """
    if layout not in LAYOUTS:
        raise InputError(f"Unknown weights layout {layout!r}: choose from {', '.join(LAYOUTS)}.")
    spec = LAYOUTS[layout]
    # Files converted from Caffe keep BatchNorm's vectors as 1×C.
    tensors = {
        key: tensor.squeeze(0) if "_bn." in key and tensor.ndim == 2 else tensor
        for key, tensor in read_tensors(source).items()
        if not key.endswith(_COUNTER)
    }
    head = next((name for name in spec.heads if f"{name}.weight" in tensors), spec.heads[0])
    options = _options(spec, head, tensors)

    network = _outline(spec, options)
    blank = network.state_dict()
    state, ours = {}, {}  # `ours` leads from the file's keys to our own.
    for key in blank:
        module, _, leaf = key.rpartition(".")
        if key.endswith(_COUNTER):
            state[key] = torch.tensor(0)
        elif module == network.pretrained_cfg["classifier"]:
            ours[f"{head}.{leaf}"] = key
        else:
            ours[f"{spec.name(module)}.{leaf}"] = key
    if faults := _faults(tensors, {theirs: blank[key] for theirs, key in ours.items()}):
        raise InputError(f"{source} does not fit the layout {layout}: {faults}.")
    state |= {key: tensors[theirs] for theirs, key in ours.items()}

    pixels, data = spec.pixels[options["in_chans"]], spec.trained_on
    # With another number of classes, this is someone's own training in the same format.
    if data is None or options["num_classes"] not in (0, data.classes):
        return Published(spec.network, options, pixels, state)
    return Published(spec.network, options, pixels, state, data.name, data.split)


def _outline(spec: Layout, options: dict[str, Any]) -> Any:
    """The network's names and shapes, without the memory for its weights."""
    with torch.device("meta"):
        return NETWORKS[spec.network](**options)


def _options(spec: Layout, head: str, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Read the options off the shapes. Where that fails, pick ones that expose the faulty key."""
    first_conv = spec.name(_outline(spec, {}).pretrained_cfg["first_conv"])
    first, last = tensors.get(f"{first_conv}.weight"), tensors.get(f"{head}.weight")
    in_chans, num_classes = 3, 0 if spec.head_optional else 1
    if first is not None and first.ndim > 1 and first.shape[1] in spec.pixels:
        in_chans = first.shape[1]
    if last is not None and last.ndim > 0:
        num_classes = len(last)
    return {"num_classes": num_classes, "in_chans": in_chans, **spec.options}


def _faults(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str:
    """What sets two state dicts apart, in a few words; empty if nothing does."""
    kinds = {
        "missing": [key for key in expected if key not in found],
        "unexpected": [key for key in found if key not in expected],
        "misshapen": [
            f"{key} ({list(found[key].shape)}, not {list(tensor.shape)})"
            for key, tensor in expected.items()
            if key in found and found[key].shape != tensor.shape
        ],
    }
    return "; ".join(
        f"{kind} {', '.join(keys[:4])}" + (f" and {len(keys) - 4} more" if len(keys) > 4 else "")
        for kind, keys in kinds.items()
        if keys
    )
