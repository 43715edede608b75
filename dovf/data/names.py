"""What a clip's file name tells of its source."""

import re
from pathlib import Path

from dovf.data.folders import VIDEO_SUFFIXES
from dovf.errors import InputError

KNOWN_SOURCES = [
    # UCF101: v_Class_g08_c01 is the first clip of that class's eighth recording.
    re.compile(r"(v_.+_g\d+)_c\d+"),
    # HMDB51: the title, the class, then codes for body, camera, people, viewpoint and quality.
    re.compile(r"(.+)_[fuhl]_[cn]m_np\d+_[a-z]{2}_(?:goo|med|bad)_\d+"),
]
UCF101_TEST_GROUPS = 7


def stem_of(path: Path) -> str:
    """A video's name without its extension, which a folder of frames may or may not have kept."""
    return path.name if path.suffix.lower() not in VIDEO_SUFFIXES and path.is_dir() else path.stem


def known_source(path: Path, label: str | None = None) -> str | None:
    """The recording that a clip was cut from, if it has a UCF101 or HMDB51 name."""
    for pattern in KNOWN_SOURCES:
        if match := pattern.fullmatch(stem_of(path)):
            return match[1].removesuffix(f"_{label}")
    return None


def matched_source(path: Path, pattern: str) -> str | None:
    """What a regular expression, or its first group if it has one, finds in the file's name."""
    try:
        match = re.search(pattern, path.name)
    except re.error as error:
        raise InputError(f"The group pattern '{pattern}' is not valid: {error}.") from error
    return match[min(1, match.re.groups)] if match else None


def ucf101_test_split(path: Path) -> int | None:
    """Split 1 tests the first seven groups of each class, split 2 the next, and so on."""
    match = KNOWN_SOURCES[0].fullmatch(stem_of(path))
    return (int(match[1].rpartition("_g")[2]) - 1) // UCF101_TEST_GROUPS + 1 if match else None
