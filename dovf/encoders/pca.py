"""Principal components, with state that is plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from dovf.device import tensor
from dovf.encoders.sharing import shared
from dovf.errors import InputError


@dataclass(eq=False, repr=False)
class PCA(TransformerMixin, BaseEstimator):
    """Projects rows (N, D) on their `dimensions` directions of most variance.

    Args:
        whiten: Whether to give every direction unit variance.
    """

    dimensions: int = 64
    whiten: bool = False

    @shared
    def fit(self, rows: np.ndarray, y: object = None) -> Self:
        from sklearn import decomposition

        if self.dimensions > min(rows.shape):
            raise InputError(
                f"PCA to {self.dimensions} dimensions needs at least as many rows and columns, "
                f"not {rows.shape[0]} rows of {rows.shape[1]}."
            )
        # Constant rows have no variance to explain, and scikit-learn divides by it.
        with np.errstate(invalid="ignore", divide="ignore"):
            pca = decomposition.PCA(self.dimensions, random_state=0).fit(rows.astype(np.float64))
        variances = np.nan_to_num(pca.explained_variance_)
        # The floor keeps whitening from blowing rounding noise up into a feature.
        spreads = np.sqrt(np.maximum(variances, 1e-6 * variances[0] or 1)) if self.whiten else 1
        self.mean_ = pca.mean_.astype(np.float32)
        self.projection_ = np.ascontiguousarray(pca.components_.T / spreads, np.float32)
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        # In torch, like the steps after it: NumPy's idle threads would spin against torch's.
        centred = tensor(np.asarray(rows)) - tensor(self.mean_)
        return (centred @ tensor(self.projection_)).cpu().numpy()
