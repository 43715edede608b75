import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dovf import InputError
from dovf.video import open_video, snippet_indices, views
from dovf.video.gathering import Request, gather
from tests.videos import encode, numbered, numbers


def steady(n_frames):
    return np.arange(n_frames) / 25


@given(st.integers(1, 500), st.integers(1, 40), st.integers(1, 16))
def test_count_is_the_tsn_test_formula(n_frames, count, length):
    snippets = snippet_indices(steady(n_frames), count, length=length)
    starts = [int((i + 0.5) * max(1, n_frames - length + 1) / count) for i in range(count)]
    expected = [[min(start + j, n_frames - 1) for j in range(length)] for start in starts]
    assert snippets.tolist() == expected


@given(
    st.lists(st.floats(0.001, 2), max_size=60),
    st.sampled_from([1, 25, "2/s", "0.1/s", "100/s", "every 8", "all"]),
    st.integers(1, 16),
    st.sampled_from(["hold", "loop"]),
)
def test_snippets_exist_and_are_in_order(gaps, samples, length, policy):
    times = np.cumsum([0, *gaps])
    snippets = snippet_indices(times, samples, length=length, short_clips=policy)
    assert 0 <= snippets.min() <= snippets.max() < len(times)
    assert (np.diff(snippets[:, 0]) >= 0).all()


def test_rate_follows_the_clock():
    assert snippet_indices(steady(100), "1/s").ravel().tolist() == [12, 37, 62, 87]
    fast_then_slow = np.concatenate([np.arange(100) / 50, 2 + np.arange(20) / 10])
    times = fast_then_slow[snippet_indices(fast_then_slow, "1/s").ravel()]
    assert times == pytest.approx([0.5, 1.5, 2.5, 3.5], abs=0.15)


def test_every_frame_and_strides():
    assert snippet_indices(steady(4), "all").ravel().tolist() == [0, 1, 2, 3]
    assert snippet_indices(steady(40), "every 8", length=16)[:, 0].tolist() == [0, 8, 16, 24]


def test_short_clip_policies():
    assert snippet_indices(steady(3), 1, length=5).tolist() == [[0, 1, 2, 2, 2]]
    assert snippet_indices(steady(3), 1, length=5, short_clips="loop").tolist() == [[0, 1, 2, 0, 1]]


@pytest.mark.parametrize("samples", [0, -3, "0/s", "every 0", "many", "2.5"])
def test_wrong_amounts(samples):
    with pytest.raises(InputError, match="not an amount"):
        snippet_indices(steady(10), samples)


def test_ten_crops_are_tsns():
    crops = views.crops("ten_crop", (340, 256), 224)
    corners = [(0, 0), (116, 0), (0, 32), (116, 32), (58, 16)]
    expected = [(x, y, mirrored) for mirrored in (False, True) for x, y in corners]
    assert [(crop.left, crop.top, crop.mirrored) for crop in crops] == expected
    assert views.crops("centre", (171, 128), 112) == [views.Crop(29, 8, 112, 112)]


def test_gathering_serves_everyone_and_lets_pictures_go(tmp_path):
    video = open_video(encode(tmp_path / "a.mp4", numbered(200)))
    alive = []

    def picture(frame):
        image = frame.rgb().copy()
        alive.append(weakref.ref(image))
        return image

    overlapping = [np.arange(start, start + 12) for start in range(0, 189, 4)]
    sparse = [np.array([[3, 3], [150, 199]])]
    requests = {"dense": Request(overlapping, picture), "sparse": Request(sparse, picture)}
    served = []
    for name, batch, pictures in gather(video, requests):
        served.append(name)
        assert numbers(pictures.reshape(-1, 48, 80, 3)) == batch.ravel().tolist()
        assert sum(ref() is not None for ref in alive) <= 12 + 3
    assert (served.count("dense"), served.count("sparse")) == (len(overlapping), 1)
