"""A stretch of video at one scale and one frame skip, and the descriptors of tubes in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from dovf.motion.histograms import (
    BINS,
    CELLS,
    GRAIN,
    TIME_CELLS,
    describe_tubes,
    integral_histograms,
    mirrored,
)
from dovf.motion.tubes import Tubes, flow_along
from dovf.video.reader import Size
from dovf.video.views import resize

Descriptor = Literal["shape", "hog", "hof", "mbhx", "mbhy"]


@dataclass(frozen=True)
class Level:
    """Frames, their flow, and the tubes found in it.

    Args:
        indices: (T,) numbers of the frames in the video.
        frames: uint8 (T, H, W).
        flows: (T - 1, H, W, 2) without the camera's motion.
    """

    indices: np.ndarray
    frames: np.ndarray
    flows: np.ndarray
    tubes: Tubes

    @property
    def size(self) -> np.ndarray:
        return np.array(self.frames.shape[:0:-1])

    @property
    def middle_frames(self) -> np.ndarray:
        """(N,) number in the video of the frame halfway along each tube."""
        return self.indices[self.tubes.starts + self.tubes.paths.shape[1] // 2]

    @property
    def positions(self) -> np.ndarray:
        """(N, 2) mean x and y of each tube, as fractions of the frame."""
        return self.tubes.paths.mean(axis=1) / self.size

    def describe(self, name: Descriptor) -> np.ndarray:
        """(N, `n_columns`), a row for each tube."""
        starts, paths, sides = self.tubes.starts, self.tubes.paths, self.tubes.sides
        if name == "shape":
            steps = flow_along(self.flows, starts, paths)
            travelled = np.linalg.norm(steps, axis=2).sum(axis=1, keepdims=True)
            return steps.reshape(-1, 2 * paths.shape[1]) / np.maximum(travelled, 1e-6)
        # A tube whose point nears the edge stays inside the frame.
        across = sides[:, None, None]
        corners = np.rint(np.clip(paths - across / 2, 0, self.size - across) / GRAIN).astype(int)
        tables = integral_histograms(self.frames[:-1] if name == "hog" else self.flows, name)
        return describe_tubes(tables, starts, corners, sides // (CELLS * GRAIN))


def n_columns(name: Descriptor, length: int) -> int:
    return 2 * length if name == "shape" else BINS[name] * CELLS**2 * TIME_CELLS


def in_a_mirror(values: np.ndarray, name: Descriptor) -> np.ndarray:
    """The descriptors of the same tubes in the mirrored video."""
    return (
        values * np.resize([-1, 1], values.shape[1]) if name == "shape" else mirrored(values, name)
    )


def pyramid(size: Size, scales: int, least_side: int) -> Iterator[Size]:
    """At most `scales` sizes in whole blocks, each √2 smaller than the last."""
    for scale in range(scales):
        width, height = (round(side / 2 ** (scale / 2) / GRAIN) * GRAIN for side in size)
        if min(width, height) < least_side:
            return
        yield width, height


def shrunk(images: np.ndarray, size: Size) -> np.ndarray:
    """Frames (T, H, W) at another size, or flows (T, H, W, 2) in the pixels of that size."""
    if size == (present := images.shape[2:0:-1]):
        return images
    resized = (resize(image, size) for image in images)
    ratios = np.diag(np.divide(size, present))
    return np.stack([cv2.transform(r, ratios) if r.ndim == 3 else r for r in resized])
