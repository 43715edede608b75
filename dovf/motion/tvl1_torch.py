"""TV-L1 optical flow for a batch of frame pairs, on any torch device.

Nothing here reads a value back or copies one from the host, so a GPU's queue never drains.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from dovf.motion import tvl1

# The solver holds some 40 planes for each pair, so a long clip goes through in batches.
_BATCH_PIXELS = 2**23
_X, _Y = -1, -2


def tvl1_torch(frames: Tensor, pairs: Tensor | None = None) -> Tensor:
    """Flow between uint8 grey frames (T, H, W): float32 (pairs, H, W, 2), x then y.

    Args:
        pairs: (pairs, 2) places in `frames`, from and to. By default, each frame and the next.
    """
    count, height, width = frames.shape
    if pairs is None:
        places = torch.arange(count, device=frames.device)
        pairs = torch.stack([places[:-1], places[1:]], 1)
    flows = frames.new_empty((len(pairs), height, width, 2), dtype=torch.float32)
    batch = max(_BATCH_PIXELS // (height * width), 1)
    for start in range(0, len(pairs), batch):
        images = frames[pairs[start : start + batch].T.flatten(), None].float()
        flows[start : start + batch] = _solve(images).movedim(1, -1)
    return flows


def _solve(images: Tensor) -> Tensor:
    """The flow (N, 2, H, W) from the first N of images (2 N, 1, H, W) to the others."""
    levels = tvl1.plan_levels(*images.shape[2:])
    pyramid = tvl1.build_pyramid(images, levels, _resize)
    # px and py are the duals of the flow's differences along x and along y.
    flow = px = py = images.new_zeros((len(images) // 2, 2, *levels[-1].size))
    for level, scaled in zip(levels[::-1], pyramid[::-1], strict=True):
        (first, second), (height, width) = scaled.chunk(2), flow.shape[2:]
        flow, px, py = (_resize(field, level.size) for field in (flow, px, py))
        flow[:, 0] *= level.size[1] / width
        flow[:, 1] *= level.size[0] / height
        for _ in range(level.warps):
            gradient, offset = _linearise(first, second, flow)
            flow = _median_filter(flow)
            _iterate(gradient, offset, flow, px, py, level.iterations)
    return flow


def _linearise(first: Tensor, second: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """Model the change of brightness near this flow as gradient · flow + offset."""
    x, inside_x = _locate(flow[:, 0], _X)
    y, inside_y = _locate(flow[:, 1], _Y)
    grid = torch.stack([x, y], -1)
    neighbours = (_shifted(second, dim, 1) for dim in (_X, _Y))
    slopes = torch.cat([(after - before) / 2 for before, _, after in neighbours], 1)
    value = F.grid_sample(second, grid, "bicubic", "border", align_corners=True)
    gradient = F.grid_sample(slopes, grid, "bilinear", "border", align_corners=True)
    gradient *= (inside_x & inside_y)[:, None]
    return gradient, value - first - _dot(gradient, flow)


def _locate(shift: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Where pixels land on one axis, scaled to -1..1, and whether that is in the frame."""
    last = shift.shape[dim] - 1
    index = torch.arange(last + 1, device=shift.device)
    target = shift + (index if dim == _X else index[:, None])
    clamped = target.clamp(0, last)
    return clamped * (2 / max(last, 1)) - 1, (target - clamped).abs() < tvl1.EDGE


def _iterate(
    gradient: Tensor, offset: Tensor, flow: Tensor, px: Tensor, py: Tensor, iterations: int
) -> None:
    """Improve the flow and its duals in place."""
    reach, rate = tvl1.LAMBDA * tvl1.THETA, tvl1.TAU / tvl1.THETA
    squared = _dot(gradient, gradient) + tvl1.FLAT
    # The differences past the last column and row stay zero, and so do their duals: rolling
    # those round gives the divergence its boundary.
    dx, dy = torch.zeros_like(flow), torch.zeros_like(flow)
    for _ in range(iterations):
        step = _dot(gradient, flow).add_(offset).div_(squared).clamp_(-reach, reach)
        divergence = (px + py).sub_(px.roll(1, _X)).sub_(py.roll(1, _Y))
        flow.addcmul_(step, gradient, value=-1).add_(divergence, alpha=tvl1.THETA)
        torch.sub(flow[..., 1:], flow[..., :-1], out=dx[..., :-1])
        torch.sub(flow[..., 1:, :], flow[..., :-1, :], out=dy[..., :-1, :])
        norm = torch.hypot(dx, dy).mul_(rate).add_(1)
        px.add_(dx, alpha=rate).div_(norm)
        py.add_(dy, alpha=rate).div_(norm)


def _median_filter(flow: Tensor) -> Tensor:
    """A median of five down the columns and then along the rows."""
    for dim in (_Y, _X):
        a, b, c, d, e = _shifted(flow, dim, 2)
        flow = tvl1.median_of_five(a, b, c, d, e, torch.minimum, torch.maximum)
    return flow


def _shifted(images: Tensor, dim: int, reach: int) -> tuple[Tensor, ...]:
    """Every pixel's neighbours from -reach to reach along one axis, with the edges repeated."""
    padding = (reach, reach, 0, 0) if dim == _X else (0, 0, reach, reach)
    return F.pad(images, padding, "replicate").unfold(dim, 2 * reach + 1, 1).unbind(-1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :1] * b[:, :1]).addcmul_(a[:, 1:], b[:, 1:])


def _resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(images, size, mode="bilinear")
