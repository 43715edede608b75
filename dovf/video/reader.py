"""The interface that every video reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from dovf.errors import VideoError
from dovf.limits import FRAME_PIXELS, FRAME_SHAPE

Size = tuple[int, int]
"""Width, then height."""


class Frame(Protocol):
    """A decoded frame, upright, whose pixels are converted only when asked for."""

    def rgb(self) -> np.ndarray:
        """uint8 (H, W, 3) at the video's size."""

    def grey(self, size: Size) -> np.ndarray:
        """uint8 (H, W), resized."""


class Recounted(Exception):
    """Decoding gave another number of frames than expected. The video now has the true `times`."""


class Video(ABC):
    """An open video. Its frames are those that the decoder puts out, in that order.

    Attributes:
        size: Width and height as a player shows them.
        times: Ascending seconds of each frame from the first.
        stated_fps: The frame rate that the file claims.
    """

    path: Path
    size: Size
    times: np.ndarray
    stated_fps: float

    def __len__(self) -> int:
        return len(self.times)

    @property
    def fps(self) -> float:
        """The usual frame rate, which a pause does not change."""
        step = float(np.median(np.diff(self.times))) if len(self) > 1 else 0
        return 1 / step if step > 0 else self.stated_fps

    @property
    def duration(self) -> float:
        """Seconds until the last frame ends."""
        return float(self.times[-1]) + 1 / self.fps

    @abstractmethod
    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        """The frames at ascending, distinct `indices`.

        Raises:
            Recounted: When run to its end, if `times` proved wrong. Sample again.
        """


def check_size(path: Path, size: Size) -> None:
    """Refuse frames that are too large, or that would be once their shorter side is scaled up."""
    if excess := FRAME_PIXELS.excess(size[0] * size[1]):
        raise VideoError(path, f"it has {excess}")
    if excess := FRAME_SHAPE.excess(max(size) // max(1, min(size))):
        raise VideoError(path, f"its longer side is {excess}")
