import json

import numpy as np
import pytest

FIRST = {"scores": [[2.0, 0], [1, 0], [0, 1]], "labels": [0, 1, 1], "names": ["a", "b", "c"]}
SECOND = {"scores": [[0.0, 1], [0, 1], [0, 1]], "labels": [1, 0, 1], "names": ["c", "a", "b"]}


def files(folder, *contents):
    for number, arrays in enumerate(contents):
        np.savez(folder / f"{number}.npz", **arrays)
    return [folder / f"{number}.npz" for number in range(len(contents))]


@pytest.mark.parametrize(
    ("name", "known"), [("ucf101", [86.70, 82.74, 91.99]), ("hmdb51", [53.92, 49.61, 64.25])]
)
def test_published_scores(cli, real_data, name, known):
    paths = [real_data / "scores" / f"{name}_split1_{kind}.npz" for kind in ("iframe", "flow")]
    metrics = json.loads(cli("fuse", *paths, "--weights", 1, 1.5, "--json").out)
    accuracies = [*metrics["streams"].values(), metrics["accuracy"]]
    assert [round(100 * accuracy, 2) for accuracy in accuracies] == known


def test_rows_are_matched_by_name(cli, tmp_path):
    out = tmp_path / "fused.npz"
    assert (
        "100.00%"
        in cli("fuse", *files(tmp_path, FIRST, SECOND), "--weights", 1, 1.5, "--out", out).out
    )
    assert np.load(out)["scores"].tolist() == [[2, 1.5], [1, 1.5], [0, 2.5]]


def test_columns_are_matched_by_class(cli, tmp_path):
    first = FIRST | {"classes": ["x", "y"]}
    swapped = FIRST | {
        "scores": np.fliplr(FIRST["scores"]),
        "labels": [1, 0, 0],
        "classes": ["y", "x"],
    }
    cli("fuse", *files(tmp_path, first, swapped), "--out", tmp_path / "fused.npz")
    assert np.array_equal(
        np.load(tmp_path / "fused.npz")["scores"], np.multiply(FIRST["scores"], 2)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"names": ["c", "a", "z"]}, "lacks the video b"),
        ({"names": ["c", "a", "a"]}, "a recur"),
        ({"labels": [1, 1, 1]}, "disagree on the label of a"),
        ({"labels": [2, 1, 2]}, "from 0 to 1"),
        ({"scores": np.zeros((3, 4))}, "has 4 classes"),
        ({"scores": [[0, 1], [np.nan, 1], [0, 1]]}, "scores of a are not finite"),
        ({"names": np.array(["c", "a", "b"], object)}, "not a usable score file"),
    ],
)
def test_files_that_do_not_fit(cli, tmp_path, change, message):
    assert message in cli("fuse", *files(tmp_path, FIRST, SECOND | change), status=2).err


def test_one_weight_a_file(cli, tmp_path):
    error = cli("fuse", *files(tmp_path, FIRST, SECOND), "--weights", 1, status=2).err
    assert "as many weights" in error
