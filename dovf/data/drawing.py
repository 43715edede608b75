"""The random choices of training: which snippets of a video, and which crop of them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dovf.video.reader import Size
from dovf.video.sampling import Amount, fit_to_clip
from dovf.video.views import Crop

# In quarters of the room that a crop leaves: corners, centre, edges' middles, and the diagonals.
CORNERS = [(x, y) for x in range(5) for y in range(5) if x % 2 == y % 2]


class Drawing(Protocol):
    def per_epoch(self, times: np.ndarray, steps: int) -> int:
        """How many examples a video, whose steps have these times, gives each epoch."""

    def snippets(self, n_steps: int, steps: int, turn: int, rng: np.random.Generator) -> np.ndarray:
        """Step numbers (snippets, steps) of the video's `turn`-th example."""

    def crop(self, frame: Size, side: int, rng: np.random.Generator) -> Crop:
        """One crop for all of an example's snippets. It is resized to `side` afterwards."""


@dataclass(frozen=True)
class Segments:
    """TSN's way: a snippet from each of `count` equal segments, and a multi-scale corner crop."""

    count: int
    scales: tuple[float, ...]
    mirror: bool

    def per_epoch(self, times: np.ndarray, steps: int) -> int:
        return 1

    def snippets(self, n_steps: int, steps: int, turn: int, rng: np.random.Generator) -> np.ndarray:
        n_starts = max(1, n_steps - steps + 1)
        if span := n_starts // self.count:
            starts = np.arange(self.count) * span + rng.integers(span, size=self.count)
        else:
            starts = np.sort(rng.integers(n_starts, size=self.count))
        return fit_to_clip(starts[:, None] + np.arange(steps), n_steps, "hold")

    def crop(self, frame: Size, side: int, rng: np.random.Generator) -> Crop:
        sides = [int(min(frame) * scale) for scale in self.scales]
        # Width and height are at most one scale apart, which bounds the distortion.
        shapes = [(w, h) for i, w in enumerate(sides) for h in sides[max(0, i - 1) : i + 2]]
        width, height = shapes[rng.integers(len(shapes))]
        x, y = CORNERS[rng.integers(len(CORNERS))]
        left, top = x * ((frame[0] - width) // 4), y * ((frame[1] - height) // 4)
        return Crop(left, top, width, height, self.mirror and rng.random() < 0.5)


@dataclass(frozen=True)
class Clips:
    """C3D's way: single clips, cropped anywhere. A stride fixes their starts; else they jitter."""

    amount: Amount
    mirror: bool

    def per_epoch(self, times: np.ndarray, steps: int) -> int:
        return self.amount.of(max(1, len(times) - steps + 1), float(times[-1]))

    def snippets(self, n_steps: int, steps: int, turn: int, rng: np.random.Generator) -> np.ndarray:
        stride = self.amount.stride
        start = turn * stride if stride else rng.integers(max(1, n_steps - steps + 1))
        return fit_to_clip(start + np.arange(steps)[None], n_steps, "hold")

    def crop(self, frame: Size, side: int, rng: np.random.Generator) -> Crop:
        left, top = (int(rng.integers(length - side + 1)) for length in frame)
        return Crop(left, top, side, side, self.mirror and rng.random() < 0.5)
