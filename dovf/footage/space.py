"""One space for the vectors of several streams, in which a dot product measures likeness."""

from collections.abc import Mapping

import numpy as np

from dovf.matrices import Matrix, blocks, sample
from dovf.normalise import unit_norm

MOST_PAIRED_ROWS = 1000


class Space:
    """Likeness is a weighted mean of the streams' cosines, around the middle of a collection.

    Cosines of long codes, such as Fisher vectors, are all near zero, so each weight is divided by
    the usual size of its stream's cosines. Otherwise the shortest vectors would decide alone.
    """

    def __init__(self, collection: Mapping[str, Matrix], weights: Mapping[str, float]) -> None:
        self._middles, says = {}, {}
        for name, X in collection.items():
            # As if the origin were one more row, so that a lone row keeps a direction.
            self._middles[name] = sum(X[b].sum(axis=0) for b in blocks(len(X))) / (len(X) + 1)
            rows = unit_norm(sample(X, MOST_PAIRED_ROWS) - self._middles[name])
            cosines = (rows @ rows.T)[np.triu_indices(len(rows), 1)]
            says[name] = weights[name] / (np.sqrt(np.mean(cosines**2)) if cosines.any() else 1)
        self._scales = {name: float(say / sum(says.values())) ** 0.5 for name, say in says.items()}

    def place(self, vectors: Mapping[str, Matrix], rows: slice = slice(None)) -> np.ndarray:
        """float32 rows of unit length."""
        parts = [
            scale * unit_norm(vectors[name][rows] - self._middles[name])
            for name, scale in self._scales.items()
        ]
        return np.hstack(parts, dtype=np.float32)
