"""Datasets of snippets, read straight from video files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler

from dovf.data.drawing import Drawing
from dovf.data.flow_fields import FlowCache, block_mates, compute_fields, frames_of
from dovf.inputs import Input
from dovf.store import VideoFile
from dovf.video import Reader, open_video, views


@dataclass(frozen=True)
class Example:
    """A readable video, its class's number and its frames' times."""

    video: VideoFile
    label: int
    times: np.ndarray


class Batch(NamedTuple):
    """Snippets (..., snippets, steps, H, W, channels) with their video's class and place."""

    snippets: Tensor
    label: Tensor
    video: Tensor


@dataclass(frozen=True)
class SnippetReader:
    spec: Input
    reader: Reader
    flow_cache: FlowCache | None

    def read(self, example: Example, numbers: np.ndarray) -> Tensor:
        """uint8 (snippets, steps, H, W, channels) for step numbers (snippets, steps)."""
        wanted = np.unique(numbers).tolist()
        steps = (self._fields if self.spec.is_flow else self.pictures)(example, wanted)
        return torch.from_numpy(np.array([[steps[number] for number in row] for row in numbers]))

    def pictures(self, example: Example, numbers: list[int]) -> dict[int, np.ndarray]:
        video = open_video(example.video.path, reader=self.reader)
        frames = zip(numbers, video.frames(numbers), strict=False)
        return {number: self.spec.picture(frame, video.size) for number, frame in frames}

    def _fields(self, example: Example, numbers: list[int]) -> dict[int, np.ndarray]:
        assert self.flow_cache
        path, n_frames = example.video.path, len(example.times)
        fields = self.flow_cache.read(path, numbers)
        if missing := set(numbers) - set(fields):
            # Later epochs will want the neighbours, and the video is being decoded anyway.
            lacking = sorted(
                {*missing, *self.flow_cache.lacking(path, block_mates(missing, n_frames))}
            )
            fresh = compute_fields(
                self.spec, lacking, self.pictures(example, frames_of(lacking, n_frames))
            )
            self.flow_cache.write(path, fresh)
            fields |= fresh
        return fields


class TrainingSnippets(Dataset[Batch]):
    """Indexed by (epoch, item), which with the seed decide every random choice."""

    def __init__(
        self, examples: Sequence[Example], reader: SnippetReader, drawing: Drawing, seed: int
    ) -> None:
        self.examples, self.reader, self.drawing, self.seed = examples, reader, drawing, seed
        spec = reader.spec
        counts = [drawing.per_epoch(spec.step_times(e.times), spec.steps) for e in examples]
        self.items = [(index, turn) for index, count in enumerate(counts) for turn in range(count)]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        rng, spec = np.random.default_rng([self.seed, *key]), self.reader.spec
        index, turn = self.items[key[1]]
        example = self.examples[index]
        numbers = self.drawing.snippets(len(spec.step_times(example.times)), spec.steps, turn, rng)
        snippets = self.reader.read(example, numbers)
        crop = self.drawing.crop((snippets.shape[3], snippets.shape[2]), spec.size, rng)
        images = spec.cut(snippets, crop).flatten(0, 1).numpy()
        sized = np.stack([views.resize(image, (spec.size, spec.size)) for image in images])
        snippets = torch.from_numpy(sized).unflatten(0, numbers.shape)
        return Batch(snippets, torch.tensor(example.label), torch.tensor(index))


@dataclass(frozen=True)
class EvaluationSnippets(Dataset[Batch]):
    """Evenly spread, uncropped snippets of one video an item."""

    examples: Sequence[Example]
    reader: SnippetReader
    samples: int | str

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Batch:
        example = self.examples[index]
        snippets = self.reader.read(example, self.reader.spec.spread(example.times, self.samples))
        return Batch(snippets, torch.tensor(example.label), torch.tensor(index))


class EpochSampler(DistributedSampler[tuple[int, int]]):
    """Shuffles anew each epoch and says which it is, so that a resumed run draws the same."""

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((self.epoch, item) for item in super().__iter__())  # type: ignore[misc]
