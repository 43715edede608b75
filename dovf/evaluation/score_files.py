"""Scores as .npz files: `scores`, `labels`, `names` and, if known, `classes` and `all_labels`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from dovf.errors import InputError
from dovf.heads.fusion import Scores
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
            if missing := {"scores", "labels", "names"} - set(file):
                raise InputError(f"it has no array named {' or '.join(sorted(missing))}.")
            return Scores(
                file["scores"].astype(np.float64),
                file["labels"],
                _texts(file["names"]),
                _texts(file["classes"]) if "classes" in file else None,
                file.get("all_labels"),
            )
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a usable score file: {str(error).rstrip('.')}.") from error


def _texts(array: np.ndarray) -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
