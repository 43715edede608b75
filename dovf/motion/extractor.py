"""The motion stream's local features."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from dovf.errors import InputError, require_positive
from dovf.extractor import Chunk, Extractor
from dovf.motion.camera import Camera, compensate
from dovf.motion.flow import FlowMethod, optical_flow
from dovf.motion.histograms import CELLS, GRAIN, TIME_CELLS
from dovf.motion.levels import Descriptor, Level, in_a_mirror, n_columns, pyramid, shrunk
from dovf.motion.tracking import smoothed, trajectories
from dovf.motion.tubes import Tubes, moving_cuboids, relative_places
from dovf.video import Video
from dovf.video.gathering import Request
from dovf.video.sampling import Amount, ShortClips, as_rate, fit_to_clip
from dovf.video.views import with_area

STARTS_PER_CHUNK = 128
RELATIVE_WEIGHT = 0.3
"""Of a relative place, beside a histogram of unit length."""


@dataclass
class MotionHistograms(Extractor):
    """Descriptors of small tubes through a video, wherever something moves against the camera.

    The tubes are cuboids on a grid. With `tracking` and a homography they are improved dense
    trajectories (iDT), and with `skips` as well, MIFS.

    Args:
        descriptors: Which to make: `shape`, `hog`, `hof`, `mbhx`, `mbhy`.
        flow: The optical flow method.
        size: Frames keep their shape and are resized to about `size`² pixels.
        fps: Frames are skipped to come nearest to this rate.
        length: Flow fields a tube.
        cuboids: Side of each size of tube in pixels, a multiple of 8.
        threshold: A cuboid moves if the mean flow at its middle exceeds so many pixels, and a
            trajectory if its largest step does.
        limit: The most tubes kept, drawn evenly: `2000` a video, `400/s`, `every 8` or `all`.
        short_clips: How a clip shorter than a tube is extended.
        tracking: Whether tubes follow points through the flow.
        camera: How the camera's motion is found: the flow's `median`, a `homography`, or `none`.
        scales: The most sizes of the frame to look at, each √2 smaller than the last.
        skips: The video is also seen with 1, 2 and up to so many frames left out after each.
        coordinates: Whether each descriptor ends with its x, y and t, as fractions of the video;
            or with its x and y `relative` to the middle and the spread of all that moves.
        mirrored: Descriptors to make blind to left and right, by describing every second tube as
            in a mirror.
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
    tracking: bool = False
    camera: Camera = "median"
    scales: int = 1
    skips: int = 0
    coordinates: bool | Literal["relative"] = False
    mirrored: list[Descriptor] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_positive(size=self.size, fps=self.fps, length=self.length, scales=self.scales)
        Amount.parse(self.limit)
        if self.skips < 0:
            raise InputError(f"skips must be zero or more, not {self.skips}.")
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
        # Stores from before there was this setting keep their keys.
        if not self.mirrored:
            del identity["init_args"]["mirrored"]
        return identity

    def with_outputs(self, outputs: list[Any]) -> "MotionHistograms":
        return replace(self, descriptors=outputs)

    def for_long_videos(self, clip_seconds: float) -> "MotionHistograms":
        return replace(self, limit=as_rate(self.limit, clip_seconds))

    def most_rows(self) -> int | None:
        return Amount.parse(self.limit).count

    def fewest_columns(self) -> int:
        ending = 2 if self.coordinates == "relative" else 3 * self.coordinates
        return min(n_columns(name, self.length) for name in self.descriptors) + ending

    def request(self, video: Video) -> Request:
        indices = self._indices(video)
        batches = [
            indices[first : first + self._span(self.skips + 1)]
            for first in range(0, len(indices) - self.length, STARTS_PER_CHUNK)
        ]
        width, height = (
            max(side, *self.cuboids) for side in with_area(video.size, self.size, GRAIN)
        )
        return Request(batches, lambda frame: frame.grey((width, height)))

    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        levels = list(self._levels(batch, pictures))
        if not any(level.tubes for level in levels):
            # So that a still scene has a bag too.
            corner = Tubes.cuboids(np.array([[0, 0, 0, self.cuboids[-1]]]), self.length)
            levels = [replace(levels[0], tubes=corner)]
        levels = list(self._drawn(levels, video, batch))
        times = video.times[np.concatenate([level.middle_frames for level in levels])]
        positions = np.concatenate([level.positions for level in levels])
        features = {}
        for name in self.descriptors:
            values = np.concatenate([level.describe(name) for level in levels])
            turned = (np.arange(len(times)) % 2 == 1) & (name in self.mirrored)
            values[turned] = in_a_mirror(values[turned], name)
            ending = self._coordinates(positions, times, turned, video.duration)
            # Every value is of about unit size or less, which half precision holds well.
            features[str(name)] = np.column_stack([values, *ending]).astype(np.float16)
        return Chunk(features, times, positions.astype(np.float32))

    def _coordinates(
        self, positions: np.ndarray, times: np.ndarray, turned: np.ndarray, duration: float
    ) -> list[np.ndarray]:
        """The columns that end each descriptor."""
        if self.coordinates == "relative":
            x, y = RELATIVE_WEIGHT * relative_places(positions, times).T
            return [np.where(turned, -x, x), y]
        x, y = positions.T
        return [np.where(turned, 1 - x, x), y, times / duration] if self.coordinates else []

    def _levels(self, batch: np.ndarray, pictures: np.ndarray) -> Iterator[Level]:
        """The batch at each frame skip that it is long enough for, and at each scale."""
        sizes = list(
            pyramid((pictures.shape[2], pictures.shape[1]), self.scales, max(self.cuboids))
        )
        settings = self.length, self.cuboids, self.threshold
        for stride in range(1, self.skips + 2):
            kept = slice(0, self._span(stride), stride)
            if len(batch[kept]) <= self.length:
                return
            full = optical_flow(pictures[kept], self.flow)
            # Points must follow what is on the screen, the camera's motion included.
            raw = smoothed(full) if self.tracking else None
            compensate(pictures[kept], full, self.camera, self.flow)
            for size in sizes:
                frames, flows = shrunk(pictures[kept], size), shrunk(full, size)
                if raw is None:
                    tubes = moving_cuboids(flows, *settings)
                else:
                    tubes = trajectories(frames, shrunk(raw, size), flows, *settings)
                yield Level(batch[kept], frames, flows, tubes)

    def _drawn(self, levels: list[Level], video: Video, batch: np.ndarray) -> Iterator[Level]:
        """The levels with only the tubes of one draw from all of them, each in order of time."""
        available = sum(len(level.tubes) for level in levels)
        quota = min(available, self._quota(video, batch, available))
        drawn = np.random.default_rng(int(batch[0])).choice(available, quota, replace=False)
        for level in levels:
            tubes = level.tubes[drawn[drawn < len(level.tubes)]]
            drawn = drawn[drawn >= len(level.tubes)] - len(level.tubes)
            yield replace(level, tubes=tubes[np.argsort(tubes.starts, kind="stable")])

    def _span(self, stride: int) -> int:
        """Frames that a chunk needs to finish its tubes, if they take every `stride`th."""
        return STARTS_PER_CHUNK + self.length * stride

    def _step(self, video: Video) -> int:
        return max(1, min(round(video.fps / self.fps), (len(video) - 1) // self.length))

    def _indices(self, video: Video) -> np.ndarray:
        indices = np.arange(0, max(len(video), self.length + 1), self._step(video))
        return fit_to_clip(indices, len(video), self.short_clips)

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
        last = min(first + STARTS_PER_CHUNK, n_starts)
        return total * last // n_starts - total * first // n_starts
