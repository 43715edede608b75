"""TV-L1 optical flow on one CPU core.

The inner loops run along a row, without branches and with indices that cannot be negative, so
that the compiler vectorises them. Constants are float32: a Python float would widen the loop.
"""

from collections.abc import Callable
from itertools import pairwise

import numba
import numpy as np
from numpy import float32

from dovf.motion import tvl1

_kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inline = numba.njit(inline="always")
_median_of_five: Callable[..., float32] = _inline(tvl1.median_of_five)

_ZERO, _HALF, _ONE = float32(0), float32(0.5), float32(1)
_MARGIN = 2  # How far the bicubic taps and the median reach.


def tvl1_cpu(frames: np.ndarray) -> np.ndarray:
    """Flow between consecutive uint8 grey frames (T, H, W): float32 (T-1, H, W, 2), x then y."""
    levels = tvl1.plan_levels(*frames.shape[1:])
    images = (np.ascontiguousarray(frame[None], float32) for frame in frames)
    pyramids = (tvl1.build_pyramid(image, levels, _resize) for image in images)
    flows = np.empty((*frames[1:].shape, 2), float32)
    for out, (firsts, seconds) in zip(flows, pairwise(pyramids), strict=True):
        flow, duals = (np.zeros((planes, *levels[-1].size), float32) for planes in (2, 4))
        for level, first, second in zip(levels[::-1], firsts[::-1], seconds[::-1], strict=True):
            height, width = flow.shape[1:]
            flow, duals = _resize(flow, level.size), _resize(duals, level.size)
            flow[0] *= level.size[1] / width
            flow[1] *= level.size[0] / height
            _refine(first[0], second[0], flow, duals, level.warps, level.iterations)
        out[..., 0], out[..., 1] = flow
    return flows


@_kernel
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    duals: np.ndarray,
    warps: int,
    iterations: int,
) -> None:
    """Improve one level's flow (2, H, W) and duals (4, H, W) in place."""
    u, v, p, q = flow[0], flow[1], duals[:2], duals[2:]
    padded = _pad(second)
    for _ in range(warps):
        brightness = _linearise(first, padded, u, v)
        _median_filter(u)
        _median_filter(v)
        for _ in range(iterations):
            _update_flow(brightness, u, v, p, q)
            _update_dual(u, p)
            _update_dual(v, q)


@_kernel
def _linearise(first: np.ndarray, padded: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Model the change of brightness near this flow as gx * u + gy * v + offset.

    Returns the planes gx, gy, offset and 1 / (gx² + gy²).
    """
    height, width = first.shape
    brightness = np.empty((4, height, width), float32)
    pixels, stride = padded.ravel(), padded.shape[1]
    corners, patches = np.empty(width, np.uint32), np.empty((16, width), float32)
    for y in range(height):
        # Fetching each target's 4×4 patch does not vectorise, so it has a loop of its own.
        for x in range(width):
            left, _, _ = _locate(x, u[y, x], width)
            top, _, _ = _locate(y, v[y, x], height)
            corners[x] = (top + _MARGIN - 1) * stride + left + _MARGIN - 1
        for x in range(width):
            for i in range(4):
                for j in range(4):
                    patches[4 * i + j, x] = pixels[np.uint64(corners[x] + i * stride + j)]
        for x in range(width):
            _, fx, inside_x = _locate(x, u[y, x], width)
            _, fy, inside_y = _locate(y, v[y, x], height)
            value, gx, gy = _sample(patches, x, fx, fy)
            inside = float32(inside_x & inside_y)
            gx, gy = gx * inside, gy * inside
            brightness[0, y, x], brightness[1, y, x] = gx, gy
            brightness[2, y, x] = value - first[y, x] - gx * u[y, x] - gy * v[y, x]
            brightness[3, y, x] = _ONE / (gx * gx + gy * gy + float32(tvl1.FLAT))
    return brightness


@_inline
def _locate(index: int, shift: float32, length: int) -> tuple[np.int32, float32, np.bool]:
    """Where a pixel lands on one axis: whole part, fraction, and whether that is in the frame."""
    target = float32(index) + shift
    clamped = min(max(target, _ZERO), float32(length - 1))
    whole = np.floor(clamped)
    return np.int32(whole), clamped - whole, abs(target - clamped) < float32(tvl1.EDGE)


@_inline
def _sample(patches: np.ndarray, x: int, fx: float32, fy: float32) -> tuple[float32, ...]:
    """The bicubic value and bilinear gradient at (fx, fy) in the middle cell of a 4×4 patch."""
    a = patches[0, x], patches[1, x], patches[2, x], patches[3, x]
    b = patches[4, x], patches[5, x], patches[6, x], patches[7, x]
    c = patches[8, x], patches[9, x], patches[10, x], patches[11, x]
    d = patches[12, x], patches[13, x], patches[14, x], patches[15, x]
    value = _cubic((_cubic(a, fx), _cubic(b, fx), _cubic(c, fx), _cubic(d, fx)), fy)
    gx = _lerp(_slope(b, fx), _slope(c, fx), fy)
    gy = _lerp(_slope((a[1], b[1], c[1], d[1]), fy), _slope((a[2], b[2], c[2], d[2]), fy), fx)
    return value, gx, gy


@_kernel
def _update_flow(
    brightness: np.ndarray, u: np.ndarray, v: np.ndarray, p: np.ndarray, q: np.ndarray
) -> None:
    """Step along the gradient towards equal brightness, then smooth by the duals' divergence."""
    reach, theta = float32(tvl1.LAMBDA * tvl1.THETA), float32(tvl1.THETA)

    def update(y: int, x: int, left: int) -> None:
        gx, gy = brightness[0, y, x], brightness[1, y, x]
        residual = gx * u[y, x] + gy * v[y, x] + brightness[2, y, x]
        step = min(max(residual * brightness[3, y, x], -reach), reach)
        u[y, x] += theta * (p[0, y, x] - p[0, y, left] + p[1, y, x] - p[1, y - 1, x]) - step * gx
        v[y, x] += theta * (q[0, y, x] - q[0, y, left] + q[1, y, x] - q[1, y - 1, x]) - step * gy

    # Index -1 wraps to the last column or row, where the dual across the edge stays zero.
    for y in range(u.shape[0]):
        update(y, 0, -1)
        for x in range(u.shape[1] - 1):
            update(y, x + 1, x)


@_kernel
def _update_dual(u: np.ndarray, p: np.ndarray) -> None:
    """Turn the dual towards the gradient of one flow component, which is zero past the edge."""
    height, width = u.shape
    rate = float32(tvl1.TAU / tvl1.THETA)

    def update(y: int, x: int, below: int, right: int) -> None:
        dx, dy = rate * (u[y, right] - u[y, x]), rate * (u[below, x] - u[y, x])
        shrink = _ONE / (_ONE + np.sqrt(dx * dx + dy * dy))
        p[0, y, x], p[1, y, x] = (p[0, y, x] + dx) * shrink, (p[1, y, x] + dy) * shrink

    for y in range(height):
        below = min(y + 1, height - 1)
        for x in range(width - 1):
            update(y, x, below, x + 1)
        update(y, width - 1, below, width - 1)


@_kernel
def _median_filter(image: np.ndarray) -> None:
    """A median of five down the columns and then along the rows, in place."""
    padded = _pad(image)
    row = np.empty(padded.shape[1], float32)
    for y in range(image.shape[0]):
        for x in range(len(row)):
            a, b, c = padded[y, x], padded[y + 1, x], padded[y + 2, x]
            row[x] = _median_of_five(a, b, c, padded[y + 3, x], padded[y + 4, x], min, max)
        for x in range(image.shape[1]):
            a, b, c = row[x], row[x + 1], row[x + 2]
            image[y, x] = _median_of_five(a, b, c, row[x + 3], row[x + 4], min, max)


@_kernel
def _pad(image: np.ndarray) -> np.ndarray:
    """The image with its edges repeated."""
    height, width = image.shape
    padded = np.empty((height + 2 * _MARGIN, width + 2 * _MARGIN), float32)
    for y in range(len(padded)):
        row = image[min(max(y - _MARGIN, 0), height - 1)]
        padded[y, :_MARGIN], padded[y, -_MARGIN:] = row[0], row[-1]
        for x in range(width):
            padded[y, x + _MARGIN] = row[x]
    return padded


@_kernel
def _resize(planes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize (C, H, W) bilinearly, with pixel centres aligned as in OpenCV and torch."""
    count, height, width = planes.shape
    top, bottom, fy = _taps(height, size[0])
    left, right, fx = _taps(width, size[1])
    resized, row = np.empty((count, *size), float32), np.empty(width, float32)
    for c in range(count):
        for y in range(size[0]):
            for x in range(width):
                row[x] = _lerp(planes[c, top[y], x], planes[c, bottom[y], x], fy[y])
            for x in range(size[1]):
                resized[c, y, x] = _lerp(row[left[x]], row[right[x]], fx[x])
    return resized


@_kernel
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel of an axis: the old pixels either side, and the weight of the second."""
    position = np.maximum((np.arange(new) + 0.5) * old / new - 0.5, 0)
    before = position.astype(np.uint32)
    after = np.minimum(before + 1, old - 1).astype(np.uint32)
    return before, after, (position - before).astype(float32)


@_inline
def _lerp(a: float32, b: float32, t: float32) -> float32:
    return a + t * (b - a)


@_inline
def _cubic(taps: tuple[float32, ...], t: float32) -> float32:
    """Interpolate between the middle two of four samples, with OpenCV's and torch's kernel."""
    a, b, c, d = taps
    s, sharp = _ONE - t, float32(0.75)
    return _lerp(b, c, t) + s * t * _lerp(sharp * (c - a) - (c - b), (c - b) - sharp * (d - b), t)


@_inline
def _slope(taps: tuple[float32, ...], t: float32) -> float32:
    """Interpolate the central differences at the middle two of four samples."""
    a, b, c, d = taps
    return _HALF * _lerp(c - a, d - b, t)
