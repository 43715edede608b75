from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from dovf.models import winograd


@pytest.fixture(autouse=True, scope="module")
def at_any_size():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"LEAST_PRODUCTS": 1, "LEAST_TILES": 1, "BLOCK_TILES": 8}.items():
            patch.setattr(winograd, name, value)
        yield


def twins(conv):
    fast = deepcopy(conv)
    winograd.use_winograd(fast)
    return conv, fast


@given(st.sampled_from([0, 1, 3, 5]), st.tuples(*[st.integers(1, 9)] * 4), st.booleans())
def test_outputs_and_gradients_are_the_plain_convolutions(depth, shape, bias):
    torch.manual_seed(0)
    count, frames, height, width = shape
    if depth:
        conv = nn.Conv3d(3, 5, (depth, 3, 3), padding=(depth // 2, 1, 1), bias=bias)
    else:
        conv = nn.Conv2d(3, 5, 3, padding=1, bias=bias)
    x = torch.randn(count, 3, *[frames] * bool(depth), height, width, requires_grad=True)
    results = []
    for module in twins(conv):
        y = module(x)
        results.append([y, *torch.autograd.grad(y.sin().sum(), [x, *module.parameters()])])
    assert type(module) is not type(conv)
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def test_frozen_filters_follow_a_change_of_weights():
    plain, fast = twins(nn.Conv2d(3, 5, 3, padding=1).requires_grad_(False))
    x = torch.randn(2, 3, 8, 8)
    fast(x)
    for conv in (plain, fast):
        conv.weight.mul_(2)
    torch.testing.assert_close(fast(x), plain(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "other", [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_are_left_alone(other):
    assert type(twins(nn.Conv2d(4, 4, 3, padding=1, **other))[1]) is nn.Conv2d
