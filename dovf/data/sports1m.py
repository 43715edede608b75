"""The lists of Sports-1M: YouTube addresses, each with one label or several."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from dovf.data.collection import Clip, Collection, Split, clean_label, labels_in
from dovf.data.names import stem_of
from dovf.data.text import matching_lines, read_text
from dovf.errors import InputError

PARTITION = re.compile(r"(?:(train|test)_partition|sports(\d)_(train|test))\.txt(\.gz)?", re.I)
ID = r"[A-Za-z0-9_-]{11}"
LINE = rf"\S*(?:[?&]v=|youtu\.be/)({ID})(?:[&?#]\S*)?\s+(\d{{1,9}}(?:\s*,\s*\d{{1,9}})*)"
EXAMPLE = "https://www.youtube.com/watch?v=UDqivjS-lpI 168,169"
# An id may hold - and _, which also set it off from a title, so the candidates can overlap.
IDS_IN_NAME = re.compile(rf"(?<![A-Za-z0-9])(?=({ID})(?![A-Za-z0-9]))")

Partitions = Mapping[tuple[int, str], Path]
"""The file of each split's number and role."""


def find_partitions(folder: Path) -> Partitions:
    """Those in `folder` or, if that is the top of the release, in its `original`."""
    files: dict[tuple[int, str], Path] = {}
    for file in [*sorted(folder.glob("*")), *sorted(folder.glob("original/*"))]:
        if name := PARTITION.fullmatch(file.name):
            files.setdefault((int(name[2] or 1), (name[1] or name[3]).lower()), file)
    for (number, role), file in files.items():
        if file.suffix.lower() == ".gz":
            raise InputError(f"{file} is compressed; unpack it with gzip -d.")
        if (number, other := "test" if role == "train" else "train") not in files:
            raise InputError(f"{file} has no {other} list beside it.")
    return files


def apply_partitions(clips: list[Clip], partitions: Partitions) -> Collection:
    """Label and split the `clips` whose file names hold a listed id."""
    folder = next(iter(partitions.values())).absolute().parent
    classes, files_with = _classes(folder), defaultdict(list)
    for clip in clips:
        for video in set(IDS_IN_NAME.findall(stem_of(clip.path))):
            files_with[video].append(clip)
    labels: dict[str, set[int]] = defaultdict(set)
    members: dict[tuple[int, str], set[str]] = defaultdict(set)
    absent = set()
    for part, file in partitions.items():
        for video, numbers in _entries(file, len(classes)):
            if video in files_with:
                labels[video].update(numbers)
                members[part].add(video)
            else:
                absent.add(video)
    if not labels:
        raise InputError(f"No video's file name holds a YouTube id that is listed in {folder}.")
    found = {}
    for video in sorted(labels):
        clip, *twins = files_with[video]
        if twins:
            raise InputError(f"Both {clip.name} and {twins[0].name} match {video}.")
        first, *others = (classes[number] for number in sorted(labels[video]))
        found[video] = replace(clip, label=first, other_labels=tuple(others))
    parts = {part: [found[video] for video in sorted(members[part])] for part in partitions}
    splits = [
        Split(n, parts[n, "train"], parts[n, "test"]) for n in sorted({n for n, _ in partitions})
    ]
    listed = list(found.values())
    in_use = sorted(labels_in(listed), key=classes.index)
    n_unlisted = len(clips) - len(listed)
    return Collection(listed, in_use, splits, len(absent), n_unlisted, multilabel=True)


def _classes(folder: Path) -> list[str]:
    """A line's place is its number, so a blank or repeated line cannot be passed over."""
    file = next(filter(Path.is_file, [folder / "labels.txt", folder.parent / "labels.txt"]), None)
    if file is None:
        raise InputError(f"The Sports-1M lists in {folder} need labels.txt, there or one level up.")
    classes = [clean_label(line) for line in read_text(file).rstrip().splitlines()]
    for number, name in enumerate(classes):
        if not name or name in classes[:number]:
            raise InputError(f"Line {number + 1} of {file} is blank or repeats an earlier class.")
    return classes


def _entries(file: Path, n_classes: int) -> Iterator[tuple[str, list[int]]]:
    for line in matching_lines(file, LINE, EXAMPLE):
        numbers = [int(number) for number in line[2].split(",")]
        if max(numbers) >= n_classes:
            raise InputError(
                f"{file} gives {line[1]} the label {max(numbers)}, "
                f"but labels.txt names only {n_classes} classes, numbered from 0."
            )
        yield line[1], numbers
