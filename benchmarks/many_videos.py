"""`dovf run` with the default recipe on 100,000 videos, whose stored features are generated."""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.measuring import watch
from dovf import Bag, FeatureStore
from dovf.hardware import Hardware
from dovf.models.compute import Compute
from dovf.pipeline.building import build_recipe
from dovf.pipeline.demo import render_videos
from dovf.plan import Plan

CLASSES, ROWS = 101, 6


def generate(folder: Path, count: int) -> None:
    """Files of a few bytes, each with bags as wide as a real clip's but of a few rows."""
    recipe, rng = build_recipe(), np.random.default_rng(0)
    extractors = {name: stream.extractor for name, stream in recipe.streams.items()}
    store = FeatureStore(folder / "store", create=True)
    plan = Plan(extractors, store, precision=recipe.trainer.settled_precision)
    render_videos(folder / "real", clips_per_class=1)
    clip = next((folder / "real").rglob("*.mp4"))
    real = Compute(extractors, "32-true").video(clip, "pyav", Hardware("cpu", workers=0))
    centres = {key: rng.normal(size=(CLASSES, bag.values.shape[1])) for key, bag in real.items()}
    for number in range(count):
        label = number % CLASSES
        path = folder / "videos" / f"class{label}" / f"{number}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
        video = store.index.identify(path, f"{path.parent.name}/{path.name}")
        for key, channel in plan.features.items():
            rows = 0.15 * centres[key][label] + rng.normal(size=(ROWS, centres[key].shape[1]))
            channel.write(
                video,
                Bag(rows.astype(np.float16), np.arange(ROWS), rng.random((ROWS, 2), "f4")),
                ROWS,
            )


def many_videos(bench: Bench, count: int = 100_000) -> None:
    folder = bench.scratch / f"{count}-videos"
    if not folder.exists():
        generate(folder, count)
    places = ["--store", folder / "store", "--out", folder / "run", "--overwrite"]
    seconds, peak = watch([sys.executable, "-m", "dovf", "run", folder / "videos", *places])
    streams = json.loads((folder / "run/model/model.json").read_text())["streams"].values()
    width = sum(stream["head"]["fitted"]["n_features_in_"] for stream in streams)
    print(f"{count:,} videos of {width:,} dimensions: {seconds:.0f} s, {peak / 1e9:.2f} GB")
