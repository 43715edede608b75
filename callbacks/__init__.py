"""Lightning callbacks."""

from dovf.callbacks.feature_store import FeatureStoreWriter
from dovf.callbacks.progress import ExtractionProgress

__all__ = ["ExtractionProgress", "FeatureStoreWriter"]
