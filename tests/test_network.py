from copy import deepcopy

import numpy as np
import pytest
import timm
import torch
from torch import nn

from dovf import InputError
from dovf.models import Network
from dovf.models.folding import fold_batch_norms
from dovf.video import pyav_reader, read_frames
from tests.features import bags_of
from tests.videos import encode, moving_square


def with_statistics(net):
    torch.manual_seed(0)
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            for values in (module.running_mean, module.running_var, module.weight, module.bias):
                values.data.uniform_(0.5, 1)
    return net.eval()


def count_norms(net):
    return sum(isinstance(module, nn.BatchNorm2d) for module in net.modules())


def cosines(a, b):
    return torch.cosine_similarity(torch.tensor(a), torch.tensor(b)).numpy()


@pytest.fixture
def lossless(tmp_path):
    return encode(tmp_path / "a.mkv", moving_square(), "ffv1", pix_fmt="bgr0")


@pytest.mark.parametrize(
    ("name", "all_fold"),
    [("test_resnet", True), ("tf_mobilenetv3_small_minimal_100", True), ("resnetv2_18", False)],
)
def test_folding_keeps_the_output(name, all_fold):
    net, images = with_statistics(timm.create_model(name)), torch.randn(2, 3, 64, 64)
    folded = deepcopy(net).requires_grad_(False)
    fold_batch_norms(folded, images[:1])
    assert count_norms(folded) < count_norms(net)
    assert (count_norms(folded) == 0) == all_fold
    torch.testing.assert_close(folded(images), net(images), rtol=1e-3, atol=1e-3)


def test_layers_and_ten_crops_against_plain_torch(lossless):
    layers = ["conv1", "bn1", "layer2", "pooled", "logits", "prob"]
    settings = {"view": "ten_crop", "size": 32, "resize": 48, "samples": 3, "layers": layers}
    extractor = Network("test_resnet", "random", **settings)
    net = with_statistics(extractor.loaded.net)
    bags = bags_of(lossless, extractor)
    mean, std = (torch.tensor(net.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    frames = (
        torch.tensor(read_frames(lossless, [2, 6, 10])).permute(0, 3, 1, 2) / 255 - mean
    ) / std
    crops = [
        frames[..., y : y + 32, x : x + 32]
        for x, y in [(0, 0), (32, 0), (0, 16), (32, 16), (16, 8)]
    ]
    images = torch.cat(crops + [crop.flip(3) for crop in crops])
    with torch.no_grad():
        conv1 = net.conv1(images)
        expected = {
            "conv1": conv1.mean((2, 3)),
            "bn1": net.bn1(conv1).mean((2, 3)),
            "layer2": net.layer2(net.layer1(net.maxpool(net.bn1(conv1).relu()))).mean((2, 3)),
            "pooled": net.forward_features(images).mean((2, 3)),
            "logits": net(images),
            "prob": net(images).softmax(1),
        }
    for layer, rows in expected.items():
        assert bags[layer].values == pytest.approx(
            rows.view(10, 3, -1).mean(0).numpy(), rel=1e-3, abs=1e-4
        )
        assert bags[layer].times == pytest.approx([0.08, 0.24, 0.4])


@pytest.mark.parametrize("view", ["centre", "whole"])
def test_transformer_at_any_size(lossless, view):
    extractor = Network("test_vit", "random", ["pooled", "blocks.2"], "all", view, size=64)
    assert [bag.values.shape for bag in bags_of(lossless, extractor).values()] == [(12, 64)] * 2


def test_flattened_maps(lossless):
    extractor = Network("test_resnet", "random", ["layer1"], 2, size=32, maps="flatten")
    assert bags_of(lossless, extractor)["layer1"].values.shape == (2, 32 * 8 * 8)


def test_bf16_is_close(lossless):
    extractor = Network("test_resnet", "random", samples=2, size=32)
    exact, fast = (
        bags_of(lossless, extractor, p)["pooled"].values for p in ("32-true", "bf16-mixed")
    )
    assert not np.array_equal(exact, fast)
    assert cosines(exact, fast).min() > 0.999


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gpu_agrees_with_the_cpu(lossless, precision):
    extractor = Network("test_resnet", "random", samples=4, size=32, view="ten_crop")
    on_gpu = bags_of(lossless, extractor, precision, "cuda")["pooled"].values
    assert cosines(on_gpu, bags_of(lossless, extractor)["pooled"].values).min() > 0.999


def test_miscounted_long_video_is_sampled_again(real_data, monkeypatch):
    (path,) = real_data.glob("formats/hmdb51/Golf*")
    extractor = Network("test_resnet", "random", samples="all", size=32)
    held = bags_of(path, extractor)["pooled"]
    monkeypatch.setattr(pyav_reader, "HELD_PIXELS", 0)
    assert len(held) == 89
    assert np.array_equal(bags_of(path, extractor)["pooled"].values, held.values)


def test_loading_leaves_every_generator_alone(monkeypatch):
    seeded, state = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    first, second = (Network("test_resnet", "random").loaded.digest() for _ in range(2))
    assert first == second and not seeded and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "resnet_18"}, "did you mean 'resnet18'"),
        ({"backbone": "resnet18.a1_in1"}, "did you mean 'resnet18.a1_in1k'"),
        ({"layers": ["layer_4"]}, "did you mean 'layer4'"),
        ({"backbone": "test_vit", "size": 50}, "cannot take frames of size 50"),
        ({"backbone": "c3d_small", "size": 168}, "set size to its own, 56"),
        ({"weights": "nowhere.safetensors"}, "nowhere.safetensors"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Network(**{"backbone": "test_resnet", "weights": "random"} | settings).module()


def test_pooled_crops_are_windows_of_the_whole_frames_maps(lossless):
    settings = {"size": 32, "resize": 48, "samples": 1, "layers": ["conv1", "pooled"]}
    exact, pooled = (
        bags_of(lossless, Network("test_resnet", "random", view=view, maps=maps, **settings))
        for view, maps in [("ten_crop", "cells"), ("ten_crop_pooled", "cells")]
    )
    assert np.array_equal(pooled["conv1"].positions, exact["conv1"].positions)
    # Away from a crop's padded edges, the cells are the same.
    inner = [
        bags["conv1"].values.reshape(10, 16, 16, -1)[:, 4:-4, 4:-4] for bags in (exact, pooled)
    ]
    np.testing.assert_allclose(*inner, atol=1e-4)
    assert cosines(pooled["pooled"].values, exact["pooled"].values) > 0.9
    with pytest.raises(InputError, match="needs the maps of a convolutional network"):
        Network("test_vit", "random", view="ten_crop_pooled", size=32).module()
