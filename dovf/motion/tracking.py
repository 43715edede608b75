"""Dense trajectories: following textured points through the flow, and pruning their paths."""

import cv2
import numba
import numpy as np

from dovf.motion.tubes import Tubes, flow_along

GRID = 5
"""Pixels a side of the cells that each hold one tracked point."""
QUALITY = 0.001
"""A point can be tracked if its corner strength is above this share of the frame's greatest."""
MOST_SPREAD = 50
MOST_STEP = 20
MOST_STEP_SHARE = 0.7


def textured(frame: np.ndarray, grid: int) -> np.ndarray:
    """Whether the middle of each cell of `grid` pixels has gradients in two directions."""
    strength = cv2.cornerMinEigenVal(frame, 3)
    return strength[grid // 2 :: grid, grid // 2 :: grid] > QUALITY * strength.max()


def smoothed(flows: np.ndarray) -> np.ndarray:
    """Flow to track by. A median keeps a point at an object's edge from drifting off it."""
    return np.stack([cv2.medianBlur(flow, 5) for flow in flows])


def track(frames: np.ndarray, flows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Start a point in every textured cell that has none, and follow it for `length` fields.

    Returns:
        The first field (N,) and the x and y (N, length + 1, 2) of those that stay in the frame.
    """
    return _follow(np.stack([textured(frame, GRID) for frame in frames[:-length]]), flows, length)


def worth_keeping(paths: np.ndarray, own_steps: np.ndarray, threshold: float) -> np.ndarray:
    """Which trajectories are not static, wild, a jump, or the camera's doing.

    Args:
        paths: (N, length + 1, 2) from `track`.
        own_steps: (N, length, 2) their steps without the camera's motion.
        threshold: One of those steps must exceed so many pixels.
    """
    spread = paths.std(axis=1).max(axis=1)
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    jumps = steps.max(axis=1) > np.maximum(MOST_STEP, MOST_STEP_SHARE * steps.sum(axis=1))
    moves = np.linalg.norm(own_steps, axis=2).max(axis=1) > threshold
    return (spread >= np.sqrt(3) * threshold) & (spread <= MOST_SPREAD) & ~jumps & moves


def trajectories(
    frames: np.ndarray,
    raw: np.ndarray,
    flows: np.ndarray,
    length: int,
    sides: list[int],
    threshold: float,
) -> Tubes:
    """A tube of each side around every path through `raw` that still moves in `flows`."""
    starts, paths = track(frames, raw, length)
    own_steps = flow_along(flows, starts, paths[:, :-1])
    kept = np.flatnonzero(worth_keeping(paths, own_steps, threshold))
    rows = np.tile(kept, len(sides))
    return Tubes(starts[rows], paths[rows, :-1], np.repeat(sides, len(kept)))


@numba.njit(cache=True, nogil=True)
def _follow(seeds: np.ndarray, flows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    n_flows, height, width, _ = flows.shape
    taken = np.zeros((n_flows, height // GRID + 1, width // GRID + 1), np.bool_)
    starts = np.empty(seeds.sum(), np.int64)
    paths = np.empty((len(starts), length + 1, 2), np.float32)
    count = 0
    for start, row, column in np.ndindex(seeds.shape):
        if not seeds[start, row, column] or taken[start, row, column]:
            continue
        path = paths[count]
        path[0, 0], path[0, 1] = column * GRID + GRID // 2, row * GRID + GRID // 2
        for step in range(length):
            x, y = round(path[step, 0]), round(path[step, 1])
            taken[start + step, y // GRID, x // GRID] = True
            for axis in range(2):
                path[step + 1, axis] = path[step, axis] + flows[start + step, y, x, axis]
            if not (0 <= path[step + 1, 0] <= width - 1 and 0 <= path[step + 1, 1] <= height - 1):
                break
        else:
            starts[count] = start
            count += 1
    return starts[:count], paths[:count]
