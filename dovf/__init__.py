"""Turn videos into features and action classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dovf.bag import Bag
    from dovf.errors import InputError, VideoError
    from dovf.footage.deconvolution import deconvolve
    from dovf.footage.explanations import explain
    from dovf.footage.retrieval import search
    from dovf.footage.summaries import highlights
    from dovf.footage.timelines import timeline
    from dovf.pipeline.ablation import ablate
    from dovf.pipeline.features import extract
    from dovf.pipeline.pair_runs import pairs
    from dovf.pipeline.predictor import load
    from dovf.pipeline.runs import run
    from dovf.store import FeatureStore

__all__ = [
    "Bag",
    "FeatureStore",
    "InputError",
    "VideoError",
    "ablate",
    "deconvolve",
    "explain",
    "extract",
    "highlights",
    "load",
    "pairs",
    "run",
    "search",
    "timeline",
]

_HOMES = {
    "Bag": "dovf.bag",
    "FeatureStore": "dovf.store",
    "InputError": "dovf.errors",
    "VideoError": "dovf.errors",
    "ablate": "dovf.pipeline.ablation",
    "deconvolve": "dovf.footage.deconvolution",
    "explain": "dovf.footage.explanations",
    "extract": "dovf.pipeline.features",
    "highlights": "dovf.footage.summaries",
    "load": "dovf.pipeline.predictor",
    "pairs": "dovf.pipeline.pair_runs",
    "run": "dovf.pipeline.runs",
    "search": "dovf.footage.retrieval",
    "timeline": "dovf.footage.timelines",
}
_STAGES = {"callbacks", "data", "encoders", "evaluation", "heads", "models", "motion", "video"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, so each name brings in only what it needs.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _STAGES:
        return import_module(f"dovf.{name}")
    raise AttributeError(f"module 'dovf' has no attribute {name!r}")
