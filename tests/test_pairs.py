import json
import shutil
from itertools import combinations
from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import savemat

import dovf
from dovf import InputError
from dovf.data import read_collection
from dovf.data.pair_folds import pair_folds
from dovf.data.pairs import Pair, clips_in, read_pairs
from dovf.encoders import FisherVector
from dovf.heads.similarity import MEASURES, similarities
from tests.conftest import TINY, TINY_TSN
from tests.test_data import clip, touch
from tests.test_leave_out import APPEARANCE, spy


def kl(a, b):
    return sum(x / sum(a) * log(x / sum(a) / (y / sum(b))) for x, y in zip(a, b, strict=True))


PLAINLY = {
    "dot": lambda a, b: sum(a * b),
    "root_dot": lambda a, b: sqrt(sum(a * b)),
    "root_bhattacharyya": lambda a, b: sqrt(sum(map(sqrt, a * b))),
    "root_harmonic": lambda a, b: sqrt(sum(a * b / (a + b))),
    "cosine": lambda a, b: sum(a * b) / sqrt(sum(a * a) * sum(b * b)),
    "root_chi2": lambda a, b: sqrt(sum((a - b) ** 2 / (a + b))),
    "l1": lambda a, b: sum(abs(a - b)),
    "hellinger": lambda a, b: sqrt(sum((a**0.5 - b**0.5) ** 2)),
    "l2": lambda a, b: sqrt(sum((a - b) ** 2)),
    "kl": lambda a, b: (kl(a, b) + kl(b, a)) / 2,
    "root_max": lambda a, b: sum(sqrt(max(x, y) / (x + y)) for x, y in zip(a, b, strict=True)),
    "intersection": lambda a, b: sum(map(min, a, b)) / (sum(a) * sum(b)),
}


@pytest.mark.parametrize("name", PLAINLY)
def test_measures(name):
    rng = np.random.default_rng(0)
    A, B = rng.random((2, 70, 9)) + 0.01
    expected = pytest.approx(list(map(PLAINLY[name], A, B)), rel=1e-6)
    assert similarities(A, B)[:, MEASURES.index(name)] == expected
    # A feature that is zero in both, or whose sign is turned in both, changes nothing.
    signs = rng.choice([-1, 1], 9)
    A, B = (np.pad(side * signs, [(0, 0), (0, 1)]) for side in (A, B))
    assert similarities(A, B)[:, MEASURES.index(name)] == expected


@given(arrays("f4", (2, 3, 4), elements=st.floats(-1e4, 1e4, width=32) | st.just(0)))
def test_measures_are_finite_and_symmetric(sides):
    measures = similarities(*sides)
    assert measures.shape == (3, 12)
    assert np.isfinite(measures).all()
    assert measures == pytest.approx(similarities(*sides[::-1]))


def three_folds():
    """(first, second, same, fold): all pairs among two clips of each class, three times."""
    for fold in range(3):
        names = [f"{c}/{2 * fold + i}.mp4" for c in ("down", "left", "right") for i in range(2)]
        yield from ((a, b, int(a[0] == b[0]), fold + 1) for a, b in combinations(names, 2))


def write_csv(path, rows, columns=4):
    rows = [("first", "second", "same", "fold"), *rows]
    path.write_text("".join(",".join(map(str, row[:columns])) + "\n" for row in rows))
    return path


def test_view2_and_csv_agree(cli, clips, tmp_path, monkeypatch):
    ids = {p.relative_to(clips).as_posix(): i for i, p in enumerate(sorted(clips.glob("*/*")), 1)}
    (tmp_path / "aslan").mkdir()
    for name, number in ids.items():
        shutil.copy(clips / name, tmp_path / f"aslan/take 2-{number:04}.mp4")
    table = np.array([[ids[a], ids[b], same, 0, 0] for a, b, same, _ in three_folds()], float)
    savemat(tmp_path / "View2.mat", {"action_splits_pairs": np.dstack(np.split(table, 3))})
    fitted, out = spy(monkeypatch, FisherVector, "fit"), tmp_path / "out"
    command = ["pairs", tmp_path / "aslan", "--pairs", tmp_path / "View2.mat", "--config", TINY]
    assert "45 pairs in 3 folds." in cli(*command, "--out", out).out
    assert fitted == [12] * 9
    metrics, scores = (
        json.loads((out / "metrics.json").read_text()),
        np.load(out / "scores/pairs.npz"),
    )
    assert metrics["auc"] > 0.9
    margins, same = scores["margins"], scores["same"]
    by_fold = ((margins > 0) == same).reshape(3, -1).mean(axis=1)
    assert [fold["accuracy"] for fold in metrics["folds"]] == by_fold.tolist()
    assert metrics["accuracy"] == pytest.approx(by_fold.mean())
    assert metrics["standard_error"] == pytest.approx(by_fold.std(ddof=1) / sqrt(3))
    assert metrics["auc"] == pytest.approx(np.mean(margins[same, None] > margins[~same]))
    assert "--overwrite" in cli(*command, "--out", out, status=2).err
    listed = write_csv(tmp_path / "pairs.csv", three_folds())
    again = dovf.pairs(clips, pairs=listed, out=out, config=out / "config.yaml", overwrite=True)
    assert (again["folds"], again["n_decoded"]) == (metrics["folds"], 0)


def test_pairs_without_their_videos_are_counted(clips, tmp_path):
    own = shutil.copytree(clips, tmp_path / "clips")
    (own / "left/0.mp4").unlink()
    (own / "left/2.mp4").write_text("not a video")
    listed = write_csv(tmp_path / "pairs.csv", three_folds(), columns=3)
    metrics = dovf.pairs(own, pairs=listed, out=tmp_path / "out", config=APPEARANCE, folds=3)
    assert (metrics["n_pairs"], metrics["n_pairs_dropped"]) == (35, 10)
    assert (metrics["n_absent"], len(metrics["skipped"])) == (1, 1)
    assert sorted(fold["n_train"] for fold in metrics["folds"]) == [20, 25, 25]


@pytest.mark.parametrize("linked", [False, True])
def test_nothing_trains_on_a_held_out_source(linked):
    clips = [clip(str(i)) for i in range(200)]
    # Each pair has its own two sources, or shares one with the next pair.
    groups = {c: (i + 1) // 2 if linked else i for i, c in enumerate(clips)}
    pairs = [Pair(clips[i], clips[i + 1], i % 4 == 0) for i in range(0, 200, 2)]
    folds = pair_folds(pairs, groups, 10, seed=0)
    assert list(folds) == [str(number) for number in range(1, 11)]
    assert sorted(row for _, test in folds.values() for row in test) == list(range(100))
    for parts in folds.values():
        trained, tested = ({groups[c] for c in clips_in([pairs[i] for i in p])} for p in parts)
        assert trained.isdisjoint(tested)
        assert linked or len(parts[0]) == 90


CLEAN = "first,second,same,fold\nx/a.mp4,y/b.mp4,1,1\nx/a.mp4,y/a.mp4,0,2\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffPairs;;\r\n" + CLEAN.replace(",", ";").replace("/", "\\"),
        CLEAN.replace("first,second,same", "Video 1,Video 2,Label").replace(",1,1", ",TRUE,1.0"),
        CLEAN.replace("y/b.mp4", "b").replace(",0,", ",-1,") + "b,x/a.mp4,yes,1\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    clips = read_collection(touch(tmp_path, "x/a.mp4", "y/a.mp4", "y/b.mp4")).clips
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    assert read_pairs(tmp_path / "pairs.csv", clips).pairs == [
        Pair(clips[0], clips[2], True, "1"),
        Pair(clips[0], clips[1], False, "2"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.csv", "first,second\na,b", "no header row .* 'same'"),
        ("p.csv", "first,second,same", "lists no pairs"),
        ("p.csv", CLEAN.replace(",0,", ",maybe,"), "Line 3 .* 'maybe'"),
        ("p.csv", CLEAN.replace(",2", ","), "Line 3 .* nothing under 'fold'"),
        ("p.csv", CLEAN + "y/b.mp4,x/a.mp4,0,1", "Line 4 .* not as line 2"),
        ("p.csv", CLEAN.replace("x/a.mp4", "a.mp4"), "Both x/a.mp4 and y/a.mp4"),
        ("p.csv", CLEAN.replace("x/", "z/"), "z/a.mp4 is missing"),
        ("p.mat", "", "not a whole MATLAB file"),
        ("p.mat", CLEAN * 9, "not a whole MATLAB file"),
    ],
)
def test_wrong_lists(tmp_path, name, text, message):
    clips = read_collection(touch(tmp_path, "x/a.mp4", "y/a.mp4", "y/b.mp4")).clips
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_pairs(tmp_path / name, clips)


def test_wrong_matlab_files(tmp_path):
    file = tmp_path / "p.mat"
    savemat(file, {"train_pairs": np.ones((4, 5))})
    with pytest.raises(InputError, match="needs 'action_splits_pairs'"):
        read_pairs(file, [])
    savemat(file, {"action_splits_pairs": np.ones((4, 5, 2))})
    whole = file.read_bytes()
    for length in range(0, len(whole), 7):
        file.write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_pairs(file, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "10 folds need as many same"),
        (["--folds", "videos"], "a number of folds"),
        (["--folds", 2, "--group", "mp4"], "not both same and different pairs"),
        (["--C", 0], "C must be above zero"),
        (
            ["--streams.appearance.training", TINY_TSN, "--all_networks.extractor.backbone=null"],
            "appearance needs training",
        ),
    ],
)
def test_refusals(cli, clips, tmp_path, store, arguments, message):
    listed = write_csv(tmp_path / "pairs.csv", three_folds(), columns=3)
    command = ["pairs", clips, "--pairs", listed, "--out", tmp_path / "out"]
    assert message in cli(*command, *arguments, status=2).err
    assert not list(store.rglob("*.safetensors"))
