"""The official split lists of UCF101 and HMDB51, recognised by their file names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dovf.data.collection import Clip, Collection, Split, sorted_classes
from dovf.data.names import stem_of
from dovf.data.text import matching_lines
from dovf.errors import InputError

UCF_LIST = re.compile(r"(train|test)list(\d+)\.txt", re.IGNORECASE)
HMDB_LIST = re.compile(r"([^.].*)_test_split(\d+)\.txt", re.IGNORECASE)
HMDB_ROLES = {"0": "unused", "1": "train", "2": "test"}


@dataclass(frozen=True)
class Entry:
    split: int
    role: str
    label: str
    file: str


def has_official_lists(folder: Path) -> bool:
    return any(UCF_LIST.fullmatch(f.name) or HMDB_LIST.fullmatch(f.name) for f in folder.glob("*"))


def apply_lists(clips: list[Clip], folder: Path) -> Collection:
    """Label and split `clips` as the lists in `folder` say."""
    files = sorted(folder.iterdir())
    entries = list(dict.fromkeys([*_ucf_entries(files), *_hmdb_entries(files)]))
    by_stem = defaultdict(list)
    for clip in clips:
        by_stem[stem_of(clip.path).casefold()].append(clip)
    members: dict[int, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    found: dict[str, Clip] = {}
    absent = set()
    for entry in entries:
        if match := _find(entry, by_stem[Path(entry.file).stem.casefold()]):
            clip = found.setdefault(match.name, replace(match, label=entry.label))
            members[entry.split][entry.role].append(clip)
        elif entry.role != "unused":
            absent.add((entry.label, entry.file))
    if not found:
        raise InputError(f"None of the videos listed in {folder} is among those given.")
    splits = [Split(n, m["train"], m["test"]) for n, m in sorted(members.items())]
    listed = list(found.values())
    classes = _ordered(sorted_classes(listed), files)
    return Collection(listed, classes, splits, len(absent), len(clips) - len(listed))


def _find(entry: Entry, namesakes: list[Clip]) -> Clip | None:
    """The clip of a list entry. It may have been converted, or lie outside its class's folder."""
    if len(namesakes) > 1:
        namesakes = [
            c for c in namesakes if c.path.parent.name.casefold() == entry.label.casefold()
        ]
    if len(namesakes) > 1:
        namesakes = [c for c in namesakes if c.path.name == entry.file] or namesakes
    if len(namesakes) > 1:
        raise InputError(f"Both {namesakes[0].name} and {namesakes[1].name} match {entry.file}.")
    return namesakes[0] if namesakes else None


def _ucf_entries(files: list[Path]) -> Iterator[Entry]:
    for file in files:
        if name := UCF_LIST.fullmatch(file.name):
            for line in matching_lines(
                file, r"([^/\\]+)[/\\]([^/\\]+?\.\w+)(?:\s+\d+)?", "Class/file.avi 1"
            ):
                yield Entry(int(name[2]), name[1].lower(), line[1], line[2])


def _hmdb_entries(files: list[Path]) -> Iterator[Entry]:
    for file in files:
        if name := HMDB_LIST.fullmatch(file.name):
            for line in matching_lines(file, r"(.+?)\s+([012])", "file.avi 1"):
                yield Entry(int(name[2]), HMDB_ROLES[line[2]], name[1], line[1])


def _ordered(classes: list[str], files: list[Path]) -> list[str]:
    """The classes in the order of UCF101's classInd.txt, if it is there."""
    ids = {
        line[2]: int(line[1])
        for file in files
        if file.name.lower() == "classind.txt"
        for line in matching_lines(file, r"(\d{1,9})\s+(.+)", "1 Class")
    }
    return sorted(classes, key=lambda label: ids.get(label, float("inf")))
