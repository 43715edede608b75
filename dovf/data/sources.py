"""Recognising what a user means by DATA."""

from pathlib import Path

from dovf.data.collection import Clip, Collection
from dovf.data.folders import VIDEO_SUFFIXES, read_folders
from dovf.data.manifest import read_manifest
from dovf.data.official import apply_lists
from dovf.data.sports1m import apply_partitions, find_partitions
from dovf.errors import InputError


def read_collection(data: str | Path, splits: str | Path | None = None) -> Collection:
    """Find the videos of a folder, a CSV manifest or one file.

    Args:
        splits: A folder of UCF101, HMDB51 or Sports-1M lists, which then give labels and splits.
    """
    data = Path(data).expanduser().absolute()
    if not data.exists():
        raise InputError(f"{data} does not exist.")
    if data.is_dir():
        collection = read_folders(data)
    elif data.suffix.lower() in VIDEO_SUFFIXES:
        collection = Collection([Clip(data, data.name)], [])
    else:
        collection = read_manifest(data)
    if not splits:
        return collection
    folder = Path(splits).expanduser()
    if not folder.is_dir():
        raise InputError(f"The splits folder {folder} does not exist.")
    if partitions := find_partitions(folder):
        return apply_partitions(collection.clips, partitions)
    return apply_lists(collection.clips, folder)
