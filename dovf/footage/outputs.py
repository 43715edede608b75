"""The files that answers go to, and how they spell times."""

import os
from pathlib import Path

from dovf.errors import InputError

File = str | os.PathLike[str]

PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def output_file(path: File, suffixes: tuple[str, ...], overwrite: bool, *inputs: File) -> Path:
    """The path, once it is sure that the work will not be for nothing, nor an input be lost."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The name {path} must end in {' or '.join(suffixes)}.")
    if path.exists() and any(Path(own).exists() and path.samefile(own) for own in inputs):
        raise InputError(f"{path} is the video itself; choose another name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you may write in.")
    return path


def clock(seconds: float) -> str:
    """As WebVTT spells a time: 01:02:03.456."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
