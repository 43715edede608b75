"""The files that answers go to, and how they spell times."""

import os
from pathlib import Path

from dovf.errors import InputError

PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def output_file(path: str | os.PathLike[str], suffixes: tuple[str, ...], overwrite: bool) -> Path:
    """The path, once it is sure that the work will not be for nothing."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The name {path} must end in {' or '.join(suffixes)}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite.")
    return path


def clock(seconds: float) -> str:
    """As WebVTT spells a time: 01:02:03.456."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
