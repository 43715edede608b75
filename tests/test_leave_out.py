import json
import shutil

import numpy as np
import pytest

import dovf
from dovf.encoders import FisherVector, Max
from tests.conftest import TINY, TINY_TSN
from tests.test_run import write_manifest

APPEARANCE = [TINY, {"streams.motion": None}]


@pytest.fixture
def own(clips, tmp_path):
    return shutil.copytree(clips, tmp_path / "clips")


def spy(monkeypatch, cls, method):
    """The number of bags in each call."""
    sizes, original = [], getattr(cls, method)
    monkeypatch.setattr(
        cls, method, lambda s, bags, *a, **k: sizes.append(len(bags)) or original(s, bags, *a, **k)
    )
    return sizes


def test_a_fold_scores_as_its_own_split_would(cli, own, tmp_path, monkeypatch):
    fitted, pooled = spy(monkeypatch, FisherVector, "fit"), spy(monkeypatch, Max, "transform")
    command = ["run", own, "--config", TINY, "--folds", "groups", "--group", r"^\d"]
    assert "over 6 held-out folds" in cli(*command, "--out", tmp_path / "run").out
    (split,) = json.loads((tmp_path / "run/metrics.json").read_text())["splits"]
    assert (split["n_folds"], split["n_train"], split["n_test"]) == (6, 15, 18)
    # The saved model's three descriptors, then each fold's.
    assert fitted == [18] * 3 + [15] * 18
    assert len(pooled) < split["n_folds"]
    names = [path.relative_to(own).as_posix() for path in sorted(own.glob("*/*"))]
    manifest = write_manifest(own, {name: "test" if "/2" in name else "train" for name in names})
    dovf.run(manifest, out=tmp_path / "one", config=TINY)
    every, one = (np.load(tmp_path / run / "scores/split1-fused.npz") for run in ("run", "one"))
    rows = [list(every["names"]).index(name) for name in one["names"]]
    assert every["scores"][rows] == pytest.approx(one["scores"], abs=1e-4)


def test_copies_are_held_out_together(cli, own, tmp_path):
    (own / "lone").mkdir()
    shutil.copy((own / "down/0.mp4").rename(own / "lone/a.mp4"), own / "lone/b.mp4")
    (own / "left/empty.mp4").touch()
    metrics = dovf.run(own, out=tmp_path / "run", config=APPEARANCE, folds="videos")
    (split,) = metrics["splits"]
    assert (split["n_folds"], split["n_test"], len(metrics["skipped"])) == (18, 19, 1)
    # Neither copy taught the other, but the saved model has seen both.
    lone = metrics["classes"].index("lone")
    assert split["confusion"][lone][lone] == 0
    assert dovf.load(tmp_path / "run").predict(own / "lone/a.mp4").label == "lone"
    again = cli("run", "--config", tmp_path / "run/config.yaml", "--out", tmp_path / "b", "--json")
    assert json.loads(again.out)["splits"] == [split]


def test_a_given_split_is_set_aside(own, tmp_path):
    roles = {f"{c}/{i}.mp4": ["train", "test"][i] for c in ("left", "down") for i in range(2)}
    metrics = dovf.run(write_manifest(own, roles), out=tmp_path, config=APPEARANCE, folds="videos")
    assert metrics["splits"][0]["n_test"] == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["video"], "a whole number or 'videos' or 'groups'"),
        (["groups"], "No two videos share a group"),
        (["groups", "--group", "mp4"], "fewer than two classes"),
        (["videos", "--splits", "lists"], "leave --splits out"),
        (
            [
                "videos",
                "--streams.appearance.training",
                TINY_TSN,
                "--all_networks.extractor.backbone=null",
            ],
            "appearance needs training",
        ),
    ],
)
def test_refusals(cli, clips, tmp_path, store, arguments, message):
    assert message in cli("run", clips, "--out", tmp_path, "--folds", *arguments, status=2).err
    assert not list(store.rglob("*.safetensors"))
