"""Lists of pairs of videos, each the same action or not: ASLAN's View2.mat, or a CSV file."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dovf.data.collection import Clip, clean_label
from dovf.data.locating import listed_name
from dovf.data.names import stem_of
from dovf.data.tables import read_table
from dovf.errors import InputError

VIDEO_TITLES = ("video", "path", "file", "clip")
COLUMNS = {
    **{title + mark: "first" for title in VIDEO_TITLES for mark in ("1", "a")},
    **{title + mark: "second" for title in VIDEO_TITLES for mark in ("2", "b")},
    **dict.fromkeys(["first", "left"], "first"),
    **dict.fromkeys(["second", "right"], "second"),
    **dict.fromkeys(["same", "label", "match"], "same"),
    **dict.fromkeys(["fold", "split"], "fold"),
}
ANSWERS = {
    **dict.fromkeys(["1", "true", "yes", "same"], True),
    **dict.fromkeys(["0", "-1", "false", "no", "different"], False),
}
VARIABLE = "action_splits_pairs"

Entry = tuple[str, str, bool, str | None]
"""A pair as it is listed: what the videos are called, whether they match, and the fold."""


@dataclass(frozen=True)
class Pair:
    first: Clip
    second: Clip
    same: bool
    fold: str | None = None

    @property
    def clips(self) -> tuple[Clip, Clip]:
        return self.first, self.second


@dataclass(frozen=True)
class PairList:
    """`pairs` are those of the `n_listed` whose videos are there; `n_absent` videos are not."""

    pairs: list[Pair]
    n_listed: int
    n_absent: int


def clips_in(pairs: Sequence[Pair]) -> list[Clip]:
    return list(dict.fromkeys(clip for pair in pairs for clip in pair.clips))


def read_pairs(file: Path, clips: Sequence[Clip]) -> PairList:
    """The pairs that `file` makes of `clips`."""
    if not file.is_file():
        raise InputError(f"The list of pairs {file} does not exist.")
    if file.suffix.lower() == ".mat":
        entries, find = _mat_entries(file), _finder(clips, _sample_ids)
    else:
        entries, find = _csv_entries(file), _finder(clips, _names)
    if not entries:
        raise InputError(f"{file} lists no pairs.")
    found = {video: find(video) for entry in entries for video in entry[:2]}
    pairs = [
        Pair(first, second, same, fold)
        for a, b, same, fold in entries
        if (first := found[a]) and (second := found[b])
    ]
    absent = [video for video, clip in found.items() if clip is None]
    if not pairs:
        raise InputError(f"No pair in {file} has both its videos there; {absent[0]} is missing.")
    return PairList(pairs, len(entries), len(absent))


def _finder(
    clips: Sequence[Clip], aliases: Callable[[Clip], set[str]]
) -> Callable[[str], Clip | None]:
    known = defaultdict(list)
    for clip in clips:
        for alias in aliases(clip):
            known[clean_label(alias)].append(clip)

    def find(video: str) -> Clip | None:
        namesakes = known[clean_label(video)]
        matches = [clip for clip in namesakes if clip.name == video] or namesakes
        if len(matches) > 1:
            raise InputError(f"Both {matches[0].name} and {matches[1].name} match {video}.")
        return matches[0] if matches else None

    return find


def _names(clip: Clip) -> set[str]:
    return {clip.name, clip.path.as_posix(), clip.path.name, stem_of(clip.path)}


def _sample_ids(clip: Clip) -> set[str]:
    """The name of an ASLAN sample ends in its four-digit id."""
    return set(re.findall(r"(?<!\d)\d{4}$", stem_of(clip.path)))


def _mat_entries(file: Path) -> list[Entry]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        table = np.asarray(loadmat(file).get(VARIABLE))
    except (
        MatReadError,
        NotImplementedError,
        OSError,
        ValueError,
        IndexError,
        zlib.error,
    ) as error:
        raise InputError(f"{file} is not a whole MATLAB file of version 7 or older.") from error
    is_table = table.ndim == 3 and table.shape[1] == 5 and table.dtype.kind in "iuf"
    if not is_table or not np.isin(table[:, 2], (0, 1)).all():
        raise InputError(
            f"{file} needs '{VARIABLE}' as in ASLAN's View2.mat: pairs × 5 × folds, "
            "with two ids and then 0 or 1."
        )
    return [
        (f"{first:04.0f}", f"{second:04.0f}", bool(same), str(fold))
        for fold, rows in enumerate(table.transpose(2, 0, 1).tolist(), start=1)
        for first, second, same, _, _ in rows
    ]


def _csv_entries(file: Path) -> list[Entry]:
    rows = read_table(file, COLUMNS, required=["first", "second", "same"]).rows()
    has_folds = any(row.get("fold") for _, row in rows)
    seen: dict[frozenset[str], tuple[int, Entry]] = {}
    for line, row in rows:
        where = f"Line {line} of {file}"
        for column in ["first", "second", *["fold"] * has_folds]:
            if not row[column]:
                raise InputError(f"{where} has nothing under '{column}'.")
        same = ANSWERS.get(_whole(row["same"]).lower())
        if same is None:
            raise InputError(f"{where} has '{row['same']}' under 'same', not 1 or 0.")
        first, second = listed_name(row["first"]), listed_name(row["second"])
        entry = (first, second, same, _whole(row["fold"]) if has_folds else None)
        first_line, earlier = seen.setdefault(frozenset(entry[:2]), (line, entry))
        if earlier[2:] != entry[2:]:
            raise InputError(f"{where} lists a pair again, but not as line {first_line} does.")
    return [entry for _, entry in seen.values()]


def _whole(cell: str) -> str:
    """Spreadsheets may write 1 as 1.00."""
    return re.sub(r"(?<=\d)[.,]0+$", "", cell)
