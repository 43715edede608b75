"""Overlapping windows of a video, which share its local features."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dovf.bag import Bag
from dovf.errors import InputError
from dovf.extractor import Extractor
from dovf.pipeline.predictor import Predictor
from dovf.pipeline.recipe import Recipe

OVERLAP = 3
SHORTEST = 0.1
LEAST_HALF = 2.0
"""Seconds. Less may not hold a whole movement, so a short training clip is not halved."""
NETWORK_THINNING = 2
"""Networks take most of the time, and neighbouring windows make up for their fewer snippets."""


def spread(duration: float, length: float, overlap: int = 1) -> np.ndarray:
    """Start and end (windows, 2), evenly over a video, so that `overlap` cover each moment.

    Windows that are not to overlap are stretched or shrunk until they share the video out.
    """
    if overlap == 1:
        length = duration / max(1, round(duration / length))
    length = min(length, duration)
    # Rounded, so that a video of exactly so many windows does not get one more.
    steps = math.ceil(round((duration - length) * overlap / length, 6))
    starts = np.linspace(0, duration - length, steps + 1)
    return np.column_stack([starts, starts + length])


def rows_of(bag: Bag, rows: np.ndarray | slice) -> Bag:
    positions = None if bag.positions is None else bag.positions[rows]
    return Bag(bag.values[rows], bag.times[rows], positions)


def in_order(bag: Bag) -> Bag:
    return rows_of(bag, bag.times.argsort(kind="stable"))


def window_of(bag: Bag, start: float, end: float) -> Bag:
    """A stretch of a bag that is `in_order`, as if it were a video of its own."""
    part = rows_of(bag, slice(*bag.times.searchsorted([start, end])))
    return replace(part, times=part.times - start)


def overlap(span: tuple[float, float], others: Iterable[tuple[float, float]]) -> bool:
    """Whether a span shares more time with any other than rounding accounts for."""
    return any(min(span[1], end) - max(span[0], start) > 0.002 for start, end in others)


def frozen_extractors(recipe: Recipe) -> dict[str, Extractor]:
    recipe.require_trained("only dovf run does")
    return {name: s.extractor.for_split(recipe.split) for name, s in recipe.streams.items()}


@dataclass(frozen=True)
class Windows:
    """How a video is cut up.

    Args:
        length: Seconds of a window.
        clip_seconds: Those of the clips that the extractors' settings are meant for.
        overlap: So many windows cover each moment.
    """

    length: float
    clip_seconds: float
    overlap: int

    def __post_init__(self) -> None:
        if not SHORTEST <= self.length < math.inf:
            raise InputError(f"A window must last {SHORTEST} seconds or more, not {self.length}.")

    @classmethod
    def of_model(cls, model: Predictor, length: float | None = None) -> "Windows":
        """Half a training clip by default, which finds changes better than a whole one does."""
        clip = max(model.clip_seconds, SHORTEST)
        usual = max(clip / 2, min(clip, LEAST_HALF))
        return cls(usual if length is None else length, clip, OVERLAP)

    def spans(self, duration: float) -> np.ndarray:
        return spread(duration, self.length, self.overlap)

    def sampling(
        self, extractors: Mapping[str, Extractor], duration: float = math.inf
    ) -> dict[str, Extractor]:
        """The extractors at a rate that suits a video, and that leaves no window without a row."""
        dense = {}
        for name, extractor in extractors.items():
            seconds = self.clip_seconds * (NETWORK_THINNING if extractor.uses_device else 1)
            most = self.length * (extractor.most_rows() or math.inf)
            dense[name] = extractor.for_long_videos(min(seconds, most, duration))
        return dense
