"""Encoders that learn nothing."""

import numpy as np

from dovf.encoders.base import Encoder


class Mean(Encoder):
    """The mean of each feature."""

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=0, keepdims=True, dtype=np.float64)


class Max(Encoder):
    """The largest value of each feature."""

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        return values.max(axis=0, keepdims=True)


class MeanStd(Encoder):
    """The mean of each feature, then its standard deviation."""

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        return np.stack([values.mean(0, dtype=np.float64), values.std(0, dtype=np.float64)])
