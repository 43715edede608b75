"""An ablation's results as a picture."""

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dovf.evaluation.grid import GridResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

OURS, FUSED = "measured here", "fused"
COLOURS = ["#2563c9", "#e07b1a", "#1a9a78", "#a64fb8", "#b8a000", "#25a5cf", "#7a5540", "#e0669c"]
MARKERS = "osD^vP"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.color": "#1b2333",
    "font.size": 9,
    "svg.fonttype": "none",
    "axes.edgecolor": "#c5cbd6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": "#e6e9ef",
    "xtick.color": "#566074",
    "ytick.color": "#566074",
}

Panel = dict[str, dict[str, float | None]]
"""Accuracy by series and tick. None is a failure."""


def write_plot(path: Path, results: GridResults) -> None:
    """Write accuracy against the grid's axes as a PNG file."""
    path.write_bytes(plot(results, "png"))


def plot(results: GridResults, image_format: str) -> bytes:
    from matplotlib import style

    image = BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _Chart.of(results).figure().savefig(image, format=image_format, dpi=150)
    return image.getvalue()


@dataclass
class _Chart:
    """The longest axis runs across, the next makes series, and any others make panels.

    Published figures get panels and scales of their own, so they are never taken for ours.

    Args:
        panels: By whose figures they are, and by their settings on the other axes.
    """

    across: str
    ticks: list[str]
    legend: str
    panels: dict[tuple[str, str], Panel]

    @classmethod
    def of(cls, results: GridResults) -> "_Chart":
        values = {a: _distinct(c.settings[a] for c in results.cells) for a in results.axes}
        across, *others = sorted(values, key=lambda axis: -len(values[axis])) or [""]
        legend = others.pop(0) if others else ""
        panels: dict[tuple[str, str], Panel] = defaultdict(lambda: defaultdict(dict))
        for cell in results.cells:
            tick, series = cell.settings.get(across, ""), cell.settings.get(legend, FUSED)
            rest = ", ".join(f"{axis} = {cell.settings[axis]}" for axis in others)
            if cell.metrics or cell.error:
                panels[OURS, rest][series][tick] = (cell.metrics or {}).get("accuracy")
            if cell.metrics and not legend and len(cell.metrics["streams"]) > 1:
                for stream, accuracy in cell.metrics["streams"].items():
                    panels[OURS, rest][stream][tick] = accuracy
            for dataset, accuracy in cell.published.items():
                panels[results.published_title(dataset), rest][series][tick] = accuracy
        sources = [OURS, *map(results.published_title, results.datasets)]
        ours_first = dict(sorted(panels.items(), key=lambda item: sources.index(item[0][0])))
        return cls(across, values.get(across, [""]), legend, ours_first or {(OURS, ""): {}})

    @property
    def series(self) -> list[str]:
        return _distinct(name for panel in self.panels.values() for name in panel)

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        columns = min(len(self.panels), 3 if len(self.ticks) <= 8 else 1)
        rows = -(-len(self.panels) // columns)
        width = max(10, 0.25 * len(self.ticks))
        figure = Figure((width, 1.2 + 3.6 * rows), layout="constrained")
        scales: dict[str, Axes] = {}
        lines: dict[str, Line2D] = {}
        for number, ((source, rest), panel) in enumerate(self.panels.items(), 1):
            axes = figure.add_subplot(rows, columns, number, sharey=scales.get(source))
            scales[source] = axes
            axes.set_title("\n".join(_label(t, 110 // columns) for t in (source, rest) if t))
            self._frame(axes, characters=105 // columns, ours=source == OURS)
            lines |= {name: self._draw(axes, name, points) for name, points in panel.items()}
        if len(lines) > 1:
            labels = [_label(name, 28) for name in lines]
            figure.legend(
                list(lines.values()),
                labels,
                title=_label(self.legend, 80),
                loc="outside lower center",
                ncols=min(len(lines), 100 // (max(map(len, labels)) + 8) or 1),
                frameon=False,
            )
        return figure

    def _frame(self, axes: "Axes", *, characters: int, ours: bool) -> None:
        labels = [_label(tick, 28) for tick in self.ticks]
        crowded = max(map(len, labels)) * len(labels) > characters
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(labels)), labels, **(slant if crowded else {}))
        axes.set(xlim=(-0.5, len(labels) - 0.5), xlabel=_label(self.across, characters))
        axes.set(ylabel="accuracy, %", facecolor="white" if ours else "#f6f7f9")
        axes.margins(y=0.18)
        axes.grid(axis="y")
        for place in range(1, len(labels), 2):
            axes.axvspan(place - 0.5, place + 0.5, color="#1b233308", linewidth=0)

    def _draw(self, axes: "Axes", name: str, points: dict[str, float | None]) -> "Line2D":
        """Draw one series, and return its line."""
        number, count = self.series.index(name), len(self.series)
        colour = COLOURS[number % len(COLOURS)]
        # A line promises an order, which amounts have and names do not.
        ordered = sum(tick[:1].isdigit() for tick in self.ticks) > len(self.ticks) / 2
        shift = 0 if ordered else 0.5 * (number - (count - 1) / 2) / count
        xs = [place + shift for place in range(len(self.ticks))]
        ys = [float("nan") if (y := points.get(tick)) is None else 100 * y for tick in self.ticks]
        for x, y, tick in zip(xs, ys, self.ticks, strict=True):
            if tick in points and points[tick] is None:
                floor = axes.get_xaxis_transform()
                axes.text(x, 0.02, "failed", c=colour, rotation=90, ha="center", transform=floor)
            elif tick in points and (count == 1 or name == FUSED):
                axes.annotate(f"{y:.1f}", (x, y), (0, 7), textcoords="offset points", ha="center")
        marker = MARKERS[number % len(MARKERS)]
        return axes.plot(xs, ys, c=colour, marker=marker, ls="-" if ordered else "")[0]


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _label(text: str, width: int) -> str:
    """Text on a few lines, without what no font can draw."""
    printable = "".join(c if c.isprintable() else "?" for c in text)
    return textwrap.fill(printable, width, max_lines=3, placeholder="…")
