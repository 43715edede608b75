"""Normalisations of feature vectors. Each leaves an all-zero vector as it is."""

import numpy as np


def power_normalise(values: np.ndarray, power: float) -> np.ndarray:
    """sign(x) |x|^power, which damps features that fire in bursts."""
    return values if power == 1 else np.copysign(np.abs(values) ** power, values)


def unit_norm(values: np.ndarray, order: int = 2) -> np.ndarray:
    """Each vector along the last axis, divided by its L1 or L2 norm."""
    # Summed in double precision, as squares of large features overflow float32.
    if order == 1:
        norms = np.abs(values).sum(axis=-1, dtype=np.float64)
    else:
        norms = np.sqrt(np.einsum("...i,...i", values, values, dtype=np.float64))
    return values / np.where(norms > 0, norms, 1).astype(values.dtype)[..., None]
