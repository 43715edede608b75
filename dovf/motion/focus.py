"""Where a video moves, so that an image network can look there."""

import cv2
import numpy as np

from dovf.motion.camera import compensate
from dovf.motion.flow import optical_flow
from dovf.motion.histograms import GRAIN
from dovf.video import Video, views

GAP_SECONDS = 1 / 8
SIZE = 140
"""Flow is found on about so many pixels squared."""
NOISE = 0.1
"""Pixels of flow."""
CLEAR_CHANGE = 8
"""Grey levels. Flow counts for less where the picture changes less, as on a blank wall."""

SPREADS = 2.4
"""A box reaches so many standard deviations of the motion's place to either side."""
LEAST_SIDE = 0.4
"""Of the frame's shorter side."""


def flanks(video: Video, frames: np.ndarray) -> np.ndarray:
    """(N, 2) a frame shortly before and one shortly after each of `frames`."""
    gap = min(max(1, round(video.fps * GAP_SECONDS)), len(video) - 1)
    return np.clip(frames - gap // 2, 0, len(video) - 1 - gap)[:, None] + [0, gap]


def motion_map(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """float32 (h, w, 4) of two RGB frames: motion against the camera, and its parts.

    The parts are upwards, downwards and sideways, so a mirror swaps none of them.
    """
    size = views.with_area((before.shape[1], before.shape[0]), SIZE, GRAIN)
    grey = np.stack(
        [views.resize(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), size) for f in (before, after)]
    )
    flows = optical_flow(grey, "dis_fast")
    compensate(grey, flows, "median", "dis_fast")
    x, y = cv2.split(flows[0])
    speed = cv2.magnitude(x, y)
    change = cv2.blur(cv2.absdiff(grey[0], grey[1]).astype(np.float32), (7, 7))
    amount = np.minimum(speed, np.quantile(speed, 0.99)) * np.minimum(change / CLEAR_CHANGE, 1)
    amount = np.maximum(amount - 2 * np.median(amount) - NOISE, 0)
    shares = [np.maximum(part, 0) / (speed + NOISE) for part in (-y, y, np.abs(x))]
    return np.dstack([amount, *(amount * share for share in shares)])


def following_boxes(amounts: np.ndarray) -> np.ndarray:
    """Squares (N, 4) around the motion in maps (N, h, w) that follow one another.

    Each is left, top, right and bottom, as fractions of the frame. With no motion it is the
    largest, in the middle.
    """
    count, height, width = amounts.shape
    places = np.mgrid[:height, :width][::-1] + 0.5
    amounts = amounts + 1e-4
    mass = amounts.sum(axis=(1, 2))[:, None]
    means, squares = (np.einsum("nhw,phw->np", amounts, places**k) / mass for k in (1, 2))
    apart = np.subtract.outer(np.arange(count), np.arange(count))

    def smoothed(values: np.ndarray, reach: float) -> np.ndarray:
        # A pause takes its place from the motion before and after it.
        near = np.exp(-0.5 * (apart / reach) ** 2) + 0.04 * np.exp(-0.5 * (apart / 4) ** 2)
        return near @ (values * mass**0.5) / (near @ mass**0.5)

    middles = smoothed(means, 0.6)
    spreads = smoothed(squares - means**2 + (means - middles) ** 2, 4).max(axis=1) ** 0.5
    shorter, frame = min(height, width), np.array([width, height])
    halves = np.clip(SPREADS * spreads, LEAST_SIDE * shorter / 2, shorter / 2)[:, None]
    middles = np.clip(middles, halves, frame - halves)
    return np.hstack([(middles - halves) / frame, (middles + halves) / frame])
