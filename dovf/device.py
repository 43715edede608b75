"""The GPU, if any, on which encoders and heads do their arithmetic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_device: ContextVar[str | None] = ContextVar("device", default=None)


@contextmanager
def computing_on(gpus: Sequence[int]) -> Iterator[None]:
    """Within this block, encoders and heads use the first of these CUDA devices."""
    token = _device.set(f"cuda:{gpus[0]}" if gpus else _device.get())
    try:
        yield
    finally:
        _device.reset(token)


def on_gpu() -> bool:
    return _device.get() is not None


def tensor(array: np.ndarray) -> "Tensor":
    """As float32, on that device."""
    import torch

    dtype = array.dtype if array.dtype == np.float16 else np.dtype(np.float32)
    # torch has no read-only tensors, so such an array is copied.
    values = torch.from_numpy(np.require(array, dtype, ["C", "W"]))
    return values.to(_device.get() or "cpu").float()
