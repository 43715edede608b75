"""Probabilities from raw scores, by one temperature. The order of the classes never changes."""

import numpy as np
from scipy.special import log_softmax, softmax


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """softmax(scores / temperature) along the last axis."""
    return softmax(scores / temperature, axis=-1)


def fit_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """The temperature that makes held-out scores (N, classes) likeliest.

    As in Platt scaling, N right answers in a row earn a confidence of (N + 1) / (N + 2), not 1.
    """
    from scipy.optimize import minimize_scalar

    n, n_classes = scores.shape
    targets = np.full(scores.shape, 1 / (n + 2) / (n_classes - 1))
    targets[np.arange(n), labels] = (n + 1) / (n + 2)
    spread = float(scores.std(axis=1).mean()) or 1.0

    def loss(log_factor: float) -> float:
        return -(targets * log_softmax(scores / (spread * np.exp(log_factor)), axis=1)).sum()

    return float(spread * np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x))
