"""Every command and its Python twin, on generated clips and on ten times as many."""

import contextlib
import csv
import io
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import dovf
from benchmarks.bench import Bench
from benchmarks.draw_pairs import draw
from benchmarks.measuring import timed
from dovf.cli import main
from dovf.data import read_collection
from dovf.pipeline.demo import render_videos
from dovf.store.export import export
from dovf.video import read_frames, write_video

LIGHT = "streams.appearance.extractor: {backbone: test_resnet, weights: random, size: 32}"
"""The default recipe without the cost of its network, which would hide any that grows faster."""


def jobs(videos: Path, folder: Path) -> dict[str, tuple[list[Any], Callable[[], object] | None]]:
    """The arguments of each command, and its twin. Later ones use what earlier ones wrote."""
    config, store, run = folder.parent / "light.yaml", folder / "store", folder / "run"
    flags, settings = ["--config", config, "--store", store], {"config": config, "store": store}
    grid = {"grid": {"streams.motion.weight": [1, 2]}}
    (grid_file := folder.parent / "grid.yaml").write_text(str(grid))
    scores = [run / "scores" / f"split1-{name}.npz" for name in ("appearance", "motion")]
    long, pairs = videos.with_suffix(".mp4"), videos.with_suffix(".csv")
    clip = min(videos.rglob("*.mp4"))
    training = ["--config", "c3d/small", "--data.videos", videos, "--data.store", store]
    training += ["--trainer.max_epochs", 1, "--trainer.default_root_dir", folder]
    return {
        "extract": (["extract", videos, *flags], lambda: dovf.extract(videos, **settings)),
        "run": (
            ["run", videos, "--out", run, *flags],
            lambda: dovf.run(videos, out=run, **settings),
        ),
        "ablate": (
            ["ablate", videos, "--out", folder / "grid", *flags, "--config", grid_file],
            lambda: dovf.ablate(videos, out=folder / "grid", config=[config, grid], store=store),
        ),
        "predict": (
            ["predict", run, videos],
            lambda: list(map(dovf.load(run).predict, videos.rglob("*.mp4"))),
        ),
        "timeline": (["predict", run, long, "--timeline"], lambda: dovf.timeline(run, long)),
        "highlights": (
            ["highlights", long, "--model", run, "--out", folder / "best.mp4"],
            lambda: dovf.highlights(long, folder / "best.mp4", model=run),
        ),
        "search": (
            ["search", clip, videos, "--model", run, "--store", store],
            lambda: dovf.search(clip, videos, model=run, store=store),
        ),
        "explain": (["explain", run, long], lambda: dovf.explain(run, long)),
        "pairs": (
            ["pairs", videos, "--pairs", pairs, "--out", folder / "pairs", *flags],
            lambda: dovf.pairs(videos, pairs=pairs, out=folder / "pairs", **settings),
        ),
        "store export": (
            ["store", "export", "motion/hof", folder / "hof.npz", "--store", store],
            lambda: export(
                (s := dovf.FeatureStore(store)).channel("motion/hof"),
                s.videos("motion/hof"),
                folder / "hof.npz",
            ),
        ),
        "fuse": (["fuse", *scores], None),
        "fit": (["fit", *training], None),
    }


def growth(bench: Bench) -> None:
    (bench.scratch / "light.yaml").write_text(LIGHT)
    seconds: dict[str, list[float]] = {}
    for clips in (4, 40):
        _write_inputs(videos := bench.scratch / f"clips-{clips}", clips)
        for in_python in (False, True):
            shutil.rmtree(folder := bench.scratch / "growth", ignore_errors=True)
            for name, (arguments, twin) in jobs(videos, folder).items():
                seconds.setdefault(name, []).append(_time([*map(str, arguments)], twin, in_python))
    print(f"{'Seconds':14}  24 clips: command  Python  240 clips: command  Python")
    for name, times in seconds.items():
        print(
            f"{name:14}"
            + "".join(f"{t:{w}.1f}" for t, w in zip(times, (19, 8, 20, 8), strict=True))
        )


def _write_inputs(videos: Path, clips_per_class: int) -> None:
    """Class folders; and beside them, one video of all their clips, and a list of pairs."""
    render_videos(videos, clips_per_class)
    clips = read_collection(videos).clips
    frames = chain.from_iterable(read_frames(clip.path) for clip in clips)
    write_video(videos.with_suffix(".mp4"), frames)
    with videos.with_suffix(".csv").open("w", newline="") as file:
        pairs = draw(clips, 2 * len(clips), random.Random(0))
        csv.writer(file).writerows([("first", "second", "same"), *pairs])


def _time(arguments: list[str], twin: Callable[[], object] | None, in_python: bool) -> float:
    if in_python:
        with contextlib.redirect_stdout(io.StringIO()):
            return timed(twin or (lambda: main(arguments)))[0]
    command = [sys.executable, "-m", "dovf", *arguments]
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))[0]
