"""Letting motion guide an image network: where it looks, and which of its cells count."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dovf.motion.focus import LEAST_SIDE, flanks, following_boxes, motion_map
from dovf.video import Video, views
from dovf.video.gathering import Request
from dovf.video.reader import Size

GUIDED_LAYERS = ("moving", "directions")
"""The last map's cells, averaged by how much they move; and by how much up, down and sideways."""
MOTION_CHANNELS = 4


def guided_request(video: Video, batches: list[np.ndarray], size: Size, follow: bool) -> Request:
    """For snippets (N, steps), each with two more frames to find the motion at its middle from."""
    if follow:
        # The smallest box should lose no detail.
        size = views.with_short_side(video.size, min(*video.size, round(size[0] / LEAST_SIDE)))
    flanked = [np.hstack([b, flanks(video, b[:, b.shape[1] // 2])]) for b in batches]
    return Request(flanked, lambda frame: views.resize(frame.rgb(), size))


def guided_snippets(pictures: np.ndarray, size: Size, follow: bool) -> np.ndarray:
    """uint8 (N, steps, H, W, 3 + MOTION_CHANNELS) of `size`, from the pictures of that request."""
    maps = np.stack([motion_map(*pair) for pair in pictures[:, -2:]])
    boxes = following_boxes(maps[..., 0]) if follow else np.tile([0, 0, 1, 1], (len(maps), 1))
    snippets = []
    for frames, motion, box in zip(pictures[:, :-2], maps, boxes, strict=True):
        motion = _part(motion, box, size)
        motion = np.rint(motion * (255 / max(motion.max(), 1e-6))).astype(np.uint8)
        snippets.append([np.dstack([_part(frame, box, size), motion]) for frame in frames])
    return np.array(snippets)


def pooled_by_motion(grids: Tensor, motion: Tensor) -> dict[str, Tensor]:
    """Rows by guided layer, of cells (N, time, h, w, D) and motion (N, MOTION_CHANNELS, H, W)."""
    with torch.autocast(grids.device.type, enabled=False):
        weights = F.adaptive_avg_pool2d(motion.float(), (grids.shape[2], grids.shape[3])).flatten(2)
        # Where nothing moves, all cells count alike.
        weights[:, 0] += 1e-3
        rows = weights / weights[:, :1].sum(2, keepdim=True) @ grids.float().mean(1).flatten(1, 2)
    return dict(zip(GUIDED_LAYERS, (rows[:, 0], rows[:, 1:].flatten(1)), strict=True))


def _part(image: np.ndarray, box: np.ndarray, size: Size) -> np.ndarray:
    left, top, right, bottom = box * np.tile(image.shape[1::-1], 2)
    part = image[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
    return views.resize(part, size)
