"""Our own networks by name. Each takes keywords only, all of them plain JSON values."""

from collections.abc import Callable
from functools import partial

from torch import nn

from dovf.models.zoo.bninception import BNInception
from dovf.models.zoo.c3d import C3DNet
from dovf.models.zoo.vgg16 import VGG16

NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "bninception": BNInception,
    "vgg16": VGG16,
    "c3d": C3DNet,
    # The paper's search varies `depths` and `size` from here.
    "c3d_search": partial(
        C3DNet, num_classes=101, widths=(64, 128, 256, 256, 256), convs=1, hidden=2048
    ),
    # Not in the paper: sized to learn from scratch on a CPU.
    "c3d_small": partial(
        C3DNet,
        num_classes=101,
        widths=(16, 32, 64, 64, 64),
        convs=1,
        size=56,
        hidden=256,
        batch_norm=True,
        init="he",
    ),
}
