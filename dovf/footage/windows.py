"""Overlapping windows of a video, which share its local features."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from dovf.bag import Bag
from dovf.errors import InputError
from dovf.extractor import Extractor
from dovf.motion import MotionHistograms
from dovf.pipeline.predictor import Bags, Predictor
from dovf.pipeline.recipe import Recipe

OVERLAP = 3
SHORTEST = 0.1
LEAST_HALF = 2.0
"""Seconds. Less may not hold a whole movement, so a short training clip is not halved."""
THINNING = 1.5
"""A clip has so many times the rows of a window, for which neighbouring windows make up."""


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


def rows_from(bag: Bag, start: float) -> Bag:
    """Of a bag that is `in_order`, all that a window may need that starts no earlier."""
    before = bag.times[: bag.times.searchsorted(start)]
    return rows_of(bag, slice(bag.times.searchsorted(before[-1]) if len(before) else 0, None))


def window_of(bags: Bags, start: float, end: float, extractors: Mapping[str, Extractor]) -> Bags:
    """A stretch of bags that are `in_order`, as if it were a video of its own."""
    return {key: _part(bag, start, end, extractors[key[0]]) for key, bag in bags.items()}


def _part(bag: Bag, start: float, end: float, extractor: Extractor) -> Bag:
    part = rows_of(bag, slice(*bag.times.searchsorted([start, end])))
    if not part and extractor.uses_device:
        # Between samples, and while a recording pauses, the last picture stands.
        rest = rows_from(bag, start)
        part = rows_of(rest, rest.times == rest.times[:1])
    values, times = part.values, part.times - start
    if isinstance(extractor, MotionHistograms) and extractor.coordinates is True:
        # Its last column is the time, as a fraction of the video.
        values = np.column_stack([values[:, :-1], times / (end - start)]).astype(values.dtype)
    return Bag(values, times, part.positions)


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
        overlap: So many windows cover each moment.
    """

    length: float
    overlap: int = OVERLAP

    def __post_init__(self) -> None:
        if not SHORTEST <= self.length < math.inf:
            raise InputError(f"A window must last {SHORTEST} seconds or more, not {self.length}.")

    @classmethod
    def of_model(cls, model: Predictor, length: float | None = None) -> "Windows":
        """Half a training clip by default, which finds changes better than a whole one does."""
        clip = max(model.clip_seconds, SHORTEST)
        usual = max(clip / 2, min(clip, LEAST_HALF))
        return cls(usual if length is None else length)

    def spans(self, duration: float) -> np.ndarray:
        return spread(duration, self.length, self.overlap)

    def sampling(
        self, extractors: Mapping[str, Extractor], duration: float = math.inf
    ) -> dict[str, Extractor]:
        """The extractors at a rate that gives a window about the rows that they give a clip.

        The head has learnt from encodings of so many, and a maximum of far fewer is lower.
        """
        seconds = min(THINNING * self.length, duration)
        return {name: e.for_long_videos(seconds) for name, e in extractors.items()}
