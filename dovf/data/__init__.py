"""Collections of videos: finding them, their labels, and their splits."""

from dovf.data.collection import Clip, Collection, Split
from dovf.data.sources import read_collection

__all__ = ["Clip", "Collection", "Split", "read_collection"]
