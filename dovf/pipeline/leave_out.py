"""Scoring every video by a classifier that was fitted without its fold."""

import logging
from collections.abc import Mapping

import numpy as np

from dovf.data import Split
from dovf.pipeline.classifier import Targets, fit_heads
from dovf.pipeline.features import Features
from dovf.pipeline.fold_encoding import FoldEncoding
from dovf.pipeline.recipe import Stream

log = logging.getLogger(__name__)


def leave_out_scores(
    split: Split, streams: Mapping[str, Stream], classes: list[str], features: Features
) -> dict[str, np.ndarray]:
    """Each stream's scores (split.test, classes)."""
    encoding = FoldEncoding(streams, features, split.test)
    row_of = {clip: row for row, clip in enumerate(split.test)}
    scores = {name: np.empty((len(row_of), len(classes))) for name in streams}
    slow = ", ".join(filter(encoding.learns, streams))
    for number, fold in enumerate(split.folds, start=1):
        if slow:
            log.info("Fold %d of %d: fitting the encoders of %s", number, len(split.folds), slow)
        train = split.without(fold)
        targets = Targets.to_learn(train, classes)
        own = {name: np.hstack(encoding.vectors(name, train, targets.y)) for name in streams}
        trained, held_out = ([row_of[clip] for clip in part] for part in (train, fold))
        classifier = fit_heads(streams, {name: X[trained] for name, X in own.items()}, targets)
        vectors = classifier.combine({name: X[held_out] for name, X in own.items()})
        for name, known in classifier.stream_scores(vectors).items():
            scores[name][held_out] = classifier.widened(known, classes)
    return scores
