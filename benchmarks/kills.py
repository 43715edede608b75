"""Kill commands at random points, and check what running them again comes to."""

import json
import os
import random
import re
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import yaml

from benchmarks.commands import Command, before_rename, send
from tests.videos import write_classes

if TYPE_CHECKING:
    from benchmarks.bench import Bench

KILLS = 20
TINY = Path(__file__).parents[1] / "tests" / "tiny.yaml"
TINY_TSN = TINY.with_name("tiny_tsn.yaml")
TRAINED = {
    "trainer": {"accelerator": "cpu", "precision": "32-true"},
    "streams.flow": {
        "training": {"config": str(TINY_TSN), "trainer.max_epochs": 3},
        "extractor": {"class_path": "Network", "samples": 3},
    },
}
VERBS = ("extract", "fit", "ablate", "run")


class Trial:
    """One command on some clips, with all that it writes under `folder`."""

    def __init__(self, verb: str, clips: Path, folder: Path, workers: int = 2) -> None:
        self.verb, self.clips, self.folder, self.workers = verb, clips, folder, workers
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "tmp").mkdir(parents=True)
        (folder / "trained.yaml").write_text(yaml.safe_dump(TRAINED))

    def arguments(self) -> list[object]:
        out, store = self.folder / "out", self.folder / "store"
        if self.verb == "fit":
            data = ["--data.videos", self.clips, "--data.store", store]
            trainer = ["--trainer.default_root_dir", out, "--trainer.max_epochs", 3]
            rest = ["--data.workers", self.workers, "--ckpt_path", "last"]
            return ["fit", "--config", TINY_TSN, *data, *trainer, *rest]
        own = {
            "extract": ["--config", TINY],
            "run": ["--config", self.folder / "trained.yaml", "--out", out, "--overwrite"],
            "ablate": ["--config", TINY, "--out", out, "--grid.all_streams.head.C", "[1, 3, 9]"],
        }[self.verb]
        return [self.verb, self.clips, *own, "--store", store, "--trainer.workers", self.workers]

    def start(self, before: Callable[[], object] | None = None) -> Command:
        return Command(self.arguments(), partial(_begin, self.folder / "tmp", before))

    def complete(self) -> str:
        command = self.start()
        _require(command.finish() == 0, f"it fails:\n{command.output}")
        return command.output

    def files(self) -> dict[str, Path]:
        """By name. Each try of a training has a folder of logs, and the last counts."""
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {re.sub(r"version_\d+", "", str(p.relative_to(self.folder))): p for p in paths}

    def results(self) -> dict[str, object]:
        suffixes = (".safetensors", ".npz", "metrics.json")
        return {n: _content(path) for n, path in self.files().items() if n.endswith(suffixes)}

    def check_recovery(self, unbroken: "Trial") -> None:
        """Run the command again, after a fault, and compare it with one that had none."""
        finished, epochs = self._finished(unbroken), self._epochs()
        output = self.complete()
        again = [path for path, stamp in finished.items() if _stamp(path) != stamp]
        again += [line for n in range(epochs) if (line := f"Epoch {n + 1}:") in output]
        _require(not again, f"it repeats {again}")
        ours, theirs = self.results(), unbroken.results()
        differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        _require(not differing, f"it differs in {differing}")
        litter = [*(self.files().keys() - unbroken.files().keys()), *self.folder.rglob("*.partial")]
        _require(not litter, f"it leaves {litter}")

    def _finished(self, unbroken: "Trial") -> dict[Path, object]:
        """Cells, trainings, and the entries of videos that have all of theirs."""
        files = self.files()
        lacking = {Path(name).name for name in unbroken.files().keys() - files.keys()}
        entries = self.folder.glob("store/channels/*/*.safetensors")
        paths = [entry for entry in entries if entry.name not in lacking]
        paths += self.folder.glob("store/channels/*/network/*.safetensors")
        paths += self.folder.glob("out/cells/*/metrics.json")
        return {path: _stamp(path) for path in paths}

    def _epochs(self) -> int:
        saved = (torch.load(path, weights_only=True) for path in self.folder.rglob("last.ckpt"))
        return max((checkpoint["epoch"] + 1 for checkpoint in saved), default=0)


def kills(bench: "Bench") -> None:
    clips = write_classes(bench.scratch / "kills" / "clips", per_class=4)
    for verb in VERBS:
        kill_often(verb, clips, random.Random(0))


def kill_often(verb: str, clips: Path, rng: random.Random) -> None:
    """By turns at a moment and just before a file gets its name; the process and its group."""
    # Its other number of workers must not show in the results either.
    unbroken = Trial(verb, clips, clips.with_name("unbroken"), workers=0)
    command, started = unbroken.start(), time.monotonic()
    _require(command.finish() == 0, f"it fails:\n{command.output}")
    seconds, n_files, n_killed = time.monotonic() - started, len(unbroken.files()), 0
    while n_killed < KILLS:
        trial, group = Trial(verb, clips, clips.with_name("killed")), n_killed % 4 > 1
        if n_killed % 2:
            kill = partial(send, signal.SIGKILL, group)
            victim = trial.start(partial(before_rename, rng.randint(1, n_files), kill))
        else:
            victim = trial.start()
            with suppress(TimeoutError):
                victim.read(seconds=rng.uniform(0, seconds))
            victim.signal(signal.SIGKILL, group=group)
        # One that had finished first does not count.
        if victim.finish() == -signal.SIGKILL:
            trial.check_recovery(unbroken)
            n_killed += 1
    print(f"dovf {verb}: recovered from {n_killed} of {KILLS} kills", flush=True)


def _begin(temporary: Path, before: Callable[[], object] | None) -> None:
    os.environ["TMPDIR"] = str(temporary)
    if before:
        before()


def _content(path: Path) -> Any:
    if path.suffix == ".json":
        return json.loads(path.read_text()) | {"seconds": None, "n_decoded": None}
    if path.suffix == ".npz":
        return {name: array.tolist() for name, array in np.load(path).items()}
    return path.read_bytes()


def _stamp(path: Path) -> object:
    return path.stat().st_ino, path.stat().st_mtime_ns


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(f"Run again, {otherwise}")
