"""How a network wants its pixels. This travels with the weights."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Pixels:
    """The input scaling that a network was trained with.

    Args:
        mean: Subtracted from 0..255 values, in the network's own channel order. A stack of
            several frames repeats it.
        std: What the difference is divided by.
        bgr: Whether each frame's colours come in blue, green, red order.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool = False

    def normalise(self, images: Tensor) -> Tensor:
        """Turn 0..255 RGB (or flow) images (N, C, ...) into float32 network input."""
        frames = images.unflatten(1, (-1, len(self.mean))).float()
        if self.bgr:
            frames = frames.flip(2)
        shape = (-1, *[1] * (images.ndim - 2))
        mean, std = (frames.new_tensor(values).view(shape) for values in (self.mean, self.std))
        return ((frames - mean) / std).flatten(1, 2)
