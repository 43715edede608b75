"""The main job: from labelled videos to metrics, scores and a saved model."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from dovf.data import Clip, Split
from dovf.data.advice import log_doubts
from dovf.data.history import refuse_leak
from dovf.errors import InputError
from dovf.evaluation import dashboard
from dovf.evaluation.metrics import mean_over_splits
from dovf.evaluation.report import write_report
from dovf.evaluation.score_files import read_scores
from dovf.hardware import launched_ranks
from dovf.models import Network
from dovf.pipeline import run_folder
from dovf.pipeline.building import blaming, build_recipe
from dovf.pipeline.features import Features
from dovf.pipeline.layering import Config
from dovf.pipeline.recipe import Recipe, Stream
from dovf.pipeline.split_run import SplitRun
from dovf.store.atomic import write_json

log = logging.getLogger(__name__)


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
        raise InputError(
            "Under torchrun or SLURM, launch dovf fit or extract; start dovf run alone."
        )
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    out = Path(out).expanduser()
    with run_folder.staged(out, overwrite) as folder:
        wandb_options = dashboard.run_options(recipe.wandb) if recipe.wandb else None
        job = Run(recipe)
        metrics = job.execute(folder)
        (folder / "config.yaml").write_text(recipe.to_yaml(), "utf-8")
        write_json(folder / "metrics.json", metrics)
        write_report(folder / "report.html", metrics, recipe.to_yaml())
    if wandb_options:
        _publish(out, job, metrics, wandb_options)
    return metrics


class Run:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.protocol = recipe, recipe.protocol
        self.collection = self.protocol.collection()
        self.clips = self.protocol.labelled_clips(self.collection)
        self.features = Features(self.clips, recipe)
        self.seconds: dict[str, float] = defaultdict(float)

    def execute(self, folder: Path) -> dict[str, Any]:
        collection, features = self.collection, self.features
        for split in self.protocol.choose_splits(collection, features):
            self._check(features.usable(split))
        common = {name: s for name, s in self.recipe.streams.items() if not s.varies_by_split}
        self._extract(common, self.clips)
        results: list[dict[str, Any]] = []
        # Chosen again, so that a drawn split is drawn from the videos that proved readable.
        for split in self.protocol.choose_splits(collection, features):
            log_doubts(split, collection.classes, features)
            streams = {name: self._stream_for(name, split) for name in self.recipe.streams}
            self._refuse_leaks(streams, features.usable(split))
            own = {name: stream for name, stream in streams.items() if name not in common}
            self._extract(own, self.clips if self.recipe.refit and not results else split.clips)
            with self._timed("fitting"):
                job = SplitRun(split, streams, collection.classes, features)
                results.append(job.execute(folder, save_model=not results))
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
            "seconds": dict(self.seconds),
        }

    def _check(self, split: Split) -> None:
        """Refuse now what would otherwise fail after the slow stages."""
        for name, stream in self.recipe.streams.items():
            if rows := stream.extractor.most_rows():
                with blaming(f"streams.{name}.encoder"):
                    stream.encoder.check(rows * len(split.train), stream.extractor.fewest_columns())
            if stream.training:
                from dovf.pipeline.training import check_training

                with blaming(f"streams.{name}.training"):
                    check_training(stream, self.collection.classes)
            else:
                self._refuse_leaks({name: self._stream_for(name, split)}, split)

    def _refuse_leaks(self, streams: Mapping[str, Stream], split: Split) -> None:
        scored = [self.features.files[clip] for clip in split.val + split.test]
        for name, stream in streams.items():
            refuse_leak(
                f"In {split.name}, the network of {name}", stream.extractor.has_seen, scored
            )

    def _stream_for(self, name: str, split: Split) -> Stream:
        stream, features = self.recipe.streams[name], self.features
        if not stream.training:
            return replace(stream, extractor=stream.extractor.for_split(split.number))
        from dovf.pipeline.training import trained_weights

        with self._timed("training"):
            weights = trained_weights(
                name, features.usable(split), self.collection.classes, features
            )
        assert isinstance(stream.extractor, Network)
        return replace(
            stream, extractor=replace(stream.extractor, weights=str(weights)), training=None
        )

    def _extract(self, streams: Mapping[str, Stream], clips: list[Clip]) -> None:
        extractors = {
            name: s.extractor_with_logits(self.collection.classes) for name, s in streams.items()
        }
        with self._timed("extraction"):
            self.features.extract(extractors, clips)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


def _publish(out: Path, job: Run, metrics: dict[str, Any], options: dict[str, Any]) -> None:
    """Send a finished run to Weights & Biases."""
    import wandb

    config, paths = yaml.safe_load(job.recipe.to_yaml()), {c.name: c.path for c in job.clips}
    with wandb.init(dir=out, name=out.absolute().name, config=config, **options) as run:
        run.log({k: v for k, v in metrics.items() if not isinstance(v, list | str | None)})
        for name in (split["name"] for split in metrics["splits"]):
            scores = read_scores(out / "scores" / f"{name}-fused.npz")
            dashboard.log_scores(run, name, scores, [paths[video] for video in scores.names])
        dashboard.log_model(run, out / "model")
