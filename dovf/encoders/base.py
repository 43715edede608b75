"""What all encoders share: temporal parts and normalisation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin

from dovf.bag import Bag
from dovf.errors import InputError, require_positive
from dovf.normalise import power_normalise, unit_norm

Bags = Sequence[Bag | np.ndarray]
"""One bag a video. A plain array (N, D) is a bag whose rows are in the order of time."""


@dataclass(eq=False, repr=False)
class Encoder(TransformerMixin, BaseEstimator, ABC):
    """Aggregates each bag into one vector, by scikit-learn's contract.

    Args:
        parts: So many stretches of the video are aggregated apart, then concatenated.
        power: Each value becomes sign(x) |x|^power.
        intra: Whether each block (a cluster's share, or a statistic) then gets unit length.
        l2: Whether each part, and then the whole vector, gets unit length.
    """

    parts: int = 1
    power: float = 1.0
    intra: bool = False
    l2: bool = False

    def check(self, n_rows: int | None = None, n_columns: int | None = None) -> None:
        """Refuse wrong settings, and those that training rows of this shape could not support."""
        require_positive(parts=self.parts, power=self.power)

    def fit(self, bags: Bags, y: object = None, *, gpus: Sequence[int] = ()) -> Self:
        """Learn from training bags, using the CUDA devices `gpus` if any are given."""
        self.check()
        if not len(bags):
            raise InputError("An encoder needs at least one bag to learn from.")
        self.n_features_in_ = as_bag(bags[0]).values.shape[1]
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        """float32 (len(bags), length of the encoding)."""
        return np.stack([self._encode(as_bag(bag)) for bag in bags])

    @abstractmethod
    def aggregate(self, values: np.ndarray) -> np.ndarray:
        """Turn float32 rows (N, D), N > 0, into blocks (B, length of a block)."""

    def _encode(self, bag: Bag) -> np.ndarray:
        expected = getattr(self, "n_features_in_", bag.values.shape[1])
        if bag.values.shape[1] != expected:
            raise InputError(f"Expected {expected} values a row, not {bag.values.shape[1]}.")
        if not len(bag):
            return np.zeros_like(self._encode(as_bag(np.zeros((1, expected)))))
        parts = [self.aggregate(bag.values[rows]) for rows in temporal_parts(bag.times, self.parts)]
        blocks = power_normalise(np.stack(parts).astype(np.float32), self.power)
        if self.intra:
            blocks = unit_norm(blocks)
        vectors = blocks.reshape(self.parts, -1)
        return unit_norm(unit_norm(vectors).ravel()) if self.l2 else vectors.ravel()


def as_bag(bag: Bag | np.ndarray) -> Bag:
    """A bag with float32 values."""
    values = np.asarray(bag.values if isinstance(bag, Bag) else bag)
    if values.dtype == np.float16:
        # Ten times as fast as NumPy's conversion.
        values = torch.tensor(np.ascontiguousarray(values)).float().numpy()
    values = values.astype(np.float32, copy=False)
    if values.ndim != 2:
        raise InputError(f"A bag holds rows of features (N, D), not shape {values.shape}.")
    return Bag(values, bag.times if isinstance(bag, Bag) else np.arange(len(values)))


def temporal_parts(times: np.ndarray, parts: int) -> list[np.ndarray]:
    """Row masks that share the distinct times out evenly: 25 into three is 8, 9 and 8.

    With fewer times than parts, a part that would be empty takes the time nearest to it.
    """
    moments, rank = np.unique(times, return_inverse=True)
    n = len(moments)
    masks = []
    for part in range(parts):
        first, end = (int(edge * n / parts + 0.5) for edge in (part, part + 1))
        nearest = int((part + 0.5) * n / parts)
        masks.append((first <= rank) & (rank < end) if first < end else rank == nearest)
    return masks
