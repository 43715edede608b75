"""Videos in folders: a folder a class, perhaps under train, val and test."""

import logging
import os
import re
from collections import defaultdict
from pathlib import Path

from dovf.data.collection import (
    Clip,
    Collection,
    clean_label,
    given_splits,
    role_named,
    sorted_classes,
)
from dovf.errors import InputError, some
from dovf.video.frame_folders import frame_rate, numbered_series

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"),
    *(".gif", ".h264", ".h265", ".hevc", ".m1v", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg"),
    *(".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt"),
    *(".rm", ".rmvb", ".tod", ".ts", ".vob", ".webm", ".wmv", ".wtv", ".y4m"),
}
SYSTEM_FOLDERS = {
    *("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found"),
    *("@eaDir", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"),
}
FLOW_FOLDER = re.compile(r"flow(_?[xyuv])?", re.IGNORECASE)
# Beside video files, images are more often pictures of them than frames.
PICTURE_FOLDER = re.compile(r"(thumb(nail)?|poster|cover|preview|screenshot|photo)s?|thmbnl", re.I)
FEWEST_FRAMES = 8


def find_videos(root: Path) -> list[Path]:
    """Every video file and folder of frames from `root` down, in a fixed order.

    Links are followed; hidden files are not.
    """
    videos = sorted(_walk(root, frozenset()))
    if not all(map(Path.is_dir, videos)) and (pictures := set(filter(_holds_pictures, videos))):
        log.info("These folders hold pictures, not frames: %s", some(sorted(pictures)))
        videos = [video for video in videos if video not in pictures]
    if not videos:
        raise InputError(
            f"There are no videos in {root}; images count only as the numbered frames of a video, "
            "in a folder of their own."
        )
    return videos


def name_in(root: Path, video: Path) -> str:
    return root.name if video == root else video.relative_to(root).as_posix()


def _walk(folder: Path, above: frozenset[Path]) -> list[Path]:
    real = folder.resolve()
    if real in above:
        return []
    # This takes a broken link, or a loop of them, for a file, which is then named as unreadable.
    _, folders, files = next(os.walk(folder, onerror=_reraise))
    videos = [
        folder / name
        for name in files
        if not name.startswith(".") and name[name.rfind(".") :].lower() in VIDEO_SUFFIXES
    ]
    sources = {name for video in videos for name in (video.stem, f"{video.stem}_frames")}
    for name in folders:
        if not name.startswith(".") and name not in SYSTEM_FOLDERS:
            found = _walk(folder / name, above | {real})
            # Frames beside the file that they came from would count it twice.
            if found != [folder / name] or not (name in sources or FLOW_FOLDER.fullmatch(name)):
                videos += found
    # Images among videos are covers and photographs.
    return videos or ([folder] if numbered_series(files) else [])


def _holds_pictures(path: Path) -> bool:
    if not path.is_dir():
        return False
    longest = numbered_series(file.name for file in path.iterdir())[0]
    return len(longest) < FEWEST_FRAMES or bool(PICTURE_FOLDER.fullmatch(path.name))


def _reraise(error: OSError) -> None:
    raise error


def read_folders(root: Path) -> Collection:
    """A video's label is its first folder, not counting one for train, val or test."""
    places = {path: tuple(name_in(root, path).split("/")) for path in find_videos(root)}
    _check_frame_folders(root, {path: parts for path, parts in places.items() if path.is_dir()})
    depth = _depth_of_roles(root, {parts[:-1] for parts in places.values() if len(parts) > 1})
    roles: dict[Clip, str | None] = {}
    for path, parts in places.items():
        folders, role = list(parts[:-1]), None
        if depth is not None:
            role = role_named(folders.pop(depth)) if len(folders) > 1 else None
        label = clean_label(folders[0]) if folders and (role or depth is None) else None
        roles[Clip(path, "/".join(parts), label)] = role
    return Collection(list(roles), sorted_classes(roles), given_splits(roles))


def _check_frame_folders(root: Path, places: dict[Path, tuple[str, ...]]) -> None:
    """A dataset of images looks like folders of frames that lack a level."""
    pairs = [parts for parts in places.values() if len(parts) == 2]
    if any(
        len({role_named(name) for name in names} - {None}) > 1 for names in zip(*pairs, strict=True)
    ):
        raise InputError(
            f"{root} has plain images in class folders, such as {'/'.join(pairs[0])}; "
            "dovf needs videos, or a folder of frames for each."
        )
    if first := next(iter(places), None):
        log.info(
            "Taking %d folders of numbered images for videos, such as %s at %g frames a second",
            *(len(places), "/".join(places[first]), frame_rate(first)),
        )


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
