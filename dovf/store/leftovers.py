"""Temporary files and folders, named for their process so that a later one can clear them away."""

import os
import platform
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

PARTIAL = ".partial"


def temporary_in(folder: Path) -> Path:
    """A new name there. A process's first also removes what killed processes left behind."""
    _sweep_once(folder, os.getpid())
    return folder / f".{_machine()}-{os.getpid()}-{uuid.uuid4().hex}{PARTIAL}"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A private folder that lasts for the block."""
    scratch = temporary_in(folder)
    try:
        scratch.mkdir(0o700)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def is_orphan(path: Path) -> bool:
    """Whether this is a temporary of a process on this machine that has ended."""
    owner = re.fullmatch(rf"\.{_machine()}-(\d+)-[0-9a-f]{{32}}\{PARTIAL}", path.name)
    # On Windows, signal 0 is Ctrl-C.
    if owner and os.name == "posix":
        try:
            os.kill(int(owner[1]), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


def remove_orphans(root: Path, folders: str = "") -> None:
    """From `root`, or from the folders in it that match a pattern such as `*/`."""
    for path in filter(is_orphan, root.glob(f"{folders}.*{PARTIAL}")):
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@cache
def _sweep_once(folder: Path, _process: int) -> None:
    remove_orphans(folder)


@cache
def _machine() -> str:
    """Where process numbers mean the same. Containers may share a host's name but not those."""
    numbering = Path("/proc/self/ns/pid")
    place = (platform.node(), numbering.exists() and numbering.stat().st_ino)
    return f"{zlib.crc32(repr(place).encode()):08x}"
