"""Turning PyAV's frames into what a player shows."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from dovf.errors import VideoError
from dovf.video.hdr import HLG, PQ, tone_mapped
from dovf.video.reader import Size
from dovf.video.views import resize

# Scalers leave pixels a hair off square; resampling for that would only blur them.
SQUARE_TOLERANCE = 0.02


class Display:
    """Makes frames upright, of one size, with square pixels and ordinary colours."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        across, down = (c, b) if self._sideways else (a, d)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        stretch = pixel_aspect if abs(pixel_aspect - 1) > SQUARE_TOLERANCE else 1
        self.size = self._turn((round(first.width * stretch), first.height))
        # Setting a scaler up costs more than running it.
        self._scalers: dict[tuple[str, Size], VideoReformatter] = defaultdict(VideoReformatter)

    def show(self, frame: av.VideoFrame, pixel_format: str, size: Size) -> np.ndarray:
        """`pixel_format` is rgb24 or gray."""
        if frame.color_trc in (PQ, HLG):
            deep = self._scaled(frame, "rgb48le", self._turn(size))
            image = tone_mapped(deep, frame.color_trc, frame.color_primaries)
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if pixel_format == "gray" else image
        else:
            image = self._scaled(frame, pixel_format, self._turn(size))
        return np.ascontiguousarray(
            (image.swapaxes(0, 1) if self._sideways else image)[self._flips]
        )

    def _scaled(self, frame: av.VideoFrame, pixel_format: str, size: Size) -> np.ndarray:
        # FFmpeg scales two fields apart, which keeps their comb at any size. Shrinking blends it.
        if frame.interlaced_frame and size[1] != frame.height:
            return resize(self._scaled(frame, pixel_format, (frame.width, frame.height)), size)
        scaled = self._scalers[pixel_format, size].reformat(
            frame,
            *size,
            pixel_format,
            interpolation="AREA" if size[0] < frame.width else "BICUBIC",
            dst_color_range="JPEG",
            threads=1,
        )
        return scaled.to_ndarray()

    def _turn(self, size: Size) -> Size:
        return (size[1], size[0]) if self._sideways else size


@dataclass
class PyAVFrame:
    stored: av.VideoFrame
    display: Display
    path: Path

    def rgb(self) -> np.ndarray:
        return self._shown("rgb24", self.display.size)

    def grey(self, size: Size) -> np.ndarray:
        return self._shown("gray", size)

    def _shown(self, pixel_format: str, size: Size) -> np.ndarray:
        try:
            return self.display.show(self.stored, pixel_format, size)
        except av.FFmpegError as error:
            raise VideoError(self.path, "FFmpeg cannot convert its colours to RGB") from error
