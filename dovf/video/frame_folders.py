"""Folders of extracted frames: which images are the frames, and at what rate."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from dovf.errors import InputError, VideoError

DEFAULT_FPS = 25.0
RATE_FILE = "fps.txt"
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
NUMBERED = re.compile(r"(|[^.].*?)([0-9]+)([^0-9]*)")
FLOW = re.compile(r"(.*flow[\W_]?[xyuv]|flow|[xyuv])[\W_]*", re.IGNORECASE)
"""What flow images are called before their number."""

Series = list[tuple[int, str]]
"""Numbers and file names, in order."""


def numbered_series(names: Iterable[str]) -> list[Series]:
    """The sets of images whose names differ only in a number, the longest first. Flow is none."""
    found: dict[tuple[str, ...], Series] = defaultdict(list)
    for name in names:
        stem, dot, suffix = name.rpartition(".")
        match = NUMBERED.fullmatch(stem) if (dot + suffix).lower() in IMAGE_SUFFIXES else None
        if match and not FLOW.fullmatch(match[1]):
            found[match[1], match[3], suffix.lower()].append((int(match[2]), name))
    # A lone image is a stray picture, unless it is a first frame.
    series = [sorted(one) for one in found.values() if len(one) > 1 or one[0][0] <= 1]
    return sorted(series, key=lambda one: (-len(one), one))


def frame_files(folder: Path) -> list[Path]:
    """The frames in order, or a VideoError if the images are not those of one whole video."""
    frames, *others = numbered_series(os.listdir(folder)) or [[]]  # noqa: PTH208
    if not frames:
        raise VideoError(folder, "it is a folder with no numbered frames, flow images aside")
    if others and 2 * len(others[0]) > len(frames):
        raise VideoError(folder, f"either {frames[0][1]} or {others[0][0][1]} could start it")
    steps = [(b - a, first, second) for (a, first), (b, second) in pairwise(frames)]
    if steps and (max(steps)[0] != min(steps)[0] or not min(steps)[0]):
        _, first, second = max(steps) if min(steps)[0] else min(steps)
        raise VideoError(folder, f"its images are not evenly numbered: {second} follows {first}")
    return [folder / name for _, name in frames]


def frame_rate(folder: Path) -> float:
    """Images have no rate, so a file in their folder, or the nearest one above, may state it."""
    folder = folder.absolute()
    file = next(filter(Path.is_file, (f / RATE_FILE for f in [folder, *folder.parents])), None)
    if file is None:
        return DEFAULT_FPS
    try:
        rate = float(Fraction(file.read_text("utf-8-sig").strip()))
    except (ValueError, ArithmeticError):
        rate = 0
    if rate <= 0:
        raise InputError(f"{file} must hold only a frame rate, such as 30 or 30000/1001.")
    return rate
