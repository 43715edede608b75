"""Everything after extraction: encoders, heads, fusion and calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from dovf.bag import Bag
from dovf.encoders import PCA, Encoder
from dovf.heads import Head, fit_temperature
from dovf.heads.base import Folds
from dovf.heads.fusion import weighted_sum
from dovf.normalise import unit_norm
from dovf.pipeline.recipe import Stream

BagSource = Callable[[str, str], Sequence[Bag]]
"""Some videos' bags, given a stream and one of its extractor's outputs."""

UNCALIBRATED_TEMPERATURE = 0.5
"""For each unit of fusion weight, when no training video can be held out."""


@dataclass
class FittedStream:
    """See `Stream`."""

    encoders: dict[str, Encoder]
    head: Head
    weight: float
    join: list[str]
    pca: PCA | None = None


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

    def vectors(self, bags: BagSource) -> dict[str, np.ndarray]:
        """What each stream's head sees of some videos, a row each."""
        own = {
            name: np.hstack([e.transform(bags(name, output)) for output, e in s.encoders.items()])
            for name, s in self.streams.items()
        }
        vectors = {}
        for name, stream in self.streams.items():
            # At unit length, each has the same say in the joined vector.
            joined = (
                np.hstack([unit_norm(own[n]) for n in [name, *stream.join]])
                if stream.join
                else own[name]
            )
            vectors[name] = stream.pca.transform(joined) if stream.pca else joined
        return vectors

    def stream_scores(self, vectors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: stream.head.scores(vectors[name]) for name, stream in self.streams.items()}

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
    fitted = {}
    for name, stream in streams.items():
        outputs = stream.extractor.outputs
        encoders = {o: clone(stream.encoder).fit(bags(name, o), y, gpus=gpus) for o in outputs}
        fitted[name] = FittedStream(encoders, clone(stream.head), stream.weight, stream.join)
    temperature = UNCALIBRATED_TEMPERATURE * sum(stream.weight for stream in streams.values())
    classifier = Classifier(list(columns), fitted, temperature, calibrated=bool(folds))
    held_out = {}
    for name, X in classifier.vectors(bags).items():
        if most := streams[name].pca:
            pca = fitted[name].pca = PCA(min(most, *X.shape)).fit(X)
            X = pca.transform(X)
        fitted[name].head.fit(X, y)
        if folds:
            held_out[name] = streams[name].head.held_out_scores(X, y, folds)
    if folds:
        truth = np.concatenate([y[rows] for _, rows in folds])
        classifier.temperature = fit_temperature(classifier.fuse(held_out), truth)
    return classifier
