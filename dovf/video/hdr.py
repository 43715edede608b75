"""HDR video, which phones record by default, as an ordinary screen shows it.

FFmpeg's scaler can do this too, but takes seconds to set up for each video.
"""

from functools import cache

import cv2
import numpy as np

PQ, HLG, BT2020 = 16, 18, 9
"""Codes of H.273, for two transfer curves and a set of primaries."""
WHITE_NITS = 203
KNEE, BRIGHTEST = 0.75, 4
"""Light between these, in units of white, is squeezed into the top of the range."""
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
LEVELS = 2**16


def tone_mapped(image: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """uint8 BT.709 RGB, from uint16 RGB (H, W, 3)."""
    light = _to_light(transfer).take(image)
    if primaries == BT2020:
        light = np.asarray(cv2.transform(light, TO_BT709), np.uint16)
    return _from_light().take(light)


@cache
def _to_light(transfer: int) -> np.ndarray:
    """BT.2100's curves; for HLG that of a 1,000-nit screen, applied to each channel."""
    signal = np.linspace(0, 1, LEVELS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2
    return ((nits / WHITE_NITS / BRIGHTEST).clip(0, 1) * (LEVELS - 1)).round().astype(np.uint16)


@cache
def _from_light() -> np.ndarray:
    light = np.linspace(0, BRIGHTEST, LEVELS)
    over = (light - KNEE).clip(0) / (1 - KNEE)
    shown = light.clip(0, KNEE) + (1 - KNEE) * over / (1 + over)
    return (255 * shown ** (1 / 2.4)).round().astype(np.uint8)
