"""Videos in folders: a folder a class, perhaps under train, val and test."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dovf.data.collection import (
    Clip,
    Collection,
    clean_label,
    given_splits,
    role_named,
    sorted_classes,
)
from dovf.errors import InputError

VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".hevc"),
    *(".m2ts", ".m2v", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"),
    *(".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def find_videos(root: Path) -> list[Path]:
    """Every video below `root`, in a fixed order. Links are followed; hidden files are not."""
    videos = sorted(_walk(root, frozenset()))
    if not videos:
        raise InputError(f"There are no videos in {root}.")
    return videos


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        return
    for entry in list(os.scandir(folder)):
        path = Path(entry.path)
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(path, above | {real})
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            yield path


def read_folders(root: Path) -> Collection:
    """A video's label is its first folder, not counting one for train, val or test."""
    places = {path: path.relative_to(root).parts for path in find_videos(root)}
    depth = _depth_of_roles(root, {parts[:-1] for parts in places.values() if len(parts) > 1})
    roles: dict[Clip, str | None] = {}
    for path, parts in places.items():
        folders, role = list(parts[:-1]), None
        if depth is not None:
            role = role_named(folders.pop(depth)) if len(folders) > 1 else None
        label = clean_label(folders[0]) if folders and (role or depth is None) else None
        roles[Clip(path, "/".join(parts), label)] = role
    return Collection(list(roles), sorted_classes(roles), given_splits(roles))


def _depth_of_roles(root: Path, folders: set[tuple[str, ...]]) -> int | None:
    """0 for train/CLASS, 1 for CLASS/train, and None if there is no such level."""
    inside = defaultdict(set)
    for top, *below in folders:
        inside[top].update(below[:1])
    roles = {top for top in inside if role_named(top) and inside[top]}
    if len(roles) == 1:
        (role,) = roles
        # "train" may be a class too, beside "bus" and "car".
        if twins := sorted(top for top in inside if top != role and inside[top] & inside[role]):
            raise InputError(
                f"In {root}, '{role}' and '{twins[0]}' could be classes or parts of a split; "
                "name the parts train, val and test, or use a manifest."
            )
    if len(roles) > 1 or any(len(inside[role]) > 1 for role in roles):
        return 0
    return 1 if folders and all(len(f) > 1 and role_named(f[1]) for f in folders) else None
