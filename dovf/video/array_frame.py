"""A frame whose pixels are decoded already."""

from dataclasses import dataclass

import cv2
import numpy as np

from dovf.video.reader import Size
from dovf.video.views import resize


@dataclass
class ArrayFrame:
    pixels: np.ndarray

    def rgb(self) -> np.ndarray:
        return self.pixels

    def grey(self, size: Size) -> np.ndarray:
        return resize(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), size)
