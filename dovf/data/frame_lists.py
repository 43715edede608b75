"""The list files of TSN and mmaction2: `folder n_frames label` or `video label`, a file a part."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from dovf.data.collection import ROLES, Clip, Collection, given_splits, labels_in
from dovf.data.folders import VIDEO_SUFFIXES
from dovf.data.locating import Locator, listed_name
from dovf.data.text import filled_lines
from dovf.errors import InputError, some

log = logging.getLogger(__name__)

LIST_SUFFIXES = {".txt", ".list", ".lst"}
ROLE = re.compile(rf"(?<![a-z])({'|'.join(ROLES)})(?=list|[^a-z])")
SPLIT = re.compile(r"(?:(?<=split)|(?<=split[_-])|(?<=list))[0-9]{1,3}(?![0-9])")
FORM = "'folder n_frames label' or 'video label'"
SAMPLED_LINES, SEARCHED_FOLDERS = 200, 100


@dataclass(frozen=True)
class ListFile:
    """What a list's name tells. The lists of a `family` differ only in `split` and `role`."""

    path: Path
    family: str
    split: int
    role: str | None

    @classmethod
    def of(cls, path: Path) -> "ListFile":
        name = path.name.lower()
        role, split = ROLE.search(name), SPLIT.search(name)
        family = ROLE.sub("*", SPLIT.sub("#", name), count=1)
        return cls(path, family, int(split[0]) if split else 1, ROLES[role[1]] if role else None)


def read_list(file: Path, root: Path) -> Collection:
    """A list of videos in `root`. A training list brings the val and test lists beside it."""
    given = ListFile.of(file)
    if given.role != "train":
        return _collection([replace(given, role=None)], root)
    family = _families(file.parent).get(given.family, [given])
    return _collection([one for one in family if one.split == given.split], root)


def read_list_folder(folder: Path, root: Path) -> Collection | None:
    """Every split of the family whose videos are in `root`; mmaction2 writes one for frames too."""
    families = {
        name: lists
        for name, lists in _families(folder).items()
        if {one.role for one in lists} > {"train"}
    }
    if not families:
        return None
    hits = {name: _best_start(lists[0].path, root)[0] for name, lists in families.items()}
    best, *tied = (families[name] for name in hits if hits[name] == max(hits.values()))
    if tied and any(hits.values()):
        raise InputError(
            f"Both {best[0].path.name} and {tied[0][0].path.name} list these videos; "
            "give --splits the training list that you mean."
        )
    return _collection(best, root)


def _families(folder: Path) -> dict[str, list[ListFile]]:
    families = defaultdict(list)
    for one in map(ListFile.of, sorted(folder.glob("[!.]*.*"))):
        if one.role and one.path.suffix.lower() in {*LIST_SUFFIXES, ".csv"}:
            families[one.family].append(one)
    return families


def _collection(lists: list[ListFile], root: Path) -> Collection:
    log.info("Reading the lists %s", some((one.path.name for one in lists), most=9))
    clips: dict[Path, Clip] = {}
    roles: dict[int, dict[Clip, str | None]] = defaultdict(dict)
    absent: set[str] = set()
    # The test list comes last, and wins over a val list that repeats it.
    for one in sorted(lists, key=lambda one: (one.split, one.role == "test")):
        found, missing = _read(one.path, root)
        absent.update(missing)
        if one.role and not labels_in(found):
            log.warning("%s has no labels, so its videos are not used", one.path.name)
        for clip in found:
            if clips.setdefault(clip.path, clip).label != clip.label:
                raise InputError(f"{one.path} gives {clip.name} another label than before.")
            earlier = roles[one.split].get(clip := clips[clip.path], one.role)
            if earlier != one.role and "train" in (earlier, one.role):
                raise InputError(f"{clip.name} is on both the {earlier} and the {one.role} list.")
            if clip.label:
                roles[one.split][clip] = one.role
    splits = [replace(s, number=n) for n in sorted(roles) for s in given_splits(roles[n])]
    if len(lists) > 1 and not splits:
        raise InputError(
            f"The lists in {lists[0].path.parent} give no labels to test on; "
            "for UCF101's own lists, give --splits their folder."
        )
    # In the order of their numbers, as the columns of those projects' scores are.
    classes = sorted(labels_in(clips.values()), key=lambda label: (len(label), label))
    return Collection(list(clips.values()), classes, splits, len(absent))


def _read(file: Path, root: Path) -> tuple[list[Clip], list[str]]:
    """The clips that are there, and the lines of those that are not."""
    locator, found, missing = _best_start(file, root)[1], [], []
    for number, line in filled_lines(file):
        path, name, cells = _entry(line, locator)
        # Only a folder's line counts its frames. Further numbers are labels, or a part's start.
        if path and len(cells) <= 1 + path.is_dir() and all(map(_is_number, cells)):
            label = str(int(cells[-1])) if cells and int(cells[-1]) >= 0 else None
            found.append(Clip(path, listed_name(name), label))
        elif path or not _looks_listed(line):
            raise InputError(f"Line {number} of {file} is not of the form {FORM}.")
        else:
            missing.append(line)
    if not found:
        first = f"; its first line is '{missing[0][:200]}'" if missing else ""
        raise InputError(f"{file} names no video in {root} or in a folder there{first}.")
    return found, missing


def _entry(line: str, locator: Locator) -> tuple[Path | None, str, list[str]]:
    """A name may hold spaces and end in a number, so it is the longest one that exists."""
    for n_cells in range(min(len(line.split()), 6)):
        name, *cells = line.rsplit(maxsplit=n_cells)
        if path := locator.find(name):
            return path, name, cells
    return None, line, []


def _best_start(file: Path, root: Path) -> tuple[int, Locator]:
    """Lists leave out the folder that holds the videos. This finds it, with its count of hits."""
    lines = [line for _, line in filled_lines(file)]
    sample = lines[:: len(lines) // SAMPLED_LINES + 1]
    if hits := _hits(sample, here := Locator(root)):
        return hits, here
    inside = [Locator(folder) for folder in sorted(root.glob("[!.]*/"))[:SEARCHED_FOLDERS]]
    counts = [_hits(sample, locator) for locator in inside]
    if not any(counts):
        return 0, here
    best, *tied = (each for each, n in zip(inside, counts, strict=True) if n == max(counts))
    if tied:
        raise InputError(
            f"The videos of {file} are in both {best.root} and {tied[0].root}; "
            "name that folder as the data, and the list with --splits."
        )
    return max(counts), best


def _hits(lines: Iterable[str], locator: Locator) -> int:
    return sum(_entry(line, locator)[0] is not None for line in lines)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,9}", cell))


def _looks_listed(line: str) -> bool:
    return _is_number(line.split()[-1]) or Path(line).suffix.lower() in VIDEO_SUFFIXES
