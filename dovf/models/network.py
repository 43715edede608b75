"""Local features from the layers of a network."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch import nn

from dovf.data.flow_fields import FlowCache, compute_fields
from dovf.errors import InputError, require_positive
from dovf.extractor import Chunk, Extractor
from dovf.models.backbone import Backbone
from dovf.models.guidance import GUIDED_LAYERS, guided_request, guided_snippets
from dovf.models.layers import Maps
from dovf.models.tuned import TunedNetwork
from dovf.store import FeatureStore, VideoFile
from dovf.video import Reader, Video, views
from dovf.video.gathering import Request
from dovf.video.reader import Size
from dovf.video.sampling import Amount, as_rate

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
SNIPPETS_PER_CHUNK = 32
TYPICAL_FRAME = (320, 240)
MOST_SHRINKING_ON_GPU = 4
"""In area. A larger frame costs a worker more to send than to shrink."""


@dataclass
class Network(Extractor):
    """A frozen network's layers on sampled snippets, averaged over the crops of each.

    The weights say what a snippet is: a frame, a stack of flow or differences, or a clip.

    Args:
        backbone: A timm model, or one of dovf's networks. By default that of the weights file,
            or DINOv2-S.
        weights: `pretrained`, `random`, a file that dovf wrote, or a published file or URL with
            its `layout`. A file says for itself which backbone it is for. `{split}` stands for
            the split's number.
        layers: `pooled` (the classifier's input), `logits`, `prob`, names of submodules, or
            `L-1` to `L-5`, which count from the top. `moving` is the mean of the last map's cells,
            each weighted by its motion; `directions` is that for up, down and sideways.
        samples: `25` snippets a video, `2/s`, `every 8` or `all`.
        view: `centre`, `five_crop` (and the corners), `ten_crop` (and their mirrors), or `whole`.
            `ten_crop_pooled` approximates `ten_crop` from the maps of the frame and its mirror.
            `follow` is a square around whatever moves. It ignores `resize`, and the positions of
            its `cells` are within that square.
        size: Side of a crop; by default the network's own. The whole frame keeps its shape, at
            about `size`² pixels if that is given.
        resize: What frames are resized to before cropping: a short side, or [width, height]. By
            default the network's own, or a short side of 8/7 of `size` if that is given.
        maps: Whether a layer's map or tokens are reduced to their `mean`, `flatten`ed into one row,
            or kept as `cells`, a row for each cell of each crop. To be flattened, the whole frame
            is made 4:3.
        layout: The project whose format a published file is in.
        options: Keywords of the backbone's constructor.
    """

    backbone: str | None = None
    weights: str = "pretrained"
    layers: list[str] = field(default_factory=lambda: ["pooled"])
    samples: int | str = 25
    view: views.View | Literal["follow"] = "centre"
    size: int | None = None
    resize: int | list[int] | None = None
    maps: Maps = "mean"
    layout: str | None = None
    options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        require_positive(size=self.size)
        Amount.parse(self.samples)
        self._flow_cache: FlowCache | None = None
        self._staged = False

    @cached_property
    def loaded(self) -> Backbone:
        return Backbone.load(
            self.backbone, self.weights, self.layout, self.options, default=DEFAULT_BACKBONE
        )

    def with_backbone(self, backbone: Backbone, **changes: Any) -> "Network":
        """These settings on a network that is already in memory."""
        network = replace(self, **changes)
        network.loaded = backbone
        return network

    @property
    def outputs(self) -> list[str]:
        return self.layers

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        for key in ("layers", "layout", "options"):
            del identity["init_args"][key]
        loaded = {"backbone": self.loaded.blueprint.name, "weights": self.loaded.digest()}
        identity["init_args"] |= loaded
        return identity

    def with_outputs(self, outputs: list[str]) -> "Network":
        return self.with_backbone(self.loaded, layers=outputs)

    def for_long_videos(self, clip_seconds: float) -> "Network":
        return self.with_backbone(self.loaded, samples=as_rate(self.samples, clip_seconds))

    def most_rows(self) -> int | None:
        # How many cells a snippet has depends on the layer, and may on the video's shape.
        return None if self.maps == "cells" else Amount.parse(self.samples).count

    @property
    def varies_by_split(self) -> bool:
        return "{split}" in f"{self.weights}{self.layout}"

    def for_split(self, number: int | None) -> "Network":
        if not self.varies_by_split:
            return self
        if number is None:
            raise InputError(f"The weights {self.weights} depend on the split; pass --split.")
        layout = self.layout and self.layout.replace("{split}", str(number))
        return replace(self, weights=self.weights.replace("{split}", str(number)), layout=layout)

    def has_seen(self, video: VideoFile) -> bool:
        return video in self.loaded.blueprint.history

    def cache_in(self, store: FeatureStore, reader: Reader) -> None:
        spec = self.loaded.blueprint.input
        self._flow_cache = FlowCache(store, spec, reader) if spec.is_flow else None

    def expect_gpu(self, on_gpu: bool) -> None:
        spec = self.loaded.blueprint.input
        has_gpu_flow = spec.flow == "tvl1" and not spec.warped
        self._staged = on_gpu and (has_gpu_flow if spec.is_flow else not self._is_guided)

    def save_weights(self, path: Path) -> None:
        self.loaded.write(path)

    def load_weights(self, path: Path) -> None:
        self.loaded = Backbone.read(path)

    def request(self, video: Video) -> Request:
        spec, size = self.loaded.blueprint.input, self._frame_size(video.size)
        snippets = spec.spread(video.times, self.samples)
        if spec.is_flow:
            # The frame that each field leads from, and the one that it leads to.
            snippets = np.stack([snippets, np.minimum(snippets + 1, len(video) - 1)], axis=-1)
        batches = np.split(snippets, range(SNIPPETS_PER_CHUNK, len(snippets), SNIPPETS_PER_CHUNK))
        if self._is_guided:
            return guided_request(video, batches, size, self.view == "follow")
        if spec.is_flow:
            return Request(batches, lambda frame: spec.picture(frame, video.size))
        if self._staged and math.prod(video.size) <= MOST_SHRINKING_ON_GPU * math.prod(size):
            size = video.size
        return Request(batches, lambda frame: views.resize(frame.rgb(), size))

    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        arrays = {"snippets": pictures}
        if self._is_guided:
            snippets = guided_snippets(
                pictures, self._frame_size(video.size), self.view == "follow"
            )
            arrays, batch = {"snippets": snippets}, batch[:, :-2]
        elif self._staged:
            _, firsts, picks = np.unique(batch, return_index=True, return_inverse=True)
            frames = pictures.reshape(-1, *pictures.shape[batch.ndim :])[firsts]
            size = np.array(self._frame_size(video.size))
            arrays = {"snippets": frames, "picks": picks.reshape(batch.shape), "size": size}
        elif self.loaded.blueprint.input.is_flow:
            arrays = {"snippets": self._flow_snippets(video, batch, pictures)}
        times = video.times[batch].reshape(len(batch), -1)
        return Chunk(arrays, times.mean(1), frame_times=times)

    def module(self) -> nn.Module:
        side = self.size or self.loaded.blueprint.input.size
        if self._is_guided and self.loaded.blueprint.input.is_flow:
            raise InputError(
                "A flow network has no view follow and no layers moving or directions; "
                "set its view and layers, to centre and pooled for example."
            )
        view = "whole" if self.view == "follow" else self.view
        if view != "whole" or self.resize:
            views.check_resize(self._resize(), 1 if view == "whole" else side)
        frame = self._frame_size(TYPICAL_FRAME)
        return TunedNetwork(self.loaded, self.layers, self.maps, view, side, frame)

    @property
    def _is_guided(self) -> bool:
        return self.view == "follow" or any(layer in GUIDED_LAYERS for layer in self.layers)

    def _flow_snippets(self, video: Video, pairs: np.ndarray, greys: np.ndarray) -> np.ndarray:
        spec, cache, numbers = self.loaded.blueprint.input, self._flow_cache, pairs[..., 0]
        wanted = np.unique(numbers).tolist()
        fields = cache.read(video.path, wanted) if cache else {}
        grey = dict(zip(pairs.ravel().tolist(), greys.reshape(-1, *greys.shape[-2:]), strict=True))
        fresh = compute_fields(spec, [number for number in wanted if number not in fields], grey)
        if cache:
            cache.write(video.path, fresh)
        size = self._frame_size(video.size)
        fields = {number: views.resize(flow, size) for number, flow in (fields | fresh).items()}
        return np.array([[fields[number] for number in snippet] for snippet in numbers])

    def _resize(self) -> int | list[int]:
        own = self.loaded.blueprint.input.resize
        return self.resize or (round(self.size * 8 / 7) if self.size else own)

    def _frame_size(self, size: Size) -> Size:
        """What frames of `size` are resized to."""
        net, side = self.loaded.net, self.size or self.loaded.blueprint.input.size
        patch = net.patch_embed.patch_size[0] if getattr(net, "dynamic_img_size", False) else None
        if self.view == "follow":
            return views.with_area((1, 1), side, patch or 1)
        if self.view == "whole" and self.maps == "flatten":
            size = TYPICAL_FRAME  # One shape, so that every video's rows have one length.
        if self.view != "whole" or self.resize:
            return views.resized(size, self._resize())
        if patch:
            return views.with_area(size, side, patch)
        if net.pretrained_cfg.get("fixed_input_size") or hasattr(net, "frames"):
            return side, side
        return views.with_area(size, side) if self.size else views.resized(size, self._resize())
