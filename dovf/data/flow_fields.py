"""Optical flow as networks take it: computed on demand, in 8 bits, and cached in the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch

from dovf.inputs import Input
from dovf.motion import optical_flow
from dovf.motion.camera import compensate
from dovf.store import FeatureStore
from dovf.store.entries import Arrays, read_entry, write_entry
from dovf.store.outdated import MARK
from dovf.video import Reader

BLOCK = 32
"""Fields a file, so that a few snippets of a long video cost a few small reads."""


def frames_of(fields: Iterable[int], n_frames: int) -> list[int]:
    """The frames that these fields lead between."""
    return sorted({min(field + step, n_frames - 1) for field in fields for step in (0, 1)})


def block_mates(fields: Iterable[int], n_frames: int) -> list[int]:
    """Every field that shares a file with one of these."""
    firsts = sorted({field // BLOCK * BLOCK for field in fields})
    return [f for first in firsts for f in range(first, min(first + BLOCK, max(1, n_frames - 1)))]


def compute_fields(
    spec: Input,
    fields: list[int],
    grey: Mapping[int, np.ndarray],
    device: torch.device | None = None,
) -> dict[int, np.ndarray]:
    """uint8 (H, W, 2) by number, for ascending `fields`. A lone frame gives a still field."""
    computed: dict[int, np.ndarray] = {}
    for _, pairs in groupby(enumerate(fields), key=lambda pair: pair[1] - pair[0]):
        run = [field for _, field in pairs]
        frames = np.stack([*(grey[field] for field in run), grey.get(run[-1] + 1, grey[run[-1]])])
        flows = optical_flow(frames, spec.flow, device=device)
        if spec.warped:
            compensate(frames, flows, "homography", spec.flow)
        computed |= dict(zip(run, spec.quantise(flows).astype(np.uint8), strict=True))
    return computed


@dataclass
class FlowCache:
    """Fields as PNG images, which lose nothing, so a cached one equals a fresh one."""

    store: FeatureStore
    spec: Input
    reader: Reader

    def __post_init__(self) -> None:
        settings = {key: getattr(self.spec, key) for key in ("flow", "resize", "bound", "warped")}
        self._channel = self.store.open_channel("cache/flow", settings | {"reader": self.reader})

    def read(self, path: Path, fields: Iterable[int]) -> dict[int, np.ndarray]:
        """Those of `fields` that are cached."""
        found: dict[int, np.ndarray] = {}
        for file, numbers in self._files(path, fields):
            images = read_entry(file) or {}
            found |= {n: _decode(images[str(n)]) for n in numbers if str(n) in images}
        return found

    def lacking(self, path: Path, fields: Iterable[int]) -> list[int]:
        held = ((read_entry(file) or {}, numbers) for file, numbers in self._files(path, fields))
        return [n for images, numbers in held for n in numbers if str(n) not in images]

    def write(self, path: Path, fields: Mapping[int, np.ndarray]) -> None:
        """Of two writers of one file the later wins, and what the other added is made again."""
        for file, numbers in self._files(path, fields):
            images: Arrays = {str(n): _encode(fields[n]) for n in numbers}
            write_entry(file, (read_entry(file) or {}) | images | MARK)

    def _files(self, path: Path, fields: Iterable[int]) -> list[tuple[Path, list[int]]]:
        video = self.store.index.identify(path)
        blocks = groupby(sorted(set(fields)), key=lambda field: field // BLOCK)
        return [(self._channel.entry(video, block), list(numbers)) for block, numbers in blocks]


def _encode(field: np.ndarray) -> np.ndarray:
    return cv2.imencode(".png", np.vstack([field[..., 0], field[..., 1]]))[1].ravel()


def _decode(png: np.ndarray) -> np.ndarray:
    return cv2.merge(np.vsplit(np.asarray(cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)), 2))
