"""The unit that every stage passes on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Bag:
    """One video's local features of one kind, a row each.

    Args:
        values: (N, D) features.
        times: (N,) seconds from the first frame to the middle of each feature's snippet.
        positions: (N, 2) x and y as fractions of the frame, for features that have a place.
    """

    values: np.ndarray
    times: np.ndarray
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def join(cls, bags: Sequence["Bag"]) -> "Bag":
        """The rows of several bags, one after another."""
        positions = [bag.positions for bag in bags if bag.positions is not None]
        return cls(
            np.concatenate([bag.values for bag in bags]),
            np.concatenate([bag.times for bag in bags]),
            np.concatenate(positions) if positions else None,
        )
