"""The additive χ² kernel, and the linear one."""

import math

import numba
import numpy as np

from dovf.device import on_gpu, tensor
from dovf.errors import InputError
from dovf.threads import in_threads

BLOCK = 24
"""Rows of one side that are kept in cache together."""
GPU_TERMS = 2**27
"""Terms that a GPU holds at once."""

RANGE = np.float32(2.0**30)
"""Inverses from 1 / RANGE to RANGE can be multiplied in fours without leaving float32."""


def linear_kernel(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """The dot product of each row of X (N, D) and of Y (M, D), as float32 (N, M)."""
    if on_gpu():
        return (tensor(X) @ tensor(Y).T).cpu().numpy()
    return np.asarray(X, np.float32) @ np.asarray(Y, np.float32).T


def signed_parts(X: np.ndarray) -> np.ndarray:
    """The positive parts, then the negative ones."""
    return np.maximum(np.hstack([X, -X]), 0)


def chi2_kernel(X: np.ndarray, Y: np.ndarray | None = None) -> np.ndarray:
    """Σ 2xy / (x + y) between each row of X (N, D) and of Y (M, D), as float32 (N, M).

    A signed feature counts as two: its positive part and its negative part.
    """
    X = np.asarray(X, np.float32)
    sides = [X] if Y is None else [X, np.asarray(Y, np.float32)]
    if any(side.ndim != 2 or side.shape[1] != X.shape[1] for side in sides):
        shapes = " and ".join(str(side.shape) for side in sides)
        raise InputError(f"The χ² kernel needs matrices of equal width, not {shapes}.")
    if any(side.min(initial=0) < 0 for side in sides):
        sides = [signed_parts(side) for side in sides]
    return _on_gpu(sides[0], sides[-1]) if on_gpu() else _on_cpu(sides)


def _on_gpu(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    # 2xy / (x + y) is 2 / (1/x + 1/y), and 1/0 = inf makes the term zero.
    left, right = (tensor(side).abs().reciprocal() for side in (X, Y))
    kernel = left.new_empty(len(left), len(right))
    step = max(1, GPU_TERMS // max(1, right.numel()))
    for rows, filled in zip(left.split(step), kernel.split(step), strict=True):
        filled.copy_((rows[:, None] + right).reciprocal_().sum(2))
    return kernel.mul_(2).cpu().numpy()


def _on_cpu(sides: list[np.ndarray]) -> np.ndarray:
    sides = [np.ascontiguousarray(side) for side in sides]
    # A power of two scales exactly, so a row's rounding does not depend on the other rows.
    _, exponent = math.frexp(max(side.max(initial=0) for side in sides))
    unit = 2.0**exponent / float(RANGE)
    inverses = [_inverses(side, unit) for side in sides]
    kernel = np.empty((len(sides[0]), len(sides[-1])), np.float32)
    arrays = sides[0], sides[-1], inverses[0], inverses[-1], kernel
    symmetric = len(sides) == 1
    in_threads(lambda i: _fill_rows(*arrays, unit, i, symmetric), range(0, len(kernel), BLOCK))
    return kernel


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _inverses(X: np.ndarray, unit: float) -> np.ndarray:
    """unit / x, at most RANGE. Rows come in pairs, and each in four parts of whole vectors."""
    count, length = -(-len(X) // 2) * 2, -(-X.shape[1] // 32) * 8
    inverses = np.full((count, 4 * length), RANGE)
    for i in range(len(X)):
        for d in range(X.shape[1]):
            inverses[i, d] = min(unit / abs(X[i, d]), RANGE) if X[i, d] else RANGE
    return inverses.reshape(count, 4, length)


@numba.njit(inline="always")
def _four_terms(x: np.ndarray, y: np.ndarray, k: int) -> np.float32:
    """Each is 1 / (1/x + 1/y). Division is slow, so they share a denominator."""
    a, b, c, d = x[0, k] + y[0, k], x[1, k] + y[1, k], x[2, k] + y[2, k], x[3, k] + y[3, k]
    ab = a * b
    abc = ab * c
    return (((a + b) * c + ab) * d + abc) / (abc * d)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _fill_rows(
    X: np.ndarray,
    Y: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    kernel: np.ndarray,
    unit: float,
    first: int,
    symmetric: bool,
) -> None:
    """Two rows of each side at a time, so that each value read is used twice."""
    # Capping the inverses lifts zeros a little. Only a sum as small as this can show it.
    doubtful = 1e7 * 4 * left.shape[2] / RANGE
    for j in range(first if symmetric else 0, len(Y), 2):
        for i in range(first, min(first + BLOCK, j + 1 if symmetric else len(X)), 2):
            x0, x1, y0, y1 = left[i], left[i + 1], right[j], right[j + 1]
            t00 = t01 = t10 = t11 = np.float32(0)
            for k in range(left.shape[2]):
                t00 += _four_terms(x0, y0, k)
                t01 += _four_terms(x0, y1, k)
                t10 += _four_terms(x1, y0, k)
                t11 += _four_terms(x1, y1, k)
            for m, n, total in (i, j, t00), (i, j + 1, t01), (i + 1, j, t10), (i + 1, j + 1, t11):
                if m < len(X) and n < len(Y):
                    kernel[m, n] = 2 * unit * total if total > doubtful else _plainly(X[m], Y[n])
                    if symmetric:
                        kernel[n, m] = kernel[m, n]


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _plainly(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for d in range(len(x)):
        total += 2 * np.float64(x[d]) * y[d] / (np.float64(x[d]) + y[d] + 1e-300)
    return total
