"""Scores as .npz files: `scores`, `labels`, `names` and, if known, `classes` and `all_labels`."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dovf.errors import InputError
from dovf.heads.fusion import Scores
from dovf.limits import SCORE_BYTES
from dovf.store.atomic import replacing


def write_scores(path: Path, scores: Scores) -> None:
    arrays = {name: np.asarray(value) for name, value in vars(scores).items() if value is not None}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_scores(path: Path) -> Scores:
    if not path.is_file():
        raise InputError(f"The score file {path} does not exist.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not an .npz file.")
    try:
        with np.load(path, allow_pickle=False) as file:
            SCORE_BYTES.check(sum(part.file_size for part in file.zip.infolist()), "it unpacks to")
            if missing := {"scores", "labels", "names"} - set(file):
                raise InputError(f"it has no array named {' or '.join(sorted(missing))}.")
            return Scores(
                _array(file, "scores", "biuf").astype(np.float64, copy=False),
                _array(file, "labels", "biuf"),
                _texts(_array(file, "names", "SUiuf")),
                _texts(_array(file, "classes", "SUiuf")) if "classes" in file else None,
                _array(file, "all_labels", "b") if "all_labels" in file else None,
            )
    except Exception as error:  # Damage to a zip or to numpy's header raises errors of any kind.
        raise InputError(f"{path} is not a usable score file: {str(error).rstrip('.')}.") from error


def _array(file: Mapping[str, object], name: str, kinds: str) -> np.ndarray:
    array = np.asarray(file[name])
    if array.dtype.kind not in kinds or not array.itemsize:
        raise InputError(f"{name} cannot be of the type {array.dtype}.")
    return array


def _texts(array: np.ndarray) -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
