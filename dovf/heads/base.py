"""The contract of a classifier head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from dovf.matrices import Matrix

Folds = Sequence[tuple[np.ndarray, np.ndarray]]
"""Pairs of row numbers: those to train on, and those held out."""


def memberships(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes of either form of labels, and booleans (N, classes) for who is in each."""
    y = np.asarray(y)
    if y.ndim == 2:
        return np.arange(y.shape[1]), y.astype(bool)
    classes = np.unique(y)
    return classes, y[:, None] == classes


class Head(ClassifierMixin, BaseEstimator, ABC):
    """A classifier by scikit-learn's contract, with a score for each class even when there are two.

    Vectors that outgrow memory come as a `DiskMatrix`; `X[rows]` reads some, and `X[:]` all.

    Attributes:
        classes_: The sorted labels, one for each column of scores.
    """

    classes_: np.ndarray

    def check(self) -> None:
        """Refuse wrong settings."""

    @abstractmethod
    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        """Learn from vectors (N, D) and labels (N,), or booleans (N, classes) for several each."""

    @abstractmethod
    def scores(self, X: Matrix) -> np.ndarray:
        """Raw scores (N, classes)."""

    def decision_function(self, X: Matrix) -> np.ndarray:
        """The scores, in one column for two classes as scikit-learn expects."""
        scores = self.scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: Matrix) -> np.ndarray:
        best = self.scores(X).argmax(axis=1)
        return self.classes_[best]

    def held_out_scores(self, X: Matrix, y: np.ndarray, folds: Folds) -> np.ndarray:
        """The scores of each fold's held-out rows in turn. Every fold must train every class."""
        return np.concatenate([clone(self).fit(X[a], y[a]).scores(X[b]) for a, b in folds])
