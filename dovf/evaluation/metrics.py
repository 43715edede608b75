"""How good a set of scores is."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import torch
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_confusion_matrix

from dovf.heads.fusion import Scores


def measure(scores: Scores) -> dict[str, Any]:
    """Top-1, top-5 (None with five classes or fewer), mean class accuracy and the confusion matrix.

    The matrix has a row for each true class and a column for each predicted one.
    """
    values, labels = torch.tensor(scores.scores), torch.tensor(scores.labels, dtype=torch.long)
    n_classes = values.shape[1]
    confusion = multiclass_confusion_matrix(values.argmax(1), labels, n_classes)
    # From the counts, so that fractions are exact and a class with no test video has no say.
    right, totals = confusion.diag().double(), confusion.sum(1)
    top5 = None
    if n_classes > 5:
        share = multiclass_accuracy(values, labels, n_classes, top_k=5, average="micro")
        top5 = round(share.item() * len(labels)) / len(labels)
    return {
        "accuracy": right.sum().item() / len(labels),
        "top5_accuracy": top5,
        "mean_class_accuracy": (right / totals)[totals > 0].mean().item(),
        "confusion": confusion.tolist(),
    }


def measure_streams(scores: Mapping[str, Scores], fused: Scores) -> dict[str, Any]:
    """The metrics of the fused scores, with those of each stream beneath them."""
    streams = {name: measure(stream) for name, stream in scores.items()}
    accuracies = {name: metrics["accuracy"] for name, metrics in streams.items()}
    return measure(fused) | {"streams": accuracies, "stream_metrics": streams}


def mean_over_splits(splits: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    means: dict[str, Any] = {
        key: None if splits[0][key] is None else fmean(split[key] for split in splits)
        for key in ("accuracy", "top5_accuracy", "mean_class_accuracy")
    }
    for key in sorted({"streams", "score_average"}.intersection(*splits), reverse=True):
        means[key] = {name: fmean(split[key][name] for split in splits) for name in splits[0][key]}
    return means
