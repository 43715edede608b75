"""The device's share of a `Network` extractor."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.extractor import Cells
from dovf.models.backbone import Backbone
from dovf.models.blueprint import channels_last
from dovf.models.cells import centres
from dovf.models.folding import fold_batch_norms
from dovf.models.guidance import MOTION_CHANNELS
from dovf.models.layers import Maps, read_snippets, resolve_layers
from dovf.models.staging import stage
from dovf.models.viewing import Viewing
from dovf.models.winograd import use_winograd
from dovf.video import views
from dovf.video.reader import Size

# In 224 × 224 images. A CPU is fastest while a batch's activations stay in its cache.
BATCH_ON_CPU, BATCH_ELSEWHERE = 20, 320


class TunedNetwork(nn.Module):
    """Crops and scales snippets, and reads the layers of a folded, channels-last copy.

    Args:
        frame: A typical size of the frames to come, to try the network on.
    """

    def __init__(
        self,
        backbone: Backbone,
        layers: list[str],
        maps: Maps,
        view: views.View,
        side: int,
        frame: Size,
    ) -> None:
        super().__init__()
        self.blueprint, self.maps = backbone.blueprint, maps
        self.viewing = Viewing(self.blueprint, view, side)
        self.net = deepcopy(backbone.net).cpu().eval().requires_grad_(False)
        self.outputs = resolve_layers(self.net, layers)
        self.layers = list(dict.fromkeys(self.outputs.values()))
        spec = self.blueprint.input
        blank = torch.zeros(
            1, spec.steps, frame[1], frame[0], 2 if spec.is_flow else 3 + MOTION_CHANNELS
        )
        example = self.viewing.images(blank)
        self._cost = len(example) * example.shape[2:].numel() / 224**2
        # One crop tries the network as well as ten would.
        crop = replace(self.viewing, view="whole" if view == "whole" else "centre")
        try:
            fold_batch_norms(self.net, crop.images(blank), keep=self.layers)
            read_snippets(self.net, [blank], crop, self.layers, maps)
            if view == "ten_crop_pooled":
                self.viewing.require_maps(self.net, self.net.forward_features(crop.images(blank)))
        except (AssertionError, RuntimeError) as error:
            own = self.net.pretrained_cfg.get("input_size", [side])[-1]
            hint = "" if own == side else f"; set size to its own, {own}"
            raise InputError(
                f"{self.blueprint.name} cannot take frames of size {side}: "
                f"{str(error).splitlines()[0].rstrip('.')}{hint}."
            ) from error
        for parameter in self.net.parameters():
            parameter.data = channels_last(parameter.data)
        use_winograd(self.net)

    def halve(self, dtype: torch.dtype) -> None:
        """Convert once the weights that autocast would convert for every batch."""
        for module in self.net.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d | nn.Linear):
                module.to(dtype)

    def forward(
        self, snippets: Tensor, picks: Tensor | None = None, size: Tensor | None = None
    ) -> dict[str, Tensor | Cells]:
        """Features (N, D) or cells by layer, of uint8 snippets (N, steps, H, W, channels).

        With `picks` and `size`, the snippets are still to be made; see `stage`.
        """
        if picks is not None and size is not None:
            snippets = stage(self.blueprint.input, snippets, picks, tuple(size.tolist()))
        most = BATCH_ON_CPU if snippets.is_cpu else BATCH_ELSEWHERE
        groups = snippets.tensor_split(-(-len(snippets) // max(1, int(most / self._cost))))
        read = read_snippets(self.net, groups, self.viewing, self.layers, self.maps)
        frame = snippets.shape[3], snippets.shape[2]
        return {
            output: read[layer] if read[layer].ndim == 2 else self._placed(read[layer], frame)
            for output, layer in self.outputs.items()
        }

    def _placed(self, grids: Tensor, frame: Size) -> Cells:
        """Grids (N, crops, time, height, width, D), with the place of each cell in the frame."""
        crops = views.crops(self.viewing.view, frame, self.viewing.side)
        positions = centres(crops, frame, *grids.shape[3:5])
        return Cells(grids.transpose(1, 2).flatten(2, 4), positions)
