"""Networks, the extractor that runs them, and the LightningModules that train them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dovf.models.network import Network

if TYPE_CHECKING:
    from dovf.models.c3d import C3D
    from dovf.models.tsn import TSN

__all__ = ["C3D", "TSN", "Network"]


def __getattr__(name: str) -> Any:
    # These import Lightning, which prediction does without.
    if name in ("C3D", "TSN"):
        return getattr(import_module(f"dovf.models.{name.lower()}"), name)
    raise AttributeError(f"module 'dovf.models' has no attribute {name!r}")
