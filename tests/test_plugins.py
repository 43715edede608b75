"""A user's own backbone and encoder, from modules in the working directory."""

import json
import os
import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import dovf
from dovf import InputError, plugins
from dovf.models import C3D, TSN, Network
from dovf.models.backbone import Backbone
from tests.conftest import TINY, TINY_TSN
from tests.workspace import working_in

NETS = """
from torch import nn

from dovf.inputs import Input
from dovf.models.pixels import Pixels
from my_parts.numbers import GAIN

class Plain(nn.Module):
    def __init__(self, num_classes=5):
        super().__init__()
        self.input, self.norm = nn.Conv2d(3, 4, 8, 8), nn.BatchNorm2d(4)
        self.fc = nn.Linear(64, num_classes)

    def forward(self, x):
        x = self.norm(self.input(x)).relu()
        return GAIN * self.fc(x.view(len(x), -1))

class Clips(nn.Conv3d):
    input, pixels = Input("clip", 4, 16, 20), Pixels((0.0,), (255.0,))

    def __init__(self):
        super().__init__(3, 6, 3)

class Pair(nn.Module):
    def forward(self, x):
        return x, x
"""
ENCODERS = """
from dovf.encoders import Encoder

class Range(Encoder):
    def aggregate(self, values):
        return (values.max(0) - values.min(0))[None]
"""
PLAIN = "my_nets.Plain"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my_parts").mkdir()
    files = {"my_nets.py": NETS, "my_encoders.py": ENCODERS, "my_parts/__init__.py": ""}
    files |= {"my_parts/numbers.py": "from .gain import GAIN", "my_parts/gain.py": "GAIN = 2"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def inside(folder):
    with working_in(folder):
        yield


def test_a_saved_model_uses_their_classes_only_once_they_are_named(folder, clips, cli):
    own = ["--streams.appearance.extractor.backbone", PLAIN, "--streams.motion", "null"]
    own += ["--streams.appearance.encoder", "my_encoders.Range"]
    with working_in(folder):
        cli("run", clips, "--config", TINY, *own, "--out", "run")
    scores = np.load(folder / "run/scores/split1-fused.npz")
    predict = ["predict", "run/model", clips / scores["names"][0], "--json"]
    with working_in(folder):
        assert "--import my_nets" in cli(*predict, status=2).err
        assert "my_nets" not in sys.modules
        os.environ["DOVF_PLUGINS"] = "my_encoders"
        (answer,) = json.loads(cli(*predict, "--import", "my_nets").out)
        assert os.environ["DOVF_PLUGINS"] == "my_encoders,my_nets"
    np.testing.assert_allclose(list(answer["margins"].values()), scores["scores"][0], atol=1e-4)
    with working_in(folder):
        sys.path.append(str(folder))
        import my_encoders  # noqa: F401
        import my_nets  # noqa: F401

        assert dovf.load("run/model").predict(predict[2]).label == answer["label"]


@pytest.mark.parametrize("file", ["own.pt", "own.safetensors", "lightning.ckpt"])
def test_features_are_their_networks_output_with_their_weights(inside, file):
    net = plugins.import_class(PLAIN, torch.nn.Module)(num_classes=7).eval()
    net.norm.running_mean.normal_()
    torch.save(net.state_dict(), "own.pt")
    torch.save({"state_dict": net.state_dict()}, "lightning.ckpt")
    save_file(net.state_dict(), "own.safetensors")
    network = Network(PLAIN, file, ["pooled", "body.norm"], size=32, options={"num_classes": 7})
    frames = torch.randint(256, (3, 1, 32, 32, 3), dtype=torch.uint8)
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    images = ((frames[:, 0] / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()
    # Ranks get the extractor as a pickle.
    actual = pickle.loads(pickle.dumps(network)).module()(frames)
    expected = {"pooled": net(images), "body.norm": net.norm(net.input(images)).mean((2, 3))}
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("my_nets.py", "relu", "tanh"), ("my_parts/gain.py", "2", "3")]
)
def test_changed_code_gets_other_features(folder, file, old, new):
    def identity():
        return Network(PLAIN).identity()

    with working_in(folder):
        first = identity()
    with working_in(folder):
        assert identity() == first
        Path(file).write_text(Path(file).read_text().replace(old, new))
    with working_in(folder):
        assert identity() != first


def test_a_class_that_is_defined_again_gets_other_features(monkeypatch):
    digests = set()
    for gain in (1, 2, 2):
        cell = {"__name__": "__main__", "nn": torch.nn}
        exec(f"class Cell(nn.Module):\n def forward(self, x): return {gain} * x", cell)
        monkeypatch.setattr(sys.modules["__main__"], "Cell", cell["Cell"], raising=False)
        digests.add(Backbone.load("__main__.Cell", "random").digest())
    assert len(digests) == 2


def test_moved_code_keeps_its_features(folder, tmp_path_factory):
    digests = set()
    for place in (folder, shutil.copytree(folder, tmp_path_factory.mktemp("moved") / "code")):
        with working_in(place):
            digests.add(Backbone.load(PLAIN, "random").digest())
    assert len(digests) == 1


def test_a_plain_network_trains_on_flow_and_is_scored(folder, clips, cli):
    common = ["--config", TINY_TSN, "--data.videos", clips, "--model.backbone", PLAIN]
    checkpoint = "lightning_logs/version_0/checkpoints/last.ckpt"
    with working_in(folder):
        cli("fit", *common, "--trainer.max_epochs", 1)
        start, trained = Backbone.load(PLAIN, "random").net, Backbone.read(Path(checkpoint)).net
        assert trained.body.input.in_channels == 4
        assert trained.classifier.weight.shape == (3, 5)
        assert not torch.equal(trained.body.fc.weight, start.body.fc.weight)
    with working_in(folder):
        with pytest.raises(InputError, match="--import my_nets"):
            TSN.load_from_checkpoint(checkpoint, weights_only=True)
        assert "--import my_nets" in cli("test", *common, "--ckpt_path", checkpoint, status=2).err
        assert "my_nets" not in sys.modules
        os.environ["DOVF_PLUGINS"] = "my_nets"
        cli("test", *common, "--ckpt_path", checkpoint)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (lambda: C3D("my_nets.Clips"), (4, 16, 16)),
        (lambda: TSN(PLAIN, size=32, consensus="parts_max"), (1, 32, 32)),
    ],
)
def test_clips_and_learnt_consensus(inside, model, shape):
    model = model()
    model.adopt(model.untrained(["a", "b"]))
    assert model(torch.zeros(5, 3, *shape, 3, dtype=torch.uint8)).shape == (5, 2)


def test_a_file_cannot_name_a_librarys_class_unasked(inside):
    blueprint = replace(Backbone.load(PLAIN, "random").blueprint, name="torch.nn.Identity")
    with pytest.raises(InputError, match="--import torch"):
        blueprint.build()
    plugins.load("torch")
    assert isinstance(blueprint.build().body, torch.nn.Identity)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "nowhere.Net"}, "No module named 'nowhere'"),
        ({"backbone": "my_nets.Other"}, "no attribute 'Other'"),
        ({"backbone": "my_parts.broken.Net"}, "No module named 'absent'"),
        ({"backbone": "my_encoders.Range"}, "not a subclass of Module"),
        ({"backbone": "my_nets.Pair"}, "must return one tensor .* not tuple"),
        ({"size": 64}, "cannot take frames of size 64"),
        ({"options": {"depth": 3}}, "cannot be built with the options {'depth': 3}"),
        ({"weights": "gone.pt"}, "no weights file"),
        ({"weights": "my_nets.py"}, "not a PyTorch checkpoint"),
        ({"weights": "other.pt"}, "lacks .* unknown extra and has another shape for fc.bias"),
    ],
)
def test_faults_are_one_sentence(inside, settings, message):
    Path("my_parts/broken.py").write_text("import absent")
    torch.save({"fc.bias": torch.zeros(1), "extra": torch.zeros(1)}, "other.pt")
    with pytest.raises(InputError, match=message) as caught:
        Network(**{"backbone": PLAIN, "size": 32} | settings).module()
    assert "\n" not in str(caught.value)
