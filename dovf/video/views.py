"""Resizing frames, and where to crop them."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from dovf.errors import InputError
from dovf.video.reader import Size

View = Literal["centre", "whole", "five_crop", "ten_crop", "ten_crop_pooled"]


@dataclass(frozen=True)
class Crop:
    left: int
    top: int
    width: int
    height: int
    mirrored: bool = False


def crops(view: View, frame: Size, side: int) -> list[Crop]:
    """The parts of a resized frame that a view takes features from."""
    if view == "whole":
        return [Crop(0, 0, *frame)]
    right, bottom = frame[0] - side, frame[1] - side
    centre = (right // 2, bottom // 2)
    if view == "centre":
        return [Crop(*centre, side, side)]
    corners = [(0, 0), (right, 0), (0, bottom), (right, bottom), centre]
    mirrors = (False,) if view == "five_crop" else (False, True)
    return [Crop(x, y, side, side, mirrored) for mirrored in mirrors for x, y in corners]


def passes(view: View, frame: Size, side: int) -> list[Crop]:
    """What the network is shown: the crops, unless they are cut from the maps of whole frames."""
    if view == "ten_crop_pooled":
        return [Crop(0, 0, *frame), Crop(0, 0, *frame, mirrored=True)]
    return crops(view, frame, side)


def with_short_side(size: Size, side: int) -> Size:
    """The same shape, with its shorter side at `side`."""
    scale = side / min(size)
    return round(size[0] * scale), round(size[1] * scale)


def resized(size: Size, setting: int | list[int]) -> Size:
    """What `size` becomes under a setting that is a short side, or [width, height]."""
    return with_short_side(size, setting) if isinstance(setting, int) else (setting[0], setting[1])


def check_resize(setting: int | list[int], crop: int) -> None:
    if isinstance(setting, list) and len(setting) != 2:
        raise InputError(f"resize must be a short side or [width, height], not {setting}.")
    if not 0 < crop <= np.min(setting):
        raise InputError(f"Crops of size {crop} do not fit in resize {setting}.")


def with_area(size: Size, side: int, multiple: int = 1) -> Size:
    """The same shape with about `side`² pixels, so that wide and square videos cost the same."""
    scale = side / (size[0] * size[1]) ** 0.5
    width, height = (max(1, round(length * scale / multiple)) * multiple for length in size)
    return width, height


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    """Resize without aliasing."""
    return cv2.resize(image, size, interpolation=_filter(image.shape[1], size[0]))


def resize_matrices(old: Size, new: Size) -> list[np.ndarray]:
    """Matrices X and Y with which `resize` is Y @ image @ X.T, for any device to apply."""
    method = _filter(old[0], new[0])
    return [
        cv2.resize(np.eye(before, dtype=np.float32), (before, after), interpolation=method)
        for before, after in zip(old, new, strict=True)
    ]


def _filter(old_width: int, new_width: int) -> int:
    return cv2.INTER_AREA if new_width < old_width else cv2.INTER_LINEAR
