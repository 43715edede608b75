"""What happens when: windows, segments, and the files that they are written to."""

import html
import json
import shutil
import subprocess
import sys
import tracemalloc
from itertools import pairwise, product

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

import dovf
from dovf.footage.outputs import clock
from dovf.footage.segments import best_path, segments_of, unknown_label
from dovf.footage.sliding import slide
from dovf.footage.windows import Windows, spread
from dovf.hardware import Hardware
from dovf.models import Network
from dovf.models.compute import Compute
from dovf.motion import MotionHistograms
from dovf.pipeline.classifier import Classifier
from dovf.pipeline.familiarity import Familiarity
from tests.conftest import TINY
from tests.features import bags_of
from tests.scenes import NAMES, RELEASED, SECONDS, scene_frames, svg_texts, trained, write_scenes
from tests.videos import encode, moving_square

HERE = Hardware("cpu", workers=0)
ORDER = ["right", "down", "left"]
MOTION = {"size": 56, "cuboids": [16], "descriptors": ["hof"]}
NETWORK = {"backbone": "test_resnet", "weights": "random", "samples": 6, "size": 32}


@pytest.fixture(scope="module")
def model(clips):
    return trained(clips)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes") / "long.mp4", *ORDER)


def labels_at(line, seconds):
    return [next(s.label for s in line.segments if s.start <= t < s.end) for t in seconds]


def windows_of(path, extractor, length):
    """The spans, and each window's bag."""
    bags = []

    def keep(window):
        bags.extend(window.values())
        return np.zeros(1)

    compute = Compute({"only": extractor}, "32-true")
    return slide(path, Windows(length), keep, compute, "pyav", HERE)[0], bags


def test_scenes_are_found_and_written(cli, model, video, tmp_path):
    vtt, svg = tmp_path / "a.vtt", tmp_path / "new" / "a.svg"
    printed = cli("predict", model, video, "--json", "--timeline", "--vtt", vtt, "--picture", svg)
    (answer,) = json.loads(printed.out)
    assert answer["path"] == str(video)
    assert answer["label"] == max(answer["scores"], key=answer["scores"].get)
    segments, names = answer["timeline"], [NAMES[direction] for direction in ORDER]
    assert all(list(s) == ["start", "end", "label", "score"] for s in segments)
    assert [s["label"] for s in segments] == names
    assert [s["end"] for s in segments] == pytest.approx(SECONDS * np.arange(1, 4), abs=0.25)
    assert set(names) <= svg_texts(svg)
    with av.open(str(vtt)) as subtitles:
        cues = [packet for packet in subtitles.demux() if packet.size]
    for cue, s in zip(cues, segments, strict=True):
        assert (cue.pts, cue.pts + cue.duration) == (round(s["start"] * 1e3), round(s["end"] * 1e3))
        assert not set(text := bytes(cue).decode()) & set("<>")
        assert html.unescape(text) == f"{s['label']} ({s['score']:.0%})"
    lines = cli("predict", model, video, "--timeline").out.splitlines()[1:]
    assert [line.split(maxsplit=3)[3] for line in lines] == names


def test_what_was_never_trained_is_unknown(model, tmp_path):
    path = write_scenes(tmp_path / "a.mp4", "right", (0, 0), (0, 0), "down")
    middles = SECONDS * np.array([0.5, 2, 3.5])
    assert labels_at(dovf.timeline(model, path), middles) == [
        NAMES["right"],
        "unknown",
        NAMES["down"],
    ]
    assert all(s.known for s in dovf.timeline(model, path, unknown_below=-np.inf).segments)
    assert unknown_label(["Unknown", "(unknown)"]) == "((unknown))"


def test_stillness_is_a_class_if_it_was_trained(clips, tmp_path):
    data = shutil.copytree(clips / "right", tmp_path / "data" / "right").parent
    for seed in range(6):
        encode(data / "rest" / f"{seed}.mp4", moving_square((0, 0), seed=seed))
    dovf.run(data, out=tmp_path / "run", config=TINY)
    line = dovf.timeline(tmp_path / "run", write_scenes(tmp_path / "a.mp4", (0, 0), "right"))
    assert [s.label for s in line.segments] == ["rest", "right"]


def test_what_is_far_from_every_class_is_strange():
    rng, labels = np.random.default_rng(0), np.arange(2400) % 3
    X = (np.eye(8)[labels] + rng.normal(0, 0.2, (2400, 8))).astype(np.float32)
    folds = [(np.arange(1200), np.arange(1200, 2400))]
    known = Familiarity.of(X, labels[:, None] == np.arange(3), folds)
    means = [normalize(X[labels == label]).mean(axis=0) for label in range(3)]
    assert known.likeness(X) == pytest.approx(cosine_similarity(X, means).max(axis=1), abs=1e-5)
    assert np.mean(known.likeness(X) < known.least) < 0.01
    assert (known.likeness(np.eye(8)[3:]) < known.least).all()


def test_a_released_model_has_no_threshold(cli, video):
    printed = cli("predict", RELEASED, video, "--timeline")
    assert "no threshold" in printed.err
    assert "unknown" not in printed.out
    assert cli("predict", RELEASED, video, "--unknown_below", 99).out.split()[-1] == "unknown"


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_video_within_one_window_gets_the_plain_prediction(model, tmp_path, count):
    path, model = encode(tmp_path / "a.mp4", moving_square(count=count)), dovf.load(model)
    line = dovf.timeline(model, path)
    assert [(s.start, s.end) for s in line.segments] == [(0, count / 25)]
    assert line.prediction.margins == pytest.approx(model.predict(path).margins, abs=0.05)
    line.draw(tmp_path / "a.png")


def test_times_follow_the_clock_of_a_turned_video_that_pauses(model, tmp_path):
    frames = np.rot90(scene_frames("right", "down"), -1, (1, 2))
    stamps = 40 * np.arange(80) + 3000 * (np.arange(80) >= 40)
    line = dovf.timeline(model, encode(tmp_path / "a.mp4", frames, stamps=stamps, rotation=90))
    assert line.segments[-1].end == 6.2
    assert labels_at(line, [0.8, 5.4]) == [NAMES["right"], NAMES["down"]]


def test_windows_are_cut_from_features_that_are_made_once(tmp_path):
    path = encode(tmp_path / "a.mp4", moving_square(count=700))
    extractor = MotionHistograms(**MOTION, limit="every 20", skips=1)
    whole = bags_of(path, extractor)["hof"]
    spans, bags = windows_of(path, extractor, 2)
    for (start, end), bag in zip(spans, bags, strict=True):
        rows = sorted(np.flatnonzero(whole.times >= start), key=lambda row: whole.times[row])
        rows = [row for row in rows if whole.times[row] < end]
        assert np.array_equal(bag.values, whole.values[rows])
        assert bag.times == pytest.approx(whole.times[rows] - start)


def test_a_window_has_times_and_a_count_like_a_clip(video):
    _, bags = windows_of(video, MotionHistograms(**MOTION, limit=90, coordinates=True), 1)
    assert np.mean([len(bag) for bag in bags]) == pytest.approx(60, rel=0.15)
    assert all(bag.values[:, -1] == pytest.approx(bag.times, abs=1e-3) for bag in bags)
    _, bags = windows_of(video, Network(**NETWORK, view="follow"), 1)
    assert {len(bag) for bag in bags} <= {3, 4, 5}


def test_a_window_between_samples_takes_the_one_before(tmp_path):
    path = encode(tmp_path / "a.mp4", moving_square(count=1000))
    extractor = Network(**NETWORK | {"samples": "1/s"})
    whole = bags_of(path, extractor)["pooled"]
    for (_, end), bag in zip(*windows_of(path, extractor, 0.5), strict=True):
        assert np.array_equal(bag.values, whole.values[[max(0, sum(whole.times < end) - 1)]])


def test_features_are_let_go(tmp_path):
    compute = Compute({"only": MotionHistograms(**MOTION, limit="all")}, "32-true")
    peaks = []
    for count in (20, 800, 2400):  # The first compiles.
        path = encode(tmp_path / "a.mp4", moving_square(count=count))
        tracemalloc.start()
        slide(path, Windows(2), lambda bags: np.zeros(1), compute, "pyav", HERE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


@given(st.floats(0.01, 100), st.floats(0.1, 10), st.integers(1, 4))
def test_windows_cover_the_video(duration, length, overlap):
    spans = spread(duration, length, overlap)
    assert (spans[0, 0], spans[-1, 1]) == pytest.approx((0, duration), abs=1e-4)
    assert (np.diff(spans[:, 0]) <= np.ptp(spans[0]) / overlap + 1e-4).all()


@given(arrays(float, st.tuples(st.integers(1, 5), st.just(3)), elements=st.integers(-4, 4)))
def test_the_path_is_the_best_of_all(evidence):
    def worth(path):
        return evidence[range(len(path)), path].sum() - 1.5 * np.count_nonzero(np.diff(path))

    assert worth(best_path(evidence, 1.5)) == max(map(worth, product(*[range(3)] * len(evidence))))


@given(st.floats(0.01, 60), st.none() | st.floats(-2, 2), st.integers(0, 99))
def test_segments_share_the_video_out(duration, threshold, seed):
    spans, classifier = spread(duration, 2, 3), Classifier(["a", "b"], {}, 0.3, True, threshold)
    margins = np.random.default_rng(seed).normal(size=(len(spans), 2))
    segments = segments_of(spans, margins, margins[:, 0] > 1, classifier)
    assert (segments[0].start, segments[-1].end) == pytest.approx((0, duration), abs=1e-3)
    assert all(a.end == b.start and a.label != b.label for a, b in pairwise(segments))
    assert all(s.start < s.end and 0 <= s.score <= 1 for s in segments)


def test_the_clock_carries():
    assert [clock(s) for s in (59.9996, 3723.456)] == ["00:01:00.000", "01:02:03.456"]


def test_an_unreadable_video_does_not_stop_the_others(cli, model, video, tmp_path):
    (bad := tmp_path / "bad.mp4").write_text("not a video")
    printed = cli("predict", model, bad, video, "--timeline", "--json", status=2)
    assert [answer["path"] for answer in json.loads(printed.out)] == [str(video)]
    assert "bad.mp4" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.mp4 --window 0", "must last"),
        ("a.mp4 --unknown_below nan", "finite"),
        ("a.mp4 --vtt old.vtt", "--overwrite"),
        ("a.mp4 --vtt a.mp4 --overwrite", "must end in .vtt"),
        ("a.mp4 --picture old.vtt/a.png", "not a folder"),
        ("a.png --picture a.png --overwrite", "the video itself"),
        ("a.mp4 a.png --vtt new.vtt", "one video"),
    ],
)
def test_faults_lose_nothing(cli, model, video, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    files = [shutil.copy(video, tmp_path / name) for name in ("a.mp4", "a.png", "old.vtt")]
    assert message in cli("predict", model, *arguments.split(), status=2).err
    assert all(file.read_bytes() == video.read_bytes() for file in files)


def test_a_timeline_does_without_heavy_libraries(model, video):
    code = "import dovf, sys; dovf.timeline(*sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, model, video], text=True).split()
    assert not {"faiss", "lightning", "matplotlib"} & set(modules)
