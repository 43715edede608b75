"""`dovf run` on streams whose networks depend on the split."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import dovf
from dovf import InputError
from dovf.models import Network
from dovf.models.zoo.catalogue import NETWORKS
from dovf.store import VideoFile
from tests.conftest import TINY_TSN
from tests.test_run import assert_same_scores
from tests.videos import DIRECTIONS

RECIPE = {
    "trainer": {"accelerator": "cpu", "precision": "32-true", "workers": 0},
    "streams.flow": {
        "training": str(TINY_TSN),
        "extractor": {"class_path": "Network", "samples": 3},
    },
}


@pytest.fixture
def lists(tmp_path):
    """Two splits in the form of HMDB51's, which test different clips."""
    (tmp_path / "lists").mkdir()
    for label in DIRECTIONS:
        for split in (1, 2):
            lines = [f"{number}.mp4 {2 if number // 2 == split else 1} \n" for number in range(6)]
            (tmp_path / f"lists/{label}_test_split{split}.txt").write_text("".join(lines))
    return tmp_path / "lists"


def test_each_split_is_trained_once_and_resumes(cli, clips, lists, tmp_path, epochs):
    epochs.stops.add(1)
    with pytest.raises(TimeoutError):
        dovf.run(clips, out=tmp_path / "run", config=RECIPE, splits=lists)
    metrics = dovf.run(clips, out=tmp_path / "run", config=RECIPE, splits=lists)
    assert epochs == [0, 1, 0, 1]
    assert set(metrics["score_average"]) == {"flow", "fused"}
    assert metrics["accuracy"] > 0.8
    model, evaluation = (
        dovf.load(tmp_path / "run"),
        np.load(tmp_path / "run/scores/split1-fused.npz"),
    )
    assert not model.classifier.calibrated
    assert_same_scores([vars(model.predict(clips / n)) for n in evaluation["names"]], evaluation)

    again = [
        "run",
        "--config",
        tmp_path / "run/config.yaml",
        "--overwrite",
        "--out",
        tmp_path / "b",
    ]
    repeated = json.loads(cli(*again, "--streams.flow.encoder", "Max", "--json").out)
    assert (repeated["n_decoded"], repeated["score_average"], len(epochs)) == (
        0,
        metrics["score_average"],
        4,
    )
    assert (
        "score averaging" in cli(*again, "--split", 1, "--streams.flow.training.model.lr", 0.01).out
    )
    assert len(epochs) == 6


def test_weights_by_split_and_the_refusal_of_a_leak(cli, clips, lists, tmp_path):
    accuracies = []
    for split in (1, 2):
        flags = [
            "--config",
            TINY_TSN,
            "--data.videos",
            clips,
            "--data.splits",
            lists,
            "--data.split",
            split,
        ]
        flags += ["--trainer.default_root_dir", tmp_path / f"split{split}"]
        cli("fit", *flags)
        cli("test", *flags, "--ckpt_path", next(tmp_path.glob(f"split{split}/**/last.ckpt")))
        scores = next(tmp_path.glob(f"split{split}/**/scores.npz"))
        accuracies.append(json.loads(cli("fuse", scores, "--json").out)["accuracy"])
    weights = f"{tmp_path}/split{{split}}/lightning_logs/version_0/checkpoints/last.ckpt"

    def run(weights):
        config = [RECIPE, {"streams.flow.extractor.weights": weights}]
        return dovf.run(clips, out=tmp_path / "run", config=config, splits=lists)

    with pytest.raises(InputError, match=r"In split2, .* would be a leak"):
        run(weights.format(split=1))
    assert [split["score_average"]["flow"] for split in run(weights)["splits"]] == accuracies


def test_training_on_two_ranks_and_calibration_on_unseen_videos(clips, tmp_path):
    changes = {"trainer.devices": 2, "streams.flow.training.data.validation": 3}
    dovf.run(clips, out=tmp_path / "run", config=[RECIPE, changes])
    assert dovf.load(tmp_path / "run").classifier.calibrated


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extractor.layers": "layer9"}, "did you mean 'layer"),
        ({"training.model.lrr": 1}, "did you mean 'lr'"),
    ],
)
def test_wrong_settings_are_told_before_training(clips, tmp_path, epochs, change, message):
    with pytest.raises(InputError, match=message):
        dovf.run(clips, out=tmp_path / "run", config=[RECIPE, {"streams.flow": change}])
    assert not epochs


def published_tsn(path, **options):
    """A file with mmaction's keys."""
    state = NETWORKS["bninception"](**options).state_dict()
    names = {key: key.rpartition(".") for key in state}
    theirs = {
        key: f"cls_head.fc_cls.{leaf}"
        if module == "fc-action"
        else f"backbone.{module.removesuffix('.conv').replace('.', '_')}.{leaf}"
        for key, (module, _, leaf) in names.items()
    }
    torch.save({"state_dict": {theirs[key]: value for key, value in state.items()}}, path)
    return str(path)


def test_published_weights_declare_their_split(tmp_path):
    file = published_tsn(tmp_path / "tsn.pth", num_classes=101, in_chans=10)
    videos = [VideoFile(Path(f"v_Lunges_g{group:02}_c01.mp4"), "", "") for group in (7, 8, 15)]
    declared = Network(weights=file, layout="tsn-mmaction")
    assert [declared.has_seen(video) for video in videos] == [False, True, True]
    assert (declared.loaded.blueprint.input.modality, declared.loaded.blueprint.input.length) == (
        "flow",
        5,
    )
    second = Network(weights=file, layout="tsn-mmaction:split{split}").for_split(2)
    assert [second.has_seen(video) for video in videos] == [True, False, True]


def few_clips(clips, tmp_path):
    roles = {"left/0": "train", "left/1": "test", "down/0": "train"}
    rows = [f"{clips / name}.mp4,{name[:4]},{role}" for name, role in roles.items()]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    return tmp_path / "list.csv"


def test_dovf_paper_for_one_step(clips, tmp_path):
    start = {
        "weights": published_tsn(tmp_path / "start.pth", num_classes=7),
        "layout": "tsn-mmaction",
    }
    brief = {"training": {"model": start, "trainer.max_steps": 1}, "extractor.samples": 1}
    config = ["dovf/paper", {"streams": {"rgb": brief, "flow": brief}}]
    metrics = dovf.run(few_clips(clips, tmp_path), out=tmp_path / "run", config=config)
    assert set(metrics["score_average"]) == {"rgb", "flow", "fused"}
    for stream in dovf.load(tmp_path / "run").classifier.streams.values():
        assert stream.head.n_features_in_ == 3 * 1024


def test_c3d_joined_with_idt_on_random_weights(clips, tmp_path):
    config = [
        "c3d/idt",
        {"streams": {"c3d.extractor.weights": "random", "idt.encoder.clusters": 8}},
    ]
    dovf.run(few_clips(clips, tmp_path), out=tmp_path / "run", config=config)
    assert dovf.load(tmp_path / "run").classifier.streams["c3d"].head.n_features_in_ == 4096 + 5 * 8
