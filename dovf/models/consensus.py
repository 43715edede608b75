"""Aggregation inside a network: classifiers that read all the snippets of a video at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dovf.encoders.base import temporal_parts
from dovf.models.cells import as_grid

PARTS = 3
SKETCH_LENGTH = 8192
BILINEAR_GAIN = 16
"""The length of a typical pooled feature. At length 1 the classifier would need a far higher lr."""


@dataclass(frozen=True)
class Consensus:
    """A learnt consensus, as plain data.

    Args:
        kind: A name in `HEADS`.
        segments: Snippets a video in training.
        dropout: Before the classifier.
    """

    kind: str
    segments: int
    dropout: float


class VideoHead(nn.Module, ABC):
    """Takes the place of a network's classifier, as its submodule `consensus`."""

    def __init__(self, settings: Consensus, length: int, n_classes: int) -> None:
        super().__init__()
        self.segments = settings.segments
        self.dropout = nn.Dropout(settings.dropout)
        self.classifier = nn.Linear(length, n_classes)

    @abstractmethod
    def evidence(self, net: Any, features: Tensor, images: Tensor) -> Tensor:
        """What it reads of each image, (N, cells, D), given `net.forward_features(images)`."""

    @abstractmethod
    def encode(self, evidence: Tensor) -> Tensor:
        """One or more vectors for each video, (N, vectors, length)."""

    def forward(self, evidence: Tensor) -> Tensor:
        """Logits (N, classes) of videos' evidence (N, snippets, cells, D), in order of time."""
        return self.classifier(self.dropout(self.encode(evidence.float()))).float().mean(1)


class PartsMax(VideoHead):
    """DOVF's aggregation: the maxima of the pooled features in each temporal part, joined."""

    def __init__(self, settings: Consensus, net: Any, n_classes: int) -> None:
        super().__init__(settings, PARTS * net.head_hidden_size, n_classes)

    def evidence(self, net: Any, features: Tensor, images: Tensor) -> Tensor:
        return net.forward_head(features, pre_logits=True)[:, None]

    def encode(self, evidence: Tensor) -> Tensor:
        parts = temporal_parts(np.arange(evidence.shape[1]), PARTS)
        return torch.cat([evidence[:, part.tolist()].amax(1) for part in parts], dim=-1)


class Bilinear(VideoHead):
    """Temporal linear encoding (Diba et al., 2017): bilinear pooling of a product of last maps."""

    def __init__(self, settings: Consensus, net: Any, n_classes: int) -> None:
        super().__init__(settings, SKETCH_LENGTH, n_classes)
        self.sketch = TensorSketch(net.num_features, SKETCH_LENGTH)

    def evidence(self, net: Any, features: Tensor, images: Tensor) -> Tensor:
        return as_grid(net, features, images).flatten(1, -2)

    def encode(self, evidence: Tensor) -> Tensor:
        # A product has as many factors as in training, one from each segment, so more snippets
        # make more products.
        n_snippets = evidence.shape[1]
        slots = -(-n_snippets // self.segments) * self.segments
        chosen = (2 * torch.arange(slots) + 1) * n_snippets // (2 * slots)
        product = evidence.new_ones(())
        for segment in chosen.view(self.segments, -1):
            # The result ignores scale, so this only keeps the product within float32's range.
            product = F.normalize(product * evidence[:, segment], dim=(-2, -1))  # type: ignore[arg-type]
        return BILINEAR_GAIN * F.normalize(_signed_root(self.sketch(product)), dim=-1)


class TensorSketch(nn.Module):
    """Compact bilinear pooling (Gao et al., 2016): short vectors with nearly the same products."""

    buckets: Tensor
    signs: Tensor

    def __init__(self, channels: int, length: int) -> None:
        super().__init__()
        self.length = length
        # Buffers, as the same seed may draw other numbers in another version of torch.
        rng = torch.Generator().manual_seed(0)
        self.register_buffer("buckets", torch.randint(length, (2, channels), generator=rng))
        self.register_buffer("signs", torch.randint(2, (2, channels), generator=rng) * 2.0 - 1)

    def forward(self, cells: Tensor) -> Tensor:
        """The sketch (..., length) of the sum of x xᵀ over float32 cells (..., cells, channels)."""
        blank = cells.new_zeros(*cells.shape[:-1], self.length)
        first, second = (
            torch.fft.rfft(blank.scatter_add(-1, buckets.expand_as(cells), cells * signs))
            for buckets, signs in zip(self.buckets, self.signs, strict=True)
        )
        return torch.fft.irfft((first * second).sum(-2), self.length)


HEADS: dict[str, type[PartsMax | Bilinear]] = {"parts_max": PartsMax, "bilinear": Bilinear}


def video_head(net: nn.Module) -> VideoHead | None:
    return getattr(net, "consensus", None)


def _signed_root(vectors: Tensor) -> Tensor:
    """sign(x) √|x| up to scale, but linear below 1% of a typical value, for a bounded slope."""
    vectors = F.normalize(vectors, dim=-1) * vectors.shape[-1] ** 0.5
    return vectors * (vectors.square() + 0.01**2) ** -0.25
