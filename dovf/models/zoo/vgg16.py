"""VGG16 (Simonyan and Zisserman, 2015), with Caffe's layer names."""

from torch import Tensor, nn

from dovf.models.pixels import Pixels
from dovf.models.zoo.trunk import Trunk, dense, layer

# torchvision's scaling, which the PyTorch checkpoints of this network use, on a 0..255 scale.
COLOUR = Pixels(mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375))
FLOW = Pixels(mean=(127.5,), std=(57.63,))

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convs


class VGG16(Trunk):
    """VGG16 for images (N, C, H, W); the papers use 224×224.

    Args:
        num_classes: Outputs of `fc8`; 0 leaves it out.
        in_chans: 3 for a frame, 20 for ten flow fields.
        drop_rate: Dropout after `fc6` and after `fc7`.
    """

    num_features = 512
    head_hidden_size = 4096

    def __init__(
        self, *, num_classes: int = 1000, in_chans: int = 3, drop_rate: float = 0.5
    ) -> None:
        super().__init__()
        self.pixels = COLOUR if in_chans == 3 else FLOW
        self.pretrained_cfg = {
            "input_size": (in_chans, 224, 224),
            "first_conv": "conv1_1.conv",
            "classifier": "fc8",
        }
        channels = in_chans
        for stage, (width, convs) in enumerate(STAGES, start=1):
            for index in range(1, convs + 1):
                conv = nn.Conv2d(channels, width, 3, padding=1)
                # Under PyTorch's default, the signal dies out over thirteen layers.
                nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
                self.add_module(f"conv{stage}_{index}", layer(conv=conv, relu=nn.ReLU(True)))
                channels = width
            self.add_module(f"pool{stage}", nn.MaxPool2d(2))
        self.trunk = [name for name, _ in self.named_children()]
        self.resize = nn.AdaptiveAvgPool2d(7)  # Does nothing at 224×224; lets other sizes in.
        self.fc6 = dense(channels * 7 * 7, 4096)
        self.fc7 = dense(4096, 4096)
        self.dropout = nn.Dropout(drop_rate)
        self.reset_classifier(num_classes)

    def embed(self, x: Tensor) -> Tensor:
        x = self.dropout(self.fc6(self.resize(x).flatten(1)))
        return self.dropout(self.fc7(x))
