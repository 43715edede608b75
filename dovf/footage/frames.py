"""A video's pictures by the clock."""

from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path
from typing import TypeVar

import numpy as np

from dovf.video import Video, open_video, views
from dovf.video.reader import Recounted, Size

T = TypeVar("T")

STILL_SIDE = 200


def with_video(path: str | Path, use: Callable[[Video], T]) -> T:
    """`use` a video, and once more if its frames prove to have other times than it claimed."""
    video = open_video(path)
    try:
        return use(video)
    except Recounted:
        return use(video)


def pictures_at(video: Video, seconds: np.ndarray, size: Size) -> Iterator[np.ndarray]:
    """What is on the screen at each of some ascending times."""
    # A hair later, so that rounding never shows the frame before.
    numbers = np.searchsorted(video.times, seconds + 1e-4) - 1
    wanted, counts = np.unique(numbers, return_counts=True)
    for frame, count in zip(video.frames(wanted.tolist()), counts, strict=True):
        yield from repeat(views.resize(frame.rgb(), size), count)


def filmstrip(path: str | Path, count: Callable[[float], int]) -> np.ndarray:
    """The middles of equal shares of a video, side by side. `count` is given the aspect ratio."""

    def strip(video: Video) -> np.ndarray:
        shares = count(video.size[0] / video.size[1])
        seconds = (np.arange(shares) + 0.5) * video.duration / shares
        return np.hstack(list(pictures_at(video, seconds, views.with_area(video.size, STILL_SIDE))))

    return with_video(path, strip)
