"""From a bag of local features to one vector a video."""

from dovf.encoders.base import Encoder
from dovf.encoders.codebooks import VLAD, BagOfWords, FisherVector
from dovf.encoders.gmm import DiagonalGMM
from dovf.encoders.kmeans import KMeans
from dovf.encoders.pca import PCA
from dovf.encoders.pooling import Max, Mean, MeanStd

__all__ = [
    "PCA",
    "VLAD",
    "BagOfWords",
    "DiagonalGMM",
    "Encoder",
    "FisherVector",
    "KMeans",
    "Max",
    "Mean",
    "MeanStd",
]
