"""A CSV file that lists videos: path, label, and perhaps split and group."""

import unicodedata
from pathlib import Path

from dovf.data.collection import (
    Clip,
    Collection,
    clean_label,
    given_splits,
    role_named,
    sorted_classes,
)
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
    roles: dict[Clip, str | None] = {}
    seen: dict[Path, tuple[int, tuple[str | None, ...]]] = {}
    rows = _rows(manifest)
    has_split = any(row.get("split") for _, row in rows)
    for line, row in rows:
        where = f"Line {line} of {manifest}"
        if not row.get("path"):
            raise InputError(f"{where} has no path.")
        written = Path(row["path"].replace("\\", "/"))
        role = role_named(row.get("split", ""))
        if has_split and role is None:
            raise InputError(
                f"{where} has the split '{row.get('split', '')}', not train, val or test."
            )
        clip = Clip(
            manifest.parent / written.expanduser(),
            written.as_posix(),
            clean_label(row.get("label", "")) or None,
            row.get("group") or None,
        )
        facts = (clip.label, clip.group, role)
        first_line, first_facts = seen.setdefault(clip.path.resolve(), (line, facts))
        if first_facts != facts:
            raise InputError(f"{where} lists {clip.name} again, but not as line {first_line} does.")
        if first_line == line:
            roles[clip] = role
    if not roles:
        raise InputError(f"{manifest} lists no videos.")
    _check_spelling(manifest, sorted_classes(roles))
    present = {clip: role for clip, role in roles.items() if clip.path.exists()}
    if not present:
        raise InputError(f"No video in {manifest} exists; the first is {next(iter(roles)).path}.")
    for role in set(roles.values()) - set(present.values()):
        raise InputError(f"None of the {role} videos in {manifest} exists.")
    labelled = {clip: role for clip, role in present.items() if clip.label}
    classes, n_absent = sorted_classes(present), len(roles) - len(present)
    return Collection(list(present), classes, given_splits(labelled), n_absent)


def _check_spelling(manifest: Path, labels: list[str]) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        first = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if first != label:
            raise InputError(f"{manifest} has both '{first}' and '{label}'; spell a class one way.")


def _rows(manifest: Path) -> list[tuple[int, dict[str, str]]]:
    table = read_table(manifest, COLUMNS, required=["path"])
    # A column of train and test is the split, whatever its title.
    for i in sorted(set(range(table.width)) - set(table.columns.values())):
        roles = {role_named(cells[i]) for cells in table.cells.values()}
        if len(roles - {None}) > 1:
            table.columns.setdefault("split", i)
    return table.rows()
