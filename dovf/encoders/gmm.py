"""A Gaussian mixture with diagonal covariances, fitted by EM in matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from dovf.device import computing_on, tensor
from dovf.encoders.kmeans import KMeans
from dovf.encoders.sharing import shared

BLOCK_ROWS = 4096
# Smaller posteriors change no sum, and as denormal numbers they slow a CPU down a hundredfold.
LEAST_LOG_POSTERIOR = -30.0


@dataclass(eq=False, repr=False)
class DiagonalGMM(BaseEstimator):
    """A mixture started from k-means.

    Args:
        iterations: Rounds of EM.
        regularisation: This share of the data's mean variance is added to every variance.

    Attributes:
        weights_: (clusters,).
        means_: (clusters, D).
        variances_: (clusters, D).
    """

    clusters: int = 256
    iterations: int = 20
    regularisation: float = 1e-3
    seed: int = 0

    @shared
    def fit(self, rows: np.ndarray, y: object = None, *, gpus: Sequence[int] = ()) -> Self:
        """Fit rows (N, D), on the CUDA devices `gpus` if any are given."""
        kmeans = KMeans(self.clusters, seed=self.seed).fit(rows, gpus=gpus)
        origin = rows.mean(axis=0, dtype=np.float64)
        floor = self.regularisation * (float(rows.var(axis=0, dtype=np.float64).mean()) or 1)
        with computing_on(gpus):
            powers, nearest = _powers(rows, origin), torch.from_numpy(kmeans.predict(rows))
        sums = powers.new_zeros(self.clusters, powers.shape[1], dtype=torch.float64)
        sums.index_add_(0, nearest.to(sums.device), powers.double())
        self._maximise(sums, origin, floor)
        for _ in range(self.iterations):
            self._maximise(self._expect(powers, origin), origin, floor)
        return self

    def moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Σq, Σq(x − μ) and Σq(x − μ)² over the rows, for each cluster's posterior q and mean μ.

        The shapes are (clusters, 1), (clusters, D) and (clusters, D).
        """
        origin = self.weights_ @ self.means_
        mass, first, second = _unpack(self._expect(_powers(rows, origin), origin))
        means = self.means_ - origin
        return mass, first - mass * means, second - 2 * first * means + mass * means**2

    def _expect(self, powers: Tensor, origin: np.ndarray) -> Tensor:
        """Posterior-weighted sums of 1, x and x². A log density is linear in those three."""
        means, precisions = self.means_ - origin, 1 / self.variances_
        constant = np.log(self.weights_) + (np.log(precisions) - means**2 * precisions).sum(1) / 2
        linear = np.column_stack([constant, means * precisions, -precisions / 2])
        coefficients = torch.from_numpy(linear.T).to(powers)
        sums = torch.zeros(linear.shape, dtype=torch.float64, device=powers.device)
        for block in powers.split(BLOCK_ROWS):
            odds = block @ coefficients
            odds = odds.sub_(odds.amax(1, keepdim=True)).clamp_(min=LEAST_LOG_POSTERIOR).exp_()
            sums += odds.T @ (block / odds.sum(1, keepdim=True))
        return sums

    def _maximise(self, sums: Tensor, origin: np.ndarray, floor: float) -> None:
        mass, first, second = _unpack(sums)
        # An empty cluster keeps a sliver of weight, at the middle of the data.
        mass = mass + 1e-6
        means = first / mass
        self.weights_ = mass[:, 0] / mass.sum()
        self.means_ = means + origin
        self.variances_ = np.maximum(second / mass - means**2, 0) + floor


def _powers(rows: np.ndarray, origin: np.ndarray) -> Tensor:
    """Rows of [1, x, x²], with x measured from the data's middle so that float32 is enough."""
    centred = tensor(rows - origin)
    return torch.cat([centred.new_ones(len(rows), 1), centred, centred**2], dim=1)


def _unpack(sums: Tensor) -> list[np.ndarray]:
    return np.split(sums.cpu().numpy(), [1, 1 + sums.shape[1] // 2], axis=1)
