"""Awkward collections and surroundings, from the files to the results."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import dovf
from tests.conftest import TINY
from tests.videos import encode, moving_square


@pytest.mark.parametrize("reader", ["pyav", "decord"])
def test_awkward_names_are_each_their_own_video(clips, tmp_path, reader):
    if reader == "decord":
        pytest.importorskip("decord")
    names = ["jump/-a.mp4", "run/-a.mp4", "走路/a (1) [x]&.v2.MP4"]
    for number, name in enumerate(names):
        (path := tmp_path / "my clips" / name).parent.mkdir(parents=True)
        shutil.copy(clips / f"left/{number}.mp4", path)
    features = dovf.extract(
        tmp_path / "my clips", config=[TINY, {"trainer.workers": 1}], reader=reader
    )
    assert features.names == names
    assert len({bag.values.tobytes() for bag in features.bags("motion/hof")}) == 3


def test_classes_on_one_side_of_a_split_are_named(cli, clips, tmp_path):
    videos = {"train": ["left/0", "left/1", "right/0"], "test": ["left/2", "down/0"]}
    rows = [f"{clips / v}.mp4,{v[:-2]},{role}" for role, some in videos.items() for v in some]
    (manifest := tmp_path / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    told = cli("run", manifest, "--config", TINY, "--out", tmp_path / "run").err
    assert "no training video, so their test videos count as wrong: down" in told
    assert "no test video, so the accuracy says nothing of them: right" in told


def test_the_default_recipe_on_short_and_still_clips(tmp_path):
    for count in (1, 2, 5, 15):
        for step in (0, 1):
            encode(tmp_path / f"clips/{count}-{step}.mp4", moving_square((step, 0), count))
    small = {"backbone": "test_vit", "weights": "random", "size": 32}
    config = {"streams.appearance.extractor": small, "trainer.workers": 0}
    features = dovf.extract(tmp_path / "clips", config=config)
    assert len(features.names) == 8
    for source in features.channels:
        for bag in features.bags("/".join(source)):
            assert len(bag) and np.isfinite(bag.values).all()


@pytest.mark.skipif(os.name != "posix", reason="closes a file descriptor before the start")
@pytest.mark.parametrize("devices", [1, 2])
def test_an_empty_home_no_key_and_no_standard_input(clips, tmp_path, devices):
    (home := tmp_path / "home").mkdir()
    own = ("WANDB_", "DOVF_", "XDG_", "HF_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(own)}
    flags = ["--config", TINY, "--trainer.workers=1", f"--trainer.devices={devices}"]
    subprocess.run(
        [sys.executable, "-m", "dovf", "run", clips, *flags, "--out", tmp_path / "run"],
        env=environment | {"HOME": str(home)},
        preexec_fn=partial(os.close, 0),
        check=True,
    )
    assert json.loads((tmp_path / "run/metrics.json").read_text())["n_decoded"] == 18
