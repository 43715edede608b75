"""Cells as local features, and layers counted from the top."""

import numpy as np
import pytest
import torch
from torch import nn

from dovf import InputError
from dovf.encoders import FisherVector
from dovf.models import Network
from dovf.models.aliases import aliases
from dovf.models.cells import as_grid
from dovf.models.creation import create
from tests.features import bags_of
from tests.videos import encode, moving_square

TINY_C3D = {"widths": [4, 8], "size": 16, "frames": 4, "hidden": 8}
TINY_SWIN = {"img_size": 64, "embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 1, 1]}


@pytest.fixture
def video(tmp_path):
    return encode(tmp_path / "a.mp4", moving_square())


def test_a_cell_holds_what_lies_at_its_position(tmp_path):
    """Red rises with x and green with y, and the layer is made to average blocks of pixels."""
    x, y = np.meshgrid(np.arange(64), np.arange(48))
    frames = np.stack([4 * x + 2, 4 * y + 2, 0 * x], axis=-1).astype(np.uint8)[None].repeat(2, 0)
    path = encode(tmp_path / "a.mkv", frames, "ffv1", pix_fmt="bgr0")
    settings = {"view": "ten_crop", "size": 32, "resize": 48, "maps": "cells"}
    extractor = Network("test_resnet", "random", ["conv1.0"], 2, **settings)
    extractor.loaded.net.conv1[0] = nn.Conv2d(3, 16, 4, stride=4, bias=False)
    extractor.loaded.net.conv1[0].weight.data = torch.eye(16, 3)[..., None, None].repeat(1, 1, 4, 4)
    bag, pixels = bags_of(path, extractor)["conv1.0"], extractor.loaded.blueprint.pixels
    colours = bag.values[:, :3] / 16 * pixels.std + pixels.mean
    assert colours[:, :2] / 4 / (64, 48) == pytest.approx(bag.positions, abs=1e-4)
    assert bag.times == pytest.approx(np.repeat([0, 0.04], 10 * 8 * 8))


@pytest.mark.parametrize(
    ("settings", "grids"),
    [
        (
            {"backbone": "test_resnet", "size": 64, "view": "five_crop"},
            {"layer2": 5 * 8 * 8, "layer4": 5 * 2 * 2},
        ),
        ({"backbone": "test_vit", "size": 56, "view": "whole"}, {"L-3": 3 * 4}),
        (
            {"backbone": "swin_tiny_patch4_window7_224", "size": 64, "options": TINY_SWIN},
            {"L-3": 4 * 4, "L-4": 8 * 8},
        ),
        ({"backbone": "c3d_small", "options": TINY_C3D}, {"conv1a": 4 * 16 * 16, "pool2": 2 * 16}),
    ],
)
def test_cells_average_to_the_mean_map(video, settings, grids):
    settings = settings | {"weights": "random", "layers": [*grids, "pooled"], "samples": 2}
    extractor = Network(**settings, maps="cells")
    cells, means = bags_of(video, extractor), bags_of(video, Network(**settings))
    for layer, count in grids.items():
        bag, mean = cells[layer], means[layer]
        assert bag.values.reshape(2, count, -1).mean(1) == pytest.approx(mean.values, abs=1e-4)
        assert bag.times.reshape(2, count).mean(1) == pytest.approx(mean.times)
        assert bag.positions.mean(0) == pytest.approx([0.5, 0.5], abs=0.03)
    assert np.array_equal(cells["pooled"].values, means["pooled"].values)
    assert cells["pooled"].positions is None
    assert extractor.most_rows() is None


def test_cells_of_a_clip_have_their_own_times(video):
    extractor = Network("c3d_small", "random", ["conv1a", "pool2"], 1, options=TINY_C3D)
    extractor.maps = "cells"
    bags = bags_of(video, extractor)
    assert bags["conv1a"].times * 25 == pytest.approx(np.repeat([4, 5, 6, 7], 16 * 16))
    assert bags["pool2"].times * 25 == pytest.approx(np.repeat([4.5, 6.5], 4 * 4))


def test_patches_feed_a_fisher_vector(video):
    layers = ["patch_embed", "L-3"]
    bags = bags_of(video, Network("test_vit", "random", layers, 12, "whole", 56, maps="cells"))
    for bag in bags.values():
        assert bag.positions[[0, 1, 4]] == pytest.approx(
            np.array([[1, 1], [3, 1], [1, 3]]) / (8, 6)
        )
        assert FisherVector(clusters=2, pca=4).fit_transform([bag]).shape == (1, 2 * 2 * 4)


def test_tokens_find_their_grid():
    net, images = nn.Identity(), torch.empty(1, 3, 224, 224)
    net.num_prefix_tokens = 1
    for total in (196, 197):
        grid = as_grid(net, torch.arange(total).view(1, -1, 1), images)
        assert torch.equal(grid, torch.arange(total - 196, total).view(1, 1, 14, 14, 1))
    with pytest.raises(InputError, match="no grid of patches"):
        as_grid(net, torch.empty(1, 23, 1), images)


@pytest.mark.parametrize(
    ("backbone", "lower"),
    [
        ("bninception", ["inception_5b", "inception_5a", "inception_4e"]),
        ("vgg16", ["fc6", "pool5", "conv5_3"]),
        ("c3d", ["fc6", "pool5", "conv5b"]),
        ("c3d_search", ["fc6", "pool5", "conv5a"]),
        ("resnet18", ["layer4", "layer3", "layer2"]),
        ("mobilenetv3_large_100", ["blocks.6", "blocks.4", "blocks.2"]),
        ("test_vit", ["blocks.5", "blocks.4", "blocks.3"]),
    ],
)
def test_layers_from_the_top(backbone, lower):
    with torch.device("meta"):
        names = aliases(create(backbone, {}))
    assert names == {f"L-{i}": name for i, name in enumerate(["logits", "pooled", *lower], 1)}


def test_blocks_stand_in_for_undeclared_stages():
    net = create("test_vit", {})
    declared = aliases(net)
    del net.feature_info
    assert aliases(net) == declared


def test_an_alias_beside_its_layer(video):
    pairs = {"L-1": "fc8", "L-2": "fc7", "L-3": "fc6", "L-4": "pool2", "L-5": "conv2a"}
    layers = [*pairs, *pairs.values()]
    bags = bags_of(video, Network("c3d_small", "random", layers, 2, options=TINY_C3D))
    for alias, layer in pairs.items():
        assert np.array_equal(bags[alias].values, bags[layer].values)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
@pytest.mark.parametrize("frame", [{"size": 56}, {"resize": 48}])
def test_flattened_whole_frames_have_one_length(video, tmp_path, backbone, frame):
    upright = encode(tmp_path / "b.mp4", moving_square()[:, :, :24])
    extractor = Network(backbone, "random", ["L-5"], 1, "whole", maps="flatten", **frame)
    wide, tall = (bags_of(path, extractor)["L-5"].values for path in (video, upright))
    assert wide.shape == tall.shape
