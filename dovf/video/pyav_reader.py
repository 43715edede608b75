"""The default reader: PyAV, which goes through a file in order."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer

from dovf.errors import VideoError
from dovf.limits import FRAME_PIXELS
from dovf.video.damage import checked_packets
from dovf.video.display import Display, PyAVFrame
from dovf.video.opening import faults, main_track, open_container
from dovf.video.reader import Frame, Recounted, Video, check_size
from dovf.video.skipping import PacketIndex

# Of some files, only decoding tells the number of frames. Up to this many pixels are decoded at
# once and held; a longer file is taken to have a frame a packet until decoding shows otherwise.
HELD_PIXELS = 100_000_000
THREADED_PIXELS, MOST_THREADS = 640 * 360, 16
KEPT_BYTES = 2**25
"""The packets of a smaller file are kept, as opening it again costs as much as several frames."""

Source = tuple[av.VideoCodecContext, Iterable[av.Packet]]


class PyAVVideo(Video):
    def __init__(self, path: Path) -> None:
        self.path = path
        with faults(path):
            container = open_container(path)
            # A container and its streams refer to each other, so it would wait for the collector.
            weakref.finalize(self, container.close)
            stream = self._track(container)
            self.stated_fps = float(stream.guessed_rate or 25)
            self._tick = float(stream.time_base or 0)
            self._may_jump = container.format.name in ("mpegts", "mpeg")
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            packets: Iterable[av.Packet] = checked_packets(path, stream)
            kept: Source | None = None
            if path.stat().st_size <= KEPT_BYTES:
                kept = stream.codec_context, (packets := list(packets))
            rows = [
                (p.dts if p.pts is None else p.pts, p.is_keyframe, not p.is_discard, p.size)
                for p in packets
            ]
            self._index = PacketIndex.of(stream, rows)
        stamps = [stamp for stamp, _, is_shown, _ in rows if is_shown]
        decoded = self._decode(kept)
        first = next(decoded, None)
        if first is None:
            raise VideoError(path, "it holds no frame that can be decoded")
        self._display = Display(first, pixel_aspect)
        self.size = self._display.size
        check_size(path, self.size)
        if self._index and not self._index.fits(first):
            self._index = None
        self._held, self._kept = None, kept
        if not self._index and len(stamps) * first.width * first.height <= HELD_PIXELS:
            self._held, self._kept = [first, *decoded], None
            stamps = [frame.pts for frame in self._held]
        self.times = self._seconds(stamps)

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        wanted, stamps = set(indices), []
        # A decoder remembers the headers that it has met, so the kept one serves only one pass.
        kept, self._kept = self._kept, None
        if self._index:
            with self._from_the_start(kept) as (codec, packets):
                frames = self._index.decode(codec, packets, indices)
                for index, frame in zip(indices, frames, strict=False):
                    wanted.remove(index)
                    yield PyAVFrame(frame, self._display, self.path)
            if not wanted:
                return
            self._index = kept = None
        for index, frame in enumerate(self._held or self._decode(kept)):
            stamps.append(frame.pts)
            if index in wanted:
                yield PyAVFrame(frame, self._display, self.path)
        if len(stamps) != len(self):
            self.times = self._seconds(stamps)
            raise Recounted

    def _track(self, container: InputContainer) -> av.VideoStream:
        stream = main_track(self.path, container)
        codec = stream.codec_context
        # As many as OpenCV may use: every core, but one in a worker.
        is_large = codec.width * codec.height >= THREADED_PIXELS
        codec.thread_count = min(cv2.getNumThreads(), MOST_THREADS) if is_large else 1
        codec.thread_type = "AUTO"
        # Frames may grow in mid-stream.
        codec.options = {"max_pixels": str(FRAME_PIXELS.most)}
        return stream

    @contextmanager
    def _from_the_start(self, kept: Source | None) -> Iterator[Source]:
        with faults(self.path):
            if kept:
                kept[0].flush_buffers()
                yield kept
                return
            with open_container(self.path) as container:
                stream = self._track(container)
                yield stream.codec_context, (p for p in container.demux(stream) if p.size)

    def _decode(self, kept: Source | None) -> Iterator[av.VideoFrame]:
        with self._from_the_start(kept) as (codec, packets):
            begun = False
            for packet in chain(packets, [None]):
                try:
                    frames = codec.decode(packet)
                except av.InvalidDataError:
                    # A capture may start between keyframes, which is no damage.
                    if begun or packet is None or packet.is_keyframe:
                        raise
                    codec.flush_buffers()
                    continue
                begun = begun or bool(frames)
                yield from frames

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
