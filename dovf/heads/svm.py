"""One-vs-rest support vector machines."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from dovf.errors import InputError, require_positive, unknown
from dovf.heads.base import Folds, Head, memberships
from dovf.heads.kernels import chi2_kernel
from dovf.normalise import unit_norm

Kernel = Literal["chi2", "exp_chi2", "linear"]


@dataclass(eq=False, repr=False)
class SVM(Head):
    """One SVM a class, all on one kernel matrix. The scores are their margins.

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

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.check()
        several = np.ndim(y) == 2 and np.shape(y)[1] > 1
        X, y = validate_data(self, X, y, dtype=np.float32, multi_output=several)
        self.classes_, _ = memberships(y)
        if len(self.classes_) < 2:
            raise InputError("An SVM needs at least two classes, but got one class.")
        X = self._normalise(X)
        gram, self.gamma_ = self._gram(X)
        duals, self.intercepts_ = self._solve(gram, y)
        if self.kernel == "linear":
            self.coefficients_ = X.T @ duals.astype(np.float32)
        else:
            support = duals.any(axis=1)
            self.support_vectors_, self.coefficients_ = X[support], duals[support]
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        X = self._normalise(validate_data(self, X, dtype=np.float32, reset=False))
        if self.kernel != "linear":
            support, additive = self.support_vectors_, chi2_kernel(X, self.support_vectors_)
            exponential = self.kernel == "exp_chi2"
            X = np.exp(-self.gamma_ * _distances(additive, X, support)) if exponential else additive
        return X.astype(np.float64) @ self.coefficients_ + self.intercepts_

    def held_out_scores(self, X: np.ndarray, y: np.ndarray, folds: Folds) -> np.ndarray:
        gram, _ = self._gram(self._normalise(X))
        scores = []
        for train, held_out in folds:
            duals, intercepts = self._solve(gram[np.ix_(train, train)], y[train])
            scores.append(gram[np.ix_(held_out, train)] @ duals + intercepts)
        return np.concatenate(scores)

    def _normalise(self, X: np.ndarray) -> np.ndarray:
        return unit_norm(X, 2 if self.kernel == "linear" else 1)

    def _gram(self, X: np.ndarray) -> tuple[np.ndarray, float]:
        """The kernel between training vectors, and the γ in it."""
        gram = X @ X.T if self.kernel == "linear" else chi2_kernel(X)
        if self.kernel != "exp_chi2":
            return gram, 0.0
        distances = _distances(gram, X, X)
        mean = float(distances.sum(dtype=np.float64)) / (len(X) * (len(X) - 1))
        gamma = self.gamma or 1 / max(mean, 1e-6)
        return np.exp(-gamma * distances), gamma

    def _solve(self, gram: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Dual coefficients (N, classes) and intercepts (classes,)."""
        from sklearn.svm import SVC

        gram, (classes, members) = gram.astype(np.float64), memberships(y)
        duals, intercepts = np.zeros((len(y), len(classes))), np.zeros(len(classes))
        for column, inside in enumerate(members.T):
            # With several labels a video, a class may have all the videos, or none of a fold's.
            if inside.all() or not inside.any():
                intercepts[column] = 1 if inside.all() else -1
                continue
            machine = SVC(C=self.C, kernel="precomputed").fit(gram, inside)
            duals[machine.support_, column] = machine.dual_coef_[0]
            intercepts[column] = machine.intercept_[0]
        return duals, intercepts


def _distances(additive: np.ndarray, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Σ (x − y)² / (x + y), which is Σx + Σy − 2 Σ 2xy / (x + y)."""
    return np.maximum(np.abs(X).sum(axis=1)[:, None] + np.abs(Y).sum(axis=1) - 2 * additive, 0)
