"""Telling a file that was cut off from one whose header merely miscounts its frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer

from dovf.errors import VideoError
from dovf.video.endings import ends_early


def checked_packets(path: Path, video: av.VideoStream) -> Iterator[av.Packet]:
    """Every packet of a stream, or a VideoError if the file ends before it says it does.

    FFmpeg plays what there is of such a file without complaint.
    """
    container = cast(InputContainer, video.container)
    start, end, partial = float("inf"), 0.0, False
    formats = set(container.format.name.split(","))
    states_its_length = formats & {"matroska", "flv"}
    ticks = [float(stream.time_base or 0) for stream in container.streams]
    for packet in container.demux():
        if not packet.size:
            continue
        if states_its_length and packet.pts is not None and (tick := ticks[packet.stream_index]):
            start = min(start, packet.pts * tick)
            end = max(end, (packet.pts + (packet.duration or 0)) * tick)
        partial = packet.is_corrupt
        if packet.stream_index == video.index:
            yield packet
    missing = (container.duration or 0) / av.time_base - end
    if (
        # A broadcast recording stops in mid-frame as a matter of course.
        (partial and "mpegts" not in formats)
        or (states_its_length and missing > 0.1 + 0.1 * (end - start))
        or ("mp4" in formats and _index_overruns(path, video))
        or ("avi" in formats and _ends_blank(path, video))
        or ends_early(path, container.format.name)
    ):
        raise VideoError(path, "the file is cut off")


def _index_overruns(path: Path, video: av.VideoStream) -> bool:
    index = video.index_entries
    return len(index) > 0 and index[-1].pos + index[-1].size > path.stat().st_size


def _ends_blank(path: Path, video: av.VideoStream) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - min(max(size // 10, 4096), 2**20)))
        tail = file.read()
    # A download that stopped leaves zeros where the rest was to go. Only raw black looks the same.
    return not tail.strip(b"\0") and video.codec_context.name != "rawvideo"
