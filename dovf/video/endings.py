"""Whether a file ends in the middle of something, by the rules of its format."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

SEGMENT = 0x08538067
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
LONGEST_PACKET = 2**16


def ends_early(path: Path, format_name: str) -> bool:
    """False for formats that give no sign, such as raw streams."""
    if format_name not in CHECKS:
        return False
    with path.open("rb") as file:
        return CHECKS[format_name](file, path.stat().st_size)


def _tail(file: BinaryIO, size: int, length: int = LONGEST_PACKET) -> bytes:
    file.seek(max(0, size - length))
    return file.read()


def _asf(file: BinaryIO, size: int) -> bool:
    properties = file.read(LONGEST_PACKET).partition(ASF_PROPERTIES)[2]
    stated, flags = (int.from_bytes(properties[at : at + 8], "little") for at in (24, 72))
    # A broadcast states no size. Others count an index, which some tools drop.
    return not flags & 1 and size < 0.95 * stated


def _avi(file: BinaryIO, size: int) -> bool:
    # A writer that cannot seek leaves the size at its largest value.
    return size < int.from_bytes(file.read(8)[4:], "little") < 0xFFFFFFFF


def _gif(file: BinaryIO, size: int) -> bool:
    return b"\0;" not in _tail(file, size, 256)


def _matroska(file: BinaryIO, size: int) -> bool:
    """A finished file states its size. In a browser's recording, only the parts inside it do."""
    try:
        while file.tell() < size:
            name, length = _ebml_number(file), _ebml_number(file)
            file.seek(length or 0, os.SEEK_CUR)
            if name == SEGMENT and length is not None:
                break
    except EOFError:
        return True
    return file.tell() > size


def _ebml_number(file: BinaryIO) -> int | None:
    """Its leading zeros tell its width. All ones mean that it is unknown."""
    first = int.from_bytes(file.read(1))
    rest = file.read(width := 8 - first.bit_length())
    if not first or len(rest) < width:
        raise EOFError
    ones = 2 ** (7 * (width + 1)) - 1
    number = int.from_bytes(bytes([first]) + rest) & ones
    return None if number == ones else number


def _ogg(file: BinaryIO, size: int) -> bool:
    page = _tail(file, size).rpartition(b"OggS\0")[2]
    body = 22 + sum(page[21:22])
    return body + sum(page[22:body]) > len(page)


def _program_stream(file: BinaryIO, size: int) -> bool:
    """Some packet must end where the file does, but for an end code and padding."""
    tail = _tail(file, size, 2 * LONGEST_PACKET)
    filled = len(tail.rstrip(b"\0\xff").removesuffix(b"\0\0\1\xb9"))
    packets = re.finditer(rb"\0\0\x01[\xbb-\xef](..)", tail, re.DOTALL)
    return not any(filled <= p.end() + int.from_bytes(p[1]) <= len(tail) for p in packets)


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Each packet starts with a G. Some have 16 bytes of error correction after their 188."""
    return all(_tail(file, size, length)[:1] != b"G" for length in (188, 204))


CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "asf": _asf,
    "avi": _avi,
    "gif": _gif,
    "matroska,webm": _matroska,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
    "ogg": _ogg,
}
