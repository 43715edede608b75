"""Short videos that are cut from long ones."""

import json
from itertools import pairwise

import numpy as np
import pytest

import dovf
from dovf.video import open_video, read_frames
from dovf.video.writing import write_video
from tests.conftest import TINY
from tests.scenes import NAMES, SECONDS, trained, write_scenes
from tests.videos import encode, moving_square, numbered, numbers

ORDER = ["right", "down", "right", "left"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes") / "long.mp4", *ORDER)


def test_a_class_is_cut_out(cli, clips, video, tmp_path):
    out, options = tmp_path / "a.mp4", ["--model", trained(clips), "--length", 0.8, "--json"]
    printed = cli("highlights", video, "--out", out, "--label", NAMES["right"], *options)
    chosen = json.loads(printed.out)
    assert {int((h["start"] + h["end"]) / 2 / SECONDS) for h in chosen} == {0, 2}
    assert all(a["end"] <= b["start"] + 0.002 for a, b in pairwise(chosen))
    shown = [int(25 * h["start"] + 0.5) + i for h in chosen for i in range(20)]
    assert np.abs(read_frames(out) - read_frames(video, shown).astype(int)).mean() < 4


def test_classes_take_turns(clips, video, tmp_path):
    chosen = dovf.highlights(video, tmp_path / "a.mp4", model=trained(clips), count=3, length=0.5)
    assert {h.label for h in chosen} == set(NAMES.values())
    assert all(NAMES[ORDER[int((h.start + h.end) / 2 / SECONDS)]] == h.label for h in chosen)


def test_a_summary_shows_each_scene_once(cli, tmp_path):
    scenes = [moving_square(d, n, seed=n) for d, n in [((1, 0), 100), ((0, 1), 40), ((-1, 0), 60)]]
    path = encode(tmp_path / "long.mp4", np.concatenate(scenes))
    options = ["--config", TINY, "--count", 3, "--length", 0.8, "--json"]
    chosen = json.loads(cli("highlights", path, "--out", tmp_path / "a.mp4", *options).out)
    assert np.searchsorted([4, 5.6], [h["start"] + 0.4 for h in chosen]).tolist() == [0, 1, 2]
    assert [h["score"] for h in chosen] == [0.5, 0.2, 0.3]


def test_a_turned_video_that_pauses_comes_out_upright_and_by_the_clock(tmp_path):
    stamps = 40 * np.arange(30) + 400 * (np.arange(30) >= 10)
    frames = np.rot90(numbered(30), -1, (1, 2))
    path = encode(tmp_path / "long.mp4", frames, stamps=stamps, rotation=90)
    dovf.highlights(path, tmp_path / "a.mp4", config=TINY)
    assert numbers(read_frames(tmp_path / "a.mp4")) == [*range(9), *[9] * 11, *range(10, 30)]


@pytest.mark.parametrize("count", [1, 60])
def test_a_still_of_odd_size_has_one_highlight(tmp_path, count):
    frames = moving_square((0, 0), count)[:, :47, :63]
    path = encode(tmp_path / "still.mkv", frames, "ffv1", pix_fmt="bgr0")
    chosen = dovf.highlights(path, tmp_path / "a.mp4", length=0.4, config=TINY)
    assert [h.score for h in chosen] == [1]
    assert open_video(tmp_path / "a.mp4").size == (64, 48)


def test_a_written_video_keeps_its_rate_and_colours(tmp_path):
    frames = np.full((3, 720, 1280, 3), (200, 40, 90), np.uint8)
    write_video(tmp_path / "a.mp4", iter(frames), fps=30000 / 1001)
    assert open_video(tmp_path / "a.mp4").fps == pytest.approx(30000 / 1001)
    assert np.abs(read_frames(tmp_path / "a.mp4") - frames.astype(np.int16)).max() <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.mp4 --out old.mp4", "--overwrite"),
        ("a.mp4 --out link.mp4 --overwrite", "the video itself"),
        ("a.mp4 --out new.avi", "must end in .mp4"),
        ("a.mp4 --out new.mp4 --count 0", "above zero"),
        ("a.mp4 --out new.mp4 --length 0.001 --model MODEL", "0.1 seconds or more"),
        ("a.mp4 --out new.mp4 --label left", "needs a model"),
        ("a.mp4 --out new.mp4 --label $x^3$ --model MODEL", "did you mean '$x^2$'"),
        ("a.mp4 --out old.mp4 --overwrite --label $x^2$ --model MODEL", "Nothing in"),
        ("old.mp4 --out a.mp4 --overwrite", "Cannot read"),
    ],
)
def test_faults_lose_nothing(cli, clips, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.mp4").symlink_to(write_scenes(tmp_path / "a.mp4", "right"))
    (tmp_path / "old.mp4").write_text("not a video")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    words = [trained(clips) if word == "MODEL" else word for word in arguments.split()]
    assert message in cli("highlights", *words, "--config", TINY, status=2).err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
