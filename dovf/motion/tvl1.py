"""What the CPU and torch versions of TV-L1 optical flow share.

The method is that of Zach, Pock and Bischof (2007), with the weights and the pyramid of
OpenCV's defaults. OpenCV iterates until the flow settles. A fixed schedule stands in for that
here, so a batch never waits on a convergence test and both versions give the same flow.
The schedule can be short because each level starts from the duals of the coarser one as well as
from its flow, where OpenCV starts them from zero.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

LAMBDA = 0.15  # Weight of brightness constancy against smoothness, for 0..255 pixels.
THETA = 0.3  # How loosely the smooth flow is tied to the flow that fits the pixels.
TAU = 0.25  # Step of the dual ascent.
FLAT = 1e-7  # Added to a squared gradient, so that flat areas do not divide by zero.
EDGE = 0.5  # A pixel that flows further than this out of the frame only follows its neighbours.

SHRINK = 0.8  # Size of a pyramid level against the one before.
MIN_SIDE = 16  # The pyramid stops before a level would be smaller.
# (warps, iterations after each warp) of every pyramid level, from full size down.
SCHEDULE = ((2, 20), (1, 15), (2, 15), (3, 20), (5, 30))

T = TypeVar("T")


class Level(NamedTuple):
    """One size of the pyramid, and the work to do on it."""

    size: tuple[int, int]
    warps: int
    iterations: int


def plan_levels(height: int, width: int) -> list[Level]:
    """The pyramid for frames of this size, finest level first."""
    levels = []
    for warps, iterations in SCHEDULE:
        levels.append(Level((height, width), warps, iterations))
        height, width = round(height * SHRINK), round(width * SHRINK)
        if min(height, width) < MIN_SIDE:
            break
    return levels


def build_pyramid(
    images: T, levels: list[Level], resize: Callable[[T, tuple[int, int]], T]
) -> list[T]:
    """The images at every level, each resized from the one before."""
    pyramid = [images]
    for level in levels[1:]:
        pyramid.append(resize(pyramid[-1], level.size))
    return pyramid


def median_of_five(
    a: T, b: T, c: T, d: T, e: T, low: Callable[[T, T], T], high: Callable[[T, T], T]
) -> T:
    """The median without sorting or branching, given an elementwise minimum and maximum."""
    # Neither the least nor the greatest of four values can be the median of five.
    f, g = high(low(a, b), low(c, d)), low(high(a, b), high(c, d))
    return high(low(f, g), low(high(f, g), e))
