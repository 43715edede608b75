"""Taking the camera's motion out of optical flow."""

from typing import Literal

import cv2
import numpy as np

from dovf.motion.flow import FlowMethod, optical_flow
from dovf.motion.histograms import GRAIN
from dovf.motion.tracking import textured

Camera = Literal["median", "homography", "none"]

MATCHES = 400
"""About so many points of a frame are tried, whatever its size."""
TRIALS = 300
"""Of RANSAC: enough to find a scene that holds a third of the points."""
LEAST_MATCHES = 50
LEAST_INLIERS = 25
TOLERANCE = 1 / 320
"""How far an inlier may lie from the homography, as a share of the frame's longer side."""
NEGLIGIBLE = 0.05
"""A camera that moves no corner of the frame by more pixels than this stands still."""


def warped_flow(frames: np.ndarray, method: FlowMethod = "tvl1") -> np.ndarray:
    """Optical flow as a still camera would have seen it. A field depends only on its two frames.

    Args:
        frames: uint8 grey (T, H, W).

    Returns:
        float32 (T - 1, H, W, 2), as from `optical_flow`.
    """
    flows = optical_flow(frames, method)
    compensate(frames, flows, "homography", method)
    return flows


def compensate(frames: np.ndarray, flows: np.ndarray, camera: Camera, method: FlowMethod) -> None:
    """Take the camera's motion out of `flows`, which `method` made from `frames`, in place."""
    if camera == "median":
        _subtract_median(flows)
    elif camera == "homography":
        for first, second, flow in zip(frames, frames[1:], flows, strict=False):
            if (homography := camera_motion(first, flow)) is not None:
                pair = np.stack([first, _warp_back(first, second, homography)])
                flow[:] = optical_flow(pair, method)[0]


def camera_motion(frame: np.ndarray, flow: np.ndarray) -> np.ndarray | None:
    """The homography that most of a frame follows, or None if it is unclear or does nothing."""
    # A grid, not the strongest corners: those crowd on the actor, who would outvote the scene.
    grid = max(1, round((frame.size / MATCHES) ** 0.5))
    y, x = np.array(np.nonzero(textured(frame, grid))) * grid + grid // 2
    if len(x) <= LEAST_MATCHES:
        return None
    points = np.column_stack([x, y]).astype(np.float32)
    tolerance = TOLERANCE * max(frame.shape)
    homography, inliers = cv2.findHomography(
        points, points + flow[y, x], cv2.RANSAC, tolerance, maxIters=TRIALS
    )
    if homography is None or np.count_nonzero(inliers) <= LEAST_INLIERS:
        return None
    corners = np.array([[(0.0, 0), (1, 0), (0, 1), (1, 1)]]) * frame.shape[::-1]
    shift = np.abs(cv2.perspectiveTransform(corners, homography) - corners).max()
    return homography if shift > NEGLIGIBLE else None


def _warp_back(first: np.ndarray, second: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """`second` from where `first` was taken. What left the view is `first`'s, so it stays still."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        second, homography, first.shape[::-1], first.copy(), flags, cv2.BORDER_TRANSPARENT
    )


def _subtract_median(flows: np.ndarray) -> None:
    """A field's median is the background's motion in most scenes."""
    medians = np.median(flows[:, ::GRAIN, ::GRAIN], axis=(1, 2))
    # Whole rows at a time: broadcasting over the last axis, of two, is slow.
    rows = flows.reshape(*flows.shape[:2], -1)
    rows -= np.tile(medians, flows.shape[2])[:, None]
