"""Everything after extraction: encoders, heads, fusion and calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.base import clone

from dovf.bag import Bag
from dovf.data.collection import Clip, labels_in
from dovf.encoders import PCA, Encoder
from dovf.heads import Head, fit_temperature
from dovf.heads.base import Folds
from dovf.heads.fusion import best_labels, weighted_sum
from dovf.matrices import Matrix, blocks, by_blocks, sample, stacked
from dovf.normalise import unit_norm
from dovf.pipeline.familiarity import Familiarity, least_margin
from dovf.pipeline.recipe import Stream

BagSource = Callable[[str, str], Sequence[Bag]]
"""Some videos' bags, given a stream and one of its extractor's outputs."""

UNCALIBRATED_TEMPERATURE = 0.5
"""For each unit of fusion weight, when no training video can be held out."""
MOST_PCA_ROWS = 16_000


@dataclass(frozen=True)
class Targets:
    """The labels of some videos, as booleans (videos, classes)."""

    classes: list[str]
    truth: np.ndarray

    @classmethod
    def of(cls, clips: Sequence[Clip], classes: Sequence[str]) -> "Targets":
        columns = {name: column for column, name in enumerate(classes)}
        truth = np.zeros((len(clips), len(classes)), bool)
        for row, clip in zip(truth, clips, strict=True):
            row[[columns[label] for label in clip.labels if label in columns]] = True
        return cls(list(classes), truth)

    @classmethod
    def to_learn(cls, clips: Sequence[Clip], classes: Sequence[str]) -> "Targets":
        """For those of `classes` that the clips have."""
        return cls.of(clips, sorted(labels_in(clips), key=classes.index))

    @property
    def y(self) -> np.ndarray:
        """As heads take them: class numbers, unless a video has several."""
        return self.truth if self.truth.sum() > len(self.truth) else self.truth.argmax(axis=1)


@dataclass
class FittedStream:
    """See `Stream`."""

    encoders: dict[str, Encoder]
    head: Head
    weight: float
    join: list[str]
    pca: PCA | None = None
    familiarity: Familiarity | None = None


@dataclass
class Classifier:
    """Fitted streams. The columns of their scores are `classes`.

    Args:
        temperature: Turns fused scores into probabilities.
        calibrated: Whether that was fitted to held-out videos.
        unknown_below: A best fused score under this is like no trained class. It too needs
            held-out videos.
    """

    classes: list[str]
    streams: dict[str, FittedStream]
    temperature: float
    calibrated: bool
    unknown_below: float | None = None

    def vectors(self, bags: BagSource, scratch: Path | None = None) -> dict[str, Matrix]:
        """What each stream's head sees of some videos, a row each. Many go to `scratch`."""
        streams = self.streams.items()
        return self.combine({n: encode(n, s.encoders, bags, scratch) for n, s in streams})

    def combine(self, own: Mapping[str, Matrix]) -> dict[str, Matrix]:
        """The same, from what each stream's own encoders made of them."""
        vectors = {}
        for name, stream in self.streams.items():
            parts = [own[n] for n in [name, *stream.join]]
            joined = by_blocks(_joined, *parts) if stream.join else own[name]
            vectors[name] = by_blocks(stream.pca.transform, joined) if stream.pca else joined
        return vectors

    def stream_scores(self, vectors: Mapping[str, Matrix]) -> dict[str, np.ndarray]:
        return {name: stream.head.scores(vectors[name]) for name, stream in self.streams.items()}

    def widened(self, scores: np.ndarray, classes: list[str]) -> np.ndarray:
        """Scores with a column for each of `classes`. One that was never trained comes last."""
        values = np.repeat(scores.min(axis=1, keepdims=True) - 1, len(classes), axis=1)
        values[:, [classes.index(label) for label in self.classes]] = scores
        return values

    def fuse(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        weights = [self.streams[name].weight for name in scores]
        return weighted_sum(list(scores.values()), weights)


def fit_classifier(
    streams: Mapping[str, Stream],
    bags: BagSource,
    targets: Targets,
    *,
    folds: Folds = (),
    gpus: Sequence[int] = (),
    scratch: Path | None = None,
) -> Classifier:
    """Fit on training videos.

    Args:
        folds: Of the training videos. Their held-out scores calibrate the probabilities.
        scratch: A folder for vectors that do not fit in memory.
    """
    encoders = fit_encoders(streams, bags, targets.y, gpus)
    own = {name: encode(name, encoders[name], bags, scratch) for name in streams}
    classifier = fit_heads(streams, own, targets, folds=folds)
    for name, stream in classifier.streams.items():
        stream.encoders = encoders[name]
    return classifier


def fit_encoders(
    streams: Mapping[str, Stream], bags: BagSource, y: np.ndarray | None, gpus: Sequence[int]
) -> dict[str, dict[str, Encoder]]:
    """An encoder for each output of each stream."""
    return {
        name: {
            output: clone(stream.encoder).fit(bags(name, output), y, gpus=gpus)
            for output in stream.extractor.outputs
        }
        for name, stream in streams.items()
    }


def fit_heads(
    streams: Mapping[str, Stream],
    own: Mapping[str, Matrix],
    targets: Targets,
    *,
    folds: Folds = (),
) -> Classifier:
    """A classifier without encoders, from each stream's encoded training videos."""
    fitted = {n: FittedStream({}, clone(s.head), s.weight, s.join) for n, s in streams.items()}
    temperature = UNCALIBRATED_TEMPERATURE * sum(stream.weight for stream in streams.values())
    classifier = Classifier(targets.classes, fitted, temperature, calibrated=bool(folds))
    held_out = {}
    for name, X in classifier.combine(own).items():
        if most := streams[name].pca:
            rows = sample(X, MOST_PCA_ROWS)
            pca = fitted[name].pca = PCA(min(most, *rows.shape)).fit(rows)
            X = by_blocks(pca.transform, X)
        fitted[name].head.fit(X, targets.y)
        if folds:
            held_out[name] = streams[name].head.held_out_scores(X, targets.y, folds)
            fitted[name].familiarity = Familiarity.of(X, targets.truth, folds)
    if folds:
        scores = classifier.fuse(held_out)
        truth = np.concatenate([targets.truth[rows] for _, rows in folds])
        classifier.temperature = fit_temperature(scores, best_labels(scores, truth))
        classifier.unknown_below = least_margin(scores)
    return classifier


def encode(
    stream: str, encoders: Mapping[str, Encoder], bags: BagSource, scratch: Path | None
) -> Matrix:
    """A stream's own vectors of some videos: its outputs' encodings, side by side."""
    sources = [(encoder, bags(stream, output)) for output, encoder in encoders.items()]
    count = len(sources[0][1])
    parts = (np.hstack([e.transform(its[rows]) for e, its in sources]) for rows in blocks(count))
    return stacked(parts, count, scratch)


def _joined(*vectors: np.ndarray) -> np.ndarray:
    """At unit length, each has the same say."""
    return np.hstack([unit_norm(part) for part in vectors])
