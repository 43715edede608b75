"""Opening a video, and reading its frames into an array."""

import math
from collections import defaultdict
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from dovf.errors import InputError, VideoError, unknown
from dovf.limits import READ_BYTES
from dovf.video.decord_reader import DecordVideo
from dovf.video.image_reader import ImageVideo
from dovf.video.pyav_reader import PyAVVideo
from dovf.video.reader import Recounted, Video

Reader = Literal["pyav", "decord"]
READERS = {"pyav": PyAVVideo, "decord": DecordVideo}


def open_video(path: str | PathLike[str], *, reader: Reader = "pyav") -> Video:
    """Open a video file or a folder of frames, or raise a VideoError that says why not."""
    path = Path(path)
    if reader not in READERS:
        raise unknown("reader", reader, READERS)
    if path.is_dir():
        return ImageVideo(path)
    if not path.is_file():
        raise VideoError(path, "it is not a file" if path.exists() else "there is no such file")
    if path.stat().st_size == 0:
        raise VideoError(path, "the file is empty")
    return READERS[reader](path)


def read_frames(
    path: str | PathLike[str], indices: Iterable[int] | None = None, *, reader: Reader = "pyav"
) -> np.ndarray:
    """Frames as a player shows them: uint8 (T, H, W, 3), RGB.

    Args:
        indices: Frame numbers from 0, in any order, repeats allowed. None reads all.
    """
    video = open_video(path, reader=reader)
    order = None if indices is None else [int(index) for index in indices]
    try:
        return _read(video, order)
    except Recounted:
        return _read(video, order)


def _read(video: Video, asked: list[int] | None) -> np.ndarray:
    order = range(len(video)) if asked is None else asked
    if outside := [index for index in order if not 0 <= index < len(video)]:
        raise InputError(f"{video.path} has frames 0 to {len(video) - 1}, not {outside[0]}.")
    shape = (len(order), video.size[1], video.size[0], 3)
    READ_BYTES.check(math.prod(shape), f"{len(order):,} frames of {video.path} would take")
    pixels, places = np.empty(shape, np.uint8), defaultdict(list)
    for place, index in enumerate(order):
        places[index].append(place)
    wanted = sorted(places)
    # Only to read all is the decoder run to its end, where a wrong count of frames shows.
    for index, frame in zip(wanted, video.frames(wanted), strict=asked is None):
        pixels[places[index]] = frame.rgb()
    return pixels
