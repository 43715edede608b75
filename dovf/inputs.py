"""What a network takes from a video. This is part of its identity, and travels with its weights."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from torch import Tensor

from dovf.errors import require_positive
from dovf.motion.flow import FlowMethod
from dovf.video import Frame, snippet_indices, views
from dovf.video.reader import Size

Modality = Literal["rgb", "flow", "rgb_diff", "clip"]
Values = TypeVar("Values", np.ndarray, Tensor)


@dataclass(frozen=True)
class Input:
    """A snippet is uint8 (steps, H, W, channels): RGB frames, or flow fields of x and y.

    Args:
        modality: `rgb` frames, `flow` fields or `rgb_diff` differences, stacked as channels; or a
            `clip`, whose frames keep an axis of their own.
        length: How many of those make a snippet.
        size: Side of the network's crop.
        resize: The frame that it is cut from, and that flow is computed on: a short side, or
            [width, height].
        flow: The optical flow method.
        bound: Flow is clipped to so many pixels either way, then mapped to 0..255.
        warped: Whether the camera's motion is taken out of the flow.
    """

    modality: Modality = "rgb"
    length: int = 1
    size: int = 224
    resize: int | list[int] = 256
    flow: FlowMethod = "tvl1"
    bound: float = 20.0
    warped: bool = False

    def __post_init__(self) -> None:
        require_positive(length=self.length, bound=self.bound)
        views.check_resize(self.resize, self.size)

    @property
    def is_flow(self) -> bool:
        return self.modality == "flow"

    @property
    def channels(self) -> int:
        """Of the network's first layer."""
        return 3 if self.modality == "clip" else self.length * (2 if self.is_flow else 3)

    @property
    def steps(self) -> int:
        return self.length + (self.modality == "rgb_diff")

    def step_times(self, frame_times: np.ndarray) -> np.ndarray:
        """Flow field i leads from frame i to the next, so the last frame starts none."""
        return frame_times[:-1] if self.is_flow and len(frame_times) > 1 else frame_times

    def spread(self, frame_times: np.ndarray, samples: int | str) -> np.ndarray:
        """Step numbers (snippets, steps), evenly over a video."""
        return snippet_indices(self.step_times(frame_times), samples, length=self.steps)

    def picture(self, frame: Frame, video_size: Size) -> np.ndarray:
        """A frame at `resize`: grey if it is for flow."""
        size = views.resized(video_size, self.resize)
        return frame.grey(size) if self.is_flow else views.resize(frame.rgb(), size)

    def quantise(self, flow: Values) -> Values:
        """Whole numbers from 0 to 255."""
        return ((flow + self.bound) * (255 / (2 * self.bound))).clip(0, 255).round()

    def cut(self, snippets: Tensor, crop: views.Crop) -> Tensor:
        """A crop of snippets (..., H, W, channels). In a mirror, what moved right moves left."""
        part = snippets.narrow(-3, crop.top, crop.height).narrow(-2, crop.left, crop.width)
        if crop.mirrored:
            part = part.flip(-2)
            if self.is_flow:
                part[..., 0] = 255 - part[..., 0]
        return part
