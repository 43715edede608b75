"""Lightning callbacks."""

from dovf.callbacks.checkpoint import LastCheckpoint
from dovf.callbacks.feature_store import FeatureStoreWriter
from dovf.callbacks.progress import ExtractionProgress
from dovf.callbacks.results import Results
from dovf.callbacks.throughput import Throughput

__all__ = ["ExtractionProgress", "FeatureStoreWriter", "LastCheckpoint", "Results", "Throughput"]
