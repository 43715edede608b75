from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dovf import InputError
from dovf.models import Network
from dovf.models.guidance import pooled_by_motion
from dovf.motion import histograms
from dovf.motion.focus import following_boxes, motion_map
from dovf.pipeline.building import build_recipe
from tests.features import bags_of
from tests.videos import encode, moving_square

GUIDED = {"layers": ["pooled", "moving", "directions"], "samples": 3, "size": 32}


@pytest.mark.parametrize(("direction", "part"), [((0, -1), 1), ((0, 1), 2), ((-1, 0), 3)])
def test_the_map_shows_where_the_square_goes(direction, part):
    motion = motion_map(*moving_square(direction)[[5, 7]])
    assert motion.sum(axis=(0, 1))[1:].argmax() + 1 == part
    left, top, right, bottom = following_boxes(motion[None, ..., 0])[0]
    assert [left + right, top + bottom] == pytest.approx([1, 1], abs=0.1)
    assert 20 / 48 < bottom - top < 0.95


@given(arrays("f4", st.tuples(*[st.integers(1, 9)] * 3), elements=st.floats(0, 50, width=32)))
def test_boxes_are_squares_inside_the_frame(amounts):
    boxes = following_boxes(amounts)
    assert ((boxes > -1e-6) & (boxes < 1 + 1e-6)).all()
    width, height = ((boxes[:, 2:] - boxes[:, :2]) * amounts.shape[:0:-1]).T
    assert width == pytest.approx(height) and (width > 0).all()


def test_pooling_against_the_formula():
    torch.manual_seed(0)
    grids, motion = torch.randn(2, 1, 3, 4, 5), torch.randint(256, (2, 4, 3, 4))
    motion[1] = 0
    rows = pooled_by_motion(grids, motion.repeat_interleave(2, 2).repeat_interleave(2, 3))
    sums = [(grids[0, 0] * part[..., None]).sum((0, 1)) / motion[0, 0].sum() for part in motion[0]]
    close = {"atol": 1e-3, "rtol": 1e-3}
    torch.testing.assert_close(
        rows["moving"], torch.stack([sums[0], grids[1].mean((0, 1, 2))]), **close
    )
    torch.testing.assert_close(
        rows["directions"], torch.stack([torch.cat(sums[1:]), torch.zeros(15)])
    )


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
@pytest.mark.parametrize("view", ["follow", "whole", "ten_crop"])
@pytest.mark.parametrize("count", [1, 2, 12])
def test_any_view_and_any_clip(tmp_path, backbone, view, count):
    path = encode(tmp_path / "a.mp4", moving_square(count=count))
    network = Network(backbone, "random", view=view, **GUIDED)
    bags, plain = bags_of(path, network), bags_of(path, network.with_outputs(["pooled"]))["pooled"]
    assert np.array_equal(bags["pooled"].values, plain.values)
    assert np.array_equal(bags["pooled"].times, plain.times)
    assert bags["directions"].values.shape == (3, 3 * bags["moving"].values.shape[1])
    assert bags["directions"].values.any() == (count > 1)


class Rows(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten())


@pytest.mark.parametrize("backbone", [f"{__name__}.Rows", "crossvit_tiny_240", "coat_lite_tiny"])
def test_a_network_that_ends_in_no_map_is_one_cell(tmp_path, backbone):
    network = Network(backbone, "random", view="follow", **GUIDED | {"samples": 1, "size": None})
    bags = bags_of(encode(tmp_path / "a.mp4", moving_square()), network)
    assert bags["moving"].values == pytest.approx(bags["pooled"].values)
    assert bags["directions"].values.shape == (1, 3 * bags["pooled"].values.shape[1])


def test_a_flow_network_cannot_be_guided():
    with pytest.raises(InputError, match="A flow network has no view follow"):
        Network("bninception", "random", options={"in_chans": 4}, view="follow").module()


@pytest.mark.parametrize("name", ["hog", "hof", "mbhx", "mbhy"])
def test_mirrored_descriptors_are_those_of_the_mirrored_video(name):
    images = np.random.default_rng(0).normal(0, 0.7, (6, 16, 16, 2)).astype(np.float32)
    in_a_mirror = images[:, :, ::-1] * np.float32([-1, 1])
    if name == "hog":
        images, in_a_mirror = images[..., 1], in_a_mirror[..., 1]
    tube = np.zeros(1, int), np.zeros((1, 6, 2), int), np.array([2])
    plain, expected = (
        histograms.describe_tubes(
            histograms.integral_histograms(np.ascontiguousarray(x), name), *tube
        )
        for x in (images, in_a_mirror)
    )
    assert histograms.mirrored(plain, name) == pytest.approx(expected, abs=2e-3)


def test_the_default_tells_left_from_right(tmp_path):
    stream = build_recipe().streams["motion"]
    extractor = replace(stream.extractor, size=56, cuboids=[16])
    sides = np.resize([-1, 1], 20)
    clips = [
        encode(tmp_path / f"{i}.mp4", moving_square((x, 0), seed=i)) for i, x in enumerate(sides)
    ]
    videos = [bags_of(clip, extractor) for clip in clips]
    by_output = [[bags[output] for bags in videos] for output in extractor.outputs]
    X = np.hstack([stream.encoder.fit(bags[:8]).transform(bags) for bags in by_output])
    assert extractor.mirrored and stream.head.fit(X[:8], sides[:8]).score(X[8:], sides[8:]) == 1
