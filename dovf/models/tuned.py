"""The device's share of a `Network` extractor."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.models.backbone import Backbone
from dovf.models.blueprint import channels_last
from dovf.models.folding import fold_batch_norms
from dovf.models.layers import Maps, check_layers, read_layers
from dovf.video import views
from dovf.video.reader import Size

# In 224 × 224 images. A CPU is fastest while a batch's activations stay in its cache.
BATCH_ON_CPU, BATCH_ELSEWHERE = 10, 320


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
        self.blueprint, self.layers, self.maps = backbone.blueprint, layers, maps
        self.view, self.side = view, side
        self.net = deepcopy(backbone.net).cpu().eval().requires_grad_(False)
        check_layers(self.net, layers)
        spec = self.blueprint.input
        blank = torch.zeros(1, spec.steps, frame[1], frame[0], 2 if spec.is_flow else 3)
        example = self.blueprint.viewed(blank, view, side)
        self.n_crops = len(example)
        self._cost = self.n_crops * example.shape[2:].numel() / 224**2
        try:
            fold_batch_norms(self.net, example[:1], keep=layers)
            read_layers(self.net, example[:1], layers, maps)
        except (AssertionError, RuntimeError) as error:
            raise InputError(
                f"{self.blueprint.name} cannot take frames of size {side}: "
                f"{str(error).splitlines()[0].rstrip('.')}."
            ) from error
        for parameter in self.net.parameters():
            parameter.data = channels_last(parameter.data)

    def forward(self, snippets: Tensor) -> dict[str, Tensor]:
        """Features (N, D) by layer, of uint8 snippets (N, steps, H, W, channels)."""
        most = BATCH_ON_CPU if snippets.is_cpu else BATCH_ELSEWHERE
        groups = [
            read_layers(
                self.net, self.blueprint.viewed(group, self.view, self.side), self.layers, self.maps
            )
            for group in snippets.split(max(1, int(most / self._cost)))
        ]
        return {
            layer: torch.cat(
                [rows[layer].unflatten(0, (self.n_crops, -1)).mean(0) for rows in groups]
            )
            for layer in self.layers
        }
