"""Reading the text files that users write."""

import re
from collections.abc import Iterator
from pathlib import Path

from dovf.errors import InputError
from dovf.limits import TEXT_BYTES, TEXT_LINES, Limit


def read_text(path: Path, limit: Limit = TEXT_BYTES) -> str:
    try:
        limit.check(path.stat().st_size, f"{path} has")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.")
    TEXT_LINES.check(text.count("\n"), f"{path} has")
    return text


def filled_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, trimmed, after its number."""
    lines = enumerate(map(str.strip, read_text(file).split("\n")), start=1)
    return ((number, line) for number, line in lines if line)


def matching_lines(file: Path, pattern: str, example: str) -> Iterator[re.Match[str]]:
    """Each line that is not blank. All of them must match, and there must be one."""
    form, match = re.compile(pattern), None
    for number, line in filled_lines(file):
        if not (match := form.fullmatch(line)):
            raise InputError(f"Line {number} of {file} is not of the form '{example}'.")
        yield match
    if match is None:
        raise InputError(f"{file} is empty.")
