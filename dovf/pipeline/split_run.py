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
from dovf.evaluation.feature_map import sketch
from dovf.evaluation.metrics import measure, measure_streams
from dovf.evaluation.score_files import write_scores
from dovf.heads.base import Folds
from dovf.heads.fusion import Scores, weighted_sum
from dovf.matrices import Matrix, by_blocks
from dovf.normalise import unit_norm
from dovf.pipeline.classifier import BagSource, Classifier, Targets, fit_classifier
from dovf.pipeline.clip_hits import clip_hits, scores_snippets
from dovf.pipeline.features import Features
from dovf.pipeline.leave_out import leave_out_scores
from dovf.pipeline.predictor import Predictor
from dovf.pipeline.recipe import Stream

log = logging.getLogger(__name__)

CALIBRATION_FOLDS = 5
CALIBRATION_VIDEOS = 1000
"""Enough to fit one temperature, so no further fold is trained."""


@dataclass(frozen=True)
class SplitResult:
    """`vectors` has a row for each video of `fused`: a sketch of what the heads saw of it."""

    metrics: dict[str, Any]
    fused: Scores
    vectors: np.ndarray


@dataclass
class SplitRun:
    """`streams` have this split's weights. See `Collection` for `multilabel`."""

    listed: Split
    streams: Mapping[str, Stream]
    classes: list[str]
    features: Features
    multilabel: bool = False

    def execute(self, folder: Path, *, save_model: bool) -> SplitResult:
        """Write the scores, and perhaps the model, into `folder`."""
        files, split = self.features.files, self.features.usable(self.listed)
        scratch = self.features.store.scratch
        # With folds, every video is a training video: that classifier is saved, but never scored.
        refit = self.features.recipe.refit and not split.folds
        sizes = f"{split.n_train} training and {len(split.test)} test videos"
        log.info("%s: %s", split.name, f"{len(split.folds)} folds" if split.folds else sizes)
        classifier = self._fit(split.train, calibrate=save_model and not refit)
        vectors = classifier.vectors(self._bags(split.test), scratch)
        if split.folds:
            raw = leave_out_scores(split, self.streams, self.classes, self.features)
        else:
            raw = self._raw_scores(classifier, vectors)
        streams, fused = self._scores(raw, split.test)
        for name, scores in (streams | {"fused": fused}).items():
            write_scores(folder / "scores" / f"{split.name}-{name}.npz", scores)

        result: dict[str, Any] = {
            "name": split.name,
            "n_train": split.n_train,
            "n_test": len(split.test),
        }
        result |= measure_streams(streams, fused) | self._score_average(split.test)
        if split.folds:
            result["n_folds"] = len(split.folds)
        if self.multilabel:
            result["hits"] = self._hits(classifier, split.test, result)
        copies = set(self.listed.train).intersection(files) - set(split.train)
        result["training_copies"] = sorted(clip.name for clip in copies)
        if copies:
            log.warning(
                "Not training on copies of test videos: %s", some(result["training_copies"])
            )
        if split.val:
            raw = self._raw_scores(classifier, classifier.vectors(self._bags(split.val), scratch))
            _, val = self._scores(raw, split.val)
            result |= {"n_val": len(split.val), "val_accuracy": measure(val)["accuracy"]}
        if save_model:
            clips = list(files) if refit else split.train
            self._save(
                self._fit(clips, calibrate=True) if refit else classifier, clips, folder / "model"
            )
        return SplitResult(result, fused, by_blocks(self._sketch, *vectors.values())[:])

    def _sketch(self, *vectors: np.ndarray) -> np.ndarray:
        pairs = zip(vectors, self.streams.values(), strict=True)
        return sketch(np.hstack([unit_norm(part) * stream.weight**0.5 for part, stream in pairs]))

    def _bags(self, clips: Sequence[Clip]) -> BagSource:
        return lambda stream, output: self.features.bags(f"{stream}/{output}", clips)

    def _fit(self, clips: Sequence[Clip], *, calibrate: bool) -> Classifier:
        targets, gpus = Targets.to_learn(clips, self.classes), self.features.recipe.trainer.gpus
        folds = self._calibration_folds(clips) if calibrate else []
        bags, scratch = self._bags(clips), self.features.store.scratch
        return fit_classifier(self.streams, bags, targets, folds=folds, gpus=gpus, scratch=scratch)

    def _calibration_folds(self, clips: Sequence[Clip]) -> Folds:
        """A network is too sure of its own training videos, so only others are held out."""
        recipe, files = self.features.recipe, self.features.files
        seen = np.array(
            [any(s.extractor.has_seen(files[c]) for s in self.streams.values()) for c in clips]
        )
        folds = grouped_folds(
            clips, self.features.groups(recipe.group), CALIBRATION_FOLDS, recipe.seed
        )
        folds = [(train, rest[~seen[rest]]) for train, rest in folds if not seen[rest].all()]
        held_out = np.cumsum([len(rest) for _, rest in folds])
        return folds[: np.searchsorted(held_out, CALIBRATION_VIDEOS) + 1]

    def _raw_scores(
        self, classifier: Classifier, vectors: Mapping[str, Matrix]
    ) -> dict[str, np.ndarray]:
        known = classifier.stream_scores(vectors)
        return {name: classifier.widened(scores, self.classes) for name, scores in known.items()}

    def _scores(
        self, raw: Mapping[str, np.ndarray], clips: Sequence[Clip]
    ) -> tuple[dict[str, Scores], Scores]:
        """Each stream's scores and the fused ones, from arrays with a column for every class."""
        truth, names = Targets.of(clips, self.classes).truth, [clip.name for clip in clips]

        def labelled(values: np.ndarray) -> Scores:
            all_labels = truth if self.multilabel else None
            return Scores(values, truth.argmax(axis=1), names, self.classes, all_labels)

        fused = weighted_sum(list(raw.values()), [self.streams[name].weight for name in raw])
        return {name: labelled(values) for name, values in raw.items()}, labelled(fused)

    def _hits(
        self, classifier: Classifier, clips: Sequence[Clip], metrics: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Streams sample different snippets, so only videos have a fused figure."""
        bags, targets = self._bags(clips), Targets.of(clips, self.classes)
        videos = metrics["stream_metrics"] | {"fused": metrics}
        return {
            "video": {
                name: {"hit@1": m["accuracy"], "hit@5": m["top5_accuracy"]}
                for name, m in videos.items()
            },
            "clip": {
                name: clip_hits(classifier, name, bags, targets)
                for name, stream in self.streams.items()
                if scores_snippets(stream)
            },
        }

    def _score_average(self, clips: Sequence[Clip]) -> dict[str, Any]:
        """What the trained networks say by themselves, as TSN scores a video."""
        raw = {
            name: np.stack([bag.values.mean(axis=0) for bag in self._bags(clips)(name, "logits")])
            for name, stream in self.streams.items()
            if stream.scores_classes(self.classes)
        }
        if not any(self.streams[name].weight for name in raw):
            return {}
        streams, fused = self._scores(raw, clips)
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
