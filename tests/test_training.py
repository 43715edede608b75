import csv
import shutil
import signal

import numpy as np
import pytest
import torch
from torch import nn

import dovf
from dovf import InputError
from dovf.models import C3D, TSN, Network
from dovf.models.backbone import Backbone
from tests.conftest import TINY_TSN
from tests.features import bags_of
from tests.videos import encode, moving_square, write_classes


def last_figures(folder):
    """The last value of everything in a CSV log."""
    with (folder / "metrics.csv").open() as file:
        return {
            key: float(value) for row in csv.DictReader(file) for key, value in row.items() if value
        }


@pytest.fixture
def train(cli, clips, tmp_path):
    """Runs fit, validate or test on the tiny config, and returns the folder of its results."""

    def run(verb, *flags, status=0, config=TINY_TSN):
        common = [
            "--config",
            config,
            "--data.videos",
            clips,
            "--trainer.default_root_dir",
            tmp_path,
        ]
        result = cli(verb, *common, *flags, status=status)
        return result.err if status else max((tmp_path / "lightning_logs").iterdir())

    return run


def state_of(folder):
    return torch.load(folder / "checkpoints/last.ckpt", weights_only=True)["state_dict"]


def test_fit_validate_and_test(train):
    fitted = train(
        "fit", "--data.validation", 4, "--trainer.max_epochs", 25, "--model.milestones", "[18]"
    )
    figures = last_figures(fitted)
    assert figures["train/accuracy"] == figures["val/accuracy"] == 1
    assert figures["lr-SGD/pg1"] == pytest.approx(0.002)
    checkpoint = ["--ckpt_path", fitted / "checkpoints/last.ckpt"]
    validated = train("validate", "--data.validation", 4, *checkpoint)
    assert last_figures(validated)["val/loss"] == pytest.approx(figures["val/loss"], abs=1e-5)
    tested = train("test", *checkpoint)
    assert last_figures(tested)["test/accuracy"] == 1
    names = [set(np.load(folder / "scores.npz")["names"]) for folder in (validated, tested)]
    assert names[0].isdisjoint(names[1])
    assert "would be a leak" in train("test", *checkpoint, "--data.seed", 1, status=2)
    assert "no validation videos" in train("validate", *checkpoint, status=2)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_resumed_run_equals_an_unbroken_one(train, workers):
    flags = [
        "--data.workers",
        workers,
        "--model.partial_bn",
        True,
        "--model.milestones",
        "[2]",
        "--data.validation",
        4,
    ]
    whole = train("fit", *flags, "--trainer.max_epochs", 4)
    half = train("fit", *flags)
    resumed = train(
        "fit", *flags, "--trainer.max_epochs", 4, "--ckpt_path", half / "checkpoints/last.ckpt"
    )
    torch.testing.assert_close(state_of(resumed), state_of(whole), rtol=0, atol=0)
    changed = ["--model.lr", 0.5, "--ckpt_path", half / "checkpoints/last.ckpt"]
    assert "trained with another lr" in train("fit", *flags, *changed, status=2)
    loaded = TSN.load_from_checkpoint(whole / "checkpoints/last.ckpt", weights_only=True)
    torch.testing.assert_close(loaded.state_dict(), state_of(whole))


def test_partial_bn_through_validation_and_resume(train, monkeypatch):
    modes, step = [], TSN.training_step
    monkeypatch.setattr(
        TSN, "training_step", lambda s, *a: modes.append(s.net.training) or step(s, *a)
    )
    flags = ["--model.partial_bn", True, "--data.validation", 4]
    half = train("fit", *flags)
    resumed = train(
        "fit", *flags, "--trainer.max_epochs", 4, "--ckpt_path", half / "checkpoints/last.ckpt"
    )
    # timm's dropout follows the network's mode.
    assert modes == [True] * 8
    start, end = Backbone.load("test_resnet", "random").net, state_of(resumed)
    first, *others = [name for name, m in start.named_modules() if isinstance(m, nn.BatchNorm2d)]
    for key, value in start.state_dict().items():
        module = key.rpartition(".")[0]
        if module == first or module in others:
            assert torch.equal(value, end[f"net.{key}"]) == (module != first), key


@pytest.mark.parametrize(
    "flags",
    [
        "--model.modality rgb --model.length 1 --model.segments 1 --data.test_view ten_crop",
        "--model.modality rgb_diff --model.consensus max --trainer.accumulate_grad_batches 2",
        "--model.optimizer adamw --model.lr 0.001 --model.milestones cosine",
        "--model.backbone test_vit --trainer.precision bf16-mixed",
        "--model.flow tvl1 --data.reader decord --data.workers 2",
    ],
)
def test_extraction_gives_the_scores_of_the_test(train, clips, flags):
    weights = train("fit", *flags.split()) / "weights.safetensors"
    exact = [
        "--trainer.precision",
        "32-true",
        "--data.reader",
        "pyav",
        "--data.test_view",
        "ten_crop",
    ]
    tested = train(
        "test", *flags.split(), *exact, "--model.consensus", "mean", "--model.weights", weights
    )
    scores = np.load(tested / "scores.npz")
    extractor = Network(weights=str(weights), layers=["logits"], samples=3, view="ten_crop")
    logits = bags_of(clips / scores["names"][0], extractor)["logits"].values
    assert logits.mean(axis=0) == pytest.approx(scores["scores"][0], abs=1e-4)


def test_cross_modality_initialisation_and_published_groups():
    model = TSN("bninception", "random", modality="flow", lr=1.0)
    model.adopt(model.untrained(["a", "b"]))
    colour = Backbone.load("bninception", "random", seed=torch.initial_seed()).net.conv1_7x7_s2.conv
    conv, head = model.net.conv1_7x7_s2.conv, model.net.get_classifier()
    torch.testing.assert_close(
        conv.weight, colour.weight.mean(1, keepdim=True).expand(-1, 10, -1, -1)
    )
    assert torch.equal(conv.bias, colour.bias)
    assert head.weight.std().item() == pytest.approx(0.001, rel=0.1)
    rules = {
        id(p): (g["lr"], g["weight_decay"]) for g in model.parameter_groups() for p in g["params"]
    }
    parameters = [conv.weight, conv.bias, head.weight, head.bias, model.net.conv1_7x7_s2.bn.bias]
    assert [rules[id(p)] for p in parameters] == [(5, 5e-4), (10, 0), (1, 5e-4), (2, 0), (1, 0)]
    assert id(model.net.conv2_3x3.bn.weight) not in rules


@pytest.mark.parametrize("count", [1, 2, 5, 15])
def test_short_clips_give_finite_features(tmp_path, count):
    path = encode(tmp_path / "a.mp4", moving_square(count=count))
    small = {"size": 32, "resize": 40}
    models = [
        TSN("test_resnet", "random", modality=m, **small) for m in ("rgb", "flow", "rgb_diff")
    ]
    for model in [*models, C3D("c3d_small")]:
        extractor = Network(samples=2).with_backbone(model.untrained(["a", "b"]))
        bag = bags_of(path, extractor)["pooled"]
        assert len(bag) == 2
        assert np.isfinite(bag.values).all()


def test_only_a_deep_c3d_learns_the_direction_of_motion(train, tmp_path):
    """The clips of one class are those of the other, backwards: every frame is in both."""
    for seed in range(12):
        frames = moving_square((2, 0), count=8, seed=seed)
        for label, clip in [("right", frames), ("left", frames[::-1])]:
            encode(tmp_path / f"videos/{'train' if seed < 8 else 'test'}/{label}/{seed}.mp4", clip)
    common = [
        "--data.videos",
        tmp_path / "videos",
        "--data.workers",
        0,
        "--data.test_samples",
        "all",
    ]
    common += ["--model.mirror", False, "--data.batch_size", 8, "--model.dropout", 0]
    accuracies = []
    for depth, frames in [(3, 4), (1, 1)]:
        options = (
            f"{{widths: [8, 16, 16], size: 28, hidden: 32, depths: {depth}, frames: {frames}}}"
        )
        flags = [*common, "--model.options", options]
        weights = train("fit", *flags, config="c3d/small") / "weights.safetensors"
        figures = last_figures(
            train("test", *flags, "--model.weights", weights, config="c3d/small")
        )
        accuracies.append((figures["test/accuracy"], figures["test/clip_accuracy"]))
    assert min(accuracies[0]) >= 0.85
    assert accuracies[1] == pytest.approx((0.5, 0.5), abs=0.13)


def test_unreadable_videos_are_skipped(cli, clips, tmp_path):
    videos = shutil.copytree(clips, tmp_path / "videos")
    (videos / "left/bad.mp4").write_text("no video")
    flags = ["--data.videos", videos, "--trainer.default_root_dir", tmp_path]
    assert "bad.mp4: it is not a video" in cli("fit", "--config", TINY_TSN, *flags).err


def test_features_are_stored_when_training_ends(train, clips):
    writer = "{class_path: dovf.callbacks.FeatureStoreWriter, init_args: {extractor: {class_path: Network, init_args: {samples: 4}}}}"  # noqa: E501
    fitted = train("fit", "--trainer.callbacks+", writer)
    assert len(dovf.FeatureStore().videos("trained/pooled")) == 18
    extractor = {"class_path": "Network", "weights": fitted / "checkpoints/last.ckpt", "samples": 4}
    config = {"streams.x.extractor": extractor, "trainer.precision": "32-true"}
    assert dovf.extract(clips, config=config).n_decoded == 0


def test_fine_tuning_remembers_earlier_videos(train, tmp_path):
    first = train("fit") / "weights.safetensors"
    others = write_classes(tmp_path / "others", per_class=4, count=9)
    second = train("fit", "--data.videos", others, "--model.weights", first) / "weights.safetensors"
    before, after = (Backbone.read(path).blueprint.history.videos for path in (first, second))
    assert before < after


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --model.segmnts 2", "did you mean 'segments'"),
        ("fit --data.batchsize 2", "did you mean 'batch_size'"),
        ("fit --model.lr fast", "model.lr: Expected a <class 'float'>"),
        ("fit --model.size 64", "do not fit in resize 40"),
        ("fit --model.backbone c3d_small", "trained by the model C3D"),
        ("fit --model.backbone bninception --model.weights pretrained", "No pretrained weights"),
        ("fit --data.videos nowhere", "nowhere does not exist"),
        ("fit --config tsn/smal-rgb", "did you mean 'tsn/small-rgb'"),
        ("fit --trainer.accelerator tpu", "tpu"),
        ("fit --trainer.precision 17", "17"),
        ("fit --model.lr 1e9 --trainer.gradient_clip_val 1e30", "lower lr"),
        ("fit --trainer.precision bf16-true", "bf16-mixed"),
        ("fit --trainer.strategy dpp", "dpp"),
        ("fit --trainer.sync_batchnorm true", "leave it off"),
        ("fit --model.dropout 2", "below 1"),
        ("fit --data.workers -1", "zero or more"),
        ("fit --config dovf/small", "is a recipe"),
        ("test --ckpt_path last", "pass --ckpt_path"),
        ("test --config tsn/ucf101-rgb", "pass --ckpt_path"),
        ("test", "pass --ckpt_path"),
        ("test --ckpt_path none.ckpt", "none.ckpt does not exist"),
    ],
)
def test_wrong_settings(train, arguments, message):
    error = train(*arguments.split(), status=2)
    assert message in error.splitlines()[-1]


def test_the_last_checkpoint_beside_the_users_own(train, epochs):
    own = [
        "--trainer.logger",
        False,
        "--trainer.callbacks+",
        "ModelCheckpoint",
        "--trainer.callbacks.save_top_k",
        -1,
    ]
    first = train("fit", *own, "--ckpt_path", "last")
    second = train("fit", *own, "--ckpt_path", "last", "--trainer.max_epochs", 3)
    assert epochs == [0, 1, 2]
    assert first != second
    assert len(list(first.glob("checkpoints/*"))) == 3


def test_weights_are_scored_as_they_are(train, clips, tmp_path):
    weights = ["--model.weights", train("fit") / "weights.safetensors"]
    two = tmp_path / "two"
    for label in ("left", "right"):
        encode(two / f"train/{label}/0.mp4", moving_square(seed=len(label)))
    expected = np.load(train("test", *weights) / "scores.npz")
    row = next(i for i, name in enumerate(expected["names"]) if name.startswith("left"))
    (two / "test/left").mkdir(parents=True)
    shutil.copy(clips / expected["names"][row], two / "test/left")
    other = train("test", *weights, "--data.videos", two, "--model.modality", "rgb")
    assert np.load(other / "scores.npz")["scores"][0] == pytest.approx(expected["scores"][row])
    assert "holds test_resnet, not vgg16" in train(
        "fit", *weights, "--model.backbone", "vgg16", status=2
    )


def test_termination_is_not_success(train, monkeypatch):
    monkeypatch.setattr(TSN, "on_train_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        train("fit")


def test_a_checkpoint_that_holds_code_is_not_run(tmp_path):
    torch.save({"state_dict": {}, "dovf": nn.Linear(1, 1)}, tmp_path / "a.ckpt")
    with pytest.raises(InputError, match="is not dovf's"):
        Backbone.read(tmp_path / "a.ckpt")


@pytest.mark.gpu
def test_training_on_a_gpu(train):
    flags = ["--trainer.accelerator", "cuda", "--trainer.devices", 1, "--model.flow", "tvl1"]
    fitted = train("fit", *flags, "--trainer.precision", "bf16-mixed", "--trainer.max_epochs", 25)
    assert last_figures(fitted)["train/accuracy"] > 0.8
