"""The random-access reader, for training on a few frames of each video."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from dovf.errors import InputError, VideoError
from dovf.video.array_frame import ArrayFrame
from dovf.video.damage import checked_packets
from dovf.video.opening import faults, main_track, open_container
from dovf.video.reader import Frame, Video


class DecordVideo(Video):
    def __init__(self, path: Path) -> None:
        # Imported late: loaded before a fork or before CUDA starts, decord can hang or crash.
        try:
            import decord
        except ImportError as error:
            raise InputError("decord is not installed here; use --reader pyav.") from error

        self.path = path
        # decord would follow a playlist, take frames of any size, and repeat some to fill a cut.
        with faults(path), open_container(path) as container:
            deque(checked_packets(path, main_track(path, container)), maxlen=0)
        self._faults = (RuntimeError, decord.DECORDError, decord._ffi.base.DECORDLimitReachedError)
        self._open = partial(decord.VideoReader, str(path.absolute()), num_threads=1)
        with self._decoding():
            self._reader = self._open()
            self.stated_fps = self._reader.get_avg_fps()
            starts = self._reader.get_frame_timestamp(range(len(self._reader)))[:, 0]
            height, width, _ = self._reader.next().shape
        self.size = (width, height)
        # Many AVI files have no timestamps. decord then seeks to the wrong frames, without a word.
        self._can_seek = bool((np.diff(starts) > 0).all())
        steady = np.arange(len(starts)) / self.stated_fps
        self.times = (starts - starts[0]).astype(np.float64) if self._can_seek else steady

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        with self._decoding():
            if self._can_seek:
                yield from (ArrayFrame(self._reader[index].asnumpy()) for index in indices)
                return
            reader, wanted = self._open(), set(indices)
            for index in range(max(wanted, default=-1) + 1):
                frame = reader.next()
                if index in wanted:
                    yield ArrayFrame(frame.asnumpy())

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            raise VideoError(self.path, "decord cannot decode it (--reader pyav may)") from error
