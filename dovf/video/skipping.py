"""Decoding some frames of a file from only the packets that they are made from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import av
import numpy as np
from av.video.frame import PictureType

CODECS = {"h264", "hevc", "vp9", "av1", "mpeg4"}
"""Each packet of these shows one frame, unless it is a mere marker."""
MARKER_BYTES = 8

Packet = tuple[int | None, bool, bool, int]
"""Its time, whether it is a keyframe, whether it is shown, and its size."""


@dataclass(frozen=True)
class PacketIndex:
    """A stream's packets in the order of the file.

    Args:
        stamps: The time of each one's frame.
        keyframes: The places of those that decoding may start from.
        shown: The places of those that are shown, in the order of time.
    """

    stamps: np.ndarray
    keyframes: np.ndarray
    shown: np.ndarray

    @classmethod
    def of(cls, stream: av.VideoStream, packets: list[Packet]) -> Self | None:
        """None if only decoding can tell which packets give which frames."""
        codec, formats = stream.codec_context, stream.container.format.name.split(",")
        name = codec.codec.canonical_name
        if not (packets and name in CODECS and {"mp4", "matroska", "avi"}.intersection(formats)):
            return None
        stamps, is_key, is_shown, sizes = map(np.array, zip(*packets, strict=True))
        if stamps.dtype == object or len(np.unique(stamps)) < len(stamps):
            return None
        if name == "mpeg4" and (codec.has_b_frames or sizes.min() <= MARKER_BYTES):
            return None
        # AVI, and a copy from it, numbers reordered frames as they are stored, not as shown.
        if codec.has_b_frames and ("avi" in formats or (np.diff(stamps) > 0).all()):
            return None
        order = stamps.argsort()
        return cls(stamps, np.flatnonzero(is_key), order[is_shown[order]])

    def fits(self, first: av.VideoFrame) -> bool:
        """Whether the first frame bears this out. An interlaced one may be made of two packets."""
        return first.pts in self.stamps[self.shown[:1]] and not first.interlaced_frame

    def decode(
        self, codec: av.VideoCodecContext, packets: Iterable[av.Packet], indices: Sequence[int]
    ) -> Iterator[av.VideoFrame]:
        """The frames at ascending `indices`. It ends early if the decoder contradicts this."""
        places = self.shown[list(indices)]
        stamps, previous = self.stamps[places].tolist()[::-1], -np.inf
        for frame in _until_refused(self._decode_for(codec, packets, places)):
            if frame.is_corrupt or frame.pts is None or not previous < frame.pts <= stamps[-1]:
                return
            previous = frame.pts
            if frame.pts == stamps[-1]:
                yield frame
                stamps.pop()
                if not stamps:
                    return

    def _decode_for(
        self, codec: av.VideoCodecContext, packets: Iterable[av.Packet], places: np.ndarray
    ) -> Iterator[av.VideoFrame]:
        wanted, needed, jumped = set(places.tolist()), self._needed(places).tolist(), False
        # In a file that was joined, a keyframe may bring the headers of all that follow it.
        headed = set(self.keyframes.tolist() if codec.name in ("h264", "hevc") else ())
        for place, packet in zip(range(max(wanted, default=-1) + 1), packets, strict=False):
            if not needed[place]:
                jumped = True
                if place in headed:
                    codec.skip_frame = "ALL"
                    codec.decode(packet)
                continue
            # Only H.264 promises that no frame depends on one marked so.
            is_spare = codec.name == "h264" and place not in wanted
            codec.skip_frame = "NONREF" if is_spare else "DEFAULT"
            frames = codec.decode(packet)
            if not needed[place + 1]:
                frames += codec.decode(None)
                codec.flush_buffers()
            # A stream that refreshes a strip at a time marks keyframes that are no whole picture.
            if jumped and frames and frames[0].pict_type != PictureType.I:
                return
            jumped &= not frames
            yield from frames

    def _needed(self, places: np.ndarray) -> np.ndarray:
        needed = np.zeros(len(self.stamps) + 1, bool)
        for place in places:
            # A frame that is shown before its keyframe may depend on the group before.
            keys = self.keyframes[: np.searchsorted(self.keyframes, place, "right")][-2:]
            needed[keys[self.stamps[keys] <= self.stamps[place]].max(initial=0) : place + 1] = True
        return needed


def _until_refused(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Only a straight decode tells a damaged file from a keyframe that was marked wrongly."""
    with suppress(av.FFmpegError):
        yield from frames
