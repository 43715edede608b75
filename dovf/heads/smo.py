"""One-vs-rest SVMs on one kernel matrix, by sequential minimal optimisation.

The method and the stopping rule are LIBSVM's (Fan, Chen and Lin, 2005). Reading the float32 matrix
where it lies saves the copy and the checks that scikit-learn's SVC makes for each class.
"""

import numba
import numpy as np

from dovf.threads import in_threads

TOLERANCE = 1e-3
MOST_STEPS = 10_000_000


def solve(
    gram: np.ndarray, members: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients (N, classes) and intercepts (classes,).

    Args:
        gram: float32 (N, N).
        members: Booleans (N, classes).
        costs: C for each row. A row that costs nothing is left out.
    """
    diagonal = gram.diagonal().astype(np.float64)

    def solve_one(inside: np.ndarray) -> tuple[np.ndarray, float]:
        signs = np.where(inside, 1.0, -1.0)
        # With several labels a video, a class may have all the videos, or none of a fold's.
        if len(sides := np.unique(signs[costs > 0])) == 1:
            return np.zeros(len(signs)), sides[0]
        limits = signs * costs
        return _optimise(gram, diagonal, signs, np.minimum(limits, 0), np.maximum(limits, 0))

    duals, intercepts = zip(*in_threads(solve_one, members.T), strict=True)
    return np.column_stack(duals), np.array(intercepts)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _optimise(
    gram: np.ndarray, diagonal: np.ndarray, signs: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each step moves weight from row j to row i, the pair that promises most."""
    count = len(signs)
    duals, slopes, gains = np.zeros(count), signs.copy(), np.empty(count)
    for _ in range(MOST_STEPS):
        for k in range(count):
            gains[k] = slopes[k] if duals[k] < high[k] else -np.inf
        i = _place_of_largest(gains)
        top, bottom, row = gains[i], np.inf, gram[i]
        for k in range(count):
            slope = slopes[k] if duals[k] > low[k] else np.inf
            bottom = min(bottom, slope)
            curvature = max(diagonal[i] + diagonal[k] - 2 * row[k], 1e-12)
            gains[k] = max(top - slope, 0) ** 2 / curvature
        if top - bottom < TOLERANCE:
            break
        j = _place_of_largest(gains)
        step = min(gains[j] / (top - slopes[j]), high[i] - duals[i], duals[j] - low[j])
        duals[i] = high[i] if step == high[i] - duals[i] else duals[i] + step
        duals[j] = low[j] if step == duals[j] - low[j] else duals[j] - step
        other = gram[j]
        for k in range(count):
            slopes[k] -= step * (np.float64(row[k]) - other[k])
    free = (low < duals) & (duals < high)
    return duals, slopes[free].mean() if free.any() else (top + bottom) / 2


@numba.njit(cache=True, nogil=True)
def _place_of_largest(values: np.ndarray) -> int:
    place, largest = 0, values[0]
    for k in range(len(values)):
        if values[k] > largest:
            place, largest = k, values[k]
    return place
