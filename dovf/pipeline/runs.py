"""The main job: from labelled videos to metrics, scores and a saved model."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from dovf.data import Clip, Split
from dovf.data.advice import log_doubts
from dovf.data.history import refuse_leak
from dovf.data.protocol import require_one_label
from dovf.device import computing_on
from dovf.errors import InputError
from dovf.evaluation import dashboard
from dovf.evaluation.metrics import mean_over_splits
from dovf.evaluation.report import Evidence, write_report
from dovf.hardware import launched_ranks
from dovf.heads.fusion import Scores
from dovf.models import Network
from dovf.pipeline import run_folder
from dovf.pipeline.building import blaming, build_recipe
from dovf.pipeline.features import Features, Hung
from dovf.pipeline.layering import Config
from dovf.pipeline.recipe import Recipe, Stream
from dovf.pipeline.split_run import SplitRun
from dovf.pipeline.timing import timed
from dovf.store.atomic import write_json, write_text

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
    require_one_rank("run")
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    out = Path(out).expanduser()
    with run_folder.staged(out, overwrite) as folder:
        wandb_options = dashboard.run_options(recipe.wandb) if recipe.wandb else None
        job = Run(recipe)
        job.check()
        metrics = job.execute(folder)
        write_text(folder / "config.yaml", recipe.to_yaml())
        write_json(folder / "metrics.json", metrics)
        assert job.vectors is not None
        evidence = Evidence(job.fused, job.vectors, job.features.filmstrip)
        write_report(folder / "report.html", metrics, recipe.to_yaml(), evidence)
    if wandb_options:
        publish(out, job, metrics, wandb_options)
    return metrics


def require_one_rank(verb: str) -> None:
    if launched_ranks() > 1:
        raise InputError(
            f"Under torchrun or SLURM, launch dovf fit or extract; start dovf {verb} alone."
        )


class Run:
    """A recipe on its data.

    Attributes:
        fused: After `execute`, the fused scores of each split's test videos.
        vectors: And what the heads saw of the first split's, a row each.
    """

    def __init__(self, recipe: Recipe, hung: Hung | None = None) -> None:
        self.recipe, self.protocol = recipe, recipe.protocol
        self.collection = self.protocol.collection()
        self.clips = self.protocol.labelled_clips(self.collection)
        self.features = Features(self.clips, recipe, hung)
        if any(stream.training for stream in recipe.streams.values()):
            from dovf.data.preparation import probe

            # Training comes before extraction, and its split must not hang on unreadable videos.
            probe(self.features, self.features.store, recipe.reader, recipe.trainer.settled_workers)
        self.seconds: dict[str, float] = {}
        self.fused: dict[str, Scores] = {}
        self.vectors: np.ndarray | None = None

    def splits(self) -> list[Split]:
        """A drawn split is drawn from the videos that are not known, by now, to be unreadable."""
        return self.protocol.choose_splits(self.collection, self.features)

    def check(self) -> None:
        """Refuse now what would otherwise fail after the slow stages."""
        splits = [self.features.usable(split) for split in self.splits()]
        for split in splits:
            self._check_settings(split)
        # The rest needs the networks, which may have to be downloaded.
        for name, stream in self.recipe.streams.items():
            if stream.training:
                from dovf.pipeline.training import check_training

                with blaming(f"streams.{name}.training"):
                    check_training(stream, self.collection.classes)
            else:
                for split in splits:
                    self._refuse_leaks({name: self.stream_for(name, split)}, split)

    def execute(self, folder: Path, *, save_model: bool = True) -> dict[str, Any]:
        """Write the scores and the model into `folder`, and return the metrics."""
        collection, features = self.collection, self.features
        common = {name: s for name, s in self.recipe.streams.items() if not s.varies_by_split}
        self._extract(common, self.clips)
        results: list[dict[str, Any]] = []
        for split in self.splits():
            log_doubts(split, collection.classes, features, self.recipe.group)
            streams = {name: self.stream_for(name, split) for name in self.recipe.streams}
            self._refuse_leaks(streams, features.usable(split))
            own = {name: stream for name, stream in streams.items() if name not in common}
            self._extract(own, self.clips if self.recipe.refit and not results else split.clips)
            with timed(self.seconds, "fitting"), computing_on(self.recipe.trainer.gpus):
                job = SplitRun(split, streams, collection.classes, features, collection.multilabel)
                result = job.execute(folder, save_model=save_model and not results)
            self.fused[split.name] = result.fused
            self.vectors = self.vectors if results else result.vectors
            results.append(result.metrics)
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

    def _check_settings(self, split: Split) -> None:
        for name, stream in self.recipe.streams.items():
            with blaming(f"streams.{name}.encoder"):
                stream.check_encoder(split.n_train)
            if stream.training:
                with blaming(f"streams.{name}.training"):
                    require_one_label(split.clips)

    def _refuse_leaks(self, streams: Mapping[str, Stream], split: Split) -> None:
        scored = [self.features.files[clip] for clip in split.val + split.test]
        for name, stream in streams.items():
            refuse_leak(
                f"In {split.name}, the network of {name}", stream.extractor.has_seen, scored
            )

    def stream_for(self, name: str, split: Split) -> Stream:
        stream, features = self.recipe.streams[name], self.features
        if not stream.training:
            return replace(stream, extractor=stream.extractor.for_split(split.number))
        from dovf.pipeline.training import trained_weights

        with timed(self.seconds, "training"):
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
        with timed(self.seconds, "extraction"):
            self.features.extract(extractors, clips)


def publish(out: Path, job: Run, metrics: dict[str, Any], options: dict[str, Any]) -> None:
    """Send a finished run to Weights & Biases. `options` are keywords of `wandb.init`."""
    import wandb

    config, paths = yaml.safe_load(job.recipe.to_yaml()), {c.name: c.path for c in job.clips}
    with wandb.init(**{"dir": out, "name": out.absolute().name, "config": config} | options) as run:
        run.log({k: v for k, v in metrics.items() if not isinstance(v, list | str | None)})
        for name, scores in job.fused.items():
            dashboard.log_scores(run, name, scores, [paths[video] for video in scores.names])
        if (out / "model").exists():
            dashboard.log_model(run, out / "model")
