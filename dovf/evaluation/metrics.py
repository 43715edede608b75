"""How good a set of scores is."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_confusion_matrix

from dovf.heads.fusion import Scores


def measure(scores: Scores) -> dict[str, Any]:
    """Top-1, top-5 (None with five classes or fewer), mean class accuracy and the confusion matrix.

    The matrix has a row for each true class and a column for each predicted one. A video with
    several labels is in the row of its best scored one, but counts for each in the class mean.
    """
    values, labels = torch.tensor(scores.scores), torch.tensor(scores.labels, dtype=torch.long)
    n_classes = values.shape[1]
    confusion = multiclass_confusion_matrix(values.argmax(1), labels, n_classes)
    # From the counts, so that fractions are exact and a class with no test video has no say.
    hits, truth = values.argmax(1) == labels, torch.tensor(scores.truth)
    right, totals = truth[hits].sum(0).double(), truth.sum(0)
    top5 = None
    if n_classes > 5:
        share = multiclass_accuracy(values, labels, n_classes, top_k=5, average="micro")
        top5 = round(share.item() * len(labels)) / len(labels)
    return {
        "accuracy": hits.sum().item() / len(labels),
        "top5_accuracy": top5,
        "mean_class_accuracy": (right / totals)[totals > 0].mean().item(),
        "confusion": confusion.tolist(),
    }


def hits_at(k: int, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Whether each row of scores has one of the classes in `truth` among its `k` best."""
    return truth[np.argsort(-scores, axis=1, kind="stable")[:, :k]].max(axis=1)


def measure_streams(scores: Mapping[str, Scores], fused: Scores) -> dict[str, Any]:
    """The metrics of the fused scores, with those of each stream beneath them."""
    streams = {name: measure(stream) for name, stream in scores.items()}
    accuracies = {name: metrics["accuracy"] for name, metrics in streams.items()}
    return measure(fused) | {"streams": accuracies, "stream_metrics": streams}


def mean_over_splits(splits: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    keys = ("accuracy", "top5_accuracy", "mean_class_accuracy", "streams", "score_average", "hits")
    shared = [key for key in keys if all(key in split for split in splits)]
    return {key: _mean([split[key] for split in splits]) for key in shared}


def _mean(values: Sequence[Any]) -> Any:
    if isinstance(values[0], Mapping):
        return {key: _mean([value[key] for value in values]) for key in values[0]}
    return None if values[0] is None else fmean(values)
