"""CSV files as people and spreadsheets save them."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dovf.data.text import read_text
from dovf.errors import InputError

HEADER_WITHIN = 20
"""Title rows may come before the header."""
LONGEST_HEADER = 100_000

Names = Mapping[str, str]
"""The column that each title stands for. Titles are in lower case, letters and digits only."""


class NoHeader(InputError):
    """The file is not a table of the kind that was wanted."""


@dataclass(frozen=True)
class Table:
    """The rows that are not empty.

    Args:
        columns: The place of each known column.
        cells: At least `width` of them for each line number.
    """

    width: int
    columns: dict[str, int]
    cells: dict[int, list[str]]

    def rows(self) -> list[tuple[int, dict[str, str]]]:
        """The line number and the known columns of each row."""
        return [
            (line, {name: cells[i] for name, i in self.columns.items()})
            for line, cells in self.cells.items()
        ]


def read_table(file: Path, names: Names, *, required: Sequence[str]) -> Table:
    lines = io.StringIO(read_text(file)).readlines()
    start, delimiter, header = _find_header(file, lines, names, required)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    table, width = {}, len(header)
    try:
        for raw in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in raw]
            if any(cells[width:]):
                raise InputError(
                    f"Line {line} of {file} has more cells than the header; "
                    f"put quotes around any that holds '{delimiter}'."
                )
            # Joined files repeat the header.
            if any(cells) and (
                _titles(cells[:1]) != header[:1] or _titles(cells)[:width] != header
            ):
                table[line] = cells + [""] * (width - len(cells))
    except csv.Error as error:
        line = start + 1 + reader.line_num
        raise InputError(f"Line {line} of {file} is not valid CSV: {error}.") from error
    return Table(width, _columns(file, header, names), table)


def _titles(cells: list[str]) -> list[str]:
    return ["".join(filter(str.isalnum, cell.lower())) for cell in cells]


def _find_header(
    file: Path, lines: list[str], names: Names, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The line, delimiter and titles that name the most known columns, the required among them."""
    candidates = [
        (start, delimiter, _titles(line[:LONGEST_HEADER].split(delimiter)))
        for start, line in enumerate(lines[:HEADER_WITHIN])
        for delimiter in ",;\t|"
    ]
    complete = [c for c in candidates if set(required) <= set(map(names.get, c[2]))]
    if not complete:
        wanted = ", ".join(map(repr, required))
        raise NoHeader(f"{file} has no header row that names {wanted}.")
    start, delimiter, _ = max(complete, key=lambda c: sum(title in names for title in c[2]))
    cells = next(
        csv.reader([lines[start][:LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
    )
    return start, delimiter, _titles(cells)


def _columns(file: Path, header: list[str], names: Names) -> dict[str, int]:
    """The place of each known column. Its own name counts before its synonyms."""
    columns = {}
    for name in set(names.values()):
        places = [i for i, title in enumerate(header) if title == name]
        places = places or [i for i, title in enumerate(header) if names.get(title) == name]
        if len(places) > 1:
            raise InputError(f"{file} has several columns that could be the {name}.")
        if places:
            columns[name] = places[0]
    return columns
