"""The default reader: one pass through the file with PyAV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from dovf.errors import VideoError
from dovf.video.damage import checked_packets
from dovf.video.reader import Frame, Recounted, Size, Video

# Only decoding tells how many frames a file has. A clip of up to this many pixels is decoded at
# once and held; a longer one is taken to have a frame a packet until decoding shows otherwise.
HELD_PIXELS = 100_000_000
# Scalers leave pixels a hair off square; resampling for that would only blur them.
SQUARE_TOLERANCE = 0.02


class PyAVVideo(Video):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as (container, stream):
            self.stated_fps = float(stream.guessed_rate or 25)
            self._tick = float(stream.time_base or 0)
            self._may_jump = container.format.name in ("mpegts", "mpeg")
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            stamps = [
                packet.pts if packet.pts is not None else packet.dts
                for packet in checked_packets(path, container)
                if packet.stream.index == stream.index and not packet.is_discard
            ]
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise VideoError(path, "it holds no frame that can be decoded")
        self._display = Display(first, pixel_aspect)
        self.size = self._display.size
        self._held = None
        if len(stamps) * first.width * first.height <= HELD_PIXELS:
            self._held = [first, *decoded]
            stamps = [frame.pts for frame in self._held]
        self.times = self._seconds(stamps)

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        wanted, stamps = set(indices), []
        for index, frame in enumerate(self._held or self._decode()):
            stamps.append(frame.pts)
            if index in wanted:
                yield PyAVFrame(frame, self._display)
        if len(stamps) != len(self):
            self.times = self._seconds(stamps)
            raise Recounted

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            # An absolute path is never taken for a URL; the whitelist stops playlists naming one.
            with av.open(
                str(self.path.absolute()),
                metadata_errors="ignore",
                container_options={"protocol_whitelist": "file"},
            ) as container:
                cover_art = av.stream.Disposition.attached_pic
                streams = [s for s in container.streams.video if not s.disposition & cover_art]
                if not streams:
                    raise VideoError(self.path, "it has no video stream")
                yield container, streams[0]
        except av.InvalidDataError as error:
            raise VideoError(self.path, "it is not a video, or is damaged or cut off") from error
        except av.FFmpegError as error:
            raise VideoError(self.path, f"FFmpeg says '{error.strerror}'") from error

    def _decode(self) -> Iterator[av.VideoFrame]:
        with self._open() as (container, stream):
            yield from container.decode(stream)

    def _seconds(self, stamps: list[int | None]) -> np.ndarray:
        steady = np.arange(len(stamps)) / self.stated_fps
        if None in stamps or len(set(stamps)) < len(stamps) / 2:
            return steady
        ticks = np.array(stamps)
        steps = np.diff(ticks) * self._tick
        # Where MPEG streams were joined, the clock jumps but the picture goes on.
        if self._may_jump and ((steps < -1) | (steps > 10)).any():
            return steady
        # Many AVI files hand their timestamps to the wrong frames. The frames' order is right.
        return (np.sort(ticks) - ticks.min()) * self._tick


class Display:
    """Turns stored frames into what a player shows: square pixels, upright, of one size."""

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
        width, height = self._turn(size)
        scaled = self._scalers[pixel_format, size].reformat(
            frame,
            width,
            height,
            pixel_format,
            interpolation="AREA" if width < frame.width else "BICUBIC",
            dst_color_range="JPEG",
            threads=1,
        )
        image = scaled.to_ndarray()
        return np.ascontiguousarray(
            (image.swapaxes(0, 1) if self._sideways else image)[self._flips]
        )

    def _turn(self, size: Size) -> Size:
        return (size[1], size[0]) if self._sideways else size


@dataclass
class PyAVFrame:
    stored: av.VideoFrame
    display: Display

    def rgb(self) -> np.ndarray:
        return self.display.show(self.stored, "rgb24", self.display.size)

    def grey(self, size: Size) -> np.ndarray:
        return self.display.show(self.stored, "gray", size)
