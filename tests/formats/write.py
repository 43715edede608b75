"""Writes a tiny example of every format: `python -m tests.formats.write tests/formats/vN`.

Run it once for a new format version, and never on a folder that is kept. It works in /example, so
that the paths inside the files are nobody's own.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml

import dovf
from dovf.cli import main
from tests.videos import DIRECTIONS, encode, moving_square

PLACE = Path("/example")
CPU = {"accelerator": "cpu", "precision": "32-true"}
NETWORK = {"widths": [2, 2], "size": 8, "frames": 4, "hidden": 4}
TRAINING = {
    "model": {
        "class_path": "C3D",
        "init_args": {"backbone": "c3d_small", "options": NETWORK, "clips": 2, "mirror": False},
    },
    "data": {"videos": "clips", "batch_size": 4, "test_samples": 2, "workers": 0},
    "trainer": CPU | {"max_epochs": 1},
}
RECIPE = {
    "trainer": CPU | {"workers": 0},
    "streams": {
        "appearance": {
            "extractor": {"class_path": "Network", "weights": "weights.safetensors", "samples": 3},
            "encoder": {"class_path": "Max", "parts": 3},
        },
        "motion": {
            "extractor": {
                "class_path": "MotionHistograms",
                "init_args": {"descriptors": ["hof"], "size": 56, "cuboids": [16], "limit": 8},
            },
            "encoder": {"class_path": "FisherVector", "clusters": 2, "pca": 2},
            "head": {"kernel": "linear"},
            "weight": 1.5,
        },
    },
}


def write(target):
    for part, count in [("train", 2), ("test", 1)]:
        for label in ("down", "right"):
            for number in range(count):
                frames = moving_square(DIRECTIONS[label], seed=10 * count + number)
                # Blurred, as sharp texture makes large thumbnails.
                frames = np.stack([cv2.GaussianBlur(frame, (0, 0), 3) for frame in frames])
                encode(Path("clips", part, label, f"{number}.mp4"), frames)
    for name, config in [("training.yaml", TRAINING), ("recipe.yaml", RECIPE)]:
        Path(name).write_text(yaml.safe_dump(config, sort_keys=False))
    assert main(["fit", "--config", "training.yaml", "--data.store", "training-store"]) == 0
    for file in ("weights.safetensors", "checkpoints/last.ckpt"):
        shutil.copy(Path("lightning_logs/version_0", file), ".")
    dovf.run("clips", out="run", config="recipe.yaml", store="store")
    store = dovf.FeatureStore("store")
    bags = {}
    for name in ("appearance/pooled", "motion/hof"):
        bag = vars(store.read(name, "clips/test/down/0.mp4"))
        bags[name] = {key: array.tolist() for key, array in bag.items() if array is not None}
    Path("bags.json").write_text(json.dumps(bags) + "\n")
    unkept = shutil.ignore_patterns("lightning_logs", "training-store", "report.html")
    shutil.copytree(".", target, ignore=unkept)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    PLACE.mkdir()
    try:
        with contextlib.chdir(PLACE):
            write(target)
    finally:
        shutil.rmtree(PLACE)
