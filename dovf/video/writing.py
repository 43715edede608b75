"""Writing a video as its frames come, in flat memory."""

from collections.abc import Iterable
from fractions import Fraction
from os import PathLike
from pathlib import Path

import av
import numpy as np

BT601 = 6


def write_video(
    path: str | PathLike[str], frames: Iterable[np.ndarray], *, fps: float = 25
) -> None:
    """Write uint8 RGB frames (H, W, 3), all of one even height and width, as H.264 in MP4."""
    rate = Fraction(fps).limit_denominator(1001)
    with av.open(str(Path(path).absolute()), "w", format="mp4") as container:
        # One thread makes the bytes the same on every run, and so the same store entry.
        stream = container.add_stream("libx264", rate=rate, options={"crf": "20", "threads": "1"})
        codec = stream.codec_context
        # What RGB is converted by. Players would take a large video without the tag for BT.709.
        codec.colorspace = BT601
        for number, image in enumerate(frames):
            if not number:
                codec.height, codec.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
