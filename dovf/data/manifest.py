"""A CSV file that lists videos: path, label, and perhaps split and group."""

import os
from pathlib import Path

from dovf.data.collection import (
    Clip,
    Collection,
    check_spelling,
    clean_label,
    given_splits,
    role_named,
    sorted_classes,
)
from dovf.data.locating import Locator, listed_name
from dovf.data.tables import read_table
from dovf.errors import InputError

COLUMNS = {
    **dict.fromkeys(["path", "file", "filename", "filepath", "video", "videopath"], "path"),
    **dict.fromkeys(["label", "class", "category"], "label"),
    "split": "split",
    "group": "group",
}


def read_manifest(manifest: Path) -> Collection:
    """Relative paths start at the manifest's folder."""
    present: dict[Clip, str | None] = {}
    seen: dict[str, tuple[int, tuple[str | None, ...]]] = {}
    rows, locator = _rows(manifest), Locator(manifest.parent)
    has_split = any(row.get("split") for _, row in rows)
    for line, row in rows:
        if not row["path"]:
            raise InputError(f"Line {line} of {manifest} has no path.")
        role = role_named(row["split"]) if has_split else None
        if has_split and role is None:
            raise InputError(
                f"Line {line} of {manifest} has the split '{row['split']}', not train, val or test."
            )
        label, group = clean_label(row.get("label", "")) or None, row.get("group") or None
        place, facts = locator.place(row["path"]), (label, group, role)
        first_line, first_facts = seen.setdefault(locator.identity(place), (line, facts))
        if first_facts != facts:
            raise InputError(
                f"Line {line} of {manifest} lists {row['path']} again, "
                f"but not as line {first_line} does."
            )
        if first_line == line and os.path.exists(place):  # noqa: PTH110
            present[Clip(Path(place), listed_name(row["path"]), label, group)] = role
    if not seen:
        raise InputError(f"{manifest} lists no videos.")
    check_spelling(manifest, sorted({label for _, (label, _, _) in seen.values() if label}))
    if not present:
        raise InputError(f"No video in {manifest} exists; the first is {next(iter(seen))}.")
    for role in {role for _, (_, _, role) in seen.values()} - set(present.values()):
        raise InputError(f"None of the {role} videos in {manifest} exists.")
    labelled = {clip: role for clip, role in present.items() if clip.label}
    classes, n_absent = sorted_classes(present), len(seen) - len(present)
    return Collection(list(present), classes, given_splits(labelled), n_absent)


def _rows(manifest: Path) -> list[tuple[int, dict[str, str]]]:
    table = read_table(manifest, COLUMNS, required=["path"])
    # A column of train and test is the split, whatever its title.
    for i in sorted(set(range(table.width)) - set(table.columns.values())):
        roles = set(map(role_named, {cells[i] for cells in table.cells.values()}))
        if len(roles - {None}) > 1:
            table.columns.setdefault("split", i)
    return table.rows()
