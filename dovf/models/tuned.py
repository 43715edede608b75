"""The device's share of a `Network` extractor."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.extractor import Cells
from dovf.models.backbone import Backbone
from dovf.models.blueprint import channels_last
from dovf.models.cells import centres
from dovf.models.folding import fold_batch_norms
from dovf.models.layers import Maps, read_layers, read_snippets, resolve_layers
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
        self.blueprint, self.maps = backbone.blueprint, maps
        self.view, self.side = view, side
        self.net = deepcopy(backbone.net).cpu().eval().requires_grad_(False)
        self.outputs = resolve_layers(self.net, layers)
        self.layers = list(dict.fromkeys(self.outputs.values()))
        spec = self.blueprint.input
        blank = torch.zeros(1, spec.steps, frame[1], frame[0], 2 if spec.is_flow else 3)
        example = self._viewed(blank)
        self._cost = len(example) * example.shape[2:].numel() / 224**2
        try:
            fold_batch_norms(self.net, example[:1], keep=self.layers)
            read_layers(self.net, example[:1], self.layers, maps)
        except (AssertionError, RuntimeError) as error:
            raise InputError(
                f"{self.blueprint.name} cannot take frames of size {side}: "
                f"{str(error).splitlines()[0].rstrip('.')}."
            ) from error
        for parameter in self.net.parameters():
            parameter.data = channels_last(parameter.data)

    def forward(self, snippets: Tensor) -> dict[str, Tensor | Cells]:
        """Features (N, D) or cells by layer, of uint8 snippets (N, steps, H, W, channels)."""
        most = BATCH_ON_CPU if snippets.is_cpu else BATCH_ELSEWHERE
        groups = snippets.split(max(1, int(most / self._cost)))
        read = read_snippets(self.net, groups, self._viewed, self.layers, self.maps)
        frame = snippets.shape[3], snippets.shape[2]
        return {
            output: read[layer] if read[layer].ndim == 2 else self._placed(read[layer], frame)
            for output, layer in self.outputs.items()
        }

    def _viewed(self, snippets: Tensor) -> Tensor:
        return self.blueprint.viewed(snippets, self.view, self.side)

    def _placed(self, grids: Tensor, frame: Size) -> Cells:
        """Grids (N, crops, time, height, width, D), with the place of each cell in the frame."""
        crops = views.crops(self.view, frame, self.side)
        positions = centres(crops, frame, *grids.shape[3:5])
        return Cells(grids.transpose(1, 2).flatten(2, 4), positions)
