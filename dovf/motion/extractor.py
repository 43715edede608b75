"""The motion stream's local features."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dovf.errors import InputError, require_positive
from dovf.extractor import Chunk, Extractor
from dovf.motion.flow import FlowMethod, optical_flow
from dovf.motion.histograms import (
    BINS,
    CELLS,
    GRAIN,
    TIME_CELLS,
    describe_tubes,
    integral_histograms,
)
from dovf.video import Video
from dovf.video.gathering import Request
from dovf.video.sampling import Amount, ShortClips, fit_to_clip
from dovf.video.views import with_area

Descriptor = Literal["hof", "mbhx", "mbhy"]

STARTS_PER_CHUNK = 128
SPACING = 2
"""Blocks between neighbouring cuboids."""


@dataclass
class MotionHistograms(Extractor):
    """HOF and MBH descriptors of dense cuboids, wherever something moves against the camera.

    Args:
        descriptors: Which histograms to make.
        flow: The optical flow method.
        size: Frames keep their shape and are resized to about `size`² pixels.
        fps: Frames are skipped to come nearest to this rate.
        length: Flow fields a cuboid.
        cuboids: Side of each size of cuboid in pixels, a multiple of 8.
        threshold: A cuboid moves if the mean flow at its middle exceeds so many pixels.
        limit: The most cuboids kept, drawn evenly: `2000` a video, `400/s`, `every 8` or `all`.
        short_clips: How a clip shorter than a cuboid is extended.
    """

    descriptors: list[Descriptor] = field(default_factory=lambda: ["hof", "mbhx", "mbhy"])
    flow: FlowMethod = "dis_fast"
    size: int = 140
    fps: float = 15.0
    length: int = 6
    cuboids: list[int] = field(default_factory=lambda: [24, 48])
    threshold: float = 0.2
    limit: int | str = 2000
    short_clips: ShortClips = "hold"

    def __post_init__(self) -> None:
        require_positive(size=self.size, fps=self.fps, length=self.length)
        Amount.parse(self.limit)
        if self.length % TIME_CELLS:
            raise InputError(f"length must be a multiple of {TIME_CELLS}, not {self.length}.")
        unit = CELLS * GRAIN
        if not self.cuboids or any(not 0 < s <= self.size or s % unit for s in self.cuboids):
            raise InputError(
                f"cuboids must be multiples of {unit} up to {self.size}, not {self.cuboids}."
            )

    @property
    def outputs(self) -> list[str]:
        return list(self.descriptors)

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        del identity["init_args"]["descriptors"]
        return identity

    def with_outputs(self, outputs: list[Any]) -> "MotionHistograms":
        return replace(self, descriptors=outputs)

    def most_rows(self) -> int | None:
        return Amount.parse(self.limit).count

    def fewest_columns(self) -> int:
        return min(BINS[name] for name in self.outputs) * CELLS**2 * TIME_CELLS

    def request(self, video: Video) -> Request:
        indices = self._indices(video)
        batches = [
            indices[first : first + STARTS_PER_CHUNK + self.length]
            for first in range(0, len(indices) - self.length, STARTS_PER_CHUNK)
        ]
        width, height = (
            max(side, *self.cuboids) for side in with_area(video.size, self.size, GRAIN)
        )
        return Request(batches, lambda frame: frame.grey((width, height)))

    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        flows = optical_flow(pictures, self.flow)
        _subtract_camera(flows)
        cuboids = self._moving_cuboids(flows)
        quota = min(len(cuboids), self._quota(video, batch, len(cuboids)))
        drawn = np.random.default_rng(int(batch[0])).choice(len(cuboids), quota, replace=False)
        cuboids = cuboids[drawn[np.argsort(cuboids[drawn, 0], kind="stable")]]

        starts, corners, sides = cuboids[:, 0].copy(), cuboids[:, 1:3], cuboids[:, 3].copy()
        tracks = np.repeat(corners[:, None], self.length, axis=1)
        features = {
            name: describe_tubes(integral_histograms(flows, name), starts, tracks, sides)
            for name in self.outputs
        }
        centres = (corners + sides[:, None] * CELLS / 2) * GRAIN / pictures.shape[:0:-1]
        return Chunk(
            # RootSIFT lies within 0..1, which half precision holds well.
            {name: values.astype(np.float16) for name, values in features.items()},
            video.times[batch[starts + self.length // 2]],
            centres.astype(np.float32),
        )

    def _step(self, video: Video) -> int:
        return max(1, min(round(video.fps / self.fps), (len(video) - 1) // self.length))

    def _indices(self, video: Video) -> np.ndarray:
        indices = np.arange(0, max(len(video), self.length + 1), self._step(video))
        return fit_to_clip(indices, len(video), self.short_clips)

    def _moving_cuboids(self, flows: np.ndarray) -> np.ndarray:
        """Rows of first flow, left, top and cell side, in blocks. A still scene gives one row."""
        n_flows, height, width, _ = flows.shape
        speed = np.sqrt(flows[..., 0] ** 2 + flows[..., 1] ** 2)
        blocks = speed.reshape(n_flows, height // GRAIN, GRAIN, width).mean(axis=2)
        blocks = sum(blocks[..., i::GRAIN] for i in range(GRAIN)) / GRAIN
        blocks = sliding_window_view(blocks, self.length, axis=0).mean(axis=-1)
        # The four blocks around each corner of the grid.
        around = (
            blocks[:, 1:, 1:] + blocks[:, 1:, :-1] + blocks[:, :-1, 1:] + blocks[:, :-1, :-1]
        ) / 4
        found = []
        for pixels in self.cuboids:
            side = pixels // (CELLS * GRAIN)
            rows, columns = (slice(side - 1, n - side + 1, SPACING) for n in around.shape[1:])
            start, top, left = np.nonzero(around[:, rows, columns] > self.threshold)
            found.append(
                np.stack([start, left * SPACING, top * SPACING, np.full_like(top, side)], 1)
            )
        cuboids = np.concatenate(found)
        return cuboids if len(cuboids) else np.array([[0, 0, 0, side]])

    def _quota(self, video: Video, batch: np.ndarray, available: int) -> int:
        """This chunk's share of the limit. The shares of a count add up to it exactly."""
        limit = Amount.parse(self.limit)
        if limit.stride:
            return limit.of(available, video.duration)
        total, n_starts = (
            limit.of(available, video.duration),
            len(self._indices(video)) - self.length,
        )
        first = int(batch[0]) // self._step(video)
        last = first + len(batch) - self.length
        return total * last // n_starts - total * first // n_starts


def _subtract_camera(flows: np.ndarray) -> None:
    """Take each field's median, which is the background's motion in most scenes, out in place."""
    medians = np.median(flows[:, ::GRAIN, ::GRAIN], axis=(1, 2))
    # Whole rows at a time: broadcasting over the last axis, of two, is slow.
    rows = flows.reshape(*flows.shape[:2], -1)
    rows -= np.tile(medians, flows.shape[2])[:, None]
