"""Fitting and scoring one split, once its features are in the store."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dovf.data import Clip, Split
from dovf.data.splitting import grouped_folds
from dovf.errors import some
from dovf.evaluation.metrics import measure, measure_streams
from dovf.evaluation.score_files import write_scores
from dovf.heads.base import Folds
from dovf.heads.fusion import Scores, weighted_sum
from dovf.normalise import unit_norm
from dovf.pipeline.classifier import BagSource, Classifier, fit_classifier
from dovf.pipeline.features import Features
from dovf.pipeline.predictor import Predictor
from dovf.pipeline.recipe import Stream

log = logging.getLogger(__name__)

CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class SplitResult:
    """`vectors` has a row for each video of `fused`: what the heads saw of it, side by side."""

    metrics: dict[str, Any]
    fused: Scores
    vectors: np.ndarray


@dataclass
class SplitRun:
    """`streams` have this split's weights."""

    listed: Split
    streams: Mapping[str, Stream]
    classes: list[str]
    features: Features

    def execute(self, folder: Path, *, save_model: bool) -> SplitResult:
        """Write the scores, and perhaps the model, into `folder`."""
        files, refit = self.features.files, self.features.recipe.refit
        split = self.features.usable(self.listed)
        log.info(
            "%s: %d training and %d test videos", split.name, len(split.train), len(split.test)
        )
        classifier = self._fit(split.train, calibrate=save_model and not refit)
        vectors = classifier.vectors(self._bags(split.test))
        streams, fused = self._scores(
            classifier.stream_scores(vectors), classifier.classes, split.test
        )
        for name, scores in (streams | {"fused": fused}).items():
            write_scores(folder / "scores" / f"{split.name}-{name}.npz", scores)

        result: dict[str, Any] = {
            "name": split.name,
            "n_train": len(split.train),
            "n_test": len(split.test),
        }
        result |= measure_streams(streams, fused) | self._score_average(split.test)
        copies = set(self.listed.train).intersection(files) - set(split.train)
        result["training_copies"] = sorted(clip.name for clip in copies)
        if copies:
            log.warning(
                "Not training on copies of test videos: %s", some(result["training_copies"])
            )
        if split.val:
            raw = classifier.stream_scores(classifier.vectors(self._bags(split.val)))
            _, val = self._scores(raw, classifier.classes, split.val)
            result |= {"n_val": len(split.val), "val_accuracy": measure(val)["accuracy"]}
        if save_model:
            clips = list(files) if refit else split.train
            self._save(
                self._fit(clips, calibrate=True) if refit else classifier, clips, folder / "model"
            )
        weighted = [unit_norm(vectors[name]) * s.weight**0.5 for name, s in self.streams.items()]
        return SplitResult(result, fused, np.hstack(weighted))

    def _bags(self, clips: Sequence[Clip]) -> BagSource:
        return lambda stream, output: self.features.bags(f"{stream}/{output}", clips)

    def _fit(self, clips: Sequence[Clip], *, calibrate: bool) -> Classifier:
        labels, gpus = [clip.label for clip in clips], self.features.recipe.trainer.gpus
        folds = self._calibration_folds(clips) if calibrate else []
        return fit_classifier(
            self.streams, self._bags(clips), labels, self.classes, folds=folds, gpus=gpus
        )

    def _calibration_folds(self, clips: Sequence[Clip]) -> Folds:
        """A network is too sure of its own training videos, so only others are held out."""
        recipe, files = self.features.recipe, self.features.files
        seen = np.array(
            [any(s.extractor.has_seen(files[c]) for s in self.streams.values()) for c in clips]
        )
        folds = grouped_folds(
            clips, self.features.groups(recipe.group), CALIBRATION_FOLDS, recipe.seed
        )
        return [(train, rest[~seen[rest]]) for train, rest in folds if not seen[rest].all()]

    def _scores(
        self, raw: Mapping[str, np.ndarray], columns: list[str], clips: Sequence[Clip]
    ) -> tuple[dict[str, Scores], Scores]:
        """Each stream's scores and the fused ones, with a column for every class."""
        labels = np.array([self.classes.index(str(clip.label)) for clip in clips])
        names, streams = [clip.name for clip in clips], {}
        for name, known in raw.items():
            # A class that was never trained comes last.
            values = np.repeat(known.min(axis=1, keepdims=True) - 1, len(self.classes), axis=1)
            values[:, [self.classes.index(label) for label in columns]] = known
            streams[name] = Scores(values, labels, names, self.classes)
        weights = [self.streams[name].weight for name in streams]
        fused = weighted_sum([scores.scores for scores in streams.values()], weights)
        return streams, Scores(fused, labels, names, self.classes)

    def _score_average(self, clips: Sequence[Clip]) -> dict[str, Any]:
        """What the trained networks say by themselves, as TSN scores a video."""
        raw = {
            name: np.stack([bag.values.mean(axis=0) for bag in self._bags(clips)(name, "logits")])
            for name, stream in self.streams.items()
            if stream.scores_classes(self.classes)
        }
        if not any(self.streams[name].weight for name in raw):
            return {}
        streams, fused = self._scores(raw, self.classes, clips)
        accuracies = {
            name: measure(s)["accuracy"] for name, s in (streams | {"fused": fused}).items()
        }
        return {"score_average": accuracies}

    def _save(self, classifier: Classifier, clips: Sequence[Clip], folder: Path) -> None:
        recipe, features = self.features.recipe, self.features
        channel = next(iter(features.channels.values()))
        seconds = float(np.median([channel.duration(features.files[clip]) for clip in clips]))
        extractors = {name: stream.extractor for name, stream in self.streams.items()}
        precision = recipe.trainer.settled_precision
        Predictor(extractors, classifier, recipe.reader, precision, seconds, recipe.trainer).save(
            folder
        )
