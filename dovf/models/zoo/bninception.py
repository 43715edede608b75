"""BN-Inception (Ioffe and Szegedy, 2015), with the layer names of TSN and DOVF."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dovf.models.pixels import Pixels
from dovf.models.zoo.trunk import Trunk, layer

COLOUR = Pixels(mean=(104.0, 117.0, 128.0), std=(1.0, 1.0, 1.0), bgr=True)
FLOW = Pixels(mean=(128.0,), std=(1.0,))


class Widths(NamedTuple):
    """The channels of a block's four branches. A block without a 1×1 branch halves the map."""

    point: int
    single: tuple[int, int]
    double: tuple[int, int, int]
    pooled: int
    max_pool: bool = False


BLOCKS = {
    "inception_3a": Widths(64, (64, 64), (64, 96, 96), 32),
    "inception_3b": Widths(64, (64, 96), (64, 96, 96), 64),
    "inception_3c": Widths(0, (128, 160), (64, 96, 96), 0),
    "inception_4a": Widths(224, (64, 96), (96, 128, 128), 128),
    "inception_4b": Widths(192, (96, 128), (96, 128, 128), 128),
    "inception_4c": Widths(160, (128, 160), (128, 160, 160), 128),
    "inception_4d": Widths(96, (128, 192), (160, 192, 192), 128),
    "inception_4e": Widths(0, (128, 192), (192, 256, 256), 0),
    "inception_5a": Widths(352, (192, 320), (160, 224, 224), 128),
    "inception_5b": Widths(352, (192, 320), (192, 224, 224), 128, max_pool=True),
}


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2)
    return layer(conv=conv, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU(inplace=True))


def _halve() -> nn.MaxPool2d:
    return nn.MaxPool2d(3, stride=2, ceil_mode=True)


class Inception(nn.Module):
    """Parallel branches, joined along the channels."""

    def __init__(self, inputs: int, widths: Widths) -> None:
        super().__init__()
        point, single, double, pooled, max_pool = widths
        stride = 1 if point else 2
        self.outputs = point + single[-1] + double[-1] + (pooled or inputs)
        self.branches: list[list[str]] = []

        if point:
            self._branch({"1x1": _conv(inputs, point, 1)})
        self._branch(
            {
                "3x3_reduce": _conv(inputs, single[0], 1),
                "3x3": _conv(single[0], single[1], 3, stride),
            }
        )
        self._branch(
            {
                "double_3x3_reduce": _conv(inputs, double[0], 1),
                "double_3x3_1": _conv(double[0], double[1], 3),
                "double_3x3_2": _conv(double[1], double[2], 3, stride),
            }
        )
        if point:
            pool = (nn.MaxPool2d if max_pool else nn.AvgPool2d)(3, stride=1, padding=1)
            self._branch({"pool": pool, "pool_proj": _conv(inputs, pooled, 1)})
        else:
            # On a map with an odd side, Caffe's pool comes out a cell smaller than the convs.
            # Zeros make up for it, and change no maximum, since the map follows a ReLU.
            self._branch({"pad": nn.ZeroPad2d((0, 1, 0, 1)), "pool": _halve()})

    def _branch(self, layers: dict[str, nn.Module]) -> None:
        self.branches.append(list(layers))
        for name, module in layers.items():
            self.add_module(name, module)

    def forward(self, x: Tensor) -> Tensor:
        outputs = []
        for branch in self.branches:
            y = x
            for name in branch:
                y = getattr(self, name)(y)
            outputs.append(y)
        return torch.cat(outputs, dim=1)


class BNInception(Trunk):
    """BN-Inception for images (N, C, H, W); the papers use 224×224.

    Args:
        num_classes: Outputs of `fc-action`; 0 leaves it out.
        in_chans: 3 for a frame, 10 for five flow fields.
        drop_rate: Dropout before the classifier.
    """

    num_features = head_hidden_size = 1024
    classifier_std = 0.001

    def __init__(
        self, *, num_classes: int = 1000, in_chans: int = 3, drop_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.pixels = COLOUR if in_chans == 3 else FLOW
        self.pretrained_cfg = {
            "input_size": (in_chans, 224, 224),
            "first_conv": "conv1_7x7_s2.conv",
            "classifier": "fc-action",
        }
        self.conv1_7x7_s2 = _conv(in_chans, 64, 7, stride=2)
        self.pool1_3x3_s2 = _halve()
        self.conv2_3x3_reduce = _conv(64, 64, 1)
        self.conv2_3x3 = _conv(64, 192, 3)
        self.pool2_3x3_s2 = _halve()
        channels = 192
        for name, widths in BLOCKS.items():
            block = Inception(channels, widths)
            self.add_module(name, block)
            channels = block.outputs
        self.trunk = [name for name, _ in self.named_children()]
        self.global_pool = layer(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())
        self.dropout = nn.Dropout(drop_rate)
        self.reset_classifier(num_classes)

    def embed(self, x: Tensor) -> Tensor:
        return self.dropout(self.global_pool(x))
