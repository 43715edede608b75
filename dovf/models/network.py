"""Local features from the layers of a network."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dovf.errors import InputError, require_positive
from dovf.extractor import Chunk, Extractor
from dovf.models.backbone import Backbone
from dovf.models.folding import fold_batch_norms
from dovf.models.layers import Maps, check_layers, read_layers
from dovf.video import Video, snippet_indices, views
from dovf.video.gathering import Request
from dovf.video.reader import Size
from dovf.video.sampling import Amount

SNIPPETS_PER_CHUNK = 32
# A CPU is fastest while a batch's activations stay in its cache.
IMAGES_PER_BATCH = {"cpu": 10, "other": 320}


@dataclass
class Network(Extractor):
    """A frozen network's layers on sampled frames, averaged over the crops of each.

    Args:
        backbone: A timm model.
        weights: `pretrained`, `random`, or a weights file that dovf wrote.
        layers: `pooled` (the classifier's input), `logits`, `prob`, or names of submodules.
        samples: `25` frames a video, `2/s`, `every 8` or `all`.
        view: `centre` crop, `ten_crop` (corners, centre and their mirrors), or the `whole` frame.
        size: Side of a crop. The whole frame keeps its shape, at about `size`² pixels.
        resize: What frames are resized to before cropping: a short side, or [width, height].
            By default the short side is 8/7 of `size`.
        maps: Whether a layer's map or tokens are reduced to their `mean`, or kept and `flatten`ed.
    """

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    weights: str = "pretrained"
    layers: list[str] = field(default_factory=lambda: ["pooled"])
    samples: int | str = 25
    view: views.View = "centre"
    size: int = 224
    resize: int | list[int] | None = None
    maps: Maps = "mean"

    def __post_init__(self) -> None:
        require_positive(size=self.size)
        Amount.parse(self.samples)
        if isinstance(self.resize, list) and len(self.resize) != 2:
            raise InputError(f"resize must be a short side or [width, height], not {self.resize}.")
        if self.view != "whole" and self.resize is not None and np.min(self.resize) < self.size:
            raise InputError(f"Crops of size {self.size} do not fit in resize {self.resize}.")
        if self.view == "whole" and self.maps == "flatten" and not isinstance(self.resize, list):
            raise InputError("Flattened maps of the whole frame need resize: [width, height].")

    @cached_property
    def loaded(self) -> Backbone:
        if self.weights in ("pretrained", "random"):
            return Backbone.named(self.backbone, pretrained=self.weights == "pretrained")
        return Backbone.read(Path(self.weights).expanduser())

    @property
    def outputs(self) -> list[str]:
        return self.layers

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        del identity["init_args"]["layers"]
        loaded = {"backbone": self.loaded.blueprint.name, "weights": self.loaded.digest()}
        identity["init_args"] |= loaded
        return identity

    def most_rows(self) -> int | None:
        return Amount.parse(self.samples).count

    def save_weights(self, path: Path) -> None:
        self.loaded.write(path)

    def load_weights(self, path: Path) -> None:
        self.loaded = Backbone.read(path)

    def request(self, video: Video) -> Request:
        snippets, size = snippet_indices(video.times, self.samples), self.frame_size(video.size)
        batches = np.split(snippets, range(SNIPPETS_PER_CHUNK, len(snippets), SNIPPETS_PER_CHUNK))
        return Request(batches, lambda frame: views.resize(frame.rgb(), size))

    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        return Chunk({"snippets": pictures}, video.times[batch].mean(axis=1))

    def module(self) -> nn.Module:
        return TunedNetwork(self)

    def frame_size(self, size: Size) -> Size:
        """What frames of `size` are resized to."""
        if isinstance(self.resize, list):
            return self.resize[0], self.resize[1]
        if self.view != "whole" or self.resize:
            return views.with_short_side(size, self.resize or round(self.size * 8 / 7))
        net: Any = self.loaded.net
        if getattr(net, "dynamic_img_size", False):
            return views.with_area(size, self.size, net.patch_embed.patch_size[0])
        if net.pretrained_cfg.get("fixed_input_size"):
            return self.size, self.size
        return views.with_area(size, self.size)


class TunedNetwork(nn.Module):
    """The device's share of a `Network`: crops, scaling and a folded, channels-last copy."""

    def __init__(self, settings: Network) -> None:
        super().__init__()
        self.settings, self.pixels = settings, settings.loaded.blueprint.pixels
        self.net = deepcopy(settings.loaded.net).requires_grad_(False)
        check_layers(self.net, settings.layers)
        width, height = settings.frame_size((320, 240))
        example = self._images(torch.zeros(1, 1, height, width, 3, dtype=torch.uint8))[:1]
        try:
            fold_batch_norms(self.net, example, keep=settings.layers)
            read_layers(self.net, example, settings.layers, settings.maps)
        except (AssertionError, RuntimeError) as error:
            raise InputError(
                f"{settings.loaded.blueprint.name} cannot take frames of size {settings.size}: "
                f"{str(error).splitlines()[0].rstrip('.')}."
            ) from error
        for parameter in self.net.parameters():
            parameter.data = channels_last(parameter.data)

    def forward(self, snippets: Tensor) -> dict[str, Tensor]:
        """Features (N, D) by layer, of uint8 snippets (N, frames, H, W, channels)."""
        layers, maps = self.settings.layers, self.settings.maps
        most = IMAGES_PER_BATCH["cpu" if snippets.is_cpu else "other"]
        n_crops = 10 if self.settings.view == "ten_crop" else 1
        groups = [
            read_layers(self.net, self._images(group), layers, maps)
            for group in snippets.split(most // n_crops)
        ]
        return {
            layer: torch.cat([rows[layer].unflatten(0, (n_crops, -1)).mean(0) for rows in groups])
            for layer in layers
        }

    def _images(self, snippets: Tensor) -> Tensor:
        """Network input (crops × N, C, h, w)."""
        size = (snippets.shape[3], snippets.shape[2])
        cut = []
        for crop in views.crops(self.settings.view, size, self.settings.size):
            part = snippets.narrow(2, crop.top, crop.height).narrow(3, crop.left, crop.width)
            cut.append(part.flip(3) if crop.mirrored else part)
        return channels_last(self.pixels.normalise(torch.cat(cut).movedim(-1, 2).flatten(1, 2)))


def channels_last(tensor: Tensor) -> Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=layouts.get(tensor.ndim, torch.contiguous_format))
