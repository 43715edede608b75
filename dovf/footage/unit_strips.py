"""Units' responses as filmstrips: the frames, the deconvolution and the optical flow."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from dovf.footage.canvas import canvas, caption
from dovf.footage.deconvolution import Response
from dovf.footage.outputs import File
from dovf.motion.flow import optical_flow

FRAMES, TILE, GAP = 8, 64, 2
LEAST_SIDE = 16
"""Pixels that are shown around a small receptive field, so that one can tell what lies there."""
LEAST_SPEED = 0.5
"""Pixels a frame for a full colour, so that the noise of a still scene stays pale."""
ROWS = ("frames", "deconvolution", "flow")


def draw_responses(responses: Sequence[Response], path: File) -> None:
    """Write a picture with a panel for each response, two abreast."""
    rows = -(-len(responses) // 2)
    with canvas(path, 2.15 * rows, *{r.path for r in responses}, width=11.5) as figure:
        for number, response in enumerate(responses, 1):
            axes = figure.add_subplot(rows, 2, number)
            axes.imshow(_strips(response))
            axes.set(xticks=[], xlim=(0, FRAMES * (TILE + GAP)), frame_on=False)
            axes.set_yticks((np.arange(len(ROWS)) + 0.5) * (TILE + GAP), ROWS)
            axes.tick_params(length=0)
            source = f"{caption(Path(response.path).name, 32)} at {response.start:.1f} s"
            axes.set_title(f"{response.layer} unit {response.unit}: {source}")


def _strips(response: Response) -> np.ndarray:
    """Only the place and the frames that the projection reaches."""
    reached = np.argwhere(response.projection.any(axis=-1))
    shape = np.array(response.frames.shape[:3])
    low, high = (reached.min(0), reached.max(0) + 1) if len(reached) else (0 * shape, shape)
    side = max(LEAST_SIDE, *(high - low)[1:])
    sizes = np.minimum([max(FRAMES, high[0] - low[0]), side, side], shape)
    first, top, left = np.clip((low + high - sizes) // 2, 0, shape - sizes)
    times = first + np.unique(np.arange(FRAMES) * sizes[0] // FRAMES)
    box = np.s_[:, top : top + sizes[1], left : left + sizes[2]]
    frames, projection = response.frames[times], response.projection[times]
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    # A field leads to the next frame that is shown. The last has the one that leads to it.
    fields = optical_flow(np.stack(greys * 2 if len(greys) == 1 else greys))
    flow = np.concatenate([fields, fields[-1:]])
    rows = [frames[box], _on_grey(projection[box]), _as_hues(flow[box])]
    return np.vstack([np.hstack([_tile(image) for image in row]) for row in rows])


def _tile(image: np.ndarray) -> np.ndarray:
    large = cv2.resize(image, (TILE, TILE), interpolation=cv2.INTER_CUBIC)
    return np.pad(large, [(0, GAP), (0, GAP), (0, 0)], constant_values=255)


def _on_grey(signal: np.ndarray) -> np.ndarray:
    strong = np.quantile(np.abs(signal[signal != 0]), 0.995) if signal.any() else 1
    return (127.5 + 127.5 * (signal / strong).clip(-1, 1)).astype(np.uint8)


def _as_hues(flow: np.ndarray) -> np.ndarray:
    """Direction as hue, red to the right, and speed as saturation."""
    from matplotlib.colors import hsv_to_rgb

    speed, hue = np.linalg.norm(flow, axis=-1), np.arctan2(flow[..., 1], flow[..., 0]) / (2 * np.pi)
    saturation = (speed / max(LEAST_SPEED, np.quantile(speed, 0.99))).clip(0, 1)
    colours = hsv_to_rgb(np.stack([hue % 1, saturation, np.full_like(hue, 0.96)], axis=-1))
    return (255 * colours).astype(np.uint8)
