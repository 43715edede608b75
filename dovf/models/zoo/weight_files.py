"""Read the tensors of a PyTorch checkpoint, from a file or URL, without running its code."""

import hashlib
import logging
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path

import torch
from torch import Tensor

from dovf.errors import InputError

log = logging.getLogger(__name__)


def read_tensors(source: str) -> dict[str, Tensor]:
    """The state dict in a checkpoint, out of any `state_dict` entry and DataParallel wrapper."""
    if not source.lower().startswith(("http://", "https://")):
        return _read(Path(source).expanduser(), source)
    path = _download(source)
    try:
        return _read(path, source)
    except InputError:
        path.unlink(missing_ok=True)  # A sign-in page or half a file must not stay in the cache.
        raise


def _download(url: str) -> Path:
    # Named after the whole URL: different files often share its last part.
    name = hashlib.sha256(url.encode()).hexdigest()[:16]
    path = Path(torch.hub.get_dir(), "checkpoints", f"dovf-{name}.pth")
    if not path.is_file():
        log.warning("Downloading %s; later runs use the cached copy.", url)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path))
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(f"Cannot download {url}: {error}.") from error
    return path


def _read(path: Path, source: str) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"There is no weights file at {source}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    except MemoryError:
        raise
    except Exception as error:  # Unpickling foreign bytes can fail with any kind of error.
        raise InputError(
            f"{source} is not a PyTorch checkpoint, is damaged, or holds objects that only "
            "running its code could load."
        ) from error
    if isinstance(content, Mapping):
        content = content.get("state_dict", content)
    if not isinstance(content, Mapping) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in content.items()
    ):
        raise InputError(f"{source} holds no state dict, at its top or under 'state_dict'.")
    return {key.removeprefix("module."): value for key, value in content.items()}
