"""The recipes that train no network: accuracy, cost, and accuracy from a few clips a class.

`python -m benchmarks.accuracy DATA` prints the tables and draws docs/accuracy.png.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import dovf
from benchmarks.bench import Bench
from benchmarks.measuring import ROOT, isolated
from dovf.data import Split, read_collection

RECIPES, DATASETS, SHOTS = ("fast", "default", "accurate"), ("ucf101", "hmdb51"), (2, 5, 10)


def run(data: Path, recipe: str, **settings: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return dovf.run(data, config=recipe, out=f"{folder}/run", **settings)


def from_few(split: Split, recipe: str, shots: int) -> float:
    """The accuracy on a split's test clips, from so many of its training clips a class."""
    rng, rows = np.random.default_rng(split.number), [(c.path, c.label, "test") for c in split.test]
    for label in sorted({clip.label for clip in split.train}):
        paths = [clip.path for clip in split.train if clip.label == label]
        rows += [(paths[i], label, "train") for i in rng.permutation(len(paths))[:shots]]
    with tempfile.TemporaryDirectory() as folder:
        with (manifest := Path(folder, "few.csv")).open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label", "split"), *rows])
        return run(manifest, recipe)["accuracy"]


def report(data: Path, recipe: str, few: bool) -> list[float]:
    """Print a recipe's accuracies, and return the mean on each dataset."""
    means = []
    for name in DATASETS:
        videos, lists = data / name / "videos", data / name / "splits"
        metrics = run(videos, recipe, splits=lists)
        means.append(100 * metrics["accuracy"])
        by_split = ", ".join(f"{split['accuracy']:.1%}" for split in metrics["splits"])
        streams = ", ".join(f"{key} {value:.1%}" for key, value in metrics["streams"].items())
        print(f"{recipe}, {name}: {means[-1]:.1f}% ({by_split}); {streams}", flush=True)
        splits = read_collection(videos, lists).splits
        for shots in SHOTS if few else ():
            mean = np.mean([from_few(split, recipe, shots) for split in splits])
            print(f"{recipe}, {name}, {shots} clips a class: {mean:.1%}", flush=True)
    metrics = run(data / "weizmann", recipe, folds="groups", group="^[a-z]+")
    print(f"{recipe}, weizmann, each performer left out: {metrics['accuracy']:.1%}", flush=True)
    return means


def cost(data: Path, recipe: str) -> float:
    """Seconds a video, from the file to the store."""
    videos = Bench(data / "ucf101" / "videos", Path(), Path()).videos(96)
    seconds = isolated("benchmarks.extraction:extract", config=recipe, videos=videos)["seconds"]
    print(f"{recipe}: {seconds:.3f} s a video", flush=True)
    return seconds


def draw(seconds: list[float], accuracies: list[list[float]]) -> None:
    figure = Figure((6, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, values in zip(DATASETS, zip(*accuracies, strict=True), strict=True):
        axes.semilogx(seconds, values, "o-", label=f"{name.upper()} subset")
    axes.set_xticks(seconds, [f"{r}\n{s:.2f} s" for r, s in zip(RECIPES, seconds, strict=True)])
    axes.set(xlabel="Seconds a video, two cores", ylabel="Top-1, mean of three splits, %")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(ROOT / "docs" / "accuracy.png")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="holds ucf101, hmdb51 and weizmann")
    parser.add_argument("--few", action="store_true", help="also train on 2, 5 and 10 a class")
    args = parser.parse_args()
    seconds = [cost(args.data, recipe) for recipe in RECIPES]
    draw(seconds, [report(args.data, recipe, args.few) for recipe in RECIPES])


if __name__ == "__main__":
    main()
