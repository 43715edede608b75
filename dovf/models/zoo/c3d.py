"""C3D (Tran et al., 2015), and the networks of its architecture search."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Literal

from torch import Tensor, nn

from dovf.errors import InputError
from dovf.models.pixels import Pixels
from dovf.models.zoo.trunk import Trunk, dense, layer

# One mean a colour stands in for the original's mean clip.
COLOUR = Pixels(mean=(90.0, 98.0, 102.0), std=(1.0, 1.0, 1.0), bgr=True)
FLOW = Pixels(mean=(128.0,), std=(1.0,))
# He's initialisation expects input of about unit variance, in any number of channels.
UNIT = Pixels(mean=(128.0,), std=(64.0,))


class C3DNet(Trunk):
    """C3D for clips (N, C, frames, size, size). The defaults give the Sports-1M network.

    Stage `k` is the convs `conv<k>a`, `conv<k>b`, ... and `pool<k>`, which halves height, width
    and, after the first stage, time.

    Args:
        num_classes: Outputs of `fc8`; 0 leaves it out.
        in_chans: Channels of one frame.
        drop_rate: Dropout after `fc6` and after `fc7`.
        widths: Channels of each stage. Its length is the number of stages.
        convs: Convs in each stage.
        depths: Frames that a kernel spans: an odd number for all stages, or one for each.
        size: Side of the crop.
        frames: Length of the clip.
        hidden: Width of `fc6` and `fc7`.
        pool5: "ceil" rounds the last window up, as Caffe does. "pad" pads the map, as the PyTorch
            ports do: on 7×7 both give 4×4, but from windows that lie one cell apart.
        batch_norm: Whether batch normalisation follows each conv.
        init: "paper" for its fixed Gaussians, or "he", which suits any widths.
    """

    def __init__(
        self,
        *,
        num_classes: int = 487,
        in_chans: int = 3,
        drop_rate: float = 0.5,
        widths: Sequence[int] = (64, 128, 256, 512, 512),
        convs: int | Sequence[int] = (1, 1, 2, 2, 2),
        depths: int | Sequence[int] = 3,
        size: int = 112,
        frames: int = 16,
        hidden: int = 4096,
        pool5: Literal["ceil", "pad"] = "ceil",
        batch_norm: bool = False,
        init: Literal["paper", "he"] = "paper",
    ) -> None:
        super().__init__()
        convs, depths = _each("convs", convs, len(widths)), _each("depths", depths, len(widths))
        if not widths or min(*widths, *convs, *depths, size, frames, hidden) < 1:
            raise InputError("C3D's widths, convs, depths, size, frames and hidden must be over 0.")
        if any(depth % 2 == 0 for depth in depths):
            raise InputError(f"C3D's depths must be odd, not {list(depths)}.")
        if pool5 not in ("ceil", "pad"):
            raise InputError(f"C3D's pool5 must be 'ceil' or 'pad', not {pool5!r}.")
        if init not in ("paper", "he"):
            raise InputError(f"C3D's init must be 'paper' or 'he', not {init!r}.")

        self.frames = frames
        self.num_features, self.head_hidden_size = widths[-1], hidden
        self.pixels = UNIT if init == "he" else COLOUR if in_chans == 3 else FLOW
        self.pretrained_cfg = {
            "input_size": (in_chans, size, size),
            "first_conv": "conv1a.conv",
            "classifier": "fc8",
        }
        channels = in_chans
        for stage, (width, count, depth) in enumerate(zip(widths, convs, depths, strict=True), 1):
            for letter in ascii_lowercase[:count]:
                self.add_module(f"conv{stage}{letter}", _conv(channels, width, depth, batch_norm))
                channels = width
            step = 1 if stage == 1 else min(2, frames)
            if stage == 5 and pool5 == "pad":
                pool = nn.MaxPool3d((step, 2, 2), padding=(0, 1, 1))
                frames, size = frames // step, size // 2 + 1
            else:
                pool = nn.MaxPool3d((step, 2, 2), ceil_mode=True)
                frames, size = (frames + step - 1) // step, (size + 1) // 2
            self.add_module(f"pool{stage}", pool)
        self.trunk = [name for name, _ in self.named_children()]
        self.fc6 = dense(channels * frames * size * size, hidden)
        self.fc7 = dense(hidden, hidden)
        self.dropout = nn.Dropout(drop_rate)
        self._initialise(init)
        self.reset_classifier(num_classes)

    def _initialise(self, init: str) -> None:
        weighted = [m for m in self.modules() if isinstance(m, nn.Conv3d | nn.Linear)]
        for module in weighted:
            assert module.bias is not None
            if init == "he":
                nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
                nn.init.zeros_(module.bias)
            else:
                nn.init.normal_(module.weight, std=0.005 if isinstance(module, nn.Linear) else 0.01)
                nn.init.constant_(module.bias, 0 if module is weighted[0] else 1)

    def embed(self, x: Tensor) -> Tensor:
        x = self.dropout(self.fc6(x.flatten(1)))
        return self.dropout(self.fc7(x))


def _conv(inputs: int, outputs: int, depth: int, batch_norm: bool) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, (depth, 3, 3), padding=(depth // 2, 1, 1))
    norm = {"bn": nn.BatchNorm3d(outputs)} if batch_norm else {}
    return layer(conv=conv, **norm, relu=nn.ReLU(inplace=True))


def _each(name: str, value: int | Sequence[int], stages: int) -> Sequence[int]:
    """One value a stage."""
    if isinstance(value, int):
        return [value] * stages
    if isinstance(value, str) or len(value) != stages:
        raise InputError(f"C3D's {name} must be a number or a list of {stages}, not {value!r}.")
    return value
