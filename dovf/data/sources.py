"""Recognising what a user means by DATA."""

import re
from dataclasses import replace
from pathlib import Path

from dovf.data.collection import Clip, Collection
from dovf.data.folders import VIDEO_SUFFIXES, find_videos, name_in, read_folders
from dovf.data.frame_lists import LIST_SUFFIXES, read_list, read_list_folder
from dovf.data.manifest import read_manifest
from dovf.data.official import apply_lists, has_official_lists
from dovf.data.sports1m import apply_partitions, find_partitions
from dovf.data.tables import NoHeader
from dovf.data.text import filled_lines
from dovf.errors import InputError


def read_collection(data: str | Path, splits: str | Path | None = None) -> Collection:
    """Find the videos of a folder, a CSV manifest, a list file or one video.

    Args:
        splits: A folder of UCF101, HMDB51, Sports-1M, TSN or mmaction2 lists, or one training
            list of the last two. They then give labels and splits.
    """
    data = Path(data).expanduser().absolute()
    if not data.exists():
        raise InputError(f"{data} does not exist.")
    if not splits:
        return read_folders(data) if data.is_dir() else _read_file(data)
    lists = Path(splits).expanduser().absolute()
    if not lists.exists():
        raise InputError(f"The splits folder {lists} does not exist.")
    if partitions := find_partitions(lists):
        return apply_partitions(_clips(data), partitions)
    if has_official_lists(lists):
        return apply_lists(_clips(data), lists)
    if not data.is_dir():
        raise InputError(f"{lists} has no official lists; for others, give the videos' folder.")
    collection = (read_list_folder if lists.is_dir() else read_list)(lists, data)
    if collection is None:
        raise InputError(
            f"{lists} names no video in UCF101 lists (trainlist01.txt), in HMDB51 lists "
            "(CLASS_test_split1.txt), in Sports-1M lists (train_partition.txt), "
            "or in a training list with a val or test list beside it."
        )
    unlisted = set(find_videos(data)) - {clip.path for clip in collection.clips}
    return replace(collection, n_unlisted=len(unlisted))


def _clips(data: Path) -> list[Clip]:
    """The videos, for lists to label."""
    if not data.is_dir():
        return _read_file(data).clips
    return [Clip(path, name_in(data, path)) for path in find_videos(data)]


def _read_file(file: Path) -> Collection:
    if file.suffix.lower() in VIDEO_SUFFIXES:
        return Collection([Clip(file, file.name)], [])
    try:
        return read_manifest(file)
    except NoHeader:
        # Some projects call such a list .csv.
        _, first = next(filled_lines(file), (0, ""))
        if file.suffix.lower() not in LIST_SUFFIXES and not re.fullmatch(r"[^,;]+ \d+", first):
            raise
    return read_list(file, file.parent)
