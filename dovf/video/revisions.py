"""Which files an earlier release showed otherwise, so that what it made of them is out of date."""

from pathlib import Path

from av.stream import Disposition

from dovf.errors import VideoError
from dovf.video.hdr import HLG, PQ
from dovf.video.opening import faults, main_track, open_container

READING = 2
"""Counts the ways in which dovf has read videos. The first left no number on its work."""
COMMON_MATRICES = {0, 1, 2, 5, 6}
"""Codes of H.273: RGB, BT.709, unspecified, and BT.601 twice."""
INTERLACED_ORDERS = {2, 3, 4, 5}
"""FFmpeg's field orders, other than unknown and progressive."""


def was_read_otherwise(path: Path) -> bool:
    """Whether the first reading may have given other frames. Decodes one frame to tell."""
    if path.is_dir():
        return False
    try:
        with faults(path), open_container(path) as container:
            track, tracks = main_track(path, container), container.streams.video
            earlier = next(t for t in tracks if not t.disposition & Disposition.attached_pic)
            track.codec_context.thread_count = 1
            frame = next(container.decode(track), None)
            return (
                frame is None
                or track.index != earlier.index
                or frame.color_trc in (PQ, HLG)
                or frame.colorspace not in COMMON_MATRICES
                or frame.interlaced_frame
                or track.codec_context.field_order in INTERLACED_ORDERS
            )
    except VideoError:
        return True
