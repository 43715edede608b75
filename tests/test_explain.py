"""Why a model gave its answer, and what C3D's units respond to."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import dovf
from dovf.footage.deconvolution import project
from dovf.models.backbone import Backbone
from dovf.models.zoo.c3d import C3DNet
from dovf.video import read_frames
from tests.scenes import NAMES, RELEASED, svg_texts, trained
from tests.videos import DIRECTIONS, encode, moving_square

NARROW = {"widths": [4] * 5, "convs": [1, 1, 2, 2, 2], "hidden": 8, "size": 32}


@pytest.fixture(scope="module")
def c3d(tmp_path_factory):
    path = tmp_path_factory.mktemp("c3d") / "c3d.safetensors"
    Backbone.load("c3d_small", "random", None, NARROW).write(path)
    return path


def test_the_moment_with_the_action_decides(cli, clips, tmp_path):
    action = moving_square(DIRECTIONS["left"], 20)
    frames = np.concatenate([action[[0] * 40], action, action[[-1] * 20]])
    path, model, svg = encode(tmp_path / "a.mp4", frames), trained(clips), tmp_path / "why.svg"
    why = json.loads(cli("explain", model, path, "--moments", 4, "--json", "--picture", svg).out)
    margins = dovf.load(model).predict(path).margins
    assert why["label"] == why["streams"]["motion"]["label"] == NAMES["left"]
    assert why["lead"] == pytest.approx(margins[why["label"]] - margins[why["rival"]])
    assert why["lead"] == pytest.approx(sum(said["lead"] for said in why["streams"].values()))
    moment = why["moments"][why["decisive"]]
    assert (moment["start"], moment["end"], moment["label"]) == (1.6, 2.4, NAMES["left"])
    assert any(text.startswith(f"motion says {NAMES['left']}") for text in svg_texts(svg))
    assert "rests most on 1.60-2.40 s" in cli("explain", model, path, "--moments", 4).out


def test_no_moment_decides_if_none_is_missed(cli, clips, monkeypatch):
    why = dovf.explain(RELEASED, clips / "down" / "0.mp4", moments=2)
    spare = [replace(moment, effect={"motion": -0.2}) for moment in why.moments]
    monkeypatch.setattr(dovf, "explain", lambda *_, **__: replace(why, moments=spare))
    assert "rests on no one moment" in cli("explain", RELEASED, why.prediction.path).out


def test_one_moment_is_the_whole(clips):
    why = dovf.explain(RELEASED, clips / "down" / "0.mp4", moments=1)
    (moment,), leads = why.moments, {name: said.lead for name, said in why.streams.items()}
    assert moment.alone == moment.effect == pytest.approx(leads)


def test_a_moment_without_features_says_nothing(clips, tmp_path):
    path = encode(tmp_path / "a.mp4", moving_square(count=1))
    first, *others = dovf.explain(trained(clips), path).moments
    assert first.label is not None
    assert all(m.label is None and not any(m.effect.values()) for m in others)


@pytest.mark.parametrize("layer", ["conv1a", "conv2a", "conv3b", "conv5b"])
@pytest.mark.parametrize("batch_norm", [False, True])
@torch.no_grad()
def test_projection_is_unpooling_relu_and_transposed_convs(layer, batch_norm):
    torch.manual_seed(0)
    net = C3DNet(**NARROW, init="he", batch_norm=batch_norm)
    maps = clip = torch.randn(1, 3, 16, 28, 28)
    net(torch.randn(2, 3, 16, 28, 28))  # So that the norms have statistics.
    net.eval().requires_grad_(False)
    steps, switches = [getattr(net, n) for n in net.trunk[: net.trunk.index(layer) + 1]], {}
    for step in steps:
        if isinstance(step, torch.nn.MaxPool3d):
            size = maps.shape[2:]
            maps, where = F.max_pool3d(maps, step.kernel_size, ceil_mode=True, return_indices=True)
            switches[step] = where, size
        else:
            maps = step(maps)
    unit = int(maps.amax(dim=(0, 2, 3, 4)).argmax())
    signal = maps * (maps == maps.max())
    for step in reversed(steps):
        if step in switches:
            where, size = switches[step]
            empty = torch.zeros(1, 4, size.numel())
            signal = empty.scatter(2, where.flatten(2), signal.flatten(2)).view(1, 4, *size)
            continue
        gain = step.bn.weight / (step.bn.running_var + step.bn.eps).sqrt() if batch_norm else 1
        kernels = (step.conv.weight.movedim(0, -1) * gain).movedim(-1, 0)
        signal = F.conv_transpose3d(signal.relu(), kernels, padding=1)
    assert signal.any()
    torch.testing.assert_close(project(net, clip, layer, unit), signal)


def test_a_unit_finds_the_only_thing_there_is(c3d, tmp_path):
    frames = np.full((48, 36, 48, 3), 128, np.uint8)
    encode(tmp_path / "blank.mp4", frames)
    frames[20:28, 14:22, 20:28] = 255
    path = encode(tmp_path / "flash.mp4", frames)
    flash, blank = dovf.deconvolve(c3d, tmp_path, layers=["conv2a"], units=1)
    assert (flash.path, flash.start) == (str(path), pytest.approx(16 / 25))
    assert flash.activation > blank.activation
    assert (flash.frames.max(axis=(1, 2, 3)) == read_frames(path)[16:32].max(axis=(1, 2, 3))).all()
    reached = flash.projection.any(axis=-1)
    assert 0 < reached.mean() < 0.05
    assert flash.frames[reached].max() > 240


def test_the_papers_layers_are_drawn(cli, c3d, clips, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    shutil.copy(clips / "down" / "0.mp4", folder / "$a$ & b.mp4")
    (folder / "bad.mp4").write_text("not a video")
    printed = cli("explain", c3d, folder, "--units", 1, "--picture", tmp_path / "a.svg", "--json")
    responses = json.loads(printed.out)
    assert [r["layer"] for r in responses] == ["conv2a", "conv3b", "conv5b"]
    assert "bad.mp4" in printed.err
    titles = {f"{r['layer']} unit {r['unit']}: $a$ & b.mp4 at 0.0 s" for r in responses}
    assert titles | {"frames", "deconvolution", "flow"} <= svg_texts(tmp_path / "a.svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("MODEL VIDEO --moments 0", "above zero"),
        ("MODEL none.mp4", "no such file"),
        ("MODEL VIDEO --deconvolve --picture a.png", "needs a C3D"),
        ("C3D VIDEO", "needs --picture"),
        ("C3D VIDEO --layers conv3c --picture a.png", "did you mean"),
    ],
)
def test_faults(cli, c3d, clips, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    paths = {"MODEL": trained(clips), "C3D": c3d, "VIDEO": clips / "down" / "0.mp4"}
    assert message in cli("explain", *(paths.get(w, w) for w in arguments.split()), status=2).err
    assert not list(tmp_path.iterdir())
