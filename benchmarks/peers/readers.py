"""The other readers' side. Each opens a file and reads evenly spread frames as RGB."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import timed


def middles(n_frames: int, count: int) -> list[int]:
    return ((2 * np.arange(count) + 1) * n_frames // (2 * count)).tolist()


def _decord(path: Path, count: int) -> np.ndarray:
    import decord

    reader = decord.VideoReader(str(path))
    return reader.get_batch(middles(len(reader), count)).asnumpy()


def _torchcodec(path: Path, count: int, **options: Any) -> np.ndarray:
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, dimension_order="NHWC", **options)
    return decoder.get_frames_at(middles(len(decoder), count)).data.numpy()


READERS = {
    "decord": _decord,
    "torchcodec": _torchcodec,
    "torchcodec on all threads": partial(_torchcodec, num_ffmpeg_threads=0),
}


def read(reader: str, warm_up: Path, videos: list[Path], count: int) -> dict[str, Any]:
    READERS[reader](warm_up, count)
    seconds, frames = timed(
        lambda: [READERS[reader](video, count)[0].copy() for video in videos], min(5, len(videos))
    )
    return {"seconds": seconds / len(videos), "frame": frames[0]}
