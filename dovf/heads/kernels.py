"""The additive χ² kernel."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from dovf.errors import InputError

BLOCK = 32
"""Rows of each side that are kept in cache together."""


def chi2_kernel(X: np.ndarray, Y: np.ndarray | None = None) -> np.ndarray:
    """Σ 2xy / (x + y) between each row of X (N, D) and of Y (M, D), as float32 (N, M).

    A signed feature counts as two: its positive part and its negative part.
    """
    X = np.asarray(X, np.float32)
    sides = [X] if Y is None else [X, np.asarray(Y, np.float32)]
    if any(side.ndim != 2 or side.shape[1] != X.shape[1] for side in sides):
        shapes = " and ".join(str(side.shape) for side in sides)
        raise InputError(f"The χ² kernel needs matrices of equal width, not {shapes}.")
    if any((side < 0).any() for side in sides):
        sides = [np.maximum(np.hstack([side, -side]), 0) for side in sides]
    # 2xy / (x + y) is 2 / (1/x + 1/y): one division a term, and 1/0 = inf makes the term zero.
    with np.errstate(divide="ignore", over="ignore"):
        inverses = [np.ascontiguousarray(1 / np.abs(side)) for side in sides]
    left, right, symmetric = inverses[0], inverses[-1], Y is None
    kernel = np.empty((len(left), len(right)), np.float32)
    # Plain threads, because numba's own do not survive the fork that starts decoding workers.
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        firsts = range(0, len(left), BLOCK)
        list(pool.map(lambda first: _fill_rows(left, right, first, symmetric, kernel), firsts))
    return kernel


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _fill_rows(
    left: np.ndarray, right: np.ndarray, first: int, symmetric: bool, kernel: np.ndarray
) -> None:
    for j in range(first if symmetric else 0, len(right)):
        for i in range(first, min(first + BLOCK, j + 1 if symmetric else len(left))):
            total = np.float32(0)
            for d in range(left.shape[1]):
                total += np.float32(2) / (left[i, d] + right[j, d])
            kernel[i, j] = total
            if symmetric:
                kernel[j, i] = total
