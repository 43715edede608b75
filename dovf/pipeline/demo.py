"""Small videos to try dovf on: two shapes, each moving in three ways."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from dovf.store.atomic import replacing
from dovf.video import write_video

WIDTH, HEIGHT, FRAMES = 192, 144, 40

SHAPES = {
    "ball": (np.ones(40), (235, 70, 60)),
    "star": (np.tile([1.25, 0.55], 5), (240, 220, 70)),
}
"""Distances of the outline's corners from the middle, and the colour."""

MOVES: dict[str, Callable[[float], tuple[float, float]]] = {
    "bounce": lambda phase: (0, np.sin(phase)),
    "circle": lambda phase: (np.cos(phase), np.sin(phase)),
    "slide": lambda phase: (np.sin(phase), 0),
}


def render_videos(folder: Path, clips_per_class: int = 8) -> None:
    """Write a folder for each class. Files that are already there stay."""
    for seed, (shape, move, number) in enumerate(product(SHAPES, MOVES, range(clips_per_class))):
        path = folder / f"{shape}_{move}" / f"clip{number + 1}.mp4"
        if not path.exists():
            with replacing(path) as partial:
                write_video(partial, render_clip(shape, move, np.random.default_rng(seed)))


def render_clip(
    shape: str, move: str, rng: np.random.Generator, n_frames: int = FRAMES
) -> np.ndarray:
    """uint8 RGB frames of one of `SHAPES` that makes one of `MOVES`."""
    radii, colour = SHAPES[shape]
    background, skin = _texture(rng, (60, 85, 110)), _texture(rng, colour)
    middle = np.array([WIDTH, HEIGHT]) / 2 + rng.uniform(-14, 14, 2)
    radius, reach = rng.uniform(22, 28), rng.uniform(18, 26)
    corners = radii * radius
    angles = np.linspace(0, 2 * np.pi, len(corners), endpoint=False) + rng.uniform(0, 2 * np.pi)
    outline = corners[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    frames = []
    for phase in rng.uniform(0, 2 * np.pi) + np.arange(n_frames) * rng.uniform(0.13, 0.2):
        x, y = np.round(middle + reach * np.array(MOVES[move](phase))).astype(int)
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        cv2.fillPoly(
            mask, [np.round(outline + np.array([x, y])).astype(np.int32)], 255, cv2.LINE_AA
        )
        cover = mask[..., None] / 255
        frames.append(background * (1 - cover) + np.roll(skin, (y, x), axis=(0, 1)) * cover)
    return np.array(frames, np.uint8)


def _texture(rng: np.random.Generator, colour: tuple[int, int, int]) -> np.ndarray:
    """Blotches of about this colour, which give optical flow something to follow."""
    blotches = cv2.resize(rng.uniform(0.8, 1, (HEIGHT // 6, WIDTH // 6)), (WIDTH, HEIGHT))
    return blotches[..., None] * (colour + rng.uniform(-15, 15, 3))
