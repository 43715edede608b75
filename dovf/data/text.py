"""Reading the text files that users write."""

import re
from collections.abc import Iterator
from pathlib import Path

from dovf.errors import InputError


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return text


def matching_lines(file: Path, pattern: str, example: str) -> Iterator[re.Match[str]]:
    """Each line that is not blank. All of them must match."""
    form = re.compile(pattern)
    for number, line in enumerate(read_text(file).splitlines(), start=1):
        if match := form.fullmatch(line.strip()):
            yield match
        elif line.strip():
            raise InputError(f"Line {number} of {file} is not of the form '{example}'.")
