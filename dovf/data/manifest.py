"""A CSV file that lists videos: path, label, and perhaps split and group."""

import csv
import io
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
from dovf.data.text import read_text
from dovf.errors import InputError

COLUMNS = {
    **dict.fromkeys(["path", "file", "filename", "filepath", "video", "videopath"], "path"),
    **dict.fromkeys(["label", "class", "category"], "label"),
    "split": "split",
    "group": "group",
}
HEADER_WITHIN = 20
"""Title rows may come before the header."""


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
    """The line number and the known columns of each row that is not empty."""
    lines = io.StringIO(read_text(manifest)).readlines()
    start, delimiter, header = _find_header(manifest, lines)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    table = {}
    try:
        for raw in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in raw]
            if any(cells[len(header) :]):
                raise InputError(
                    f"Line {line} of {manifest} has more cells than the header; "
                    f"put quotes around any that holds '{delimiter}'."
                )
            if any(cells) and _titles(cells)[: len(header)] != header:
                table[line] = cells + [""] * (len(header) - len(cells))
    except csv.Error as error:
        line = start + 1 + reader.line_num
        raise InputError(f"Line {line} of {manifest} is not valid CSV: {error}.") from error
    columns = _columns(manifest, header)
    # A column of train and test is the split, whatever its title.
    for i in sorted(set(range(len(header))) - set(columns.values())):
        roles = {role_named(cells[i]) for cells in table.values()}
        if len(roles - {None}) > 1:
            columns.setdefault("split", i)
    return [(line, {name: row[i] for name, i in columns.items()}) for line, row in table.items()]


def _titles(cells: list[str]) -> list[str]:
    return ["".join(filter(str.isalnum, cell.lower())) for cell in cells]


def _find_header(manifest: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The line, delimiter and titles that name the most known columns, a path among them."""
    candidates = [
        (start, delimiter, _titles(line[:10_000].split(delimiter)))
        for start, line in enumerate(lines[:HEADER_WITHIN])
        for delimiter in ",;\t|"
    ]
    with_path = [c for c in candidates if any(COLUMNS.get(title) == "path" for title in c[2])]
    if not with_path:
        raise InputError(f"{manifest} has no header row with a 'path' column.")
    start, delimiter, _ = max(with_path, key=lambda c: sum(title in COLUMNS for title in c[2]))
    cells = next(csv.reader([lines[start]], delimiter=delimiter, skipinitialspace=True))
    return start, delimiter, _titles(cells)


def _columns(manifest: Path, header: list[str]) -> dict[str, int]:
    """The place of each known column. Its own name counts before its synonyms."""
    columns = {}
    for name in set(COLUMNS.values()):
        places = [i for i, title in enumerate(header) if title == name]
        places = places or [i for i, title in enumerate(header) if COLUMNS.get(title) == name]
        if len(places) > 1:
            raise InputError(f"{manifest} has several columns that could be the {name}.")
        if places:
            columns[name] = places[0]
    return columns
