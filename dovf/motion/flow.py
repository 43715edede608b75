"""Dense optical flow between consecutive frames."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from dovf.errors import InputError, unknown
from dovf.motion.tvl1_cpu import tvl1_cpu

if TYPE_CHECKING:
    import torch

FlowMethod = Literal["tvl1", "dis", "dis_fast", "farneback"]

# OpenCV's DIS fails on frames too small for its pyramid of patches.
DIS_LEAST_SIDE = 48


def optical_flow(
    frames: np.ndarray, method: FlowMethod = "tvl1", *, device: "torch.device | str | None" = None
) -> np.ndarray:
    """Where each pixel of a frame goes in the next.

    Args:
        frames: uint8 grey (T, H, W).
        device: Where TV-L1 runs, batched, in torch. By default it runs on one CPU core, in numba.

    Returns:
        float32 (T - 1, H, W, 2) in pixels: x to the right, then y downwards.
    """
    if method not in METHODS:
        raise unknown("flow method", method, METHODS)
    frames = np.ascontiguousarray(frames)
    if frames.ndim != 3 or frames.dtype != np.uint8 or 0 in frames.shape[1:]:
        raise InputError(
            f"Optical flow needs uint8 grey frames (T, H, W), not {frames.dtype} {frames.shape}."
        )
    if len(frames) < 2:
        return np.zeros((0, *frames.shape[1:], 2), np.float32)
    if device is not None and method == "tvl1":
        import torch

        from dovf.motion.tvl1_torch import tvl1_torch

        return tvl1_torch(torch.tensor(frames, device=device)).cpu().numpy()
    return METHODS[method](frames)


def _dis(frames: np.ndarray, *, stride: int, descents: int, refinements: int) -> np.ndarray:
    dis = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_MEDIUM)
    dis.setPatchStride(stride)
    dis.setGradientDescentIterations(descents)
    dis.setVariationalRefinementIterations(refinements)
    _, height, width = frames.shape
    margins = [(0, 0), *[(0, max(0, DIS_LEAST_SIDE - side)) for side in (height, width)]]
    pairs = pairwise(np.pad(frames, margins, mode="edge"))
    return np.stack([dis.calc(a, b, None)[:height, :width] for a, b in pairs])  # type: ignore[call-overload]


def _farneback(frames: np.ndarray) -> np.ndarray:
    solver = cv2.FarnebackOpticalFlow.create(winSize=10, numIters=2, polyN=7, polySigma=1.5)
    return np.stack([solver.calc(a, b, None) for a, b in pairwise(frames)])  # type: ignore[call-overload]


METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tvl1": tvl1_cpu,
    "dis": partial(_dis, stride=3, descents=25, refinements=5),
    "dis_fast": partial(_dis, stride=4, descents=12, refinements=0),
    "farneback": _farneback,
}
