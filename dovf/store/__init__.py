"""Local features on disk, keyed by content."""

from dovf.store.channel import Channel
from dovf.store.store import FeatureStore, default_store
from dovf.store.videos import VideoFile

__all__ = ["Channel", "FeatureStore", "VideoFile", "default_store"]
