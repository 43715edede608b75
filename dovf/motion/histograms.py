"""Histograms of image gradients (HOG), of flow (HOF) and of its gradients (MBH), over tubes."""

import cv2
import numba
import numpy as np

ORIENTATIONS = 8
BINS = {"hog": ORIENTATIONS, "hof": ORIENTATIONS + 1, "mbhx": ORIENTATIONS, "mbhy": ORIENTATIONS}
GRAIN = 4
"""Pixels a side of the blocks that votes are pooled in. Tubes begin and end on blocks."""
STILL = 0.4
"""Flow of up to so many pixels votes for HOF's last bin."""
CELLS = 2
TIME_CELLS = 3


def integral_histograms(images: np.ndarray, descriptor: str) -> np.ndarray:
    """Summed-area tables (T, H / GRAIN + 1, W / GRAIN + 1, bins).

    Args:
        images: Grey frames (T, H, W) for HOG, else flows (T, H, W, 2).
    """
    count, height, width = images.shape[:3]
    shape = (count, height // GRAIN + 1, width // GRAIN + 1, BINS[descriptor])
    tables = np.zeros(shape, np.float32)
    for image, table in zip(images, tables, strict=True):
        planes = cv2.split(image)
        if descriptor == "hof":
            x, y = planes
        else:
            plane = planes[1 if descriptor == "mbhy" else 0]
            x, y = (cv2.Sobel(plane, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
        _vote(*cv2.cartToPolar(x, y), STILL if descriptor == "hof" else -1.0, table)
    return tables


def describe_tubes(
    tables: np.ndarray, starts: np.ndarray, tracks: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """RootSIFT descriptors (N, TIME_CELLS × CELLS × CELLS × bins).

    Args:
        tables: From `integral_histograms`.
        starts: (N,) first flow of each tube.
        tracks: (N, length, 2) x and y of each tube's top left corner, in blocks.
        sides: (N,) side of one of its cells, in blocks.
    """
    votes = _sum_cells(tables, starts, tracks, sides).reshape(
        len(starts), TIME_CELLS * CELLS**2 * tables.shape[3]
    )
    # Differences of a summed-area table can round to just below zero.
    votes = np.maximum(votes, 0)
    return np.sqrt(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-6))


def mirrored(values: np.ndarray, descriptor: str) -> np.ndarray:
    """What `describe_tubes` would give for the same tubes in a mirror."""
    bins = np.arange(BINS[descriptor])
    # A mirror turns an angle into π less it. It negates the flow's x too, which adds π to that.
    turn = 0 if descriptor == "mbhx" else ORIENTATIONS // 2
    bins[:ORIENTATIONS] = (turn - bins[:ORIENTATIONS]) % ORIENTATIONS
    cells = values.reshape(len(values), TIME_CELLS * CELLS, CELLS, len(bins))
    return cells[:, :, ::-1, bins].reshape(values.shape)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _vote(magnitude: np.ndarray, angle: np.ndarray, still: float, table: np.ndarray) -> None:
    rows, columns, bins = table.shape
    for y in range((rows - 1) * GRAIN):
        blocks = table[y // GRAIN + 1]
        for x in range((columns - 1) * GRAIN):
            column, weight = x // GRAIN + 1, magnitude[y, x]
            if weight <= still:
                blocks[column, ORIENTATIONS] += 1
                continue
            position = angle[y, x] * np.float32(ORIENTATIONS / (2 * np.pi))
            lower = int(position)
            upper_share = weight * (position - np.float32(lower))
            blocks[column, lower % ORIENTATIONS] += weight - upper_share
            blocks[column, (lower + 1) % ORIENTATIONS] += upper_share
    for row in range(1, rows):
        so_far = np.zeros(bins, np.float32)
        for column in range(1, columns):
            for b in range(bins):
                so_far[b] += table[row, column, b]
                table[row, column, b] = table[row - 1, column, b] + so_far[b]


@numba.njit(cache=True, nogil=True)
def _sum_cells(
    tables: np.ndarray, starts: np.ndarray, tracks: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    n_tubes, length, _ = tracks.shape
    bins = tables.shape[3]
    votes = np.zeros((n_tubes, TIME_CELLS, CELLS, CELLS, bins), np.float32)
    for tube in range(n_tubes):
        side = sides[tube]
        for step in range(length):
            table, cells = tables[starts[tube] + step], votes[tube, step * TIME_CELLS // length]
            for row in range(CELLS):
                top = tracks[tube, step, 1] + row * side
                for column in range(CELLS):
                    left = tracks[tube, step, 0] + column * side
                    for b in range(bins):
                        below = table[top + side, left + side, b] - table[top + side, left, b]
                        above = table[top, left + side, b] - table[top, left, b]
                        cells[row, column, b] += below - above
    return votes
