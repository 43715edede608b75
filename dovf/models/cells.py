"""The cells of a layer's map, and where in the frame each of them lies."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from dovf.errors import InputError
from dovf.video.reader import Size
from dovf.video.views import Crop

MOST_DISTORTION = 1.5
"""Of a grid of tokens against its image. Beyond it, they are not taken to be patches."""


def is_nhwc(module: object) -> bool:
    return getattr(module, "output_fmt", None) == "NHWC"


def as_grid(net: nn.Module, output: Tensor, images: Tensor, layer: object = None) -> Tensor:
    """A map or patch tokens, which `layer` made of `images`, as (N, time, height, width, D)."""
    if output.ndim == 3:
        shape = images.shape[-1] / images.shape[-2]
        output = _patches(output, getattr(net, "num_prefix_tokens", 0), shape)
    elif not (is_nhwc(net) or is_nhwc(layer)):
        output = output.movedim(1, -1)
    return output if output.ndim == 5 else output[:, None]


def centres(crops: Sequence[Crop], frame: Size, height: int, width: int) -> np.ndarray:
    """x and y, as fractions of the frame, of each crop's cells: (crops × height × width, 2)."""
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    pixels = [
        (crop.left + crop.width * (1 - x if crop.mirrored else x), crop.top + crop.height * y)
        for crop in crops
    ]
    return (np.moveaxis(np.array(pixels), 1, -1).reshape(-1, 2) / frame).astype(np.float32)


def _patches(tokens: Tensor, n_prefix: int, shape: float) -> Tensor:
    """Tokens on the grid that is nearest to the images' `shape`, their width over their height."""
    total = tokens.shape[1]
    # The earliest layers come before the class token is put in.
    distortion, count, height = min(
        (abs(math.log(count / height**2 / shape)), count, height)
        for count in (total - n_prefix, total)
        for height in range(1, count + 1)
        if count % height == 0
    )
    if distortion > math.log(MOST_DISTORTION):
        raise InputError(f"A layer's {total} tokens form no grid of patches, so it has no cells.")
    return tokens[:, -count:].unflatten(1, (height, -1))
