"""The random-access reader, for training on a few frames of each video."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dovf.errors import InputError, VideoError
from dovf.video.reader import Frame, Size, Video
from dovf.video.views import resize


class DecordVideo(Video):
    def __init__(self, path: Path) -> None:
        # Imported late: loaded before a fork or before CUDA starts, decord can hang or crash.
        try:
            import decord
        except ImportError as error:
            raise InputError("decord is not installed here; use --reader pyav.") from error

        self.path = path
        self._faults = (RuntimeError, decord.DECORDError, decord._ffi.base.DECORDLimitReachedError)
        with self._decoding():
            self._reader = decord.VideoReader(str(path.absolute()), num_threads=1)
            self.stated_fps = self._reader.get_avg_fps()
            starts = np.sort(self._reader.get_frame_timestamp(range(len(self._reader)))[:, 0])
            height, width, _ = self._reader.next().shape
        self.size = (width, height)
        self.times = (starts - starts[0]).astype(np.float64)

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        with self._decoding():
            for index in indices:
                yield ArrayFrame(self._reader[index].asnumpy())

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            raise VideoError(self.path, "decord cannot decode it (--reader pyav may)") from error


@dataclass
class ArrayFrame:
    pixels: np.ndarray

    def rgb(self) -> np.ndarray:
        return self.pixels

    def grey(self, size: Size) -> np.ndarray:
        return resize(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), size)
