"""Laying videos out on a plane, so that those with like vectors lie together."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dovf.heads.fusion import Scores

COLUMNS = 50
SKETCH_COLUMNS = 4093
"""A prime, so that like parts of a vector's blocks do not fold onto one another."""

FEWEST_POINTS, MOST_POINTS = 4, 1200
SIZE = np.array([960, 560])
MARGIN = np.array([70, 30])
CAPTION = np.array([110, 24])
"""About the room that a class's name takes."""


@dataclass(frozen=True)
class Point:
    x: int
    y: int
    name: str
    label: int
    answer: int


@dataclass(frozen=True)
class FeatureMap:
    """`captions` are the points that have room for the name of their class."""

    points: list[Point]
    captions: list[Point]


def sketch(vectors: np.ndarray) -> np.ndarray:
    """Shorter rows that lie as far apart: the columns are folded together with random signs."""
    rng = np.random.default_rng(0)
    folded = np.zeros((len(vectors), min(SKETCH_COLUMNS, vectors.shape[1])), np.float32)
    for start in range(0, vectors.shape[1], SKETCH_COLUMNS):
        block = vectors[:, start : start + SKETCH_COLUMNS]
        signs = rng.choice([-1, 1], block.shape[1]).astype(np.float32)
        folded[:, : len(signs)] += block * signs
    return folded


def reduce(vectors: np.ndarray) -> np.ndarray:
    """The leading principal components of (videos, any width), as float32 (videos, at most 50)."""
    from sklearn.utils.extmath import randomized_svd

    rows = sketch(vectors)
    rows -= rows.mean(axis=0, dtype=np.float64)
    left, lengths, _ = randomized_svd(rows, min(COLUMNS, *rows.shape), n_iter=3, random_state=0)
    return left * lengths


def feature_map(vectors: np.ndarray, scores: Scores) -> FeatureMap | None:
    """A t-SNE map of the videos of `scores`, or of a sample. None if there is nothing to see."""
    rows = np.sort(np.random.default_rng(0).permutation(len(vectors))[:MOST_POINTS])
    reduced = reduce(vectors[rows])
    if len(rows) < FEWEST_POINTS or not np.ptp(reduced, axis=0).any():
        return None
    places, labels = _places(reduced), scores.labels[rows]
    points = [
        Point(x, y, scores.names[row], int(scores.labels[row]), int(scores.scores[row].argmax()))
        for row, (x, y) in zip(rows, places.tolist(), strict=True)
    ]
    return FeatureMap(points, [points[row] for row in _captioned(places, labels)])


def _places(reduced: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    # t-SNE cannot start from the principal components of a single column.
    start = "pca" if reduced.shape[1] > 1 else "random"
    perplexity = min(30, len(reduced) / 4)
    tsne = TSNE(perplexity=perplexity, max_iter=500, init=start, random_state=0)
    places = tsne.fit_transform(reduced / np.abs(reduced).max())
    shares = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    return np.rint(MARGIN + shares * (SIZE - 2 * MARGIN)).astype(int)


def _captioned(places: np.ndarray, labels: np.ndarray) -> list[int]:
    """The most central row of each class, larger classes first, as far as captions do not meet."""
    chosen: list[int] = []
    for label, _ in Counter(labels.tolist()).most_common():
        rows = np.flatnonzero(labels == label)
        row = rows[np.linalg.norm(places[rows, None] - places[rows], axis=2).sum(axis=1).argmin()]
        if not (np.abs(places[chosen] - places[row]) < CAPTION).all(axis=1).any():
            chosen.append(row)
    return chosen
