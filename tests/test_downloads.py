"""Where timm's weights come from, and where they never do."""

import socket
from dataclasses import replace

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

from dovf import InputError
from dovf.models.backbone import Backbone
from dovf.models.hub import hub_file
from dovf.models.plugged import is_class_path


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and a hub that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        yield tmp_path


def place_in(cache, name, file):
    repo = cache / f"models--timm--{name}"
    for folder in ("refs", "snapshots/abc"):
        (repo / folder).mkdir(parents=True)
    (repo / "refs/main").write_text("abc")
    return repo / "snapshots/abc" / file


def test_cached_weights_need_no_network(cache):
    name = "test_resnet.r160_in1k"
    state = timm.create_model(name).state_dict()
    save_file(state, place_in(cache, name, "model.safetensors"))
    torch.testing.assert_close(Backbone.load(name, "pretrained").net.state_dict(), state)


@pytest.mark.parametrize(
    ("named", "file"),
    [
        (None, "pytorch_model.bin"),
        (None, "open_clip_model.safetensors"),
        ("open_clip_pytorch_model.bin", "open_clip_model.safetensors"),
        ("own.pt", "own.pt"),
    ],
)
def test_whichever_file_holds_the_weights_is_found(cache, named, file):
    name = "vit_base_patch32_clip_224.openai"
    cfg = replace(timm.get_pretrained_cfg(name), hf_hub_filename=named)
    (path := place_in(cache, name, file)).touch()
    assert hub_file(name, cfg) == str(path)


def test_no_network_and_no_cache_ends_at_once(monkeypatch, caplog):
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("The hub's client tries again."))
    with pytest.raises(InputError, match="not cached and could not be downloaded"):
        Backbone.load("test_resnet.r160_in1k", "pretrained")
    assert "Downloading the weights of test_resnet" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"pretrained": True},
        {"checkpoint_path": "other.pth"},
        {"pretrained_cfg": {"file": "other.pth"}},
        {"pretrained_cfg_overlay": {"file": "other.pth"}},
    ],
)
def test_a_files_options_cannot_load_other_weights(tmp_path, options):
    sound = Backbone.load("test_resnet", "random")
    Backbone(replace(sound.blueprint, options=options), sound.net).write(tmp_path / "weights")
    with pytest.raises(InputError, match="options cannot hold"):
        Backbone.read(tmp_path / "weights")


def test_no_name_of_timms_is_taken_for_a_class_path():
    assert not any(map(is_class_path, timm.list_models(include_tags=True)))
