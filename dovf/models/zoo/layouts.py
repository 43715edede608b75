"""How each published checkpoint names its tensors, and what input it was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dovf.models.pixels import Pixels
from dovf.models.zoo import bninception, c3d, vgg16


@dataclass(frozen=True)
class Dataset:
    """What a published file was trained on."""

    name: str
    classes: int
    split: int | None = None


@dataclass(frozen=True)
class Layout:
    """One project's checkpoint format.

    Args:
        network: Its name in `NETWORKS`.
        pixels: The input scaling, by the number of input channels, which tells RGB from flow.
        heads: The names that the file may give its classifier.
        prefix: What stands before the name of every other layer.
        names: The file's name for a layer, where that is not the paper's.
        options: Constructor keywords that no tensor's shape reveals.
        head_optional: Whether the file may come without a classifier.
        trained_on: None where the project publishes the format but no file in it.
    """

    network: str
    pixels: Mapping[int, Pixels]
    heads: tuple[str, ...]
    prefix: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    head_optional: bool = False
    trained_on: Dataset | None = None

    def name(self, module: str) -> str:
        """The file's name for one of our modules, such as `inception_3a.1x1.bn`."""
        name = module.removesuffix(".conv").removesuffix(".fc").replace(".", "_")
        return self.prefix + self.names.get(name, name)


def _numbered(convs: list[str], indices: list[int]) -> dict[str, str]:
    """The names in a model that is two Sequentials, `features` and `classifier`."""
    names = {conv: f"features.{index}" for conv, index in zip(convs, indices, strict=True)}
    return names | {"fc6": "classifier.0", "fc7": "classifier.3"}


_IMAGENET = Dataset("imagenet", 1000)
_SPORTS1M = Dataset("sports1m", 487)
_UCF101_SPLIT_1 = Dataset("ucf101", 101, split=1)

_VGG_NAMES = _numbered(
    [f"conv{stage}_{i + 1}" for stage, (_, n) in enumerate(vgg16.STAGES, 1) for i in range(n)],
    [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28],
)
_C3D_CONVS = ["conv1a", "conv2a", "conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b"]
_ZEROS, _ONES = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)

LAYOUTS: dict[str, Layout] = {
    "bninception-cadene": Layout(
        "bninception", {3: bninception.COLOUR}, ("last_linear",), trained_on=_IMAGENET
    ),
    "bninception-tsn-pytorch": Layout(
        "bninception", {3: bninception.COLOUR}, ("fc",), trained_on=_IMAGENET
    ),
    "tsn-pytorch": Layout(
        "bninception",
        # 15 channels are five differences of frames, from which no mean is taken.
        {3: bninception.COLOUR, 10: bninception.FLOW, 15: Pixels(_ZEROS, _ONES, bgr=True)},
        ("new_fc", "base_model.fc"),  # The second, if it was trained without dropout.
        prefix="base_model.",
    ),
    "tsn-mmaction": Layout(
        "bninception",
        {3: bninception.COLOUR, 10: bninception.FLOW},
        ("cls_head.fc_cls",),
        prefix="backbone.",
        trained_on=_UCF101_SPLIT_1,
    ),
    "vgg16-torchvision": Layout(
        "vgg16", {3: vgg16.COLOUR}, ("classifier.6",), names=_VGG_NAMES, trained_on=_IMAGENET
    ),
    "vgg16-two-stream": Layout(
        "vgg16",
        {3: vgg16.COLOUR, 20: vgg16.FLOW},
        ("fc_action",),
        names=_VGG_NAMES,
        trained_on=_UCF101_SPLIT_1,
    ),
    "c3d-davidea": Layout(
        "c3d",
        {3: Pixels(_ZEROS, _ONES)},
        ("fc8",),
        names={"conv1a": "conv1", "conv2a": "conv2"},
        options={"pool5": "pad"},
        trained_on=_SPORTS1M,
    ),
    "c3d-jfzhang95": Layout(
        "c3d",
        {3: c3d.COLOUR},
        ("classifier.6",),
        names=_numbered(_C3D_CONVS, [0, 3, 6, 8, 11, 13, 16, 18]),
        options={"pool5": "pad"},
        head_optional=True,
        trained_on=_SPORTS1M,
    ),
    "c3d-mmaction2": Layout(
        "c3d",
        # These look like Caffe's BGR means, but mmaction2 takes them from RGB frames.
        {3: Pixels((104.0, 117.0, 128.0), _ONES)},
        ("fc8",),
        names={conv: f"{conv}.conv" for conv in _C3D_CONVS},
        options={"pool5": "pad"},
        head_optional=True,
        trained_on=_SPORTS1M,
    ),
}
