"""The reader of a folder of extracted frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dovf.errors import VideoError
from dovf.video.array_frame import ArrayFrame
from dovf.video.frame_folders import frame_files, frame_rate
from dovf.video.reader import Frame, Video, check_size

FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP"]
"""Pillow would hand some others to outside programs."""


class ImageVideo(Video):
    def __init__(self, path: Path) -> None:
        self.path, self._files = path, frame_files(path)
        self.stated_fps = frame_rate(path)
        self.times = np.arange(len(self._files)) / self.stated_fps
        height, width, _ = self._pixels(self._files[0]).shape
        self.size = (width, height)

    def frames(self, indices: Sequence[int]) -> Iterator[Frame]:
        for index in indices:
            pixels = self._pixels(self._files[index])
            if pixels.shape[1::-1] != self.size:
                names = f"{self._files[0].name} and {self._files[index].name}"
                raise VideoError(self.path, f"{names} differ in size, unlike frames of one video")
            yield ArrayFrame(pixels)

    def _pixels(self, file: Path) -> np.ndarray:
        try:
            with Image.open(file, formats=FORMATS) as image:
                check_size(self.path, image.size)
                ImageOps.exif_transpose(image, in_place=True)
                # Pillow would clip 16-bit grey, not scale it.
                deep = image.mode.startswith("I;16")
                return np.array((image.point(lambda v: v / 257) if deep else image).convert("RGB"))
        except Image.DecompressionBombError as error:
            raise VideoError(self.path, f"{file.name} has too many pixels") from error
        except (OSError, SyntaxError) as error:
            raise VideoError(self.path, f"{file.name} is not an image, or is damaged") from error
