"""Fitted estimators as JSON and arrays. Reading them back imports and runs nothing they name."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import dovf.models
import dovf.motion  # noqa: F401  (so that our extractors can be found)
from dovf.components import class_path, describe, subclasses
from dovf.encoders import PCA, DiagonalGMM, Encoder, KMeans
from dovf.errors import InputError
from dovf.extractor import Extractor
from dovf.heads import Head
from dovf.store.entries import Arrays


def pack(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON data, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[key := str(len(arrays))] = value
        return {"array": key}
    if isinstance(value, BaseEstimator):
        fitted = {name: pack(v, arrays) for name, v in vars(value).items() if name.endswith("_")}
        return describe(value) | {"fitted": fitted}
    if isinstance(value, Extractor):
        return describe(value)
    return value.item() if isinstance(value, np.generic) else value


def unpack(data: Any, arrays: Arrays) -> Any:
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return arrays[data["array"]]
    known: dict[str, type] = {class_path(cls): cls for cls in (PCA, KMeans, DiagonalGMM)}
    known |= subclasses(Extractor) | subclasses(Encoder) | subclasses(Head)
    if data["class_path"] not in known:
        raise InputError(
            f"The model uses {data['class_path']}, which is not part of dovf; "
            "import it before loading the model."
        )
    component = known[data["class_path"]](**data["init_args"])
    for name, value in data.get("fitted", {}).items():
        if name.startswith("_") or not name.endswith("_"):
            raise InputError(f"The model sets {name}, which is not something that is fitted.")
        setattr(component, name, unpack(value, arrays))
    return component
