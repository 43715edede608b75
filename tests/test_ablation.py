import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml

import dovf
from dovf import scanning
from dovf.encoders import KMeans
from dovf.models.tuned import TunedNetwork
from dovf.pipeline.grid import read_grid
from dovf.pipeline.runs import Run
from tests.conftest import TINY
from tests.test_trained_streams import RECIPE


@pytest.fixture
def ablate(cli, clips, tmp_path):
    """Runs the command on the tiny recipe with a grid of the test's own."""

    def run(ablation, *flags, status=0):
        (tmp_path / "grid.yaml").write_text(yaml.safe_dump(ablation, sort_keys=False))
        configs = ["--config", TINY, "--config", tmp_path / "grid.yaml"]
        return cli("ablate", clips, *configs, "--out", tmp_path / "out", *flags, status=status)

    return run


@pytest.fixture
def calls(monkeypatch):
    """How often videos are opened, networks and k-means run, and cells are executed."""
    import faiss

    counts = Counter()

    def count(owner, name, label):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update([label]) or real(*a, **k))

    count(scanning, "open_video", "decoded")
    count(TunedNetwork, "forward", "network")
    count(faiss, "Clustering", KMeans.__name__)
    count(Run, "execute", "cells")
    return counts


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


GRID = {
    "streams.appearance.extractor.layers": ["pooled", ["layer1", "layer2"]],
    "streams.motion.encoder": [
        {"class_path": name, "clusters": 4, "pca": 8}
        for name in ("VLAD", "FisherVector", "BagOfWords")
    ],
}


def test_work_is_shared_and_a_cell_equals_a_run(ablate, clips, tmp_path, calls):
    ablate({"grid": GRID})
    assert calls == {"decoded": 18, "network": 18, "KMeans": 3, "cells": 6}
    names = {"ablation.yaml", "cells", "report.html", "results.csv", "results.md", "results.png"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names
    last = rows(tmp_path / "out")[-1]
    assert last["streams.appearance.extractor.layers"] == '["layer1", "layer2"]'
    config = [TINY, {axis: values[-1] for axis, values in GRID.items()}]
    metrics = dovf.run(clips, out=tmp_path / "run", config=config, store=tmp_path / "fresh")
    assert float(last["accuracy"]) == metrics["accuracy"]
    assert {name: float(last[f"{name}_accuracy"]) for name in metrics["streams"]} == metrics[
        "streams"
    ]


def test_resuming_and_extending(ablate, cli, tmp_path, calls):
    ablate({"grid": {"streams.motion.head.C": [1, 10]}})
    first = rows(tmp_path / "out")
    next(tmp_path.glob("out/cells/10-*/metrics.json")).unlink()
    cli("ablate", "--config", tmp_path / "out/ablation.yaml", "--out", tmp_path / "out")
    assert (calls["cells"], rows(tmp_path / "out")[0]) == (3, first[0])
    longer = {"grid": {"streams.motion.head.C": [1, 10, 100]}}
    assert "--overwrite" in ablate(longer, status=2).err
    ablate(longer, "--overwrite")
    assert (calls["cells"], calls["decoded"], len(rows(tmp_path / "out"))) == (4, 18, 3)


def test_an_ablation_from_before_a_setting_existed_resumes(ablate, tmp_path, calls):
    grid, file = {"grid": {"all_streams.head.C": [1]}}, tmp_path / "out/ablation.yaml"
    ablate(grid)
    earlier = yaml.safe_load(file.read_text())
    del earlier["streams"]["motion"]["extractor"]["init_args"]["mirrored"]
    file.write_text(yaml.safe_dump(earlier, sort_keys=False))
    ablate(grid)
    assert calls["cells"] == 1
    assert "another ablation" in ablate(grid | {"seed": 1}, status=2).err


def test_tables_do_not_read_the_cells_again(ablate, monkeypatch):
    read, real = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path.name) or real(path))
    ablate({"grid": {"all_streams.head.C": [1, 2, 3]}})
    assert read.count("metrics.json") == 3


def test_changed_videos_are_not_taken_for_finished(clips, tmp_path, calls):
    own = shutil.copytree(clips, tmp_path / "own")
    for expected in (1, 2):
        dovf.ablate(own, out=tmp_path / "out", config=[TINY, {"grid": {"seed": [0]}}])
        assert calls["cells"] == expected
        shutil.move(own / f"left/{expected}.mp4", own / "right/moved.mp4")


def test_a_failed_cell_leaves_the_others(ablate, tmp_path):
    cells = {
        "too many": {"streams.motion.encoder.clusters": 5000},
        "=1+1": {},
        "not scores": {"streams.motion.head": "Direct"},
        "<b>paper</b>": None,
    }
    published = {"source": "A paper.", "accuracy": {"<b>paper</b>": {"UCF101": 94.2}}}
    out = ablate({"grid": {"cell": cells}, "published": published}, status=1).out
    table = rows(tmp_path / "out")
    assert [row["cell"] for row in table] == ["too many", "'=1+1", "not scores", "<b>paper</b>"]
    assert [row["accuracy"] for row in table] == ["", "1.0", "", ""]
    assert "clusters is 5000" in table[0]["error"]
    assert "Direct head" in table[2]["error"]
    assert table[3]["published UCF101 (not comparable)"] == "0.942"
    assert "94.2" in out
    assert "<b>paper" not in (tmp_path / "out/report.html").read_text()


def test_dry_run(ablate, tmp_path, store, calls):
    out = ablate({"grid": GRID}, "--dry-run").out
    assert "appearance (pooled, layer1, layer2) of 18 videos" in out
    assert (out.count("codebook:"), out.count("cell:")) == (3, 6)
    assert not (tmp_path / "out").exists()
    assert not list(store.rglob("*.safetensors"))
    foreseen = float(out.split("needs about ")[1].split(" MB")[0]) * 1e6
    ablate({"grid": GRID})
    assert sum(path.stat().st_size for path in store.rglob("*.safetensors")) == pytest.approx(
        foreseen, rel=0.3
    )
    assert "0 of 6 cells" in ablate({"grid": GRID}, "--dry-run").out


@pytest.mark.parametrize(
    ("ablation", "message"),
    [
        ({"grid": {"streams.motion.encoder.cluster": [2]}}, "did you mean 'clusters'"),
        ({"grid": {"streams.moton.weight": [2]}}, "did you mean 'motion'"),
        ({"grid": {"seed": [1]}, "publishd": {}}, "did you mean 'published'"),
        ({"gird": {"seed": [1]}}, "did you mean 'grid'"),
        ({"grid": {"seed": 1}}, "needs a list"),
        ({"grid": {"all_networks.training.model.lr": [1]}}, "a base recipe that trains"),
        ({"grid": {"seed": list(range(99)), "folds": list(range(99))}}, "limit is 1,000"),
        ({}, "needs a grid"),
    ],
)
def test_wrong_grids_fail_at_once(ablate, store, ablation, message):
    assert message in ablate(ablation, status=2).err
    assert not store.exists()


def test_cells_share_a_training(cli, clips, tmp_path, epochs):
    grid = {
        "grid": {
            "all_networks.training.model.segments": [1, 2],
            "all_streams.encoder": ["Mean", "Max"],
        }
    }
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(RECIPE | grid))
    command = ["ablate", clips, "--config", tmp_path / "c.yaml", "--out", tmp_path / "out"]
    out = cli(*command, "--dry-run").out
    assert (out.count("train:"), out.count("extract:"), out.count("flow:"), epochs) == (2, 2, 1, [])
    cli(*command)
    assert epochs == [0, 1, 0, 1]


def test_cells_of_a_conv_map_as_local_features(clips, tmp_path):
    cells = {"all_networks.extractor": {"layers": "L-3", "maps": "cells", "size": 64}}
    grid = {"grid": {"all_networks.encoder": ["BagOfWords", "VLAD", "FisherVector"]}}
    results = dovf.ablate(clips, out=tmp_path / "out", config=[TINY, cells, grid])
    assert [cell.error for cell in results.cells] == [None] * 3
    store = dovf.FeatureStore()
    bag = store.read("appearance/L-3", clips / "left/0.mp4")
    assert len(bag) == len(bag.positions) == 3 * 2 * 2


def test_misspelt_training_setting_fails_at_once(clips, tmp_path, epochs):
    grid = {"grid": {"all_networks.training.model.segmnts": [1, 2]}}
    with pytest.raises(dovf.InputError, match="did you mean 'segments'"):
        dovf.ablate(clips, out=tmp_path / "out", config=[RECIPE, grid])


WIDE = {"all_networks.extractor": {"backbone": "resnet10t", "weights": "random", "size": 32}}
TINY_C3D = {
    "all_networks.training": {"trainer.max_epochs": 1, "model.clips": 1, "model.options.frames": 2}
}


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("aggregators", ["frozen", WIDE, {"all_networks.extractor.samples": 20}]),
        ("samples", ["frozen", WIDE]),
        ("compactness", ["frozen", WIDE]),
        ("layers", ["frozen", WIDE]),
        ("methods", [RECIPE, {"streams.flow.training.trainer.max_epochs": 1}]),
        ("depth", ["c3d/scratch-small", TINY_C3D]),
        ("resolution", ["c3d/scratch-small", TINY_C3D]),
        ("c3d-layers", ["c3d/scratch-small", TINY_C3D]),
    ],
)
def test_shipped_ablations_on_tiny_data(clips, tmp_path, name, base):
    config = [*base, f"ablations/{name}", {"trainer.workers": 0}]
    results = dovf.ablate(clips, out=tmp_path / "out", config=config)
    assert [cell.error for cell in results.cells if cell.error] == []
    assert sum(cell.metrics is None for cell in results.cells) == (name == "methods")
    assert results.comparable is None


@pytest.mark.parametrize("name", ["aggregators", "samples", "compactness"])
def test_these_need_no_training_by_themselves(name):
    cells = read_grid(f"ablations/{name}", {}).cells
    assert not any(stream.training for cell in cells for stream in cell.recipe.streams.values())


def test_an_unreadable_video_leaves_all_cells_one_split(clips, tmp_path, epochs):
    own = shutil.copytree(clips, tmp_path / "own")
    (own / "down/00.mp4").write_text("no video")
    dovf.ablate(
        own, out=tmp_path / "out", config=[RECIPE, {"grid": {"all_streams.head.C": [1, 2]}}]
    )
    first, second = (
        np.load(file)["names"] for file in tmp_path.glob("out/cells/*/scores/*-fused.npz")
    )
    assert (first.tolist(), epochs) == (second.tolist(), [0, 1])


def test_changed_starting_weights_are_trained_again(clips, tmp_path, epochs):
    start = dovf.models.Network("test_resnet", "random").loaded
    grid = {"grid": {"all_networks.training.model.weights": [str(tmp_path / "start.safetensors")]}}
    for expected in (2, 4):
        start.net.bn1.running_mean += 1
        start.write(tmp_path / "start.safetensors")
        dovf.ablate(clips, out=tmp_path / "out", config=[RECIPE, grid])
        assert len(epochs) == expected
