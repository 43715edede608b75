"""Showing snippets to a network as a view says."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.models.blueprint import Blueprint
from dovf.models.cells import is_nhwc
from dovf.video import views
from dovf.video.reader import Size


@dataclass(frozen=True)
class Viewing:
    """`side` is that of a crop."""

    blueprint: Blueprint
    view: views.View
    side: int

    def images(self, snippets: Tensor) -> Tensor:
        """The network's input for every pass: passes × N images, a pass's images together."""
        passes = views.passes(self.view, (snippets.shape[3], snippets.shape[2]), self.side)
        return self.blueprint.images(self._cut(snippets[..., :3], passes))

    def motion(self, snippets: Tensor) -> Tensor:
        """The channels that follow the colours, for every crop: (crops × N, channels, h, w)."""
        crops = views.crops(self.view, (snippets.shape[3], snippets.shape[2]), self.side)
        return self._cut(snippets[:, 0, ..., 3:], crops).movedim(-1, 1)

    def _cut(self, snippets: Tensor, crops: list[views.Crop]) -> Tensor:
        return torch.cat([self.blueprint.input.cut(snippets, crop) for crop in crops])

    def require_maps(self, net: nn.Module, output: Tensor) -> None:
        if output.ndim < 4 or is_nhwc(net):
            raise InputError(
                f"The view {self.view} needs the maps of a convolutional network; use ten_crop."
            )

    def of_crops(self, net: nn.Module, output: Tensor, images: Tensor) -> Tensor:
        """A layer's output for every crop, given that for `images`."""
        frame = images.shape[-1], images.shape[-2]
        if self.view != "ten_crop_pooled" or len(output) != len(images):
            return output
        self.require_maps(net, output)
        halves, crops = output.chunk(2), views.crops(self.view, frame, self.side)
        return torch.cat([_window(halves[crop.mirrored], crop, frame) for crop in crops])


def _window(maps: Tensor, crop: views.Crop, frame: Size) -> Tensor:
    """The cells that lie nearest to a crop."""
    left = frame[0] - crop.left - crop.width if crop.mirrored else crop.left
    for axis, start, length in (-1, left, frame[0]), (-2, crop.top, frame[1]):
        cells = max(1, round(crop.width * maps.shape[axis] / length))
        room = (maps.shape[axis] - cells) / max(1, length - crop.width)
        maps = maps.narrow(axis, round(start * room), cells)
    return maps
