"""Networks, and the extractor that runs them."""

from dovf.models.network import Network

__all__ = ["Network"]
