"""What the pictures of timelines, explanations and units have in common."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dovf.evaluation.plot import COLOURS, STYLE
from dovf.footage.frames import filmstrip
from dovf.footage.outputs import PICTURES, File, output_file
from dovf.store.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, STRIP_HEIGHT = 10.0, 0.9
"""In inches."""
GREY = "#8a93a3"
HATCHES = ("", "//", "\\\\", "..", "xx")


@contextmanager
def canvas(path: File, height: float, *videos: File, width: float = WIDTH) -> Iterator["Figure"]:
    """A figure about some videos, which is saved when the block ends."""
    from matplotlib import style
    from matplotlib.figure import Figure

    path = output_file(path, PICTURES, True, *videos)
    with style.context(["default", STYLE]), warnings.catch_warnings(), replacing(path) as partial:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield (figure := Figure((width, height), layout="constrained"))
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def hatch(number: int) -> str:
    """Tells apart those that have one `colour`."""
    return HATCHES[number // len(COLOURS) % len(HATCHES)]


def caption(text: str, most: int = 40) -> str:
    """The user's text on one short line, without what no font can draw."""
    printable = "".join(c if c.isprintable() else "?" for c in text)
    return printable if len(printable) <= most else f"{printable[: most - 1]}…"


def draw_legend(figure: "Figure", keys: Iterable[Any], names: list[str], columns: int) -> None:
    figure.legend(keys, names, loc="outside lower center", ncols=columns, frameon=False)


def draw_filmstrip(axes: "Axes", video: str, duration: float) -> None:
    """Frames along an axis of seconds, as many as keep their shape."""
    strip = filmstrip(video, lambda aspect: max(1, round(WIDTH / STRIP_HEIGHT / aspect)))
    axes.imshow(strip, extent=(0, duration, 0, 1), aspect="auto")
    axes.set_xlim(0, duration)
    axes.set_axis_off()
