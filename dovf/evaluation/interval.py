"""How far an accuracy could move on other test videos."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dovf.data.names import known_source
from dovf.heads.fusion import Scores

Z = 1.959964
"""For 95%."""


@dataclass(frozen=True)
class Interval:
    """`n_effective` independent videos would be as telling as the `n_videos` distinct ones."""

    low: float
    high: float
    n_videos: int
    n_sources: int
    n_effective: float


def confidence_interval(accuracy: float, splits: Collection[Scores]) -> Interval:
    """Wilson's interval for a mean over splits, on an effective number of videos.

    A video is one witness however many splits test it. Where clips of one recording are right or
    wrong together, the number falls further, to what the variance between recordings implies.
    """
    names = [name for split in splits for name in split.names]
    right = np.concatenate([s.scores.argmax(axis=1) == s.labels for s in splits])
    weights = np.concatenate([np.full(len(s.names), 1 / len(s.names)) for s in splits])
    weights /= len(splits)
    by_video = _sums(names, weights)
    n = 1 / (by_video @ by_video)
    mean = weights @ right
    by_source = _sums(
        [known_source(Path(name)) or name for name in names], weights * (right - mean)
    )
    if right.any() and not right.all() and (variance := by_source @ by_source):
        n = min(n, mean * (1 - mean) / variance)
    centre = (n * accuracy + Z**2 / 2) / (n + Z**2)
    reach = Z * (n * accuracy * (1 - accuracy) + Z**2 / 4) ** 0.5 / (n + Z**2)
    low, high = max(0, centre - reach), min(1, centre + reach)
    return Interval(low, high, len(by_video), len(by_source), n)


def _sums(keys: list[str], values: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(keys, return_inverse=True)[1], values)
