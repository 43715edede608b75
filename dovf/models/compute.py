"""The device's share of extraction, without Lightning, which a saved model has no need of."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

import torch
from torch import nn

from dovf.bag import Bag
from dovf.data.unstored import Events, read_each, read_one
from dovf.data.workers import End
from dovf.errors import VideoError
from dovf.extractor import Chunk, Extractor
from dovf.hardware import HALVES, Hardware, Precision, autocast, keep_freed_memory
from dovf.models.tuned import TunedNetwork
from dovf.scanning import Harvest, NamedChunk, Start, scan
from dovf.video import Reader

Piece = tuple[str, dict[str, Bag]]
"""An extractor's name, and the bags of one of its chunks by output."""


class Compute(nn.Module):
    """Turns the chunks of named extractors into bags."""

    def __init__(self, extractors: Mapping[str, Extractor], precision: Precision) -> None:
        super().__init__()
        self.extractors, self.precision = extractors, precision
        modules = {name: extractor.module() for name, extractor in extractors.items()}
        self.by_name = {name: module for name, module in modules.items() if module is not None}
        # A list, because a ModuleDict refuses names such as "train".
        self.registered = nn.ModuleList(self.by_name.values())
        keep_freed_memory()
        for module in self.registered:
            if precision in HALVES and isinstance(module, TunedNetwork):
                module.halve(HALVES[precision])

    def place(self, device: torch.device) -> Self:
        _expect(self.extractors, device)
        return self.to(device)

    @torch.inference_mode()
    def forward(self, name: str, chunk: Chunk, device: torch.device) -> dict[str, Bag]:
        outputs = chunk.arrays
        if name in self.by_name:
            inputs = {key: torch.from_numpy(array).to(device) for key, array in outputs.items()}
            with autocast(device, self.precision):
                outputs = self.by_name[name](**inputs)
        return {output: chunk.bag(features) for output, features in outputs.items()}

    def video(self, path: Path, reader: Reader, hardware: Hardware) -> dict[tuple[str, str], Bag]:
        """A whole video's bags, by extractor and output."""
        return self.harvest(path, reader, hardware).bags()

    def harvest(self, path: Path, reader: Reader, hardware: Hardware) -> Harvest:
        ((_, outcome),) = self.harvests([path], reader, hardware)
        if isinstance(outcome, VideoError):
            raise outcome
        return outcome

    def harvests(
        self, paths: Sequence[Path], reader: Reader, hardware: Hardware
    ) -> Iterator[tuple[int, Harvest | VideoError]]:
        """Each video's place in `paths` and its features, in the order in which they are done."""
        device, workers = hardware.device, hardware.settled_workers
        begun: dict[int, Harvest] = {}
        for place, event in read_each(paths, _scanner(self.extractors, reader, device), workers):
            match event:
                case Start():
                    begun[place] = Harvest(paths[place], event)
                case NamedChunk(name, chunk):
                    begun[place].add(name, self(name, chunk, device))
                case End(None):
                    yield place, begun.pop(place)
                case End(str(failure)):
                    begun.pop(place, None)
                    yield place, VideoError(paths[place], failure)

    def pieces(
        self, path: Path, extractors: Mapping[str, Extractor], reader: Reader, hardware: Hardware
    ) -> Iterator[Start | Piece]:
        """A video's features as they are made. `extractors` are ours, but may sample otherwise."""
        device, workers = hardware.device, hardware.settled_workers
        for event in read_one(path, _scanner(extractors, reader, device), workers):
            if isinstance(event, Start):
                yield event
            else:
                yield event.extractor, self(event.extractor, event.chunk, device)


def _scanner(extractors: Mapping[str, Extractor], reader: Reader, device: torch.device) -> Events:
    _expect(extractors, device)
    return partial(scan, extractors=extractors, reader=reader)


def _expect(extractors: Mapping[str, Extractor], device: torch.device) -> None:
    for extractor in extractors.values():
        extractor.expect_gpu(device.type == "cuda")
