"""Matrices with a row for each video, which move to disk when they outgrow memory."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

MOST_BYTES = 2**29
"""Of a matrix that stays in memory."""
BLOCK = 1024
"""Rows that are worked on at once."""


class DiskMatrix:
    """float32 rows in a file without a name, which is gone once this is.

    Rows are read, not mapped, so the process holds only those that it asked for.
    """

    def __init__(self, columns: int, folder: Path | None = None) -> None:
        self.shape, self.folder = (0, columns), folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def append(self, rows: np.ndarray) -> None:
        self._file.seek(4 * self.shape[0] * self.shape[1])
        self._file.write(np.ascontiguousarray(rows, np.float32).data)
        self.shape = (len(self) + len(rows), self.shape[1])

    def __getitem__(self, which: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(len(self))[which]
        rows = np.empty((len(numbers), self.shape[1]), np.float32)
        for number, row in zip(numbers.tolist(), rows, strict=True):
            self._file.seek(number * row.nbytes)
            self._file.readinto(row.data)
        return rows

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return self[:]


Matrix = np.ndarray | DiskMatrix


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(first, first + BLOCK) for first in range(0, n_rows, BLOCK))


def stacked(parts: Iterable[np.ndarray], n_rows: int, folder: Path | None = None) -> Matrix:
    """`parts`, of `n_rows` in all, one below another. If large, in a file in `folder`."""
    parts = iter(parts)
    first = next(parts)
    if n_rows * first[0].nbytes <= MOST_BYTES:
        return np.concatenate([first, *parts])
    matrix = DiskMatrix(first.shape[1], folder)
    matrix.append(first)
    for part in parts:
        matrix.append(part)
    return matrix


def by_blocks(function: Callable[..., np.ndarray], *matrices: Matrix) -> Matrix:
    """A function of rows, applied to whole matrices of one height."""
    n_rows = len(matrices[0])
    folder = next((m.folder for m in matrices if isinstance(m, DiskMatrix)), None)
    return stacked((function(*(m[b] for m in matrices)) for b in blocks(n_rows)), n_rows, folder)


def sample(matrix: Matrix, most: int) -> np.ndarray:
    """At most so many rows, evenly spread."""
    return matrix[:: -(-len(matrix) // most)]
