"""Finding videos and moments that are like a clip."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

import dovf
from dovf.footage.retrieval import Index
from dovf.footage.space import Space
from tests.conftest import TINY
from tests.scenes import RELEASED, SECONDS, trained, write_scenes
from tests.videos import DIRECTIONS, encode, moving_square


@pytest.fixture
def query(tmp_path):
    return encode(tmp_path / "query.mp4", moving_square(DIRECTIONS["down"], seed=999))


@pytest.mark.parametrize("with_model", [False, True])
def test_like_videos_come_first(clips, query, with_model):
    index = Index(clips, model=trained(clips) if with_model else None, config=TINY)
    matches = index.search(query, top=100)
    assert [Path(match.path).parent.name for match in matches[:6]] == ["down"] * 6
    assert sorted(Path(match.path) for match in matches) == sorted(clips.glob("*/*.mp4"))
    assert all(a.similarity >= b.similarity for a, b in combinations(matches, 2))
    (own,) = index.search(clips / "left" / "3.mp4", top=1)
    assert (own.path, own.end) == (str(clips / "left" / "3.mp4"), 0.48)
    assert own.similarity == pytest.approx(1, abs=1e-3)


def test_moments_are_found_apart(cli, clips, query, tmp_path):
    video = write_scenes(tmp_path / "long.mp4", "right", "down", "left")
    options = ["--model", trained(clips), "--moments", "--config", TINY, "--top", 4, "--json"]
    matches = json.loads(cli("search", query, video, *options).out)
    assert len(matches) == 4
    assert all(SECONDS < (m["start"] + m["end"]) / 2 < 2 * SECONDS for m in matches[:2])
    for a, b in combinations(sorted(matches, key=lambda match: match["start"]), 2):
        assert a["end"] <= b["start"] + 0.002


def test_moments_need_no_model(query, tmp_path):
    video = write_scenes(tmp_path / "long.mp4", *["right"] * 3, *["down"] * 2, *["left"] * 3)
    # A random network sees only backgrounds.
    config = [TINY, {"streams.appearance.weight": 0}]
    (match,) = dovf.search(query, video, moments=True, top=1, config=config)
    assert (match.start, match.end) == pytest.approx((3 * SECONDS, 5 * SECONDS), abs=1)


def test_unreadable_videos_are_named_and_passed_over(cli, query, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    (folder / "bad.mp4").write_text("not a video")
    options = ["--config", TINY, "--model", RELEASED]
    assert "None of the videos" in cli("search", query, folder, *options, status=2).err
    shutil.copy(query, folder / "good.mp4")
    printed = cli("search", query, folder, *options)
    assert printed.out.split() == ["1.000", str(folder / "good.mp4")]
    assert "bad.mp4" in printed.err


def test_a_wrong_query_is_refused_before_any_work(cli, clips, store, query, tmp_path):
    (bad := tmp_path / "bad.mp4").write_text("not a video")
    assert "Cannot read" in cli("search", bad, clips, status=2).err
    assert "above zero" in cli("search", query, clips, "--top", 0, status=2).err
    assert not store.exists()


@given(st.integers(2, 12), st.floats(0.1, 10), st.integers(0, 99))
def test_likeness_is_a_weighted_mean_of_cosines(count, weight, seed):
    rng, weights = np.random.default_rng(seed), {"short": 1, "long": weight}
    vectors = {"short": rng.normal(1, size=(count, 3)), "long": rng.normal(size=(count, 200))}
    cosines = [cosine_similarity(X - X.sum(axis=0) / (count + 1)) for X in vectors.values()]
    sizes = [np.sqrt(np.mean(c[~np.eye(count, dtype=bool)] ** 2)) for c in cosines]
    points = Space(vectors, weights).place(vectors)
    plain = np.average(cosines, axis=0, weights=np.divide([1, weight], sizes))
    assert points @ points.T == pytest.approx(plain, abs=1e-5)
