"""How long the command takes to start."""

import subprocess
import sys
from typing import Any

import dovf
from benchmarks.bench import Bench, compare
from benchmarks.measuring import timed
from dovf.pipeline.demo import render_videos


def seconds_of(*arguments: Any) -> float:
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats=3)[0]


def starting(bench: Bench) -> None:
    model = bench.scratch / "demo" / "model"
    if not model.exists():
        render_videos(videos := bench.scratch / "demo-videos", clips_per_class=2)
        dovf.run(videos, out=model.parent, store=bench.scratch / "store", folds=2)
    print(f"dovf --help: {seconds_of('-m', 'dovf', '--help'):.2f} s")
    ours = seconds_of("-m", "dovf", "predict", model, *bench.videos(1))
    compare(
        "dovf predict", ours, "importing torch and timm", seconds_of("-c", "import torch, timm")
    )
