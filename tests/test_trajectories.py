import cv2
import numpy as np
import pytest

import dovf
from dovf.errors import InputError
from dovf.motion import MotionHistograms, optical_flow, warped_flow
from dovf.motion.flow import METHODS
from dovf.motion.levels import Level, pyramid, shrunk
from dovf.motion.tracking import textured, track, worth_keeping
from dovf.motion.tubes import Tubes
from dovf.pipeline.building import build_recipe
from dovf.video import open_video
from tests.features import bags_of
from tests.videos import encode, moving_square, texture, write_classes

ALL = ["shape", "hog", "hof", "mbhx", "mbhy"]


def idt(**settings):
    small = {"size": 56, "cuboids": [16], "fps": 25, "threshold": 0.4, "limit": "all"}
    return MotionHistograms(ALL, **small | {"tracking": True, "camera": "homography"} | settings)


def filmed(count, pan=(2, 1), turn=0.0, zoom=1.0):
    """A still scene, 160 × 120, under a camera that pans, turns and zooms so much a frame."""
    scene = cv2.GaussianBlur(texture(np.random.default_rng(0), 400, 400), (0, 0), 1)
    frames = []
    for t in range(count):
        view = cv2.getRotationMatrix2D((200, 200), turn * t, zoom**t)
        view[:, 2] -= np.add((120, 140), np.multiply(pan, t))
        frames.append(cv2.warpAffine(scene, view, (160, 120)))
    return np.stack(frames)


def plain_tracks(frames, flows, length):
    """Frame by frame, as the paper tells it."""
    live, finished = [], []
    last = np.array(flows.shape[2:0:-1]) - 1
    for t, flow in enumerate(flows):
        taken = {tuple(np.rint(path[-1]) // 5) for _, path in live}
        for row, column in np.argwhere(textured(frames[t], 5)):
            if (column, row) not in taken:
                live.append((t, [np.float32([column * 5 + 2, row * 5 + 2])]))
        for _, path in live:
            path.append(path[-1] + flow[round(path[-1][1]), round(path[-1][0])])
        live = [(s, path) for s, path in live if ((path[-1] >= 0) & (path[-1] <= last)).all()]
        finished += [(s, path) for s, path in live if len(path) > length]
        live = [(s, path) for s, path in live if len(path) <= length]
    return finished


def test_tracking_against_the_plain_way():
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (12, 32, 44), dtype=np.uint8)
    frames[:, :, :15] = 0
    flows = rng.normal(0.5, 1.5, (11, 32, 44, 2)).astype(np.float32)
    starts, paths = track(frames, flows, 3)
    expected_starts, expected_paths = zip(*plain_tracks(frames, flows, 3), strict=True)
    assert starts.tolist() == list(expected_starts)
    assert paths == pytest.approx(np.array(expected_paths))
    assert paths[:, 0, 0].min() == 17


@pytest.mark.parametrize(
    ("steps", "camera", "kept"),
    [
        pytest.param([2] * 15, 0, True, id="walks"),
        pytest.param([2, -2] * 7 + [2], 0, False, id="static"),
        pytest.param([15] * 15, 0, False, id="wild"),
        pytest.param([0.5] * 14 + [25], 0, False, id="jumps"),
        pytest.param([3] * 14 + [25], 0, True, id="speeds up"),
        pytest.param([2] * 15, 1.5, False, id="the camera's"),
    ],
)
def test_pruning(steps, camera, kept):
    paths = np.cumsum([0, *steps])[None, :, None] * [1.0, 0]
    assert worth_keeping(paths, np.diff(paths, axis=1) - [camera, 0], 1).tolist() == [kept]


def test_shape_is_the_steps_over_their_summed_length():
    flows = np.zeros((4, 16, 16, 2), np.float32)
    flows[1, 3, 2], flows[2, 7, 5], flows[3, 7, 8] = (3, 4), (3, 0), (0, -2)
    tubes = Tubes(np.array([1]), np.array([[(2, 3), (5.2, 6.8), (8, 7)]]), np.array([8]))
    level = Level(np.arange(5), np.zeros((5, 16, 16), np.uint8), flows, tubes)
    assert level.describe("shape")[0] == pytest.approx([0.3, 0.4, 0.3, 0, 0, -0.2])


def test_scales_stop_at_a_tube_and_shrink_the_flow():
    assert list(pyramid((128, 96), 8, 32)) == [(128, 96), (92, 68), (64, 48), (44, 32)]
    flows = shrunk(np.full((2, 96, 128, 2), 4, np.float32), (64, 24))
    assert flows == pytest.approx(np.broadcast_to([2, 1], (2, 24, 64, 2)))


@pytest.mark.parametrize("method", METHODS)
def test_warped_flow_keeps_only_the_actor(method):
    frames = filmed(3, turn=0.5)[..., 0].copy()
    actor = texture(np.random.default_rng(1), 40, 40)[..., 0]
    for t, frame in enumerate(frames):
        frame[40:80, 60 + t : 100 + t] = actor
    flows = warped_flow(frames, method)
    assert (flows.shape, flows.dtype) == ((2, 120, 160, 2), np.float32)
    assert np.abs(optical_flow(frames, method)[:, :25]).mean() > 1
    assert np.abs(flows[:, :25]).mean() < 0.15
    assert np.median(flows[:, 50:70, 70:90], axis=(0, 1, 2)) == pytest.approx([3, 1], abs=0.3)
    assert np.array_equal(flows[1:], warped_flow(frames[1:], method))


@pytest.mark.parametrize("shape", [(1, 30, 40), (2, 1, 1), (2, 1, 300), (3, 301, 17)])
@pytest.mark.parametrize("greys", [1, 256])
def test_warped_flow_of_noise_and_blanks(shape, greys):
    flows = warped_flow(np.random.default_rng(0).integers(0, greys, shape, dtype=np.uint8), "dis")
    assert flows.shape == (shape[0] - 1, *shape[1:], 2)
    assert np.isfinite(flows).all()


@pytest.mark.parametrize(
    ("move", "fooled"), [({}, "none"), ({"turn": 0.7, "zoom": 1.01}, "median")], ids=["pan", "spin"]
)
def test_compensation_removes_the_trajectories_of_a_moving_camera(tmp_path, move, fooled):
    path = encode(tmp_path / "a.mp4", filmed(40, **move))
    before, after = (
        len(bags_of(path, idt(size=140, camera=camera))["shape"])
        for camera in (fooled, "homography")
    )
    assert before > 2000
    assert after < before / 100


@pytest.mark.parametrize("direction", [(1, 0), (0, -1)])
def test_trajectories_follow_the_square(tmp_path, direction):
    extractor = idt(coordinates=True)
    bags = bags_of(encode(tmp_path / "a.mp4", moving_square(direction, 15)), extractor)
    assert [bags[name].values.shape[1] - 3 for name in ALL] == [12, 96, 108, 96, 96]
    assert extractor.fewest_columns() == 15
    bag = bags["shape"]
    steps = bag.values[:, :12].reshape(-1, 6, 2).astype(float)
    assert np.median(steps.sum(axis=1), axis=0) == pytest.approx(direction, abs=0.1)
    assert bag.positions.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.12)
    places = np.column_stack([bag.positions, bag.times / 0.6])
    assert bag.values[:, 12:] == pytest.approx(places, abs=1e-3)


@pytest.mark.parametrize("tracking", [False, True])
@pytest.mark.parametrize("more", [{"scales": 2}, {"skips": 1}])
def test_further_levels_add_to_the_first(tmp_path, tracking, more):
    path = encode(tmp_path / "a.mp4", moving_square(count=20))
    one, two = (bags_of(path, idt(tracking=tracking, **s))["hof"].values for s in ({}, more))
    assert {row.tobytes() for row in one} < {row.tobytes() for row in two}


def test_skips_find_motion_too_slow_for_neighbouring_frames(tmp_path):
    path = encode(tmp_path / "a.mp4", filmed(30, pan=(0.25, 0)))
    rows = [len(bags_of(path, idt(size=140, camera="none", skips=s))["shape"]) for s in (0, 2)]
    assert rows[0] < 10
    assert rows[1] > 500


def test_a_long_clip_comes_in_bounded_chunks_that_share_the_limit(tmp_path):
    path = encode(tmp_path / "a.mp4", moving_square(count=400))
    extractor = idt(skips=2, scales=2, limit=120)
    assert max(map(len, extractor.request(open_video(path)).batches)) == 128 + 3 * 6
    bag, again = (bags_of(path, extractor)["mbhx"] for _ in range(2))
    assert len(bag) == 120
    assert np.histogram(bag.times, 3, (0, 16))[0] == pytest.approx([40] * 3, abs=15)
    assert np.array_equal(bag.values, again.values)


@pytest.mark.parametrize("count", [1, 2, 5, 15])
@pytest.mark.parametrize(("direction", "contrast"), [((0, 0), 0), ((0, 0), 1), ((1, 0), 1)])
@pytest.mark.parametrize("config", ["idt", "mifs"])
def test_recipes_on_short_still_and_blank_clips(tmp_path, count, direction, contrast, config):
    path = encode(tmp_path / "a.mp4", moving_square(direction, count) * contrast)
    for bag in bags_of(path, build_recipe(config).streams[config].extractor).values():
        assert len(bag) > 0
        assert np.isfinite(bag.values).all()


@pytest.mark.parametrize("config", [["idt"], ["mifs"], ["idt", "idt/bow"]], ids="+".join)
def test_recipes_tell_directions_apart(tmp_path, config):
    stream = {"extractor.size": 56, "extractor.cuboids": [16], "encoder.clusters": 8}
    small = {"streams": {config[0]: stream}, "trainer": {"accelerator": "cpu", "workers": 0}}
    clips = write_classes(tmp_path / "clips", count=20)
    assert dovf.run(clips, out=tmp_path / "run", config=[*config, small])["accuracy"] == 1


@pytest.mark.parametrize("wrong", [{"scales": 0}, {"skips": -1}])
def test_wrong_settings(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        idt(**wrong)
