"""What our own networks share, so that callers can treat them as timm models."""

from collections import OrderedDict
from typing import Any

from torch import Tensor, nn

from dovf.models.pixels import Pixels


def layer(**parts: nn.Module) -> nn.Sequential:
    """Group an operation with its activation, so that a hook sees what Caffe's blob holds."""
    return nn.Sequential(OrderedDict(parts))


def dense(inputs: int, outputs: int) -> nn.Sequential:
    """A hidden fully connected layer."""
    return layer(fc=nn.Linear(inputs, outputs), relu=nn.ReLU(inplace=True))


class Trunk(nn.Module):
    """A classifier with timm's interface. A subclass adds its layers, then resets the classifier.

    Attributes:
        trunk: Names of the layers that `forward_features` runs, in order. They are direct
            children, not a Sequential, so that each goes by the paper's name.
        num_features: Channels of the map that `forward_features` returns.
        head_hidden_size: Length of the vector that the classifier reads.
        pretrained_cfg: `input_size` (C, H, W), and the names of `first_conv` and `classifier`.
        pixels: The input scaling to train with. Published weights bring their own.
    """

    trunk: list[str]
    num_classes: int
    num_features: int
    head_hidden_size: int
    pretrained_cfg: dict[str, Any]
    pixels: Pixels
    classifier_std = 0.01

    def forward_features(self, x: Tensor) -> Tensor:
        """The last convolutional map."""
        for name in self.trunk:
            x = getattr(self, name)(x)
        return x

    def embed(self, x: Tensor) -> Tensor:
        """Turn that map into the classifier's input, (N, head_hidden_size)."""
        raise NotImplementedError

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        x = self.embed(x)
        return x if pre_logits else self.get_classifier()(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))

    def get_classifier(self) -> nn.Module:
        return self.get_submodule(self.pretrained_cfg["classifier"])

    def reset_classifier(self, num_classes: int) -> None:
        """Put a fresh classifier in place, or none if `num_classes` is 0."""
        head: nn.Module = nn.Identity()
        if num_classes:
            like = next(self.parameters())
            head = nn.Linear(
                self.head_hidden_size, num_classes, device=like.device, dtype=like.dtype
            )
            nn.init.normal_(head.weight, std=self.classifier_std)
            nn.init.zeros_(head.bias)
        self.num_classes = num_classes
        self.add_module(self.pretrained_cfg["classifier"], head)
