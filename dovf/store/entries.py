"""One file of arrays, with a checksum."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dovf.store.atomic import replacing

Arrays = dict[str, np.ndarray]


def digest_of(entry: Path) -> str:
    return entry.stem.partition("-")[0]


def write_entry(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    # safetensors writes an array's memory as it lies, whatever its strides.
    packed = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(packed, {"crc32": _checksum(packed)}))


def read_entry(path: Path) -> Arrays | None:
    """The arrays, or None if the file is missing or damaged."""
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return arrays if (file.metadata() or {}).get("crc32") == _checksum(arrays) else None
    except (FileNotFoundError, SafetensorError):
        return None


def _checksum(arrays: Arrays) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(array.data, zlib.crc32(name.encode(), checksum))
    return f"{checksum:08x}"
