"""One-vs-rest support vector machines."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dovf.device import tensor
from dovf.errors import InputError, require_positive, unknown
from dovf.heads import smo
from dovf.heads.base import Folds, Head, memberships
from dovf.heads.kernels import chi2_kernel, linear_kernel, signed_parts
from dovf.matrices import DiskMatrix, Matrix, blocks, by_blocks
from dovf.normalise import unit_norm

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)

Kernel = Literal["chi2", "exp_chi2", "linear"]

MOST_KERNEL_ROWS = 16_000
"""Their kernel matrix takes 1 GB."""


@dataclass(eq=False, repr=False)
class SVM(Head):
    """One SVM a class, all on one kernel matrix. The scores are their margins.

    Past 16,000 training vectors it keeps no such matrix, and learns linear SVMs in batches. An
    explicit feature map of the additive χ² kernel then stands in for either χ² kernel.

    Args:
        kernel: `chi2` is Σ 2xy / (x + y) and `exp_chi2` is exp(−γ Σ (x − y)² / (x + y)), both on
            L1-normalised vectors. `linear` is on L2-normalised vectors.
        C: The cost of a margin violation.
        gamma: γ. By default, one over the mean χ² distance between training vectors.
    """

    kernel: Kernel = "chi2"
    C: float = 100.0
    gamma: float | None = None

    def check(self) -> None:
        require_positive(C=self.C, gamma=self.gamma)
        if self.kernel not in get_args(Kernel):
            raise unknown("kernel", self.kernel, get_args(Kernel))

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        self.check()
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if isinstance(X, DiskMatrix) and len(X) > MOST_KERNEL_ROWS:
            self.n_features_in_ = X.shape[1]
        else:
            several = np.ndim(y) == 2 and np.shape(y)[1] > 1
            X, y = validate_data(self, X, y, dtype=np.float32, multi_output=several)
        self.classes_, members = memberships(y)
        if len(self.classes_) < 2:
            raise InputError("An SVM needs at least two classes, but got one class.")
        if len(X) > MOST_KERNEL_ROWS:
            log.info(
                "%d vectors are too many for a kernel matrix: learning linear SVMs in batches%s",
                len(X),
                "" if self.kernel == "linear" else ", on a feature map of the additive χ² kernel",
            )
            return self._fit_in_batches(X, members, np.arange(len(X)))
        X = self._normalise(X[:])
        gram, self.gamma_ = self._gram(X)
        duals, self.intercepts_ = smo.solve(gram, members, np.full(len(X), float(self.C)))
        if self.kernel == "linear":
            self.coefficients_ = linear_kernel(X.T, duals.T)
        else:
            support = duals.any(axis=1)
            self.support_vectors_, self.coefficients_ = X[support], duals[support]
        return self

    def scores(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        if not isinstance(X, DiskMatrix):
            X = validate_data(self, X, dtype=np.float32, reset=False)
        return by_blocks(self._margins, X)[:]

    def held_out_scores(self, X: Matrix, y: np.ndarray, folds: Folds) -> np.ndarray:
        scores, (_, members) = [], memberships(y)
        if len(X) > MOST_KERNEL_ROWS:
            for train, held_out in folds:
                head = clone(self)._fit_in_batches(X, members, train)
                scores += [head._margins(X[held_out[rows]]) for rows in blocks(len(held_out))]
            return np.concatenate(scores)
        gram, _ = self._gram(self._normalise(check_array(X, dtype=np.float32)))
        for train, held_out in folds:
            costs = float(self.C) * np.isin(np.arange(len(X)), train)
            duals, intercepts = smo.solve(gram, members, costs)
            scores.append(gram[held_out] @ duals + intercepts)
        return np.concatenate(scores)

    def _fit_in_batches(self, X: Matrix, members: np.ndarray, rows: np.ndarray) -> Self:
        from dovf.heads import batched

        signed = self.kernel != "linear" and any(X[b].min() < 0 for b in blocks(len(X)))
        features = partial(self._features, signed=signed)
        self.coefficients_, self.intercepts_ = batched.solve(X, features, members, rows, self.C)
        self.signed_ = signed
        return self

    def _features(self, X: np.ndarray, signed: bool) -> "Tensor":
        """Their dot products are the kernel."""
        from dovf.heads.batched import chi2_map

        X = self._normalise(X)
        if self.kernel == "linear":
            return tensor(X)
        return chi2_map(tensor(signed_parts(X) if signed else np.maximum(X, 0)))

    def _margins(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self, "signed_"):
            products = self._features(X, self.signed_) @ tensor(self.coefficients_)
            return products.double().cpu().numpy() + self.intercepts_
        X = self._normalise(X)
        if self.kernel == "linear":
            return linear_kernel(X, self.coefficients_.T) + self.intercepts_
        kernel = chi2_kernel(X, self.support_vectors_)
        if self.kernel == "exp_chi2":
            kernel = np.exp(-self.gamma_ * _distances(kernel, X, self.support_vectors_))
        return kernel @ self.coefficients_ + self.intercepts_

    def _normalise(self, X: np.ndarray) -> np.ndarray:
        return unit_norm(X, 2 if self.kernel == "linear" else 1)

    def _gram(self, X: np.ndarray) -> tuple[np.ndarray, float]:
        """The kernel between training vectors, and the γ in it."""
        gram = linear_kernel(X, X) if self.kernel == "linear" else chi2_kernel(X)
        if self.kernel != "exp_chi2":
            return gram, 0.0
        distances = _distances(gram, X, X)
        mean = float(distances.sum(dtype=np.float64)) / (len(X) * (len(X) - 1))
        gamma = self.gamma or 1 / max(mean, 1e-6)
        return np.exp(-gamma * distances), gamma


def _distances(additive: np.ndarray, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Σ (x − y)² / (x + y), which is Σx + Σy − 2 Σ 2xy / (x + y)."""
    return np.maximum(np.abs(X).sum(axis=1)[:, None] + np.abs(Y).sum(axis=1) - 2 * additive, 0)
