"""Files that a released dovf wrote still open. `formats/write.py` made them; never remake them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import dovf
from dovf.evaluation.score_files import read_scores
from dovf.models import C3D
from dovf.models.backbone import Backbone

KEPT = Path(__file__).with_name("formats")
MANUAL = (Path(__file__).parents[1] / "docs" / "formats.md").read_text("utf-8")
VIDEO = "clips/test/down/0.mp4"


@pytest.fixture(autouse=True, params=sorted(folder.name for folder in KEPT.glob("v*")))
def example(request, tmp_path, monkeypatch):
    """Each test works in its own copy."""
    monkeypatch.chdir(shutil.copytree(KEPT / request.param, tmp_path / "example"))


def read_json(path):
    return json.loads(Path(path).read_bytes())


def recorded(stream="fused", run="run"):
    return read_scores(Path(run, "scores", f"split1-{stream}.npz"))


def assert_documented(keys, heading):
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    assert set(keys) <= set(re.findall(r"`(\w+)`", section))


def test_the_store_gives_its_bags_back():
    store = dovf.FeatureStore("store")
    for channel, arrays in read_json("bags.json").items():
        assert len(store.videos(channel)) == 6
        bag = store.read(channel, VIDEO)
        assert {k: v.tolist() for k, v in vars(bag).items() if v is not None} == arrays


def test_a_run_on_the_store_decodes_nothing_and_repeats_the_results():
    metrics = dovf.run("clips", out="again", config="recipe.yaml", store="store")
    assert metrics["n_decoded"] == 0
    assert "data:image/jpeg" in Path("again/report.html").read_text("utf-8")
    then = read_json("run/metrics.json")
    assert then.keys() <= metrics.keys()
    assert then["splits"][0].keys() <= metrics["splits"][0].keys()
    # The other stream's codebook depends on the version of FAISS.
    now = recorded("appearance", "again").scores
    np.testing.assert_allclose(now, recorded("appearance").scores, atol=1e-2)


def test_a_runs_config_still_builds(cli):
    assert "MotionHistograms" in cli("run", "--config", "run/config.yaml", "--print_config").out


def test_the_model_predicts_its_recorded_margins():
    for other in ("store", "run/config.yaml", "weights.safetensors"):
        Path(other).rename(f"{other}.away")
    model, scores = dovf.load("run/model", accelerator="cpu"), recorded()
    assert model.classes == scores.classes
    margins = [list(model.predict(f"clips/{name}").margins.values()) for name in scores.names]
    np.testing.assert_allclose(margins, scores.scores, atol=1e-2)


def test_score_files_fuse_to_the_recorded_scores(cli):
    files = [f"run/scores/split1-{stream}.npz" for stream in ("appearance", "motion")]
    printed = cli("fuse", *files, "--weights", 1, 1.5, "--json", "--out", "sum.npz").out
    assert json.loads(printed)["accuracy"] == read_json("run/metrics.json")["accuracy"]
    np.testing.assert_allclose(read_scores(Path("sum.npz")).scores, recorded().scores)


def test_weights_and_checkpoint_hold_one_network():
    weights = Backbone.read(Path("weights.safetensors"))
    assert weights.blueprint.classes == ["down", "right"]
    assert len(weights.blueprint.history.videos) == 4
    assert Backbone.read(Path("last.ckpt")).digest() == weights.digest()
    loaded = C3D.load_from_checkpoint("last.ckpt", map_location="cpu", weights_only=True)
    assert loaded.backbone.digest() == weights.digest()


def test_the_checkpoint_resumes(cli):
    cli("fit", "--config", "training.yaml", "--ckpt_path", "last.ckpt", "--trainer.max_epochs", 2)
    folder = Path("lightning_logs/version_0")
    then, now = (torch.load(path) for path in ("last.ckpt", folder / "checkpoints/last.ckpt"))
    assert now["global_step"] == 2 * then["global_step"]
    rows = np.genfromtxt(folder / "metrics.csv", delimiter=",", names=True)
    assert np.nanmin(rows["epoch"]) == 1


def test_every_key_is_documented():
    metrics, model = read_json("run/metrics.json"), read_json("run/model/model.json")
    assert (metrics["format"], model["format"]) == ("dovf-metrics", "dovf-model")
    assert_documented([*metrics, *metrics["splits"][0]], "metrics.json")
    assert_documented([*model, *model["streams"]["motion"]], "A model folder")
    assert_documented(torch.load("last.ckpt")["dovf"], "Weights")
    with np.load("run/scores/split1-fused.npz") as arrays:
        assert_documented(arrays, "Score files")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("store/dovf-store.json", "store list --store store"),
        ("run/model/model.json", f"predict run/model {VIDEO}"),
        ("run/model/weights-appearance.safetensors", f"predict run/model {VIDEO}"),
        ("last.ckpt", "test --config training.yaml --ckpt_path last.ckpt"),
    ],
)
def test_a_future_version_asks_for_an_upgrade(cli, file, command):
    future = {"version": 99}
    if file.endswith(".json"):
        Path(file).write_text(json.dumps(read_json(file) | future))
    elif file.endswith(".ckpt"):
        checkpoint = torch.load(file)
        torch.save(checkpoint | {"dovf": checkpoint["dovf"] | future}, file)
    else:
        with safe_open(file, "pt") as weights:
            blueprint = json.loads(weights.metadata()["blueprint"])
        tensors = {key: tensor.clone() for key, tensor in load_file(file).items()}
        save_file(tensors, file, {"blueprint": json.dumps(blueprint | future)})
    assert re.search(r"format 99.*upgrade dovf", cli(*command.split(), status=2).err)
