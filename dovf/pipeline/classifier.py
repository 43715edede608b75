"""Everything after extraction: encoders, heads, fusion and calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from dovf.bag import Bag
from dovf.encoders import Encoder
from dovf.heads import Head, fit_temperature
from dovf.heads.base import Folds
from dovf.heads.fusion import weighted_sum
from dovf.pipeline.recipe import Stream

BagSource = Callable[[str, str], Sequence[Bag]]
"""Some videos' bags, given a stream and one of its extractor's outputs."""

UNCALIBRATED_TEMPERATURE = 0.5
"""For each unit of fusion weight, when no training video can be held out."""


@dataclass(frozen=True)
class FittedStream:
    encoders: dict[str, Encoder]
    head: Head
    weight: float


@dataclass
class Classifier:
    """Fitted streams. The columns of their scores are `classes`.

    Args:
        temperature: Turns fused scores into probabilities.
        calibrated: Whether that was fitted to held-out videos.
    """

    classes: list[str]
    streams: dict[str, FittedStream]
    temperature: float
    calibrated: bool

    def stream_scores(self, bags: BagSource) -> dict[str, np.ndarray]:
        return {
            name: stream.head.scores(_encode(name, stream.encoders, bags))
            for name, stream in self.streams.items()
        }

    def fuse(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        weights = [self.streams[name].weight for name in scores]
        return weighted_sum(list(scores.values()), weights)


def fit_classifier(
    streams: Mapping[str, Stream],
    bags: BagSource,
    labels: Sequence[str | None],
    classes: Sequence[str],
    *,
    folds: Folds = (),
    gpus: Sequence[int] = (),
) -> Classifier:
    """Fit on training videos, for those of `classes` that they have.

    Args:
        folds: Of the training videos. Their held-out scores calibrate the probabilities.
    """
    present = set(labels)
    columns = {label: i for i, label in enumerate(c for c in classes if c in present)}
    y = np.array([columns[str(label)] for label in labels])
    fitted, held_out = {}, {}
    for name, stream in streams.items():
        outputs = stream.extractor.outputs
        encoders = {o: clone(stream.encoder).fit(bags(name, o), y, gpus=gpus) for o in outputs}
        X = _encode(name, encoders, bags)
        fitted[name] = FittedStream(encoders, clone(stream.head).fit(X, y), stream.weight)
        if folds:
            held_out[name] = stream.head.held_out_scores(X, y, folds)
    temperature = UNCALIBRATED_TEMPERATURE * sum(stream.weight for stream in streams.values())
    classifier = Classifier(list(columns), fitted, temperature, calibrated=bool(folds))
    if folds:
        truth = np.concatenate([y[rows] for _, rows in folds])
        classifier.temperature = fit_temperature(classifier.fuse(held_out), truth)
    return classifier


def _encode(stream: str, encoders: Mapping[str, Encoder], bags: BagSource) -> np.ndarray:
    return np.hstack([encoder.transform(bags(stream, o)) for o, encoder in encoders.items()])
