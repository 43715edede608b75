"""A head that learns nothing."""

from typing import Self

import numpy as np

from dovf.errors import InputError
from dovf.heads.base import Head, memberships
from dovf.matrices import Matrix


class Direct(Head):
    """Takes the vector as the scores. On a network's mean logits, that is score averaging."""

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        self.classes_, _ = memberships(y)
        if X.shape[1] != len(self.classes_):
            raise InputError(
                f"The Direct head needs a value for each of {len(self.classes_)} classes, "
                f"not {X.shape[1]}; give it the mean logits of a network trained on them."
            )
        return self

    def scores(self, X: Matrix) -> np.ndarray:
        return np.asarray(X, np.float64)
