"""Timelines of videos that are joined from test clips, and search by test clips."""

import csv
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import dovf
from benchmarks.bench import Bench
from benchmarks.measuring import watch
from dovf.data import Clip, read_collection
from dovf.footage.retrieval import Index
from dovf.video import read_frames, views
from dovf.video.writing import write_video

CLIPS, FPS, SIZE = 20, 25, (320, 240)


@dataclass(frozen=True)
class Joined:
    """A video of clips in a row, and the class of each of its frames."""

    path: Path
    truth: np.ndarray

    @classmethod
    def of(cls, clips: list[Clip], path: Path) -> "Joined":
        truth = []

        def frames() -> Iterator[np.ndarray]:
            for clip in clips:
                for frame in read_frames(clip.path):
                    truth.append(clip.label)
                    yield views.resize(frame, SIZE)

        write_video(path, frames(), fps=FPS)
        return cls(path, np.array(truth))

    def labels(self, answer: dict[str, Any]) -> np.ndarray:
        """What a timeline calls each frame."""
        ends, labels = ([s[key] for s in answer["timeline"]] for key in ("end", "label"))
        return np.array(labels)[np.searchsorted(ends, (np.arange(len(self.truth)) + 0.5) / FPS)]


def footage(bench: Bench) -> None:
    """On the first split of the lists in the folder `splits` beside the videos."""
    collection = read_collection(bench.folder, bench.folder.absolute().with_name("splits"))
    train, test = collection.splits[0].train, collection.splits[0].test
    test = [test[i] for i in np.random.default_rng(0).permutation(len(test))]
    model = _trained(bench, train, test)
    _search(bench, model, train, test)
    for clips in (test[:CLIPS], test):
        video = Joined.of(clips, bench.scratch / "joined.mp4")
        _timeline(bench, model, video, len(clips))
    _unknown(bench, video, collection.classes, train, test)


def _timeline(bench: Bench, model: Path, video: Joined, n_clips: int) -> None:
    command = [sys.executable, "-m", "dovf", "predict", model, video.path, "--timeline", "--json"]
    with (answers := bench.scratch / "timeline.json").open("w") as file:
        seconds, peak = watch(command, stdout=file)
    labels, duration = video.labels(json.loads(answers.read_text())[0]), len(video.truth) / FPS
    print(
        f"Timeline of {n_clips} test clips, {duration:.0f} s: "
        f"{np.mean(labels == video.truth):.1%} right, {np.mean(labels == 'unknown'):.1%} unknown; "
        f"the whole command is {duration / seconds:.1f} times as fast as real time, "
        f"in {peak / 1e9:.2f} GB",
        flush=True,
    )


def _unknown(
    bench: Bench, video: Joined, classes: list[str], train: list[Clip], test: list[Clip]
) -> None:
    """Two classes at a time are left out of training, so that each is once."""
    calls = []
    for pair in zip(classes[::2], classes[1::2], strict=False):
        model = _trained(
            bench, *([c for c in part if c.label not in pair] for part in (train, test))
        )
        labels = video.labels(dovf.timeline(model, video.path).to_dict())
        unknown, new = labels == "unknown", np.isin(video.truth, pair)
        calls.append([unknown[new].mean(), unknown[~new].mean()])
        _print_unknown(f"Without {' and '.join(pair)}", *calls[-1])
    _print_unknown("On average", *np.mean(calls, axis=0))


def _print_unknown(case: str, new: float, trained: float) -> None:
    print(f"{case}: unknown is {new:.1%} of their time, {trained:.1%} of the rest", flush=True)


def _search(bench: Bench, model: Path, train: list[Clip], test: list[Clip]) -> None:
    label_of = {str(clip.path): clip.label for clip in train}
    for case, used in {"without a model": None, "with the model": model}.items():
        index = Index(_manifest(bench, train=train), model=used)
        hits = [label_of[index.search(clip.path, 1)[0].path] == clip.label for clip in test]
        print(
            f"Search {case}, {len(test)} test clips against {len(train)} training clips: "
            f"precision at 1 is {np.mean(hits):.1%}",
            flush=True,
        )


def _trained(bench: Bench, train: list[Clip], test: list[Clip]) -> Path:
    run = bench.scratch / "footage-run"
    dovf.run(_manifest(bench, train=train, test=test), out=run, overwrite=True)
    return run / "model"


def _manifest(bench: Bench, **parts: list[Clip]) -> Path:
    rows = [(c.path, c.label, role) for role, clips in parts.items() for c in clips]
    with (path := bench.scratch / "footage.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    return path
