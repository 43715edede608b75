"""The real wandb client, offline, and what it wrote."""

import json
import os
import shutil
import struct
import subprocess
import sys

import pytest

import dovf
from dovf.video import read_frames
from tests.conftest import TINY, TINY_TSN
from tests.test_trained_streams import RECIPE

wandb = pytest.importorskip("wandb")


@pytest.fixture(autouse=True)
def private_wandb(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "home"))
    yield
    wandb.teardown()


@pytest.fixture
def mislabelled(clips, tmp_path):
    """The clips, with one of the test videos in the wrong class."""
    for path in clips.rglob("*.mp4"):
        role = "test" if path.stem == "5" else "train"
        label = "left" if (role, path.parent.name) == ("test", "down") else path.parent.name
        (folder := tmp_path / "videos" / role / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{path.parent.name}{path.name}")
    return tmp_path / "videos"


def records(file):
    """A run's log is in LevelDB's format: 32 KiB blocks of records, perhaps in several pieces."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces = file.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pieces, at = pieces + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


def read_back(folder):
    """The config, each key's logged values, the artifacts by type, and the folder of media."""
    (file,) = folder.glob("wandb/offline-run-*/*.wandb")
    config, history, artifacts = {}, {}, {}
    for record in records(file):
        for item in [*record.run.config.update, *record.config.update]:
            config[item.key] = json.loads(item.value_json)
        for item in record.history.item:
            history.setdefault(item.key or item.nested_key[0], []).append(
                json.loads(item.value_json)
            )
        files = {entry.path: entry.local_path for entry in record.artifact.manifest.contents}
        artifacts.setdefault(record.artifact.type, {}).update(files)
    return config, history, artifacts, file.parent / "files"


def table(media, key):
    (file,) = media.glob(f"media/table/{key}*.json")
    return json.loads(file.read_text())


def test_fit(cli, mislabelled, tmp_path):
    (mislabelled / "test").rename(mislabelled / "val")
    shutil.copytree(mislabelled / "val/right", mislabelled / "test/right")
    flags = [
        "--data.videos",
        mislabelled,
        "--trainer.default_root_dir",
        tmp_path,
        "--trainer.max_epochs",
        3,
    ]
    cli("fit", "--config", TINY_TSN, *flags, "--wandb", "offline")
    config, history, artifacts, media = read_back(tmp_path)
    assert config["model"]["init_args"]["momentum"] == 0.9
    assert len(history["train/loss"]) == len(history["val/accuracy"]) == 3
    assert min(history["train/examples_per_second"]) > 0
    assert sum(row[2] for row in table(media, "val/confusion")["data"]) == 3
    assert (
        len(table(media, "val/mistakes")["data"]) == round(3 - 3 * history["val/accuracy"][-1]) > 0
    )
    assert list(artifacts["model"]) == ["weights.safetensors"]


def test_run(mislabelled, tmp_path):
    metrics = dovf.run(mislabelled, out=tmp_path / "run", config=TINY, wandb="offline")
    config, history, artifacts, media = read_back(tmp_path / "run")
    assert config["streams"]["motion"]["weight"] == 1
    assert history["accuracy"] == [metrics["accuracy"]] == [2 / 3]
    (mistake,) = table(media, "split1/mistakes")["data"]
    assert mistake[1:4] == ["test/left/down5.mp4", "left", "down"]
    (clip,) = (local for path, local in artifacts["run_table"].items() if path.endswith(".mp4"))
    assert len(read_frames(clip)) == 12
    assert "model.json" in artifacts["model"]


def test_online_without_a_key_stops_before_any_work(clips, tmp_path, store):
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("WANDB_API_KEY", "WANDB_MODE")
    }
    environment |= {"HOME": str(tmp_path), "NETRC": str(tmp_path / "netrc")}
    command = [
        sys.executable,
        "-m",
        "dovf",
        "run",
        clips,
        "--out",
        tmp_path / "run",
        "--wandb",
        "online",
    ]
    result = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "wandb login" in result.stderr
    assert not store.exists()


def test_three_cells_on_two_ranks_make_three_runs(clips, tmp_path):
    grid = {"grid": {"all_streams.encoder": ["Mean", "Max", "MeanStd"]}, "trainer.devices": 2}
    dovf.ablate(clips, out=tmp_path / "pools", config=[RECIPE, grid], wandb="offline")
    runs = [
        next(record.run for record in records(file) if record.HasField("run"))
        for file in tmp_path.glob("**/offline-run-*/*.wandb")
    ]
    assert sorted(run.display_name for run in runs) == ["Max", "Mean", "MeanStd"]
    assert {run.run_group for run in runs} == {"pools"}
