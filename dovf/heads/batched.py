"""Linear one-vs-rest SVMs for more vectors than a kernel matrix, or memory, could hold."""

from collections.abc import Callable

import numba
import numpy as np
import torch
from torch import Tensor

from dovf.device import tensor
from dovf.matrices import BLOCK, Matrix, sample

FREQUENCIES, INTERVAL = 2, 0.5
"""Of the χ² map, beside frequency zero. With these, it is within about 2% of the kernel."""

PASSES, TOLERANCE = 8, 0.05
STEP_ROWS = 128


def chi2_map(rows: Tensor) -> Tensor:
    """Features (N, 5 D) of rows (N, D) ≥ 0, whose dot products approach the additive χ² kernel.

    These are the homogeneous kernel maps of Vedaldi and Zisserman (2012).
    """
    roots, logs = (rows * INTERVAL).sqrt(), rows.clamp(min=1e-30).log()
    parts = [roots]
    for frequency in INTERVAL * np.arange(1, FREQUENCIES + 1):
        size, phase = roots * (2 / np.cosh(np.pi * frequency)) ** 0.5, logs * frequency
        parts += [size * phase.cos(), size * phase.sin()]
    return torch.cat(parts, dim=1)


def solve(
    X: Matrix,
    features: Callable[[np.ndarray], Tensor],
    members: np.ndarray,
    rows: np.ndarray,
    cost: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (features, classes) and intercepts, by coordinate ascent in the dual.

    Args:
        features: Of some rows of `X`.
        members: Booleans (len(X), classes).
        rows: Those to learn from.
    """
    # What all vectors share slows the ascent, and the intercept makes up for it.
    centre = features(sample(X, BLOCK)).mean(0)
    spread = float((features(sample(X, BLOCK)) - centre).square().sum(1).mean()) or 1.0
    signs, duals = np.where(members, 1, -1).astype("f4"), np.zeros(members.shape, "f4")
    # The last row is the weight of a constant feature, as large as the others together.
    weights = centre.new_zeros(len(centre) + 1, members.shape[1])
    rng = np.random.default_rng(0)
    for _ in range(PASSES):
        mean, worst = torch.zeros_like(weights), 0.0
        for block in np.split(rng.permutation(rows), range(STEP_ROWS, len(rows), STEP_ROWS)):
            Z = torch.nn.functional.pad(features(X[block]) - centre, (0, 1), value=spread**0.5)
            gram, margins = ((Z @ other).cpu().numpy() for other in (Z.T, weights))
            steps, violation = _ascend(gram, margins, signs[block], duals[block], cost)
            duals[block] += steps
            weights.addmm_(Z.T, tensor(steps))
            mean.add_(weights, alpha=len(block) / len(rows))
            worst = max(worst, violation)
        if worst < TOLERANCE:
            break
    # Before convergence the latest weights favour the latest rows; their mean over a pass does not.
    intercepts = mean[-1] * spread**0.5 - centre @ mean[:-1]
    return mean[:-1].cpu().numpy(), intercepts.cpu().numpy()


@numba.njit(cache=True, nogil=True, fastmath=True)
def _ascend(
    gram: np.ndarray, margins: np.ndarray, signs: np.ndarray, duals: np.ndarray, cost: float
) -> tuple[np.ndarray, float]:
    """The best change of each row's duals in turn, and the most that one moved its margin."""
    steps, worst = np.zeros_like(duals), 0.0
    for i in range(len(gram)):
        for c in range(duals.shape[1]):
            best = duals[i, c] + (signs[i, c] - margins[i, c]) / gram[i, i]
            steps[i, c] = signs[i, c] * min(max(signs[i, c] * best, 0), cost) - duals[i, c]
            worst = max(worst, abs(steps[i, c]) * gram[i, i])
        for later in range(i + 1, len(gram)):
            for c in range(duals.shape[1]):
                margins[later, c] += gram[i, later] * steps[i, c]
    return steps, worst
