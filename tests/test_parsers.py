"""Properties of each parser: it reads what was written, and refuses the rest in a sentence."""

import csv
import io
from contextlib import suppress

import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from dovf import InputError
from dovf.data import read_collection
from dovf.data.pairs import read_pairs
from dovf.data.tables import read_table
from dovf.evaluation.score_files import read_scores, write_scores
from dovf.heads.fusion import Scores
from dovf.pipeline.building import build_recipe
from dovf.pipeline.grid import read_grid
from dovf.pipeline.layering import nested, read_yaml
from dovf.video.sampling import Amount
from tests.test_data import labels, touch

NAMES = ["a.mp4", "b 1.mp4", "走路/c;d,e.avi", "~f#&(!).mp4", "UDqivjS-lpI.mp4"]
SAMPLES = {
    "manifest": {"list.csv": "path,label,split\na.mp4,x,train\nb 1.mp4,y,test\n"},
    "list": {"train.txt": "a.mp4 0\nframes 1 1\n", "val.txt": "b 1.mp4 1\n"},
    "ucf101": {
        "trainlist01.txt": "x/a.avi 1\n",
        "testlist01.txt": "y/b 1.avi\n",
        "classInd.txt": "1 x\n2 y\n",
    },
    "hmdb51": {"x_test_split1.txt": "a.avi 1 \nb 1.avi 2 \n"},
    "sports1m": {
        "train_partition.txt": "https://www.youtube.com/watch?v=UDqivjS-lpI 0,1\n",
        "test_partition.txt": "https://youtu.be/aaaaaaaaaaa 1\n",
        "labels.txt": "x\ny\n",
    },
    "pairs": {"pairs.csv": "first,second,same,fold\na,b 1,1,1\na,frames,0,2\n"},
}
SCRAPS = st.sampled_from([*"\0\n\r\t \"',;|/\\~.-1²é", "", "..", "9" * 5000, "x" * 140_000])
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), SCRAPS), min_size=1, max_size=3)
KEYS = st.sampled_from(
    [
        *("streams", "motion", "extractor", "encoder", "head", "class_path", "init_args", "Max"),
        *("training", "config", "include", "base", "all_streams", "all_networks", "trainer"),
        *("grid", "published", "accuracy", "weight", "folds"),
    ]
)
TREES = st.recursive(
    st.none() | st.integers(-1, 2) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("parsers"), *NAMES, "frames/1.jpg")


def edited(text, edits):
    for place, length, scrap in edits:
        at = place % (len(text) + 1)
        text = text[:at] + scrap + text[at + length :]
    return text


@pytest.mark.parametrize("kind", SAMPLES)
@given(which=st.integers(0, 2), edits=EDITS)
@example(which=2, edits=[(0, 0, "9" * 5000)])
@example(which=0, edits=[(45, 0, "9" * 5000)])
def test_a_spoilt_list_is_read_or_refused(root, kind, which, edits):
    files, folder = SAMPLES[kind], root if kind in ("manifest", "list") else root / kind
    folder.mkdir(exist_ok=True)
    for number, (name, text) in enumerate(files.items()):
        spoilt = number == which % len(files)
        (folder / name).write_bytes((edited(text, edits) if spoilt else text).encode())
    first = folder / next(iter(files))
    with suppress(InputError):
        if kind == "pairs":
            assert read_pairs(first, read_collection(root).clips).pairs
        else:
            collection = read_collection(first) if folder == root else read_collection(root, folder)
            assert all(clip.path.exists() for clip in collection.clips)


@given(
    st.lists(st.lists(st.text("a1 ,;|\"'é\n").map(str.strip), min_size=2, max_size=2)),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_tables_come_back(root, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([["X", "Y"], *rows])
    (root / "table.csv").write_bytes(text.getvalue().encode())
    table = read_table(root / "table.csv", {"x": "x", "y": "y"}, required=["x", "y"])
    assert list(table.cells.values()) == [row for row in rows if any(row)]


@given(st.dictionaries(st.sampled_from(NAMES), st.integers(0, 999), min_size=1))
def test_lists_come_back(root, listed):
    text = "".join(f"{name} {label}\n" for name, label in listed.items())
    (root / "all.txt").write_text(text, "utf-8")
    assert labels(read_collection(root / "all.txt").clips) == {k: str(v) for k, v in listed.items()}


@given(st.integers(1, 10**6), st.text("0123456789./s everyal", max_size=8))
def test_amounts(number, text):
    amounts = [Amount.parse(form.format(number)) for form in ("{}", "{}/s", "every {}")]
    assert amounts == [Amount(count=number), Amount(rate=number), Amount(stride=number)]
    with suppress(InputError):
        assert Amount.parse(text).of(10, 1.0) >= 1


@given(st.dictionaries(KEYS, TREES, max_size=2), st.lists(KEYS, min_size=1, max_size=4), TREES)
def test_any_settings_are_built_or_refused(tree, path, value):
    for layer in (tree, {".".join(path): value}, {"streams.motion." + ".".join(path): value}):
        with suppress(InputError):
            assert build_recipe(layer).streams
    with suppress(InputError):
        assert read_grid({"grid": {".".join(path): value}} | tree, {}).cells


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=5), st.integers())
def test_dots_are_levels(path, value):
    tree = value
    for key in reversed(path):
        tree = {key: tree}
    assert nested({".".join(path): value}) == tree


@given(st.dictionaries(KEYS, TREES), EDITS)
def test_yaml_comes_back_or_is_refused(root, tree, edits):
    (root / "c.yaml").write_text(text := yaml.safe_dump(tree))
    assert read_yaml(root / "c.yaml") == tree
    (root / "c.yaml").write_text(edited(text, edits), "utf-8")
    with suppress(InputError):
        assert isinstance(read_yaml(root / "c.yaml"), dict)


@given(st.integers(0, 999), st.binary(min_size=1, max_size=4))
def test_a_spoilt_score_file_is_the_same_or_refused(root, place, scrap):
    write_scores(path := root / "a.npz", Scores(np.eye(2), np.arange(2), ["a", "b"]))
    path.write_bytes(edited(path.read_bytes(), [(place, len(scrap), scrap)]))
    with suppress(InputError):
        assert np.array_equal(read_scores(path).scores, np.eye(2))
