"""The default reader: PyAV, which goes through a file in order."""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from dovf.errors import VideoError
from dovf.video.damage import checked_packets
from dovf.video.reader import Frame, Recounted, Size, Video
from dovf.video.skipping import PacketIndex

# Of some files, only decoding tells the number of frames. Up to this many pixels are decoded at
# once and held; a longer file is taken to have a frame a packet until decoding shows otherwise.
HELD_PIXELS = 100_000_000
# Scalers leave pixels a hair off square; resampling for that would only blur them.
SQUARE_TOLERANCE = 0.02
THREADED_PIXELS, MOST_THREADS = 640 * 360, 16
KEPT_BYTES = 2**25
"""The packets of a smaller file are kept, as opening it again costs as much as several frames."""


class PyAVVideo(Video):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._faults():
            stream = self._open()
            self.stated_fps = float(stream.guessed_rate or 25)
            self._tick = float(stream.time_base or 0)
            self._may_jump = stream.container.format.name in ("mpegts", "mpeg")
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            packets: Iterable[av.Packet] = checked_packets(path, stream)
            self._kept = None
            if path.stat().st_size <= KEPT_BYTES:
                self._kept = stream, (packets := list(packets))
            rows = [
                (p.dts if p.pts is None else p.pts, p.is_keyframe, not p.is_discard, p.size)
                for p in packets
            ]
            self._index = PacketIndex.of(stream, rows)
        stamps = [stamp for stamp, _, is_shown, _ in rows if is_shown]
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise VideoError(path, "it holds no frame that can be decoded")
        self._display = Display(first, pixel_aspect)
        self.size = self._display.size
        self._held = None
        if self._index and first.pts != self._index.stamps[self._index.shown[0]]:
            self._index = None
        if not self._index and len(stamps) * first.width * first.height <= HELD_PIXELS:
            self._held = [first, *decoded]
            stamps = [frame.pts for frame in self._held]
        self.times = self._seconds(stamps)

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        wanted, stamps = set(indices), []
        if self._index:
            with self._faults():
                frames = self._index.decode(*self._from_the_start(), indices)
                for index, frame in zip(indices, frames, strict=False):
                    wanted.remove(index)
                    yield PyAVFrame(frame, self._display)
            if not wanted:
                return
            self._index = self._kept = None
        for index, frame in enumerate(self._held or self._decode()):
            stamps.append(frame.pts)
            if index in wanted:
                yield PyAVFrame(frame, self._display)
        if len(stamps) != len(self):
            self.times = self._seconds(stamps)
            raise Recounted

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except av.InvalidDataError as error:
            raise VideoError(self.path, "it is not a video, or is damaged or cut off") from error
        except av.FFmpegError as error:
            raise VideoError(self.path, f"FFmpeg says '{error.strerror}'") from error

    def _open(self) -> av.VideoStream:
        # An absolute path is never taken for a URL; the whitelist stops playlists naming one.
        container = av.open(
            str(self.path.absolute()),
            metadata_errors="ignore",
            container_options={"protocol_whitelist": "file"},
        )
        # A container and its streams refer to each other, so it would wait for the collector.
        weakref.finalize(self, container.close)
        cover_art = av.stream.Disposition.attached_pic
        stream = next((s for s in container.streams.video if not s.disposition & cover_art), None)
        if stream is None:
            raise VideoError(self.path, "it has no video stream")
        if stream.codec_context is None:
            raise VideoError(self.path, "FFmpeg has no decoder for its video")
        # As many as OpenCV may use: every core, but one in a worker.
        is_large = stream.width * stream.height >= THREADED_PIXELS
        stream.thread_count = min(cv2.getNumThreads(), MOST_THREADS) if is_large else 1
        stream.thread_type = "AUTO"
        return stream

    def _from_the_start(self) -> tuple[av.VideoCodecContext, Iterable[av.Packet]]:
        if self._kept is None:
            stream = self._open()
            packets = cast(InputContainer, stream.container).demux(stream)
            return stream.codec_context, (packet for packet in packets if packet.size)
        codec = self._kept[0].codec_context
        codec.flush_buffers()
        codec.skip_frame = "DEFAULT"
        return codec, self._kept[1]

    def _decode(self) -> Iterator[av.VideoFrame]:
        with self._faults():
            codec, packets = self._from_the_start()
            for packet in chain(packets, [None]):
                yield from codec.decode(packet)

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
