"""Telling a file that was cut off from one whose header merely miscounts its frames."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from dovf.errors import VideoError


def checked_packets(path: Path, container: InputContainer) -> Iterator[av.Packet]:
    """Every packet of every stream, or a VideoError if the file ends before it says it does.

    FFmpeg plays what there is of such a file without complaint.
    """
    end = 0.0
    for packet in container.demux():
        if not packet.size:
            continue
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        yield packet
    if _ends_early(path, container, end):
        raise VideoError(path, "the file is cut off")


def _ends_early(path: Path, container: InputContainer, last_second: float) -> bool:
    size, formats = path.stat().st_size, container.format.name.split(",")
    if "avi" in formats:
        with path.open("rb") as file:
            stated = int.from_bytes(file.read(8)[4:], "little")
        # A writer that cannot seek leaves the size at its largest value.
        return size < stated < 0xFFFFFFFF
    if "mp4" in formats:
        index = container.streams.video[0].index_entries
        return len(index) > 0 and index[-1].pos + index[-1].size > size
    if container.duration and not {"matroska", "flv"}.isdisjoint(formats):
        return last_second < 0.9 * container.duration / av.time_base - 0.1
    return False
