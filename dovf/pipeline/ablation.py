"""Running every cell of a grid, with the work that cells have in common done once."""

import logging
import os
from pathlib import Path
from typing import Any

import yaml

from dovf.encoders.sharing import sharing_fits
from dovf.errors import InputError
from dovf.evaluation import dashboard
from dovf.evaluation.grid import CellResult, GridResults
from dovf.evaluation.report import write_grid_report, write_plot
from dovf.pipeline.building import build_recipe
from dovf.pipeline.cell_run import CellRun
from dovf.pipeline.features import Hung
from dovf.pipeline.forecast import Step, forecast
from dovf.pipeline.grid import Cell, Grid, read_grid
from dovf.pipeline.layering import Config
from dovf.pipeline.runs import require_one_rank
from dovf.pipeline.shared_work import Passes, needs
from dovf.pipeline.timing import timed
from dovf.store.atomic import replacing, write_text

log = logging.getLogger(__name__)

RESULTS = ("ablation.yaml", "results.csv", "results.md", "results.png", "report.html")
BENCHMARK_CLASSES = {"UCF101": 101, "HMDB51": 51}


def ablate(
    data: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str],
    config: Config,
    overwrite: bool = False,
    **settings: Any,
) -> GridResults:
    """Run a grid, or what is left of it, and write its tables, plot and report into `out`.

    Args:
        config: As for `run`; one of the layers has a `grid`.
        overwrite: Whether to replace the tables of another grid in `out`. Its cells are kept.
    """
    grid = read_grid(config, settings | ({"data": data} if data else {}))
    return Ablation(grid, Path(out).expanduser()).execute(overwrite)


class Ablation:
    def __init__(self, grid: Grid, out: Path) -> None:
        require_one_rank("ablate")
        self.grid, self.out = grid, out
        hung: Hung = set()
        self.cells = {cell.name: CellRun(cell, out, hung) for cell in grid.cells if cell.recipe}
        self.seconds: dict[str, float] = {}

    @property
    def pending(self) -> list[CellRun]:
        return [cell for cell in self.cells.values() if cell.pending]

    def forecast(self) -> list[Step]:
        return forecast([cell.run for cell in self.pending])

    def execute(self, overwrite: bool) -> GridResults:
        mode = self.grid.base.wandb
        options = (
            dashboard.run_options(mode) | {"group": self.out.absolute().name} if mode else None
        )
        self._claim_folder(overwrite)
        self._do_shared_work()
        with timed(self.seconds, "cells"), sharing_fits():
            for number, cell in enumerate(pending := self.pending, start=1):
                log.info("Cell %d of %d: %s", number, len(pending), cell.cell.name)
                with cell.surviving():
                    cell.execute(options and options | {"dir": self.out})
                self._write_tables()
        results = self._write_tables()
        write_plot(self.out / "results.png", results)
        finished = [cell for cell in self.cells.values() if cell.metrics]
        best = max(finished, key=lambda cell: cell.metrics["accuracy"], default=None)
        shown = (self._result(best.cell), best.evidence()) if best else None
        write_grid_report(self.out / "report.html", results, self._config(), shown, self.seconds)
        return results

    def _config(self) -> str:
        """A config that repeats the ablation."""
        grid = {"grid": self.grid.axes, "published": vars(self.grid.published)}
        return self.grid.base.to_yaml() + yaml.safe_dump(grid, sort_keys=False, allow_unicode=True)

    def _claim_folder(self, overwrite: bool) -> None:
        """The same ablation resumes, on any hardware. Another must ask; other files always stay."""
        file = self.out / "ablation.yaml"
        taken = [name for name in RESULTS if (self.out / name).exists()]
        if taken and not (file.exists() and (self.out / "cells").is_dir()):
            raise InputError(
                f"{self.out} holds a {taken[0]} of something else; choose another --out."
            )
        if taken and not overwrite and _essence(file.read_bytes()) != _essence(self._config()):
            raise InputError(
                f"{self.out} holds another ablation; choose another --out, "
                "or pass --overwrite, which keeps its finished cells."
            )
        (self.out / "cells").mkdir(parents=True, exist_ok=True)
        write_text(file, self._config())

    def _do_shared_work(self) -> None:
        passes = Passes()
        with timed(self.seconds, "training"):
            for cell in self.pending:
                with cell.surviving():
                    for name, split in needs(run := cell.run):
                        stream = run.stream_for(name, split)
                        extractor = stream.extractor_with_logits(run.collection.classes)
                        passes.of(run, name, split).add(name, extractor)
                cell.run.seconds.clear()
        with timed(self.seconds, "extraction"):
            for each in passes:
                try:
                    each.execute()
                except (InputError, RuntimeError) as error:
                    log.warning("Shared extraction failed, so each cell does its own: %s", error)

    def _write_tables(self) -> GridResults:
        cells = [self._result(cell) for cell in self.grid.cells]
        results = GridResults(cells, self.grid.published.source, self._comparable())
        with replacing(self.out / "results.csv") as partial:
            results.write_csv(partial)
        write_text(self.out / "results.md", results.markdown())
        return results

    def _result(self, cell: Cell) -> CellResult:
        figures = self.grid.published.accuracy.get(cell.name, {})
        published = {dataset: round(percent / 100, 6) for dataset, percent in figures.items()}
        if (job := self.cells.get(cell.name)) is None:
            return CellResult(cell.settings, published=published)
        metrics = job.metrics or None
        seconds = metrics and round(sum(metrics["seconds"].values()), 2)
        return CellResult(cell.settings, metrics, job.error or None, seconds or None, published)

    def _comparable(self) -> str | None:
        """The dataset, if all of it is here and the base recipe and the splits are the paper's."""
        published, base = self.grid.published, self.grid.base
        metrics = next((cell.metrics for cell in self.cells.values() if cell.metrics), None)
        if not metrics or not base.splits or metrics["n_absent"] or metrics["skipped"]:
            return None
        if [split["name"] for split in metrics["splits"]] != [
            f"split{n}" for n in published.splits
        ]:
            return None
        for dataset, name in published.recipes.items():
            if len(metrics["classes"]) == BENCHMARK_CLASSES.get(dataset):
                ours, theirs = (
                    [s.to_config() for s in r.streams.values()] for r in (base, build_recipe(name))
                )
                return dataset if ours == theirs else None
        return None


def _essence(config: str | bytes) -> dict[str, Any] | None:
    """A config's settings, but for where it runs. None if it is damaged."""
    try:
        settings = dict(yaml.safe_load(config))
        own = {key: settings.pop(key) for key in ("grid", "published")}
        # Built again, so that an earlier release's gets the settings that have been added since.
        recipe = build_recipe(settings | {"trainer": {}, "store": None, "wandb": None})
    except (yaml.YAMLError, TypeError, KeyError, ValueError):
        return None
    return own | {"recipe": recipe.to_yaml()}
