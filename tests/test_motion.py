import numpy as np
import pytest

from dovf.motion import MotionHistograms, histograms, optical_flow
from dovf.motion.flow import METHODS
from tests.features import bags_of
from tests.videos import encode, moving_square, texture


@pytest.mark.parametrize("method", METHODS)
def test_flow_of_a_shift(method):
    scene = texture(np.random.default_rng(0), 96, 128)[..., 0]
    flow = optical_flow(np.stack([np.roll(scene, (-t, 2 * t), (0, 1)) for t in range(3)]), method)
    assert (flow.shape, flow.dtype) == ((2, 96, 128, 2), np.float32)
    assert np.median(flow, axis=(0, 1, 2)) == pytest.approx([2, -1], abs=0.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "shape", [(1, 30, 40), (2, 1, 1), (2, 9, 300), (3, 301, 17), (2, 48, 1000)]
)
def test_flow_of_odd_sizes(method, shape):
    flow = optical_flow(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8), method)
    assert flow.shape == (shape[0] - 1, *shape[1:], 2)
    assert np.isfinite(flow).all()


def plain_descriptor(images, name, start, track, cell):
    if name != "hof":
        planes = images.astype(float) if name == "hog" else images[..., "xy".index(name[-1])]
        padded = np.pad(planes, [(0, 0), (1, 1), (1, 1)], "reflect")
        images = np.stack(np.gradient(padded, axis=(2, 1)), -1)[:, 1:-1, 1:-1] * 2
    votes = np.zeros((3, 2, 2, 9 if name == "hof" else 8))
    for step, (left, top) in enumerate(track):
        for y, x in np.ndindex(2 * cell, 2 * cell):
            vector = complex(*images[start + step, top + y, left + x])
            bins = votes[step * 3 // len(track), y // cell, x // cell]
            if name == "hof" and abs(vector) <= 0.4:
                bins[8] += 1
                continue
            lower, share = divmod(np.angle(vector) % (2 * np.pi) / (np.pi / 4), 1)
            bins[int(lower) % 8] += abs(vector) * (1 - share)
            bins[int(lower + 1) % 8] += abs(vector) * share
    return np.sqrt(votes.ravel() / votes.sum())


@pytest.mark.parametrize("name", ["hog", "hof", "mbhx", "mbhy"])
def test_histograms_against_the_formula(name):
    rng = np.random.default_rng(0)
    images = rng.normal(0, 0.7, (8, 32, 40, 2)).astype(np.float32)
    if name == "hog":
        images = rng.integers(0, 256, (8, 32, 40), dtype=np.uint8)
    starts, sides, tracks = np.array([0, 2]), np.array([1, 3]), rng.integers(0, 3, (2, 6, 2))
    tables = histograms.integral_histograms(images, name)
    for i, row in enumerate(histograms.describe_tubes(tables, starts, tracks, sides)):
        expected = plain_descriptor(images, name, starts[i], tracks[i] * 4, sides[i] * 4)
        assert row == pytest.approx(expected, abs=2e-3)


def motion(path, **settings):
    return bags_of(path, MotionHistograms(**{"size": 56, "cuboids": [16]} | settings))


@pytest.mark.parametrize(("direction", "orientation"), [((1, 0), 0), ((0, 1), 2), ((-1, 0), 4)])
def test_hof_sees_the_direction_where_the_square_is(tmp_path, direction, orientation):
    bag = motion(encode(tmp_path / "a.mp4", moving_square(direction)))["hof"]
    assert bag.values.reshape(-1, 9)[:, :8].sum(axis=0, dtype=float).argmax() == orientation
    assert bag.positions.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize(("limit", "rows"), [(90, 90), ("5/s", 120)])
def test_limit_covers_a_long_clip_evenly(tmp_path, limit, rows):
    bag = motion(encode(tmp_path / "a.mp4", moving_square(count=600)), limit=limit)["mbhx"]
    assert len(bag) == rows
    assert np.histogram(bag.times, 3, (0, 24))[0] == pytest.approx([rows / 3] * 3, abs=rows / 6)


@pytest.mark.parametrize("count", [1, 2, 5, 15])
@pytest.mark.parametrize("direction", [(0, 0), (1, 0)])
@pytest.mark.parametrize("policy", ["hold", "loop"])
def test_short_and_still_clips(tmp_path, count, direction, policy):
    path = encode(tmp_path / "a.mp4", moving_square(direction, count))
    for bag in motion(path, short_clips=policy).values():
        assert len(bag) > 0
        assert np.isfinite(bag.values).all()
