"""Reading published checkpoints: from a URL, and everything that can be wrong with one."""

import argparse
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch

from dovf.errors import InputError
from dovf.models.zoo.published import load_published

LAYOUT = "c3d-davidea"


def checkpoint(classes=487):
    """DavideA's keys and shapes. Each tensor is one number, expanded, so the file is tiny."""
    convs = ["conv1", "conv2", "conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b"]
    widths = [3, 64, 128, 256, 256, 512, 512, 512, 512]
    shapes = {name: (widths[i + 1], widths[i], 3, 3, 3) for i, name in enumerate(convs)}
    shapes |= {"fc6": (4096, 8192), "fc7": (4096, 4096), "fc8": (classes, 4096)}
    state = {f"{name}.weight": torch.ones(()).expand(shape) for name, shape in shapes.items()}
    return state | {f"{name}.bias": torch.ones(shape[0]) for name, shape in shapes.items()}


@pytest.fixture
def load(tmp_path):
    def save_and_load(content, layout=LAYOUT):
        torch.save(content, tmp_path / "weights.pth")
        return load_published(str(tmp_path / "weights.pth"), layout)

    return save_and_load


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder, and its address on a loopback server."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


def test_other_classes_mean_an_unknown_dataset(load):
    assert load(checkpoint()).dataset == "sports1m"
    published = load(checkpoint(classes=12))
    assert (published.options["num_classes"], published.dataset) == (12, None)


def test_a_mismatch_names_the_keys_as_the_file_does(load):
    state = checkpoint() | {"extra.weight": torch.ones(1), "fc6.bias": torch.ones(5)}
    del state["conv2.bias"]
    with pytest.raises(InputError) as caught:
        load(state)
    assert str(caught.value).endswith(
        "does not fit the layout c3d-davidea: missing conv2.bias; unexpected extra.weight; "
        "misshapen fc6.bias ([5], not [4096])."
    )


@pytest.mark.parametrize("key", ["conv1.weight", "fc8.weight"])
@pytest.mark.parametrize("tensor", [None, torch.ones(()), torch.ones(64, 7, 3, 3, 3)])
def test_a_fault_in_a_tensor_that_sets_options_is_named(load, key, tensor):
    state = {k: t for k, t in (checkpoint() | {key: tensor}).items() if t is not None}
    with pytest.raises(InputError, match=f"(missing|misshapen) {key}"):
        load(state)


def test_the_wrong_layout_gets_a_short_message(load):
    with pytest.raises(InputError, match=r"missing backbone\.conv1_7x7_s2\.weight.* more") as error:
        load(checkpoint(), "tsn-mmaction")
    assert len(str(error.value)) < 500


def test_an_unknown_layout_lists_the_choices(load):
    with pytest.raises(InputError, match=r"'caffe'.*c3d-davidea"):
        load(checkpoint(), "caffe")


def test_an_absent_file(tmp_path):
    with pytest.raises(InputError, match="no weights file"):
        load_published(str(tmp_path / "absent.pth"), LAYOUT)


@pytest.mark.parametrize(
    "content", [b"", b"<html>", b"PK\x03\x04 cut short", b"\n\x0cBN-Inception"]
)
def test_a_file_that_is_no_checkpoint(tmp_path, content):
    (tmp_path / "weights").write_bytes(content)
    with pytest.raises(InputError, match="not a PyTorch checkpoint"):
        load_published(str(tmp_path / "weights"), LAYOUT)


@pytest.mark.parametrize("content", [torch.ones(3), {"model": {}}, {"state_dict": [1]}])
def test_a_checkpoint_without_a_state_dict(load, content):
    with pytest.raises(InputError, match="no state dict"):
        load(content)


def test_pickled_objects_are_refused(load):
    with pytest.raises(InputError, match="running its code"):
        load({"state_dict": checkpoint(), "args": argparse.Namespace()})


def test_each_url_is_downloaded_once(site):
    folder, url = site
    for classes in (2, 3):
        path = folder / str(classes) / "weights.pth"
        path.parent.mkdir()
        torch.save(checkpoint(classes), path)
        for _ in range(2):
            published = load_published(f"{url}/{classes}/weights.pth", LAYOUT)
            assert published.options["num_classes"] == classes
            path.unlink(missing_ok=True)


def test_a_failed_download_is_not_remembered(site):
    folder, url = site
    with pytest.raises(InputError, match=r"Cannot download.*404"):
        load_published(f"{url}/weights.pth", LAYOUT)
    (folder / "weights.pth").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="not a PyTorch checkpoint"):
        load_published(f"{url}/weights.pth", LAYOUT)
    torch.save(checkpoint(), folder / "weights.pth")
    assert load_published(f"{url}/weights.pth", LAYOUT).network == "c3d"
