"""Training steps from video files, beside mmaction2's: the same networks, batch and optimiser."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from benchmarks.bench import Bench, compare
from benchmarks.measuring import isolated
from dovf.data.training import VideoData
from dovf.hardware import Hardware
from dovf.models import C3D, TSN

BATCH, STEPS = 8, 2
OPERATIONS = {"tsn": 3 * 3 * 8.2e9, "c3d": 3 * 77e9}
"""Of an example. Going back costs twice as much as going forward."""


class Clock(Callback):
    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def on_train_batch_start(self, *_: Any) -> None:
        self.starts.append(time.perf_counter())

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(time.perf_counter())


def fit(kind: str, videos: Path, store: Path) -> dict[str, Any]:
    """Seconds a step, once the first has warmed up, and the share spent waiting for videos."""
    if kind == "tsn":
        model: Any = TSN("resnet50", "random", partial_bn=False, dropout=0.4)
    else:
        model = C3D("c3d", options={"init": "he"}, clips=1, lr=1e-4)
    clock = Clock()
    Trainer(
        accelerator="cpu",
        precision=Hardware("cpu").settled_precision,
        max_steps=STEPS + 1,
        gradient_clip_val=40,
        callbacks=[clock],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
    ).fit(model, VideoData(str(videos), batch_size=BATCH, store=str(store)))
    seconds = np.diff(clock.ends).mean()
    return {"seconds": seconds, "waiting": np.subtract(clock.starts[1:], clock.ends[:-1]).mean()}


def training(bench: Bench) -> None:
    videos = bench.videos(BATCH * (STEPS + 1))
    for kind, operations in OPERATIONS.items():
        ours = isolated(
            f"{__name__}:fit",
            kind=kind,
            videos=bench.folder.absolute(),
            store=bench.scratch / "store",
        )
        arguments = {"kind": kind, "videos": videos, "batch": BATCH, "steps": STEPS}
        peer = isolated("benchmarks.peers.mmaction2:training", bench.peers, **arguments)
        note = f"waiting for the loader takes {ours['waiting'] / ours['seconds']:.1%}"
        each, theirs = ours["seconds"] / BATCH, peer["seconds"] / BATCH
        compare(f"Training {kind}, a video", each, "mmaction2", theirs, note, operations)
