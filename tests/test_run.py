import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import dovf
from dovf import InputError
from dovf.encoders import FisherVector
from tests.conftest import TINY
from tests.videos import encode, moving_square


@pytest.fixture(scope="module")
def finished(clips, tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    dovf.run(clips, out=root / "run", config=TINY, store=root / "store")
    return root / "run"


@pytest.fixture
def own(clips, tmp_path):
    """A copy of the clips that a test may change."""
    return shutil.copytree(clips, tmp_path / "my clips")


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def test_run_folder(cli, finished):
    metrics = metrics_of(finished)
    assert metrics["accuracy"] == metrics["streams"]["motion"] == 1
    assert metrics["splits"][0]["n_train"] + metrics["splits"][0]["n_test"] == 18
    names = {"config.yaml", "metrics.json", "model", "report.html", "scores"}
    assert {path.name for path in finished.iterdir()} == names
    appearance, fused, motion = (np.load(path) for path in sorted(finished.glob("scores/*")))
    assert fused["scores"] == pytest.approx(0.25 * appearance["scores"] + motion["scores"])
    assert [name.split("/")[0] for name in fused["names"]] == list(
        fused["classes"][fused["labels"]]
    )


def test_config_repeats_the_run_without_decoding(cli, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    again = json.loads(
        cli("run", "--config", finished / "config.yaml", "--out", "again", "--json").out
    )
    assert again["n_decoded"] == 0
    scores = [
        np.load(run / "scores/split1-fused.npz")["scores"] for run in (finished, tmp_path / "again")
    ]
    assert np.array_equal(*scores)


def predict_offline(model, videos, home):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HOME": str(home), "HF_HOME": str(home)}
    command = [sys.executable, "-m", "dovf", "predict", model, *videos, "--json"]
    return json.loads(subprocess.check_output(command, env=offline, stdin=subprocess.DEVNULL))


def assert_same_scores(predictions, evaluation):
    for prediction, expected in zip(predictions, evaluation["scores"], strict=True):
        assert list(prediction["margins"].values()) == pytest.approx(expected, abs=1e-5)
        assert prediction["label"] == evaluation["classes"][expected.argmax()]
        assert sum(prediction["scores"].values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("encoder", "kernel"), [("MeanStd", "exp_chi2"), ("BagOfWords", "chi2"), ("VLAD", "linear")]
)
def test_every_encoder_and_kernel_is_saved_whole(clips, finished, tmp_path, encoder, kernel):
    change = {"streams.motion": {"encoder": encoder, "head.kernel": kernel}}
    dovf.run(clips, out=tmp_path / "run", config=[finished / "config.yaml", change])
    evaluation, model = (
        np.load(tmp_path / "run/scores/split1-fused.npz"),
        dovf.load(tmp_path / "run/model"),
    )
    assert_same_scores([vars(model.predict(clips / n)) for n in evaluation["names"]], evaluation)


def test_joined_and_reduced_streams_are_saved_whole(clips, finished, tmp_path):
    change = {"streams.appearance": {"join": ["motion"], "pca": 5}, "streams.motion.weight": 0}
    dovf.run(clips, out=tmp_path / "run", config=[finished / "config.yaml", change])
    evaluation, model = (
        np.load(tmp_path / "run/scores/split1-fused.npz"),
        dovf.load(tmp_path / "run"),
    )
    apart = [s.head.n_features_in_ for s in dovf.load(finished).classifier.streams.values()]
    assert model.classifier.streams["appearance"].pca.projection_.shape == (sum(apart), 5)
    assert_same_scores([vars(model.predict(clips / n)) for n in evaluation["names"]], evaluation)


def test_demo_and_its_model_offline_in_a_new_process(cli, tmp_path, store):
    out = cli("demo", "--out", tmp_path / "demo").out
    assert "dovf run clips" in out
    assert metrics_of(tmp_path / "demo")["accuracy"] >= 0.9
    shutil.rmtree(store)
    model = shutil.move(tmp_path / "demo/model", tmp_path / "moved")
    evaluation = np.load(tmp_path / "demo/scores/split1-fused.npz")
    videos = [tmp_path / "demo/videos" / name for name in evaluation["names"]]
    assert_same_scores(predict_offline(model, videos, tmp_path / "home"), evaluation)


def test_predict_goes_on_past_an_unreadable_video(cli, finished, clips, tmp_path):
    result = cli("predict", finished / "model", tmp_path / "gone.mp4", clips / "left", status=2)
    assert "gone.mp4: there is no such file" in result.err
    assert result.out.count(".mp4: left ") == 6


def test_loading_imports_nothing_that_the_model_names(finished, tmp_path):
    file = shutil.copytree(finished / "model", tmp_path / "model") / "model.json"
    file.write_text(file.read_text().replace("dovf.heads.SVM", "this.SVM"))
    with pytest.raises(InputError, match="not part of dovf"):
        dovf.load(file.parent)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "name", ["model.json", "arrays.safetensors", "weights-appearance.safetensors"]
)
def test_damaged_model(cli, finished, clips, tmp_path, name):
    file = shutil.copytree(finished / "model", tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[:-50])
    assert name in cli("predict", file.parent, clips / "left/0.mp4", status=2).err


def test_a_run_is_replaced_only_when_asked_and_only_by_a_whole_one(cli, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    command = ["run", "--config", finished / "config.yaml", "--out", out]
    assert "--overwrite" in cli(*command, status=2).err
    cli(*command, "--overwrite", "--streams.appearance.extractor.layers", "nothing", status=2)
    assert metrics_of(out) == metrics_of(finished)
    cli(*command, "--overwrite", "--streams.appearance", "null")
    assert sorted(path.name for path in out.glob("scores/*")) == [
        "split1-fused.npz",
        "split1-motion.npz",
    ]
    assert (out / "notes.txt").read_text() == "mine"


def test_other_peoples_files_are_never_replaced(cli, clips, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert (
        "not from a dovf run" in cli("run", clips, "--out", tmp_path, "--overwrite", status=2).err
    )


def test_untidy_collection(cli, own, tmp_path):
    (own / "left/empty.mp4").touch()
    (own / "right").rename(own / "<b>x")
    encode(own / "=1+1/-only.mp4", moving_square((0, -1), count=1))
    encode(own / "loose.mp4", moving_square())
    result = cli("run", own, "--config", TINY, "--out", tmp_path / "run")
    metrics = metrics_of(tmp_path / "run")
    assert metrics["skipped"] == [
        {"path": str(own / "left/empty.mp4"), "reason": "the file is empty"}
    ]
    assert "1 unreadable and skipped; 1 unlisted or unlabelled" in result.out
    assert dovf.load(tmp_path / "run").classes == ["<b>x", "=1+1", "down", "left"]
    report = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;x" in report
    assert "<b>x" not in report


def write_manifest(folder, roles):
    rows = [f"{name},{name.split('/')[0]},{role}" for name, role in roles.items()]
    (folder / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    return folder / "list.csv"


def test_nothing_is_learnt_from_scored_videos(own, tmp_path, monkeypatch):
    roles = ["train", "train", "train", "val", "test", "test"]
    names = {
        f"{label}/{i}.mp4": role for label in ("left", "right") for i, role in enumerate(roles)
    }
    shutil.copy(own / "left/5.mp4", own / "left/copy.mp4")
    manifest = write_manifest(own, names | {"left/copy.mp4": "train", "down/0.mp4": "test"})
    seen, fit = [], FisherVector.fit
    monkeypatch.setattr(
        FisherVector, "fit", lambda s, b, *a, **k: seen.append(len(b)) or fit(s, b, *a, **k)
    )
    (split,) = dovf.run(manifest, out=tmp_path / "run", config=TINY)["splits"]
    assert seen == [6, 6, 6]
    assert (split["n_train"], split["training_copies"], split["val_accuracy"]) == (
        6,
        ["left/copy.mp4"],
        1,
    )
    # The class that was never trained is never the answer.
    assert split["accuracy"] == 4 / 5
    assert dovf.load(tmp_path / "run").classes == ["left", "right"]
    (refitted,) = dovf.run(manifest, out=tmp_path / "all", config=TINY, refit=True)["splits"]
    assert refitted == split
    assert dovf.load(tmp_path / "all").classes == ["down", "left", "right"]


def test_a_given_split_that_divides_a_group_is_refused(own, tmp_path):
    roles = {"left/0.mp4": "train", "right/1.mp4": "train", "right/0.mp4": "test"}
    with pytest.raises(InputError, match="trains and tests on the group 0"):
        dovf.run(write_manifest(own, roles), out=tmp_path / "run", config=TINY, group=r"^\d")


def test_one_training_video_a_class_is_marked_uncalibrated(cli, own, tmp_path):
    manifest = write_manifest(
        own, {"left/0.mp4": "train", "right/0.mp4": "train", "left/1.mp4": "test"}
    )
    dovf.run(manifest, out=tmp_path / "run", config=TINY)
    assert "not calibrated" in cli("predict", tmp_path / "run/model", own / "left/1.mp4").err


def test_official_splits_of_real_videos(real_data, tmp_path):
    for label in ("JumpingJack", "PushUps"):
        (tmp_path / "videos" / label).mkdir(parents=True)
        for path in real_data.glob(f"ucf101/videos/{label}/*_c01.avi"):
            (tmp_path / "videos" / label / path.name).symlink_to(path)
    metrics = dovf.run(
        tmp_path / "videos", out=tmp_path / "run", config=TINY, splits=real_data / "ucf101/splits"
    )
    assert [split["name"] for split in metrics["splits"]] == ["split1", "split2", "split3"]
    assert metrics["accuracy"] == pytest.approx(np.mean([s["accuracy"] for s in metrics["splits"]]))
    assert metrics["accuracy"] > 0.75
    assert metrics["n_absent"] + metrics["n_decoded"] == 13320


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "did you mean 'run'"),
        ("run nowhere --out run", "nowhere does not exist"),
        ("run . --out run", "no videos"),
        ("run .", "--out is required"),
        ("predict nowhere a.mp4", "no dovf model"),
        ("store list --store nowhere", "no feature store"),
        ("fuse a.npz", "a.npz does not exist"),
    ],
)
def test_wrong_paths(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in cli(*arguments.split(), status=2).err
