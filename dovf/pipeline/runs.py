"""The main job: from labelled videos to metrics, scores and a saved model."""

import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dovf.data import Clip, Split
from dovf.data.splitting import grouped_folds, source_groups
from dovf.errors import InputError, some
from dovf.evaluation.metrics import mean_over_splits, measure, measure_streams
from dovf.evaluation.report import write_report
from dovf.evaluation.score_files import write_scores
from dovf.hardware import launched_ranks
from dovf.heads.fusion import Scores
from dovf.pipeline import run_folder
from dovf.pipeline.building import blaming, build_recipe
from dovf.pipeline.classifier import BagSource, Classifier, fit_classifier
from dovf.pipeline.features import Features, collection_of
from dovf.pipeline.layering import Config
from dovf.pipeline.predictor import Predictor
from dovf.pipeline.protocol import choose_splits, labelled_clips, usable
from dovf.pipeline.recipe import Recipe
from dovf.store.atomic import write_json

log = logging.getLogger(__name__)

CALIBRATION_FOLDS = 5


def run(
    data: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str],
    config: Config = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Extract, fit and score a recipe, write the run folder, and return what is in metrics.json.

    Args:
        data: A folder of class folders, or a CSV manifest.
        config: YAML files, shipped names or dictionaries, laid over one another in order.
        overwrite: Whether to replace an earlier run in `out`.
        settings: Any setting of a recipe, such as `splits="lists"` or `trainer={"devices": 2}`.
    """
    if launched_ranks() > 1:
        raise InputError("Under torchrun or SLURM, launch dovf extract; then start dovf run alone.")
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    with run_folder.staged(Path(out).expanduser(), overwrite) as folder:
        metrics = Run(recipe, folder).execute()
        (folder / "config.yaml").write_text(recipe.to_yaml(), "utf-8")
        write_json(folder / "metrics.json", metrics)
        write_report(folder / "report.html", metrics, recipe.to_yaml())
    return metrics


class Run:
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe, self.folder = recipe, folder
        self.gpus = recipe.trainer.gpus
        self.collection = collection_of(recipe)
        self.clips = labelled_clips(self.collection, recipe)
        self.features = Features(self.clips, recipe)
        digests = {clip: file.digest for clip, file in self.features.files.items()}
        self.groups = source_groups(self.clips, digests, recipe.group)

    def execute(self) -> dict[str, Any]:
        recipe, collection, features = self.recipe, self.collection, self.features
        for split in self._splits():
            self._check_enough_rows(usable(split, features.files))
        started = time.perf_counter()
        features.extract(recipe.extractors, self.clips)
        extracted = time.perf_counter()
        # Again, so that a drawn split is drawn from the videos that proved readable.
        splits = self._splits()
        results = [self._run_split(split, save=split is splits[0]) for split in splits]
        listed = [c for split in collection.splits for c in split.clips] or self.clips
        return {
            "format": run_folder.FORMAT,
            "version": run_folder.VERSION,
            **mean_over_splits(results),
            "classes": collection.classes,
            "splits": results,
            "skipped": [
                {"path": str(c.path), "reason": why} for c, why in features.skipped.items()
            ],
            "n_absent": collection.n_absent,
            "n_unlisted": collection.n_unlisted + len(set(collection.clips) - set(listed)),
            "n_decoded": features.n_decoded,
            "seconds": {
                "extraction": extracted - started,
                "fitting": time.perf_counter() - extracted,
            },
        }

    def _splits(self) -> list[Split]:
        if not self.features.files:
            raise InputError(f"None of the videos in {self.recipe.data} could be read.")
        readable = {clip: self.groups[clip] for clip in self.features.files}
        return choose_splits(self.collection, readable, self.recipe)

    def _check_enough_rows(self, split: Split) -> None:
        for name, stream in self.recipe.streams.items():
            if rows := stream.extractor.most_rows():
                with blaming(f"streams.{name}.encoder"):
                    stream.encoder.check(rows * len(split.train))

    def _run_split(self, listed: Split, *, save: bool) -> dict[str, Any]:
        split = usable(listed, self.features.files)
        log.info(
            "%s: %d training and %d test videos", split.name, len(split.train), len(split.test)
        )
        copies = [c.name for c in set(listed.train) - set(split.train) if c in self.features.files]
        if copies:
            log.warning("Not training on copies of test videos: %s", some(sorted(copies)))
        classifier = self._fit(split.train, calibrate=save and not self.recipe.refit)
        if untrained := {str(clip.label) for clip in split.test} - set(classifier.classes):
            log.warning(
                "No training video for %s, whose test videos count as wrong; add some.",
                some(sorted(untrained)),
            )
        scores = self._score(classifier, split.test)
        for name, stream_scores in scores.items():
            write_scores(self.folder / "scores" / f"{split.name}-{name}.npz", stream_scores)
        result: dict[str, Any] = {
            "name": split.name,
            "n_train": len(split.train),
            "n_test": len(split.test),
        }
        fused = scores.pop("fused")
        result |= measure_streams(scores, fused) | {"training_copies": sorted(copies)}
        if split.val:
            accuracy = measure(self._score(classifier, split.val)["fused"])["accuracy"]
            result |= {"n_val": len(split.val), "val_accuracy": accuracy}
        if save and self.recipe.refit:
            everything = list(self.features.files)
            self._save(self._fit(everything, calibrate=True), everything)
        elif save:
            self._save(classifier, split.train)
        return result

    def _bags(self, clips: Sequence[Clip]) -> BagSource:
        return lambda stream, output: self.features.bags(f"{stream}/{output}", clips)

    def _fit(self, clips: Sequence[Clip], *, calibrate: bool) -> Classifier:
        recipe, labels = self.recipe, [clip.label for clip in clips]
        folds = (
            grouped_folds(clips, self.groups, CALIBRATION_FOLDS, recipe.seed) if calibrate else []
        )
        classes = self.collection.classes
        return fit_classifier(
            recipe.streams, self._bags(clips), labels, classes, folds=folds, gpus=self.gpus
        )

    def _score(self, classifier: Classifier, clips: Sequence[Clip]) -> dict[str, Scores]:
        """Each stream's scores and the fused ones, with a column for every class."""
        classes = self.collection.classes
        labels = np.array([classes.index(str(clip.label)) for clip in clips])
        scores = {}
        for name, known in classifier.stream_scores(self._bags(clips)).items():
            # A class that was never trained comes last.
            scores[name] = np.repeat(known.min(axis=1, keepdims=True) - 1, len(classes), axis=1)
            scores[name][:, [classes.index(label) for label in classifier.classes]] = known
        scores["fused"] = classifier.fuse(scores)
        names = [clip.name for clip in clips]
        return {name: Scores(values, labels, names, classes) for name, values in scores.items()}

    def _save(self, classifier: Classifier, clips: Sequence[Clip]) -> None:
        recipe, features = self.recipe, self.features
        channel = next(iter(features.channels.values()))
        seconds = float(np.median([channel.duration(features.files[clip]) for clip in clips]))
        precision = recipe.trainer.settled_precision
        predictor = Predictor(
            recipe.extractors, classifier, recipe.reader, precision, seconds, recipe.trainer
        )
        predictor.save(self.folder / "model")
