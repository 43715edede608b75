"""One cell of an ablation: its folder, whether it is finished, and its failure."""

import errno
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from dovf.data import Split
from dovf.errors import InputError
from dovf.evaluation.report import Evidence, reduce
from dovf.evaluation.score_files import read_scores
from dovf.pipeline.features import Hung
from dovf.pipeline.grid import Cell
from dovf.pipeline.runs import Run, publish
from dovf.pipeline.shared_work import needs
from dovf.store.atomic import read_note, replacing, write_json, write_text
from dovf.store.store import key_of

log = logging.getLogger(__name__)

UNWRITABLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}
"""Faults that are not a cell's own, and so end the ablation."""


class CellRun:
    """A cell on its data. A fault is kept in `error`, so that the other cells go on.

    Attributes:
        metrics: Empty until it is finished.
    """

    def __init__(self, cell: Cell, out: Path, hung: Hung | None = None) -> None:
        assert cell.recipe
        self.cell, self.error = cell, ""
        # One wandb run a cell: its trainings, which others may share, start none.
        self.run = Run(replace(cell.recipe, wandb=None), hung)
        self.metrics: dict[str, Any] = {}
        self.folder = out / "cells"
        with self.surviving():
            slug = re.sub(r"\W+", "-", cell.name).strip("-")[:60]
            self.folder /= f"{slug}-{self._key()[:8]}"
            self._recall()
            if not self.metrics:
                self.run.check()

    @property
    def pending(self) -> bool:
        return not self.error and not self.metrics

    @contextmanager
    def surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) and error.errno in UNWRITABLE:
                raise
            known = isinstance(error, InputError | OSError)
            self.error = str(error) if known else f"{type(error).__name__}: {error}"
            log.error("The cell '%s' failed: %s", self.cell.name, self.error, exc_info=not known)

    def execute(self, wandb_options: dict[str, Any] | None) -> None:
        metrics = self.run.execute(self.folder, save_model=False)
        assert self.run.vectors is not None
        with replacing(self.folder / "vectors.npy") as partial, partial.open("wb") as file:
            np.save(file, reduce(self.run.vectors))
        self.run.vectors = None
        write_text(self.folder / "config.yaml", self.run.recipe.to_yaml())
        if wandb_options:
            config = yaml.safe_load(self.run.recipe.to_yaml()) | {"cell": self.cell.settings}
            options = wandb_options | {"name": self.cell.name, "config": config}
            publish(self.folder, self.run, metrics, options)
        # Last, as it marks the cell as finished.
        write_json(self.folder / "metrics.json", metrics)
        self.metrics = metrics

    def evidence(self) -> Evidence:
        names = [split["name"] for split in self.metrics["splits"]]
        fused = {name: read_scores(self.folder / "scores" / f"{name}-fused.npz") for name in names}
        return Evidence(fused, np.load(self.folder / "vectors.npy"), self.run.features.filmstrip)

    def _recall(self) -> None:
        """Take up an earlier result, unless any of it that the report needs is lost or damaged."""
        self.metrics = read_note(self.folder / "metrics.json")
        try:
            self.evidence()
        except (LookupError, ValueError, EOFError, FileNotFoundError):
            self.metrics = {}

    def _key(self) -> str:
        """Changes with the settings, the videos, their labels and lists, and the weights."""
        run = self.run
        config = yaml.safe_load(run.recipe.to_yaml())
        config |= {"trainer": run.recipe.trainer.settled_precision, "store": None}
        videos = [(c.name, c.label, c.group, file.digest) for c, file in run.features.files.items()]
        lists = [
            [[c.name for c in part] for part in (s.train, s.val, s.test)] for s in run.splits()
        ]
        weights = [self._weights(name, split) for name, split in needs(run)]
        return key_of([config, videos, lists, weights])

    def _weights(self, name: str, split: Split) -> object:
        run = self.run
        if not run.recipe.streams[name].training:
            return run.stream_for(name, split).extractor.identity()
        from dovf.pipeline.training import TrainingJob

        usable, classes = run.features.usable(split), run.collection.classes
        return TrainingJob.of(name, usable, classes, run.features).folder.name
