"""The regions of a video that get a descriptor, and the simplest way to place them: on a grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dovf.motion.histograms import CELLS, GRAIN

SPACING = 2
"""Blocks between neighbouring cuboids."""
NEAR_SECONDS = 0.3


@dataclass(frozen=True)
class Tubes:
    """Squares that move through consecutive flow fields. A cuboid is a tube that stands still.

    Args:
        starts: (N,) first field of each tube.
        paths: (N, length, 2) x and y of its middle in each field, in pixels.
        sides: (N,) its side in pixels.
    """

    starts: np.ndarray
    paths: np.ndarray
    sides: np.ndarray

    @classmethod
    def cuboids(cls, rows: np.ndarray, length: int) -> Self:
        """From rows of first field, left, top and side, in pixels."""
        middles = rows[:, None, 1:3] + rows[:, None, 3:] // 2
        return cls(rows[:, 0], np.broadcast_to(middles, (len(rows), length, 2)), rows[:, 3])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray) -> "Tubes":
        return Tubes(self.starts[rows], self.paths[rows], self.sides[rows])


def flow_along(flows: np.ndarray, starts: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """(N, length, 2) the flow at the pixel nearest to each point of `paths`."""
    x, y = np.rint(paths).astype(int).transpose(2, 0, 1)
    return flows[starts[:, None] + np.arange(paths.shape[1]), y, x]


def relative_places(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Positions (N, 2) from the middle of those at about their time, scaled to a spread of one."""
    moments, rank = np.unique(times, return_inverse=True)
    near = np.exp(-0.5 * (np.subtract.outer(moments, moments) / NEAR_SECONDS) ** 2)
    sums = np.column_stack([np.bincount(rank, axis) for axis in positions.T])
    offsets = positions - (near @ sums / (near @ np.bincount(rank))[:, None])[rank]
    return offsets / np.sqrt(np.square(offsets).sum() / max(1, len(offsets)) + 1e-4)


def moving_cuboids(flows: np.ndarray, length: int, sides: list[int], threshold: float) -> Tubes:
    """Those cuboids of a grid whose mean flow, at their middle, exceeds `threshold` pixels."""
    n_flows, height, width, _ = flows.shape
    speed = np.sqrt(flows[..., 0] ** 2 + flows[..., 1] ** 2)
    blocks = speed.reshape(n_flows, height // GRAIN, GRAIN, width).mean(axis=2)
    blocks = sum(blocks[..., i::GRAIN] for i in range(GRAIN)) / GRAIN
    blocks = sliding_window_view(blocks, length, axis=0).mean(axis=-1)
    # The four blocks around each corner of the grid.
    around = (blocks[:, 1:, 1:] + blocks[:, 1:, :-1] + blocks[:, :-1, 1:] + blocks[:, :-1, :-1]) / 4
    found, pitch = [], SPACING * GRAIN
    for side in sides:
        cell = side // (CELLS * GRAIN)
        rows, columns = (slice(cell - 1, n - cell + 1, SPACING) for n in around.shape[1:])
        start, top, left = np.nonzero(around[:, rows, columns] > threshold)
        found.append(np.stack([start, left * pitch, top * pitch, np.full_like(top, side)], 1))
    return Tubes.cuboids(np.concatenate(found), length)
