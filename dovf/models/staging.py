"""Making snippets from decoded frames on a GPU, as workers do for a CPU."""

import torch
from torch import Tensor

from dovf.inputs import Input
from dovf.motion.tvl1_torch import tvl1_torch
from dovf.video import views
from dovf.video.reader import Size


def stage(spec: Input, frames: Tensor, picks: Tensor, size: Size) -> Tensor:
    """uint8 snippets (N, steps, H, W, channels) of `size`.

    Args:
        frames: uint8 RGB (T, H, W, 3), or grey (T, H, W) for flow; each frame once.
        picks: Places in `frames`: (N, steps), or for flow (N, steps, 2), from and to.
    """
    with torch.autocast(frames.device.type, enabled=False):
        if spec.is_flow:
            pairs, places = picks.flatten(0, 1).unique(dim=0, return_inverse=True)
            frames = spec.quantise(tvl1_torch(frames, pairs)).to(torch.uint8)
            picks = places.view(picks.shape[:2])
        return _resized(frames, size)[picks]


def _resized(images: Tensor, size: Size) -> Tensor:
    if (present := (images.shape[2], images.shape[1])) == size:
        return images
    across, down = (
        torch.from_numpy(matrix).to(images.device)
        for matrix in views.resize_matrices(present, size)
    )
    planes = images.movedim(-1, 1).float()
    return (down @ planes @ across.T).round_().to(torch.uint8).movedim(1, -1)
