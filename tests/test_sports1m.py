import json
import shutil

import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import dovf
from dovf import InputError
from dovf.data import read_collection
from dovf.evaluation.metrics import measure
from dovf.heads import SVM
from dovf.heads.fusion import Scores
from tests.conftest import TINY, TINY_TSN
from tests.test_data import touch
from tests.test_fuse import files

URL = "https://www.youtube.com/watch?v="
CLASSES = ["right", "never", "left", "down", "sideways", "slow", "rare"]
NUMBERS = {"right": "0,4", "left": "4,2", "down": "3,5"}


def write_lists(root, train, test, labels="a\nb\nc\n"):
    (root / "original").mkdir(parents=True)
    (root / "labels.txt").write_text(labels)
    (root / "original/train_partition.txt").write_text(train)
    (root / "original/test_partition.txt").write_text(test)
    return root


@pytest.fixture
def sports(clips, tmp_path):
    """The videos and their lists. Every video has two labels, and one test video a third."""
    lines = {"train": f"{URL}notHereAt-l 1\n", "test": ""}
    (tmp_path / "videos").mkdir()
    for path in clips.glob("*/*.mp4"):
        video, role = f"{path.parent.name:_<10}{path.stem}", "test" if path.stem > "3" else "train"
        shutil.copy(path, tmp_path / "videos" / f"A title [{video}].mp4")
        lines[role] += (
            f"{URL}{video} {NUMBERS[path.parent.name]}{',6' * (video == 'down______5')}\n"
        )
    return tmp_path / "videos", write_lists(tmp_path / "lists", **lines, labels="\n".join(CLASSES))


def test_run_and_fuse(cli, sports, tmp_path):
    videos, lists = sports
    result = cli("run", videos, "--splits", lists, "--config", TINY, "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert "clip hit@1" in result.out
    assert metrics["classes"] == [name for name in CLASSES if name != "never"]
    assert (metrics["n_absent"], metrics["splits"][0]["n_test"]) == (1, 6)
    assert metrics["hits"]["video"]["fused"] == {"hit@1": 1, "hit@5": 1}
    assert list(metrics["hits"]["clip"]) == ["appearance"]
    # The heads have learnt the second labels too.
    prediction = dovf.load(tmp_path / "run").predict(videos / "A title [left______5].mp4")
    assert set(list(prediction.scores)[:2]) == {"left", "sideways"}
    paths = [tmp_path / f"run/scores/split1-{name}.npz" for name in metrics["streams"]]
    fused = json.loads(cli("fuse", *paths, "--weights", 0.25, 1, "--json").out)
    assert fused["confusion"] == metrics["splits"][0]["confusion"]
    assert list(fused["streams"].values()) == list(metrics["streams"].values())


def test_clip_hits_are_the_head_on_each_snippet(sports, tmp_path):
    videos, lists = sports
    options = {"config": [TINY, {"streams.motion": None}], "splits": lists}
    hits = dovf.run(videos, out=tmp_path / "run", **options)["hits"]["clip"]["appearance"]
    model, features = dovf.load(tmp_path / "run"), dovf.extract(videos, **options)
    test, ranks = read_collection(videos, lists).splits[0].test, []
    for clip, bag in zip(test, features.bags("appearance/pooled", test), strict=True):
        for scores in model.classifier.streams["appearance"].head.scores(np.tile(bag.values, 3)):
            ranks.append(np.argmax([model.classes[i] in clip.labels for i in np.argsort(-scores)]))
    assert len(ranks) == 18
    assert hits == pytest.approx({f"hit@{k}": np.mean(np.less(ranks, k)) for k in (1, 5)})


def test_networks_are_not_trained_on_several_labels(cli, sports, tmp_path):
    videos, lists = sports
    data = ["--data.videos", videos, "--data.splits", lists, "--trainer.default_root_dir", tmp_path]
    assert "one label a video" in cli("fit", "--config", TINY_TSN, *data, status=2).err


@pytest.mark.parametrize("inside", ["", "original"])
@pytest.mark.parametrize(
    "name", ["{}.mp4", "v_{}.avi", "Some title-{}.webm", "{}_000010_000020.mp4", "x/[{}].f137.mp4"]
)
def test_videos_are_found_by_id(tmp_path, name, inside):
    touch(tmp_path / "v", name.format("-Dqivj_-lpI"), "bbbbbbbbbbb.mp4", "BBBBBBBBBBB.avi")
    lists = write_lists(tmp_path / "l", f"{URL}bbbbbbbbbbb 0\r\n", f"{URL}-Dqivj_-lpI 2,1\r\n")
    collection = read_collection(tmp_path / "v", lists / inside)
    assert [clip.labels for clip in collection.splits[0].clips] == [("a",), ("b", "c")]
    assert collection.n_unlisted == 1


def test_cross_validation_lists_give_a_video_all_its_labels(tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\n")
    for number in range(2):
        (tmp_path / f"sports{number}_train.txt").write_text(f"{URL}bbbbbbbbbbb 0")
        (tmp_path / f"sports{number}_test.txt").write_text(f"{URL}bbbbbbbbbbb 1")
    splits = read_collection(touch(tmp_path, "bbbbbbbbbbb.mp4"), tmp_path).splits
    assert [(s.number, s.test[0].labels) for s in splits] == [(0, ("a", "b")), (1, ("a", "b"))]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("original/test_partition.txt", f"{URL}ccccccccccc", "Line 1 .* not of the form"),
        ("original/test_partition.txt", f"{URL}ccccccccccc 1,3", "label 3, .* only 3 classes"),
        ("original/test_partition.txt", None, "no test list"),
        ("original/train_partition.txt", f"{URL}ddddddddddd 0", "No video's file name"),
        ("original/train_partition.txt", "", "is empty"),
        ("test_partition.txt.gz", "", "gzip -d"),
        ("labels.txt", "a\n\nb\nc", "Line 2 .* blank"),
        ("labels.txt", None, "need labels.txt"),
        ("bbbbbbbbbbb.avi", "", "Both bbbbbbbbbbb.avi and bbbbbbbbbbb.mp4"),
    ],
)
def test_wrong_lists(tmp_path, file, text, message):
    write_lists(touch(tmp_path, "bbbbbbbbbbb.mp4"), f"{URL}bbbbbbbbbbb 0", f"{URL}ccccccccccc 1")
    if text is None:
        (tmp_path / file).unlink()
    else:
        (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        read_collection(tmp_path, tmp_path)


def test_svm_with_several_labels_agrees_with_scikit_learn():
    X = normalize(np.random.default_rng(0).normal(size=(40, 6)))
    Y = X[:, :3] > 0
    theirs = OneVsRestClassifier(SVC(C=100, kernel="linear")).fit(X, Y).decision_function(X)
    everyone_and_nobody = np.tile([True, False], (40, 1))
    ours = SVM("linear").fit(X, np.hstack([Y, everyone_and_nobody])).scores(X)
    assert ours[:, :3] == pytest.approx(theirs, abs=0.02)
    assert (ours[:, 3:] == [1, -1]).all()


def test_any_label_is_right():
    truth = np.array([[1, 0, 0, 0, 0, 0, 1], [1, 0, 1, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0]], bool)
    scores = Scores(np.tile(np.arange(7.0), (3, 1)), np.zeros(3, int), list("abc"), None, truth)
    metrics = measure(scores)
    assert (metrics["accuracy"], metrics["top5_accuracy"]) == (1 / 3, 2 / 3)
    assert metrics["mean_class_accuracy"] == pytest.approx((1 / 3 + 0 + 0 + 1) / 4)


def test_fusing_may_change_which_label_is_hit(cli, tmp_path):
    common = {"names": ["a"], "all_labels": [[True, True, False]]}
    first = common | {"scores": [[1.0, 0, 0]], "labels": [0]}
    second = common | {"scores": [[0.0, 2, 0]], "labels": [1]}
    result = cli("fuse", *files(tmp_path, first, second), "--json", "--out", tmp_path / "out.npz")
    assert json.loads(result.out)["accuracy"] == 1
    assert np.load(tmp_path / "out.npz")["labels"].tolist() == [1]
    del second["all_labels"]
    assert "disagree on the label" in cli("fuse", *files(tmp_path, first, second), status=2).err
