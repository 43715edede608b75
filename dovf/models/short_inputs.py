"""A way round a fault in PyTorch's bfloat16 convolutions on CPUs.

Where an input is shorter than the kernel, as C3D's is in time at conv5, PyTorch 2.14 gives the
weights a wrong gradient and may corrupt memory. Padded beforehand, the input is long enough.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class PaddingShortInputs(TorchFunctionMode):
    """Within this block, convolution modules pad such inputs first."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.conv2d, torch.conv3d) and len(args) > 4 and isinstance(args[4], tuple):
            x, weight, bias, stride, padding, *rest = args
            if x.is_cpu and any(a < b for a, b in zip(x.shape[2:], weight.shape[2:], strict=False)):
                sides = [side for side in reversed(padding) for _ in range(2)]
                args = F.pad(x, sides), weight, bias, stride, 0, *rest
        return func(*args, **kwargs or {})
