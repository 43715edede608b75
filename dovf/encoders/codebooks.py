"""Encoders that describe a bag against clusters learnt from training bags."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dovf.bag import Bag
from dovf.encoders.base import Bags, Encoder
from dovf.encoders.gmm import DiagonalGMM
from dovf.encoders.kmeans import KMeans
from dovf.encoders.pca import PCA
from dovf.errors import InputError, require_positive

MOST_AUTO_DIMENSIONS = 64
LEAST_AUTO_ROWS = 20
"""`auto` asks for so many training rows a cluster, and a PCA dimension."""


@dataclass(eq=False, repr=False)
class CodebookEncoder(Encoder):
    """An encoder with PCA and clusters.

    Args:
        clusters: Size of the codebook. `auto` is 64 (1,024 for a bag of words), or fewer when
            training rows are scarce.
        pca: Dimensions to reduce rows to first, or None. `auto` halves them, to 64 at most.
        whiten: Whether PCA also evens out the variances.
        sample: PCA and clusters learn from at most so many rows, drawn evenly from the bags.
        seed: Decides that draw and the first centres.
    """

    power: float = 0.5
    l2: bool = True
    clusters: int | Literal["auto"] = "auto"
    pca: int | Literal["auto"] | None = "auto"
    whiten: bool = True
    sample: int = 64_000
    seed: int = 0

    most_auto_clusters: ClassVar[int] = 64
    FITTING: ClassVar[tuple[str, ...]] = ("clusters", "pca", "whiten", "sample", "seed")
    """The settings that shape the codebook."""

    def check(self, n_rows: int | None = None, n_columns: int | None = None) -> None:
        super().check()
        require_positive(clusters=self.clusters, pca=self.pca, sample=self.sample)
        if not 0 <= self.seed < 2**31:
            raise InputError(f"seed must be from 0 to {2**31 - 1}, not {self.seed}.")
        if isinstance(self.pca, int) and n_columns is not None and self.pca > n_columns:
            raise InputError(f"pca is {self.pca}, but a local feature has only {n_columns} values.")
        for name, wanted in {"clusters": self.clusters, "pca": self.pca}.items():
            if isinstance(wanted, int) and wanted > self.sample:
                raise InputError(f"{name} is {wanted}, so sample must exceed {self.sample}.")
            if isinstance(wanted, int) and n_rows is not None and wanted > n_rows:
                raise InputError(
                    f"{name} is {wanted}, but the training videos give at most {n_rows} local "
                    "features; lower it or set it to auto."
                )

    def fit(self, bags: Bags, y: object = None, *, gpus: Sequence[int] = ()) -> Self:
        super().fit(bags)
        rows = self._draw_rows(bags)
        self.check(*rows.shape)
        supported = max(1, len(rows) // LEAST_AUTO_ROWS)
        halved = max(1, min(rows.shape[1] // 2, MOST_AUTO_DIMENSIONS, supported))
        dimensions = halved if self.pca == "auto" else self.pca
        self.pca_ = PCA(dimensions, self.whiten).fit(rows) if dimensions else None
        most = min(self.most_auto_clusters, supported)
        self._learn(self._reduce(rows), most if self.clusters == "auto" else self.clusters, gpus)
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        check_is_fitted(self)
        return super().transform(bags)

    @abstractmethod
    def _learn(self, rows: np.ndarray, clusters: int, gpus: Sequence[int]) -> None: ...

    def _reduce(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.pca_ is None else self.pca_.transform(rows)

    def _draw_rows(self, bags: Bags) -> np.ndarray:
        """At most `sample` rows. What a small bag leaves of its share goes to those after it."""
        rng, drawn, left = np.random.default_rng(self.seed), [], self.sample
        for done, index in enumerate(rng.permutation(len(bags))):
            bag = bags[index]
            values = np.asarray(bag.values if isinstance(bag, Bag) else bag)
            share = min(len(values), -(-left // (len(bags) - done)))
            drawn.append(values[rng.choice(len(values), share, replace=False)])
            left -= share
        return np.concatenate(drawn, dtype=np.float32)


class HardAssignment(CodebookEncoder):
    """Gives each row to its nearest k-means centre."""

    def _learn(self, rows: np.ndarray, clusters: int, gpus: Sequence[int]) -> None:
        self.kmeans_ = KMeans(clusters, seed=self.seed).fit(rows, gpus=gpus)


@dataclass(eq=False, repr=False)
class BagOfWords(HardAssignment):
    """The share of the rows that falls to each centre."""

    power: float = 1.0
    l2: bool = False

    most_auto_clusters: ClassVar[int] = 1024

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        nearest = self.kmeans_.predict(self._reduce(values))
        return np.bincount(nearest, minlength=len(self.kmeans_.centres_))[None] / len(values)


@dataclass(eq=False, repr=False)
class VLAD(HardAssignment):
    """For each centre, the sum of its rows' differences from it."""

    intra: bool = True

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        rows, centres = self._reduce(values), self.kmeans_.centres_
        nearest = self.kmeans_.predict(rows)
        residuals = np.zeros_like(centres)
        np.add.at(residuals, nearest, rows - centres[nearest])
        return residuals


class FisherVector(CodebookEncoder):
    """The gradient of a Gaussian mixture's likelihood: by each mean, then by each spread.

    With z = (x − μ) / σ, posterior q and weight π, these are Σqz / (N√π) and
    Σq(z² − 1) / (N√(2π)).
    """

    def _learn(self, rows: np.ndarray, clusters: int, gpus: Sequence[int]) -> None:
        self.gmm_ = DiagonalGMM(clusters, seed=self.seed).fit(rows, gpus=gpus)

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        mass, first, second = self.gmm_.moments(self._reduce(values))
        variances = self.gmm_.variances_
        scale = len(values) * np.sqrt(self.gmm_.weights_)[:, None]
        by_mean = first / np.sqrt(variances) / scale
        by_spread = (second / variances - mass) / (scale * np.sqrt(2))
        return np.concatenate([by_mean, by_spread])
