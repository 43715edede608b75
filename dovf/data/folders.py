"""Videos in folders: a folder a class, perhaps under train, val and test."""

import os
from collections.abc import Iterator
from pathlib import Path

from dovf.data.collection import ROLES, Clip, Collection, clean_label, given_splits, sorted_classes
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
    """A video's label is its first folder below the root, or below train, val or test."""
    places = {path: path.relative_to(root).parts for path in find_videos(root)}
    tops = {parts[0] for parts in places.values() if len(parts) > 1}
    # "train" may be a class too, beside "bus" and "car". As a role it has class folders inside.
    role_folders = {p[0] for p in places.values() if len(p) > 2 and p[0].lower() in ROLES}
    by_role = len(role_folders) > 1 or (
        bool(role_folders) and {t.lower() for t in tops} <= {*ROLES}
    )
    roles: dict[Clip, str | None] = {}
    for path, parts in places.items():
        role = ROLES.get(parts[0].lower()) if by_role else None
        folders = parts[:-1] if not by_role else parts[1:-1] if role else ()
        label = clean_label(folders[0]) if folders else None
        roles[Clip(path, "/".join(parts), label)] = role if label else None
    return Collection(list(roles), sorted_classes(roles), given_splits(roles))
