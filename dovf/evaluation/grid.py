"""An ablation's results as tables."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NOT_COMPARABLE = "not comparable"


@dataclass(frozen=True)
class CellResult:
    """One row of an ablation.

    Args:
        settings: The value that it has on each axis of the grid, as text.
        metrics: What a run's metrics.json holds. None if the cell failed, or is only published.
        error: Why it failed.
        seconds: Its own time, without the trainings and extractions that cells share.
        published: A paper's accuracy for it by dataset, as fractions.
    """

    settings: dict[str, str]
    metrics: dict[str, Any] | None = None
    error: str | None = None
    seconds: float | None = None
    published: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class GridResults:
    """Every cell, in the grid's order.

    Args:
        source: Where the published figures are from, and what they were measured on.
        comparable: The published dataset that ours were measured on in the same way, if any.
    """

    cells: list[CellResult]
    source: str | None = None
    comparable: str | None = None

    @property
    def axes(self) -> list[str]:
        return list(self.cells[0].settings)

    @property
    def streams(self) -> list[str]:
        return _in_order(name for c in self.cells if c.metrics for name in c.metrics["streams"])

    @property
    def datasets(self) -> list[str]:
        return _in_order(name for cell in self.cells for name in cell.published)

    def published_title(self, dataset: str) -> str:
        return f"published {dataset}" + (
            "" if dataset == self.comparable else f" ({NOT_COMPARABLE})"
        )

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv. Accuracies are fractions, and None is an empty cell."""
        rows = []
        for cell in self.cells:
            metrics = cell.metrics or {}
            row: dict[str, Any] = dict(cell.settings)
            row |= {key: metrics.get(key) for key in ("accuracy", "mean_class_accuracy")}
            row |= {f"{s}_accuracy": metrics.get("streams", {}).get(s) for s in self.streams}
            row |= {self.published_title(name): cell.published.get(name) for name in self.datasets}
            rows.append(row | {"seconds": cell.seconds, "error": cell.error})
        return rows

    def write_csv(self, path: Path) -> None:
        rows = self.rows()
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerows([_inert(v) for v in row] for row in [rows[0], *map(dict.values, rows)])

    def markdown(self) -> str:
        """A table in per cent, with the failures and the source of published figures below it."""
        streams = self.streams if len(self.streams) > 1 else []
        published = [self.published_title(name) for name in self.datasets]
        lines = [[*self.axes, *streams, "accuracy", *published, "seconds"]]
        notes = []
        for cell, row in zip(self.cells, self.rows(), strict=True):
            shares = [
                row[key] for key in [*(f"{s}_accuracy" for s in streams), "accuracy", *published]
            ]
            texts = ["" if share is None else f"{100 * share:.1f}" for share in shares]
            seconds = (
                "failed" if cell.error else "" if cell.seconds is None else f"{cell.seconds:.1f}"
            )
            lines.append([*cell.settings.values(), *texts, seconds])
            if cell.error:
                notes.append(f"{', '.join(cell.settings.values())} failed: {cell.error}")
        if published and self.source:
            notes.append(f"Published: {self.source}")
        return "\n\n".join([_table(lines, n_left=len(self.axes)), *map(_plain, notes)]) + "\n"


def _in_order(names: Any) -> list[str]:
    return list(dict.fromkeys(names))


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    return value if value[1:].replace(".", "", 1).isdigit() else f"'{value}"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return "".join(f"\\{c}" if c in "\\|<`*[" else c for c in " ".join(text.split()))


def _table(lines: Sequence[Sequence[str]], n_left: int) -> str:
    columns = [[_plain(text) for text in column] for column in zip(*lines, strict=True)]
    for number, column in enumerate(columns):
        width, left = max(3, *map(len, column)), number < n_left
        column[:] = [text.ljust(width) if left else text.rjust(width) for text in column]
        column.insert(1, "-" * (width - 1) + ("-" if left else ":"))
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
