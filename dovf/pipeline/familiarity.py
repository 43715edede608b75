"""Whether a vector is anything like a trained class, which a head's scores do not tell.

Far from all training videos an SVM's margins are its intercepts, and those may favour a class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dovf.heads.base import Folds
from dovf.matrices import BLOCK, Matrix, blocks
from dovf.normalise import unit_norm

UNKNOWN_SHARE = 0.03
"""Of held-out training videos, at most so many count as like no trained class."""
SLACK = 0.4
"""A window has fewer rows than a clip, and so may be less alike by this share."""


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The direction of each class's mean vector (classes, D), and the `least` usual likeness."""

    centres: np.ndarray
    least: float

    @classmethod
    def of(cls, X: Matrix, truth: np.ndarray, folds: Folds) -> Self:
        """From training vectors and booleans (videos, classes)."""

        def centres(members: np.ndarray) -> np.ndarray:
            sums = (members[b].T.astype(np.float32) @ unit_norm(X[b]) for b in blocks(len(X)))
            return unit_norm(sum(sums, np.zeros((1, 1), np.float32)))

        held_out = []
        for train, rest in folds:
            trained = truth & np.isin(np.arange(len(X)), train)[:, None]
            held_out.append(cls(centres(trained), 0).likeness(X[rest[:BLOCK]]))
        low = float(np.quantile(np.concatenate(held_out), UNKNOWN_SHARE))
        return cls(centres(truth), low - SLACK * abs(low))

    def likeness(self, X: np.ndarray) -> np.ndarray:
        """Each row's cosine with the nearest centre."""
        return (unit_norm(X) @ self.centres.T).max(axis=1)


def least_margin(held_out: np.ndarray) -> float:
    """The best fused score under which a video is unknown, from scores (videos, classes)."""
    second, best = np.sort(held_out, axis=1)[:, -2:].T
    # The second is what a video would score had its class not been trained. Where classes are
    # easy, even the lowest best is far above that, and a threshold there would reject too much.
    halfway = (np.median(best) + np.median(second)) / 2
    return float(min(np.quantile(best, UNKNOWN_SHARE), halfway))
