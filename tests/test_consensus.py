"""Aggregation inside the network."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from dovf.models import TSN, Network
from dovf.models.backbone import Backbone
from dovf.models.consensus import (
    BILINEAR_GAIN,
    HEADS,
    Bilinear,
    Consensus,
    PartsMax,
    TensorSketch,
)
from tests.conftest import TINY_TSN
from tests.features import bags_of
from tests.test_distributed import finish, start
from tests.test_training import last_figures, state_of, train  # noqa: F401

# ruff: noqa: F811  (the imported fixture is named by the tests that use it)

each_kind = pytest.mark.parametrize("kind", HEADS)
WIDTHS = SimpleNamespace(num_features=64, head_hidden_size=64)


def maps(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).relu()


def untrained(backbone, kind, **settings):
    model = TSN(backbone, "random", consensus=kind, size=64, resize=64, **settings)
    model.adopt(model.untrained(["a", "b"]))
    return model


def test_tensor_sketch_against_full_bilinear_pooling():
    cells, sketch = maps(6, 5, 128), TensorSketch(128, 4096)
    full = (cells.mT @ cells).flatten(1)
    buckets = (sketch.buckets[0, :, None] + sketch.buckets[1]).flatten() % 4096
    signs = torch.outer(*sketch.signs).flatten()
    compact = sketch(cells)
    hashed = torch.zeros(6, 4096).index_add(1, buckets, full * signs)
    torch.testing.assert_close(compact, hashed, rtol=0, atol=1e-3)
    # The error of a product goes with the lengths of its factors.
    errors = (compact @ compact.T - full @ full.T) / torch.outer(*[full.norm(dim=1)] * 2)
    assert errors.abs().max() < 0.1


def test_bilinear_against_the_formula():
    head, evidence = Bilinear(Consensus("bilinear", 3, 0), WIDTHS, 2), maps(2, 6, 30, 64)
    products = torch.stack([evidence[:, first::2].prod(1) for first in (0, 1)], dim=1)
    sketch = head.sketch(products)
    plain = F.normalize(sketch.sign() * sketch.abs().sqrt(), dim=-1)
    assert (head.encode(evidence) / BILINEAR_GAIN * plain).sum(-1).min() > 0.999


def test_parts_max_against_the_formula():
    head, evidence = PartsMax(Consensus("parts_max", 3, 0), WIDTHS, 2), maps(2, 25, 1, 64)
    plain = torch.cat([part.amax(1) for part in evidence.split([8, 9, 8], dim=1)], dim=-1)
    assert torch.equal(head.encode(evidence), plain)


@each_kind
@pytest.mark.parametrize(("snippets", "scale"), [(1, 1), (2, 1e4), (3, 0), (25, 1e-4)])
def test_finite_on_any_number_of_snippets_at_any_scale(kind, snippets, scale):
    head = HEADS[kind](Consensus(kind, 7, 0), WIDTHS, 3)
    evidence = head.evidence(
        SimpleNamespace(forward_head=lambda x, pre_logits: x.mean((2, 3))),
        (features := (scale * maps(snippets, 64, 2, 2)).requires_grad_()),
        images=None,
    )
    logits = head(evidence[None])
    logits.sum().backward()
    assert logits.shape == (1, 3)
    assert logits.isfinite().all()
    assert features.grad.isfinite().all()


@each_kind
@pytest.mark.parametrize("backbone", ["mobilenetv3_small_050", "test_vit", "bninception"])
def test_the_optimiser_holds_just_what_gets_a_gradient(kind, backbone):
    model = untrained(backbone, kind).train()
    with torch.autocast("cpu", torch.bfloat16):
        logits = model((80 * maps(1, 3, 1, 64, 64, 3)).byte())
    F.cross_entropy(logits, torch.tensor([1])).backward()
    held = [p for group in model.parameter_groups() for p in group["params"]]
    assert set(held) == {p for p in model.parameters() if p.requires_grad}
    assert all(p.grad is not None and p.grad.isfinite().all() for p in held)
    assert {next(model.net.parameters()), model.net.consensus.classifier.weight} <= set(held)


@each_kind
def test_it_learns_and_extraction_gives_the_scores_of_the_test(train, clips, kind):
    flags = ["--model.consensus", kind, "--trainer.max_epochs", 25, "--model.milestones", "[18]"]
    weights = train("fit", *flags) / "weights.safetensors"
    # The weights alone say which consensus it is.
    tested = train("test", "--model.weights", weights)
    assert last_figures(tested)["test/accuracy"] == 1

    views = ["--data.test_samples", 32, "--data.test_view", "five_crop"]
    scores = np.load(train("test", "--model.weights", weights, *views) / "scores.npz")
    layers = ["logits", "L-1", "prob", "pooled", "layer2"]
    extractor = Network(weights=str(weights), layers=layers, samples=32, view="five_crop")
    bags = bags_of(clips / scores["names"][0], extractor)
    assert bags["logits"].values.mean(0) == pytest.approx(scores["scores"][0], abs=1e-3)
    assert [bag.values.shape for bag in bags.values()] == [(32, d) for d in (3, 3, 3, 96, 48)]

    (other,) = set(HEADS) - {kind}
    error = train("test", "--model.weights", weights, "--model.consensus", other, status=2)
    assert f"not trained with the consensus {other}" in error


@each_kind
def test_layers_of_the_head_can_still_be_read(clips, kind):
    backbone = untrained("mobilenetv3_small_050", kind).backbone
    extractor = Network(layers=["conv_head"], samples=2).with_backbone(backbone)
    assert bags_of(clips / "left/0.mp4", extractor)["conv_head"].values.shape == (2, 1024)


@each_kind
def test_a_resumed_run_equals_an_unbroken_one(train, kind):
    flags = ["--model.consensus", kind, "--model.partial_bn", True, "--data.validation", 4]
    whole = train("fit", *flags)
    half = train("fit", *flags, "--trainer.max_epochs", 1)
    resumed = train("fit", *flags, "--ckpt_path", half / "checkpoints/last.ckpt")
    torch.testing.assert_close(state_of(resumed), state_of(whole), rtol=0, atol=0)
    files = [whole / "checkpoints/last.ckpt", whole / "weights.safetensors"]
    assert len({Backbone.read(file).digest() for file in files}) == 1


def test_ddp_trains_a_network_whose_head_is_bypassed(clips, tmp_path):
    flags = ["--config", TINY_TSN, "--data.videos", clips, "--trainer.strategy", "ddp"]
    model = ["--model.backbone", "mobilenetv3_small_050", "--model.consensus", "bilinear"]
    finish(start("dovf", "fit", *flags, *model, "--trainer.precision", "bf16-mixed", cwd=tmp_path))
    (weights,) = tmp_path.rglob("weights.safetensors")
    assert Backbone.read(weights).blueprint.consensus_kind == "bilinear"


@pytest.mark.parametrize(
    ("first", "second"), [("mean", "bilinear"), ("bilinear", "parts_max"), ("parts_max", "mean")]
)
def test_another_consensus_keeps_all_but_the_classifier(tmp_path, first, second):
    before = untrained("test_resnet", first)
    before.backbone.write(tmp_path / "a.safetensors")
    after = TSN(weights=str(tmp_path / "a.safetensors"), consensus=second, size=64, resize=64)
    after.adopt(after.untrained(["a", "b"]))
    torch.testing.assert_close(after.net.layer4.state_dict(), before.net.layer4.state_dict())
    assert after(torch.zeros(1, 3, 1, 64, 64, 3)).abs().max() < 0.5
