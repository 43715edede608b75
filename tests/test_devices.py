"""What a GPU does in place of the CPU. The same code also runs with torch's CPU standing in."""

import numpy as np
import pytest
import torch

from dovf import device as arithmetic
from dovf.encoders import VLAD, BagOfWords, FisherVector
from dovf.hardware import Hardware
from dovf.heads import SVM, chi2_kernel, svm
from dovf.models import Network
from dovf.models.compute import Compute
from tests.test_heads import histograms
from tests.videos import encode, moving_square


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def both(device, work):
    plainly, token = work(), arithmetic._device.set(device)
    try:
        return work(), plainly
    finally:
        arithmetic._device.reset(token)


def test_chi2_kernel(device):
    X, Y = histograms(70, 0)[0] - 0.3, histograms(45, 1)[0]
    X[5] = 0
    np.testing.assert_allclose(*both(device, lambda: chi2_kernel(X, Y)), rtol=1e-5)


@pytest.mark.parametrize("kernel", ["chi2", "linear"])
@pytest.mark.parametrize("most_rows", [10, 1000])
def test_svm(device, kernel, most_rows, monkeypatch):
    monkeypatch.setattr(svm, "MOST_KERNEL_ROWS", most_rows)
    X, y = histograms(60, 0)
    np.testing.assert_allclose(*both(device, lambda: SVM(kernel).fit(X, y).scores(X)), atol=0.02)


@pytest.mark.parametrize("encoder", [BagOfWords, VLAD, FisherVector])
def test_encoders(device, encoder):
    bags = list(np.random.default_rng(0).normal(size=(6, 40, 8)))
    fitted = encoder(clusters=3).fit(bags)
    np.testing.assert_allclose(*both(device, lambda: fitted.transform(bags)), atol=1e-3)


@pytest.mark.parametrize(
    "network",
    [
        {"backbone": "test_resnet", "size": 32, "view": "ten_crop"},
        {"backbone": "test_resnet", "size": 64},
        {"backbone": "c3d_small"},
        {"backbone": "c3d_small", "options": {"in_chans": 3, "frames": 4, "size": 16}},
        {"backbone": "bninception", "options": {"in_chans": 4}, "size": 64},
    ],
)
def test_snippets_made_on_the_device_are_the_workers(device, network, tmp_path, monkeypatch):
    path = encode(tmp_path / "a.mp4", moving_square(count=18))
    extractor = Network(weights="random", samples=2, **network)
    compute, seen = Compute({"n": extractor}, "32-true"), []
    first_layer = next(module for module in compute.modules() if hasattr(module, "weight"))
    first_layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].cpu()))
    compute.video(path, "pyav", Hardware("cpu", workers=0))
    expected, seen[:] = torch.cat(seen), []
    extractor.expect_gpu(True)
    # Or `video` would take that back on the CPU, and the workers' way would meet itself.
    monkeypatch.setattr(extractor, "expect_gpu", lambda on_gpu: None)
    compute.to(device).video(path, "pyav", Hardware(torch.device(device).type, workers=0))
    assert extractor._staged
    levels = (torch.cat(seen) - expected).abs() * min(extractor.loaded.blueprint.pixels.std)
    assert levels.mean() < 0.3
