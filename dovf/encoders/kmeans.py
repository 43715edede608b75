"""k-means by FAISS."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator

from dovf.device import tensor
from dovf.encoders.sharing import shared
from dovf.errors import InputError

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class KMeans(BaseEstimator):
    """Lloyd's algorithm from randomly drawn rows.

    Attributes:
        centres_: (clusters, D).
    """

    clusters: int = 256
    iterations: int = 15
    seed: int = 0

    @shared
    def fit(self, rows: np.ndarray, y: object = None, *, gpus: Sequence[int] = ()) -> Self:
        """Cluster rows (N, D), on the CUDA devices `gpus` if any are given."""
        import faiss

        if len(rows) < self.clusters:
            raise InputError(f"{self.clusters} clusters need as many rows, not {len(rows)}.")
        clustering = faiss.Clustering(rows.shape[1], self.clusters)
        clustering.niter, clustering.seed = self.iterations, self.seed
        # Left alone, FAISS uses 256 rows a centre and complains below 39.
        clustering.min_points_per_centroid = 1
        clustering.max_points_per_centroid = len(rows) // self.clusters + 1
        index: faiss.Index = faiss.IndexFlatL2(rows.shape[1])
        place = "the CPU"
        if gpus and faiss.get_num_gpus():
            index = faiss.index_cpu_to_gpus_list(index, gpus=list(gpus))
            place = "GPU " + ", ".join(map(str, gpus))
        elif gpus:
            place += ", as this build of FAISS sees no GPU"
        log.info(
            "k-means: %d clusters from %d × %d values on %s", self.clusters, *rows.shape, place
        )

        # FAISS expands squared distances in float32, which fails far from the origin.
        mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        clustering.train(np.ascontiguousarray(rows - mean, np.float32), index)
        self.centres_ = (
            faiss.vector_to_array(clustering.centroids).reshape(self.clusters, -1) + mean
        )
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The number of each row's nearest centre."""
        origin = self.centres_.mean(axis=0)
        centres = tensor(self.centres_ - origin)
        offsets = centres.square().sum(1) / 2
        blocks = (tensor(np.asarray(rows)) - tensor(origin)).split(4096)
        nearest = [(block @ centres.T - offsets).argmax(1) for block in blocks]
        return torch.cat(nearest).cpu().numpy()
