"""How good a set of same-or-not answers is. A margin above zero says same."""

from collections.abc import Iterable

import numpy as np
from scipy.stats import sem
from sklearn.metrics import roc_auc_score


def accuracy(margins: np.ndarray, same: np.ndarray) -> float:
    return float(np.mean((margins > 0) == same))


def measure_pairs(
    margins: np.ndarray, same: np.ndarray, folds: Iterable[np.ndarray]
) -> dict[str, float]:
    """The mean accuracy of the folds' rows, its standard error, and the AUC of all rows."""
    accuracies = [accuracy(margins[rows], same[rows]) for rows in folds]
    return {
        "accuracy": float(np.mean(accuracies)),
        "standard_error": float(sem(accuracies)),
        "auc": float(roc_auc_score(same, margins)),
    }
