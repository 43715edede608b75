"""3 × 3 convolutions with a quarter of the multiplications, for CPUs that compute in float32.

Winograd's F(4 × 4, 3 × 3), as in Lavin and Gray (2016): a 6 × 6 tile of the input and a filter are
each mapped to 36 numbers, whose 36 products give a 4 × 4 tile of the output. Time is convolved
directly. Every step is a torch operation, so gradients follow by themselves.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TILE, SPAN = 4, 6
POINTS = SPAN**2

LEAST_PRODUCTS = 128 * 128
"""Channels in × channels out × depth. With fewer, the maps cost more than they save."""
LEAST_TILES, BLOCK_TILES = 96, 2048
"""With fewer tiles the larger filters do not pay; with more at once, they leave the cache."""


def _maps() -> list[Tensor]:
    """Of a tile, of a filter, and back: polynomials at 0, ±1, ±2 and ∞, and their interpolation."""
    at = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)
    filters, outputs, products = (
        torch.cat([at[:, None] ** torch.arange(n), torch.eye(n)[-1:]]) for n in (3, TILE, SPAN)
    )
    return [
        torch.kron(*[m.contiguous()] * 2).float()
        for m in (products.inverse().T, filters, outputs.T)
    ]


TILE_MAP, FILTER_MAP, OUTPUT_MAP = _maps()


def use_winograd(net: nn.Module) -> None:
    """Change those convolutions of `net` that gain by it. Their weights and names stay."""
    faster = {nn.Conv2d: WinogradConv2d, nn.Conv3d: WinogradConv3d}
    conv: Any
    for conv in net.modules():
        if (
            type(conv) in faster
            and conv.kernel_size[-2:] == (3, 3)
            and conv.padding == tuple(size // 2 for size in conv.kernel_size)
            and {*conv.stride, *conv.dilation, conv.groups} == {1}
            and conv.padding_mode == "zeros"
            and conv.weight[..., 0, 0].numel() >= LEAST_PRODUCTS
        ):
            conv.__class__ = faster[type(conv)]


class _Winograd:
    weight: Tensor
    bias: Tensor | None
    _frozen: tuple[object, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        tiles = x[0, 0, ..., ::TILE, ::TILE].numel()
        in_float32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (x.is_cpu and in_float32 and len(x) * tiles >= LEAST_TILES):
            return super().forward(x)  # type: ignore[misc]
        clips = (x if x.ndim == 5 else x[:, :, None]).movedim(1, -1)
        filters = self._filters()
        blocks = [_convolve(b, filters) for b in clips.split(max(1, BLOCK_TILES // tiles))]
        y = torch.cat(blocks) if len(blocks) > 1 else blocks[0]
        y = (y.contiguous() if self.bias is None else y + self.bias).movedim(-1, 1)
        return y if x.ndim == 5 else y[:, :, 0]

    def _filters(self) -> Tensor:
        if self.weight.requires_grad:
            return _mapped(self.weight)
        state = self.weight.data_ptr(), self.weight._version
        if self._frozen is None or self._frozen[0] != state:
            with torch.inference_mode(False):
                self._frozen = state, _mapped(self.weight)
        return self._frozen[1]


class WinogradConv2d(_Winograd, nn.Conv2d):
    pass


class WinogradConv3d(_Winograd, nn.Conv3d):
    pass


def _mapped(weight: Tensor) -> Tensor:
    """The filters of a convolution in time that has a group for each of the 36 points."""
    taps = (weight if weight.ndim == 5 else weight[:, :, None]).permute(3, 4, 0, 2, 1)
    points = FILTER_MAP @ taps.reshape(9, -1)
    return points.view(-1, taps.shape[3], 1, taps.shape[4]).movedim(-1, 1)


def _convolve(clips: Tensor, filters: Tensor) -> Tensor:
    """(N, T, H, W, channels out) from (N, T, H, W, channels in)."""
    count, frames, height, width, channels = clips.shape
    padded = F.pad(clips, (0, 0, 1, 1 + -width % TILE, 1, 1 + -height % TILE))
    tiles = padded.unfold(2, SPAN, TILE).unfold(3, SPAN, TILE).movedim(4, -1)
    rows, columns = tiles.shape[2:4]
    points = _apply(TILE_MAP, tiles.reshape(-1, POINTS, channels))
    points = points.view(count, frames, rows * columns, -1).movedim(-1, 1)
    products = F.conv2d(points, filters, padding=(filters.shape[2] // 2, 0), groups=POINTS)
    y = _apply(OUTPUT_MAP, products.movedim(1, -1).reshape(-1, POINTS, len(filters) // POINTS))
    y = y.view(count, frames, rows, columns, TILE, TILE, -1).transpose(3, 4)
    return y.reshape(count, frames, rows * TILE, columns * TILE, -1)[:, :, :height, :width]


def _apply(matrix: Tensor, tiles: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(tiles), -1, -1), tiles)
