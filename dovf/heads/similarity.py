"""The twelve measures by which the ASLAN benchmark compares two vectors."""

import numpy as np

from dovf.normalise import unit_norm

MEASURES = (
    *("dot", "root_dot", "root_bhattacharyya", "root_harmonic", "cosine", "root_chi2"),
    *("l1", "hellinger", "l2", "kl", "root_max", "intersection"),
)
EPSILON = 1e-10
"""Added to a share before its logarithm is taken."""
BLOCK = 64
"""Pairs that are compared at once, which bounds the memory."""


def similarities(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """`MEASURES` between each row of A (N, D) and the same row of B, as (N, 12).

    Where a formula is made for histograms, a signed feature counts as two: its positive part and
    its negative part. 0 / 0 is 0.
    """
    blocks = [slice(start, start + BLOCK) for start in range(0, len(A), BLOCK)]
    return np.concatenate([_compare(A[b].astype(float), B[b].astype(float)) for b in blocks])


def _compare(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    a, b = x, y
    if (x < 0).any() or (y < 0).any():
        a, b = (np.maximum(np.hstack([side, -side]), 0) for side in (x, y))
    p, q = unit_norm(a, 1), unit_norm(b, 1)
    measures = {
        "dot": (x * y).sum(1),
        "root_dot": (a * b).sum(1) ** 0.5,
        "root_bhattacharyya": np.sqrt(a * b).sum(1) ** 0.5,
        "root_harmonic": _ratio(a * b, a + b).sum(1) ** 0.5,
        "cosine": (unit_norm(x) * unit_norm(y)).sum(1),
        "root_chi2": _ratio((a - b) ** 2, a + b).sum(1) ** 0.5,
        "l1": np.abs(x - y).sum(1),
        "hellinger": np.linalg.norm(np.sqrt(a) - np.sqrt(b), axis=1),
        "l2": np.linalg.norm(x - y, axis=1),
        "kl": ((p - q) * np.log((p + EPSILON) / (q + EPSILON))).sum(1) / 2,
        "root_max": np.sqrt(_ratio(np.maximum(a, b), a + b)).sum(1),
        "intersection": _ratio(np.minimum(a, b).sum(1), a.sum(1) * b.sum(1)),
    }
    return np.stack([measures[name] for name in MEASURES], axis=1)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, 1)
