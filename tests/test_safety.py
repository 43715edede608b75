"""Files run no code, and nothing reaches the network unasked. Every address is our own server's."""

import json
import shutil
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import dovf
from dovf import FeatureStore, InputError, VideoError
from dovf.cli import main
from dovf.data import read_collection
from dovf.models.zoo.weight_files import read_tensors
from dovf.video import read_frames
from tests.conftest import TINY, TINY_TSN
from tests.videos import encode, numbered

PLAYLISTS = {
    "a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}/a.ts\n#EXT-X-ENDLIST\n",
    "local.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n",
    "concat.mp4": "ffconcat version 1.0\nfile {url}/a.ts\n",
    "local.mp4": "ffconcat version 1.0\nfile a.ts\n",
    "a.mpd": '<MPD profiles="urn:mpeg:dash:profile:full:2011"><BaseURL>{url}/</BaseURL></MPD>',
    "a.sdp": "v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 32\n",
}


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def server(monkeypatch):
    """Counts its visitors, and hangs up on them."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    visits = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *_: visits.append(1)) as server:
        server.visits, server.port = visits, server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture(scope="module")
def made(clips, tmp_path_factory):
    """A run and a training, made where any attempt to connect is recorded and refused."""
    root, attempts = tmp_path_factory.mktemp("made"), []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", refuse)
        patch.setattr(socket, "getaddrinfo", refuse)
        patch.delenv("WANDB_MODE", raising=False)
        dovf.run(clips, out=root / "run", config=TINY, store=root / "store")
        dovf.load(root / "run").predict(clips / "left/0.mp4")
        assert main([*map(str, training("fit", clips, root)), "--trainer.max_epochs=1"]) == 0
    return root, attempts


def training(verb, clips, root):
    places = ["--data.store", root / "store", "--trainer.default_root_dir", root]
    return [verb, "--config", TINY_TSN, "--data.videos", clips, "--model.modality=rgb", *places]


@pytest.fixture
def checkpoint(made):
    return torch.load(next(made[0].glob("**/last.ckpt")), weights_only=True)


@pytest.fixture
def model(made, tmp_path):
    return shutil.copytree(made[0] / "run/model", tmp_path / "model")


def test_nothing_is_sent_by_default(made):
    assert made[1] == []


@pytest.mark.parametrize("reader", ["pyav", "decord"])
def test_decoders_follow_no_playlist_or_address(tmp_path, monkeypatch, server, reader):
    if reader == "decord":
        pytest.importorskip("decord")
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.ts", numbered(5))
    for name, text in PLAYLISTS.items():
        (tmp_path / name).write_text(text.format(url=server.url, port=server.port))
    addresses = [f"{server.url}/b.ts", f"tcp://127.0.0.1:{server.port}", f"concat:{server.url}/c"]
    (tmp_path / "list.csv").write_text("\n".join(["path", *PLAYLISTS, *addresses]))
    collection = read_collection("list.csv")
    assert collection.n_absent == len(addresses)
    for path in [*(clip.path for clip in collection.clips), *addresses]:
        with pytest.raises(VideoError):
            read_frames(path, reader=reader)
    # A file whose path reads as an address is still a file.
    encode(tmp_path / f"{server.url}/b.mp4", numbered(5))
    assert len(read_frames(f"{server.url}/b.mp4", reader=reader)) == 5
    assert not server.visits


def test_a_download_is_announced_first(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(InputError, match="Cannot download"):
        read_tensors(f"{server.url}/a.pth")
    assert server.visits
    assert f"Downloading {server.url}/a.pth" in caplog.text


def test_pickles_are_never_run(cli, clips, model, checkpoint, tmp_path):
    trap, store = Trap(tmp_path / "ran"), shutil.copytree(model, tmp_path / "spare")
    np.savez(tmp_path / "a.npz", scores=np.array([trap]), labels=[0], names=["a"])
    cli("fuse", tmp_path / "a.npz", status=2)
    torch.save(checkpoint | {"loops": trap}, bad := tmp_path / "a.ckpt")
    cli(*training("fit", clips, tmp_path), "--ckpt_path", bad, "--weights_only=false", status=2)
    for file in model.glob("*.safetensors"):
        shutil.copy(bad, file)
        cli("predict", model, clips / "left/0.mp4", status=2)
        shutil.copy(store / file.name, file)
    assert not trap.path.exists()


def test_a_store_of_pickles_is_rebuilt(made, clips, tmp_path):
    store = FeatureStore(shutil.copytree(made[0] / "store", tmp_path / "store"))
    video = store.index.identify(clips / "left/0.mp4")
    for channel in store.channels():
        torch.save(Trap(tmp_path / "ran"), channel.entry(video))
    dovf.extract(video.path, config=TINY, store=store.root)
    assert len(store.read("appearance/pooled", video.path)) == 3
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_names_no_class_and_no_address(cli, clips, checkpoint, server, tmp_path):
    checkpoint["hyper_parameters"] |= {"_class_path": "this.Model", "_instantiator": "this.make"}
    checkpoint["datamodule_hyper_parameters"] = {"_class_path": "this.Data"}
    for state in checkpoint["callbacks"].values():
        state["best_model_path"] = f"ftp://127.0.0.1:{server.port}/old.ckpt"
    torch.save(checkpoint, tmp_path / "a.ckpt")
    cli(*training("fit", clips, tmp_path), "--ckpt_path", tmp_path / "a.ckpt")
    assert "this" not in sys.modules
    assert not server.visits


def test_a_models_network_loads_nothing_else(model, server, tmp_path):
    torch.save(Trap(tmp_path / "ran"), pickled := tmp_path / "a.pth")
    file, place = model / "weights-appearance.safetensors", {"url": server.url, "hf_hub_id": None}
    with safe_open(file, "pt") as opened:
        blueprint = json.loads(opened.metadata()["blueprint"])
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    for change in [
        {"name": "this.Network"},
        {"name": "this:Network"},
        {"name": f"local-dir:{tmp_path}"},
        {"options": {"checkpoint_path": str(pickled)}},
        {"options": {"pretrained": True, "pretrained_cfg": place}},
        {"options": {"pretrained_cfg_overlay": {"file": str(pickled)}}},
        {"options": {"pretrained_cfg_overlay": place}},
    ]:
        save_file(tensors, file, {"blueprint": json.dumps(blueprint | change)})
        with suppress(InputError):
            dovf.load(model)
    assert not (server.visits or "this" in sys.modules or (tmp_path / "ran").exists())


def test_a_models_settings_lead_nowhere(model, clips, server):
    saved = json.loads((model / "model.json").read_text())
    stream = saved["streams"]["appearance"]
    stream["extractor"]["init_args"] |= {"weights": f"{server.url}/a.pth", "layout": "tsn"}
    (model / "model.json").write_text(json.dumps(saved))
    assert dovf.load(model).predict(clips / "left/0.mp4").label == "left"
    assert not server.visits
    stream["head"]["fitted"]["__dict__"] = 1
    (model / "model.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match="sets __dict__"):
        dovf.load(model)


def test_yaml_tags_run_nothing(cli, clips, tmp_path):
    (tmp_path / "c.yaml").write_text(f"seed: !!python/object/apply:os.mkdir [{tmp_path}/ran]")
    cli("run", clips, "--config", tmp_path / "c.yaml", "--out", tmp_path / "run", status=2)
    cli("fit", "--config", tmp_path / "c.yaml", status=2)
    assert not (tmp_path / "ran").exists()
