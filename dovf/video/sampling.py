"""Choosing which frames of a video to look at."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dovf import limits
from dovf.errors import InputError

ShortClips = Literal["hold", "loop"]
"""What follows the last frame of a clip shorter than a snippet: that frame again, or the first."""


@dataclass(frozen=True)
class Amount:
    """How many things to take from a video. Exactly one field is set."""

    count: int | None = None
    rate: float | None = None
    stride: int | None = None

    @classmethod
    def parse(cls, setting: int | str) -> "Amount":
        """Read `25` (a video), `2/s` (a second), `every 8` or `all`."""
        text = str(setting).strip().lower()
        if text == "all":
            return cls(stride=1)
        if re.fullmatch(r"[1-9]\d*", text):
            limits.SNIPPETS.check(int(text), "A setting asks for")
            return cls(count=int(text))
        if match := re.fullmatch(r"every +([1-9]\d*)", text):
            return cls(stride=int(match[1]))
        if (match := re.fullmatch(r"(\d*\.?\d+) */ *s", text)) and float(match[1]) > 0:
            return cls(rate=float(match[1]))
        raise InputError(f"'{setting}' is not an amount such as 25, '2/s', 'every 8' or 'all'.")

    def of(self, available: int, seconds: float) -> int:
        """How many to take of `available` things that span `seconds`. At least one."""
        if self.stride:
            return -(-available // self.stride)
        return self.count or max(1, round((self.rate or 0) * seconds))


def as_rate(setting: int | str, seconds: float) -> int | str:
    """A count a video as the rate that it comes to in a video of `seconds`; any other as it is."""
    count = Amount.parse(setting).count
    return f"{count / seconds:.6f}/s" if count else setting


def snippet_indices(
    times: np.ndarray, samples: int | str, *, length: int = 1, short_clips: ShortClips = "hold"
) -> np.ndarray:
    """Frame numbers (snippets, length) of runs of consecutive frames spread over a video.

    A count takes the middle of each of that many equal shares of the frames. A rate does the same
    by the clock, and so follows a variable frame rate.

    Args:
        times: Ascending seconds of each frame.
        samples: `25`, `"2/s"`, `"every 8"` or `"all"`.
    """
    amount, n_frames = Amount.parse(samples), len(times)
    n_starts = max(1, n_frames - length + 1)
    if amount.stride:
        starts = np.arange(0, n_starts, amount.stride)
    elif amount.count:
        starts = (2 * np.arange(amount.count) + 1) * n_starts // (2 * amount.count)
    else:
        seconds = times[n_starts - 1] + times[-1] / max(1, n_frames - 1)
        count = amount.of(n_starts, seconds)
        limits.SNIPPETS.check(count, f"The rate {samples} comes to")
        moments = (np.arange(count) + 0.5) * seconds / count
        starts = np.searchsorted(times[:n_starts], moments, side="right") - 1
    return fit_to_clip(starts[:, None] + np.arange(length), n_frames, short_clips)


def fit_to_clip(indices: np.ndarray, n_frames: int, short_clips: ShortClips) -> np.ndarray:
    """Bring frame numbers that run past the end back inside the clip."""
    return indices % n_frames if short_clips == "loop" else np.minimum(indices, n_frames - 1)
