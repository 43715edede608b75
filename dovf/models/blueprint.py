"""How to rebuild and feed a network, as plain data."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

from dovf.data.history import History
from dovf.errors import InputError
from dovf.inputs import Input
from dovf.models.consensus import HEADS, Consensus
from dovf.models.creation import create
from dovf.models.pixels import Pixels

VERSION = 1


@dataclass(frozen=True)
class Blueprint:
    """All that a weights file or checkpoint holds beside its tensors.

    Args:
        name: One of our networks, a timm model, or the class path of a user's.
        pixels: The input scaling that goes with the weights.
        options: Keywords of the model's constructor.
        input: What it takes from a video.
        classes: What its outputs stand for, if dovf trained it.
        history: The videos that it was trained on.
        consensus: What scores a video in place of the model's classifier, if anything.
    """

    name: str
    pixels: Pixels
    options: dict[str, Any] = field(default_factory=dict)
    input: Input = field(default_factory=Input)
    classes: list[str] | None = None
    history: History = field(default_factory=History)
    consensus: Consensus | None = None

    def build(self) -> nn.Module:
        """The network, with random weights."""
        net = create(self.name, self.options, self.input)
        if self.consensus:
            net.consensus = HEADS[self.consensus.kind](self.consensus, net, len(self.classes or ()))
        return net

    @property
    def consensus_kind(self) -> str | None:
        return self.consensus.kind if self.consensus else None

    def to_dict(self) -> dict[str, Any]:
        history = {key: sorted(values) for key, values in asdict(self.history).items()}
        return asdict(self) | {"history": history, "version": VERSION}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        if data["version"] != VERSION:
            raise InputError(
                f"The weights have format {data['version']}, but this dovf reads {VERSION}; "
                "upgrade dovf."
            )
        mean, std, bgr = (data["pixels"][key] for key in ("mean", "std", "bgr"))
        history: dict[str, Any] = {
            key: frozenset(values) for key, values in data["history"].items()
        }
        pixels, spec = Pixels(tuple(mean), tuple(std), bgr), Input(**data["input"])
        consensus = Consensus(**data["consensus"]) if data.get("consensus") else None
        name, options, classes = (data[key] for key in ("name", "options", "classes"))
        return cls(name, pixels, options, spec, classes, History(**history), consensus)

    def images(self, snippets: Tensor) -> Tensor:
        """The network's input, from uint8 snippets (N, steps, H, W, channels)."""
        if self.input.modality == "rgb_diff":
            snippets = snippets.short().diff(dim=1)
        if self.input.modality == "clip":
            return channels_last(self.pixels.normalise(snippets.movedim(-1, 1)))
        return channels_last(self.pixels.normalise(snippets.movedim(-1, 2).flatten(1, 2)))


def channels_last(tensor: Tensor) -> Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=layouts.get(tensor.ndim, torch.contiguous_format))
