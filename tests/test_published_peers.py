"""Each layout, held to someone else's definition of the network, filled with random weights."""

import json
import os
import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torch import nn

from dovf.models.pixels import Pixels
from dovf.models.zoo.published import LAYOUTS, load_published
from tests.test_zoo import activations, outline

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")

ONES = (1, 1, 1)
CAFFE = Pixels((104, 117, 128), ONES, bgr=True)
CAFFE_FLOW = Pixels((128,), (1,))
DIFFERENCES = Pixels((0, 0, 0), ONES, bgr=True)
IMAGENET, UCF101, UNKNOWN = ("imagenet", None), ("ucf101", 1), (None, None)

# layout, channels, prefix, head, pixels, dataset and split
BNINCEPTION = [
    ("bninception-cadene", 3, "", "last_linear", CAFFE, IMAGENET),
    ("bninception-tsn-pytorch", 3, "", "fc", CAFFE, IMAGENET),
    ("tsn-pytorch", 3, "module.base_model.", "module.new_fc", CAFFE, UNKNOWN),
    ("tsn-pytorch", 10, "module.base_model.", "module.base_model.fc", CAFFE_FLOW, UNKNOWN),
    ("tsn-pytorch", 15, "module.base_model.", "module.new_fc", DIFFERENCES, UNKNOWN),
    ("tsn-mmaction", 3, "backbone.", "cls_head.fc_cls", CAFFE, UCF101),
    ("tsn-mmaction", 10, "backbone.", "cls_head.fc_cls", CAFFE_FLOW, UCF101),
]
# layout, channels, head, mean and std on a 0..1 scale, dataset and split
VGG16 = [
    (
        "vgg16-torchvision",
        3,
        "classifier.6",
        (0.485, 0.456, 0.406),
        (0.229, 0.224, 0.225),
        IMAGENET,
    ),
    ("vgg16-two-stream", 3, "fc_action", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), UCF101),
    ("vgg16-two-stream", 20, "fc_action", (0.5,), (0.226,), UCF101),
]
# layout, the file's names for mmaction2's ten layers and for a head, pixels
C3D = [
    ("c3d-mmaction2", None, Pixels((104, 117, 128), ONES)),
    (
        "c3d-davidea",
        ["conv1", "conv2", *[f"conv{n}{x}" for n in "345" for x in "ab"], "fc6", "fc7", "fc8"],
        Pixels((0, 0, 0), ONES),
    ),
    (
        "c3d-jfzhang95",
        [f"features.{n}" for n in (0, 3, 6, 8, 11, 13, 16, 18)]
        + [f"classifier.{n}" for n in "036"],
        Pixels((90, 98, 102), ONES, bgr=True),
    ),
]


@pytest.fixture(scope="module")
def peers():
    folder = os.environ.get("DOVF_TEST_PEERS")
    if not folder:
        pytest.skip("DOVF_TEST_PEERS is not set: see tests/peers.txt")
    sys.path.append(folder)
    yield Path(folder)
    sys.path.remove(folder)


def randomised(build):
    """Build a module with every tensor random, at a scale that keeps the signal alive."""
    torch.manual_seed(0)
    with torch.device("meta"):
        net = build()
    for key, tensor in net.to_empty(device="cpu").state_dict().items():
        if not tensor.is_floating_point():
            tensor.zero_()
        elif tensor.ndim > 1:
            bound = (6 / tensor[0].numel()) ** 0.5
            tensor.uniform_(-bound, bound)
        elif key.endswith(("weight", "running_var")):
            tensor.uniform_(0.5, 1.5)
        else:
            tensor.uniform_(-0.3, 0.3)
    return net.eval()


def through_a_file(content, layout, folder, **save):
    path = folder / "weights.pth"
    torch.save(content, path, **save)
    published = load_published(str(path), layout)
    path.unlink()  # Up to 550 MB, and pytest keeps its folders.
    net = outline(published.network, **json.loads(json.dumps(published.options)))
    net.load_state_dict(published.state, strict=True, assign=True)
    return published, net


def assert_same(net, x, expected):
    for name, output in activations(net, x, expected).items():
        assert expected[name].std() > 0.01, f"{name} is too flat to prove anything"
        error = (output.flatten(1) - expected[name].flatten(1)).abs().max()
        assert error < 1e-5 * expected[name].abs().max(), name


def test_every_layout_is_enrolled():
    assert {case[0] for case in BNINCEPTION + VGG16 + C3D} == LAYOUTS.keys()


@pytest.mark.parametrize(("layout", "channels", "prefix", "head", "pixels", "data"), BNINCEPTION)
def test_bninception_agrees_with_pretrainedmodels(
    peers, tmp_path, layout, channels, prefix, head, pixels, data
):
    from pretrainedmodels import bninception

    def build():
        peer = bninception(num_classes=1000 if data == IMAGENET else 101, pretrained=None)
        peer.conv1_7x7_s2 = nn.Conv2d(channels, 64, 7, stride=2, padding=3)
        return peer

    peer = randomised(build)
    state = {
        key.replace("last_linear", head) if "last_linear" in key else prefix + key: tensor
        for key, tensor in peer.state_dict().items()
    }
    old = layout == "bninception-tsn-pytorch"
    if old:  # As in 2017: no zip, no step counts, and Caffe's 1×C vectors.
        state = {k: t[None] if "_bn." in k else t for k, t in state.items() if t.ndim}
    content = {"epoch": 80, "state_dict": state} if prefix else state
    published, net = through_a_file(
        content, layout, tmp_path, _use_new_zipfile_serialization=not old
    )
    assert (published.pixels, (published.dataset, published.split)) == (pixels, data)

    # The peer has no module for a block, so take the input of the layer after it.
    expected, x = {}, torch.randn(1, channels, 224, 224)
    for block, after in [
        ("inception_4e", peer.inception_5a_1x1),
        ("inception_5a", peer.inception_5b_1x1),
        ("inception_5b", peer.global_pool),
        ("global_pool", peer.last_linear),
    ]:
        after.register_forward_pre_hook(lambda _, args, key=block: expected.update({key: args[0]}))
    with torch.no_grad():
        expected["fc-action"] = peer(x)
    assert_same(net, x, expected)


@pytest.fixture(scope="module")
def vgg():
    return randomised(torchvision.models.vgg16)


@pytest.mark.parametrize(("layout", "channels", "head", "mean", "std", "data"), VGG16)
def test_vgg16_agrees_with_torchvision(vgg, tmp_path, layout, channels, head, mean, std, data):
    vgg.features[0] = nn.Conv2d(channels, 64, 3, padding=1)
    vgg.classifier[6] = nn.Linear(4096, 1000 if data == IMAGENET else 101)
    state = {re.sub(r"^classifier\.6", head, k): t for k, t in vgg.state_dict().items()}
    published, net = through_a_file({"state_dict": state}, layout, tmp_path)
    assert (published.dataset, published.split) == data

    image = torch.randint(256, (1, channels, 224, 224))
    x = published.pixels.normalise(image)
    torch.testing.assert_close(x, torchvision.transforms.Normalize(mean, std)(image / 255))
    names = {
        "features.29": "conv5_3",
        "features.30": "pool5",
        "classifier.1": "fc6",
        "classifier.4": "fc7",
        "classifier.6": "fc8",
    }
    assert_same(net, x, {names[name]: y for name, y in activations(vgg, x, names).items()})


@pytest.fixture(scope="module")
def c3d(peers):
    """mmaction2's weights, a clip, and its activations."""
    # Importing mmaction.models fails, since the wheel lacks a file. This module runs alone.
    peer = randomised(runpy.run_path(str(peers / "mmaction/models/backbones/c3d.py"))["C3D"])
    x = torch.randn(1, 3, 16, 112, 112)
    names = [name for name, _ in peer.named_children() if name not in ("relu", "dropout")]
    expected = activations(peer, x, names)
    return peer.state_dict(), x, expected | {name: expected[name].relu() for name in ("fc6", "fc7")}


@pytest.mark.parametrize(("layout", "names", "pixels"), C3D)
def test_c3d_agrees_with_mmaction2(c3d, tmp_path, layout, names, pixels):
    state, x, expected = c3d
    if names:
        head = nn.Linear(4096, 487).requires_grad_(False)
        keys = [f"{name}.{leaf}" for name in names for leaf in ("weight", "bias")]
        state = dict(zip(keys, [*state.values(), head.weight, head.bias], strict=True))
        expected = expected | {"fc8": head(expected["fc7"])}
    published, net = through_a_file(state, layout, tmp_path)
    assert published.options == {"num_classes": 487 if names else 0, "in_chans": 3, "pool5": "pad"}
    assert (published.pixels, published.dataset) == (pixels, "sports1m")
    assert_same(net, x, expected)
