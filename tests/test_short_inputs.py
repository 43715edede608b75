import pytest
import torch
from torch import nn

from dovf.models import C3D
from dovf.models.short_inputs import PaddingShortInputs


def gradients(module, x, half):
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        loss = module(x).float().square().sum()
    return torch.autograd.grad(loss, [p for p in module.parameters() if p.ndim > 2])


@pytest.mark.parametrize("shape", [(2, 4, 4), (1, 7, 7), (1, 1)])
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_bfloat16_gradients_are_those_of_float32(shape, side, stride):
    torch.manual_seed(0)
    conv = (nn.Conv3d if len(shape) == 3 else nn.Conv2d)(32, 32, side, stride, side // 2)
    x = torch.randn(4, *shape, 32).movedim(-1, 1)
    (expected,) = gradients(conv, x, half=False)
    with PaddingShortInputs():
        (actual,) = gradients(conv, x, half=True)
    assert (actual - expected).norm() < 0.02 * expected.norm()


def test_c3d_learns_the_same_in_bfloat16():
    torch.manual_seed(0)
    model = C3D("c3d_small", dropout=0)
    model.adopt(model.untrained(["a", "b"]))
    snippets = torch.randint(256, (4, 1, 16, 56, 56, 3), dtype=torch.uint8)
    halves, wholes = (gradients(model, snippets, half) for half in (True, False))
    for actual, expected in zip(halves, wholes, strict=True):
        assert (actual - expected).norm() < 0.5 * expected.norm()
