"""The results of a run or an ablation as one self-contained page."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dovf.evaluation.feature_map import SIZE, feature_map, reduce
from dovf.evaluation.grid import CellResult, GridResults
from dovf.evaluation.interval import confidence_interval
from dovf.evaluation.mistakes import Confusion, confident_mistakes
from dovf.evaluation.plot import plot, write_plot
from dovf.heads.fusion import Scores

__all__ = ["Evidence", "reduce", "write_grid_report", "write_plot", "write_report"]

TITLES = {"mean_class_accuracy": "mean class accuracy", "top5_accuracy": "top-5 accuracy"}


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a report shows beyond the metrics.

    Args:
        fused: The fused scores, by split.
        vectors: A row for each video of the first split, whole or after `reduce`.
        filmstrip: A JPEG of the video with a given name, or None.
    """

    fused: Mapping[str, Scores]
    vectors: np.ndarray
    filmstrip: Callable[[str], bytes | None]


def write_report(path: Path, metrics: dict[str, Any], config: str, evidence: Evidence) -> None:
    """Write a run's page. `metrics` is what metrics.json holds."""
    run = _findings(metrics, evidence)
    _write(path, "report.html", run=run, seconds=metrics["seconds"], config=config)


def write_grid_report(
    path: Path,
    results: GridResults,
    config: str,
    best: tuple[CellResult, Evidence] | None,
    seconds: dict[str, float],
) -> None:
    """Write an ablation's page: all cells, the time by stage, and the `best` cell in full."""
    cell = best[0] if best else None
    run = _findings(cell.metrics, best[1]) if best and cell and cell.metrics else None
    picture = plot(results, "svg")
    shown = {"results": results, "plot": picture, "best": cell, "run": run}
    _write(path, "grid.html", **shown, seconds=seconds, config=config)


def _findings(metrics: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    splits = list(evidence.fused.values())
    return {
        "metrics": metrics,
        # Counts are whole numbers, so the fractions are the measures, whichever a protocol adds.
        "measures": {
            TITLES.get(key, key.replace("_", " ")): value
            for key, value in metrics.items()
            if isinstance(value, float) and key != "accuracy"
        },
        "interval": confidence_interval(metrics["accuracy"], splits),
        "confusion": Confusion(metrics["splits"]),
        "mistakes": confident_mistakes(splits),
        "filmstrip": evidence.filmstrip,
        "map": feature_map(evidence.vectors, splits[0]),
        "map_size": SIZE,
    }


def _write(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "base64": lambda data: b64encode(data).decode(),
        "counted": _counted,
        "duration": _duration,
    }
    # A file's name need not be UTF-8.
    page = environment.get_template(template).render(values)
    path.write_text(page, "utf-8", errors="backslashreplace")


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:.1f} {unit}"
