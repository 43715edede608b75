import re
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from itertools import product
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import binomtest

from dovf.evaluation import feature_map
from dovf.evaluation.grid import CellResult, GridResults
from dovf.evaluation.interval import confidence_interval
from dovf.evaluation.metrics import mean_over_splits, measure_streams
from dovf.evaluation.mistakes import confident_mistakes
from dovf.evaluation.plot import plot
from dovf.evaluation.report import Evidence, reduce, write_grid_report, write_plot, write_report
from dovf.heads.fusion import Scores

AWKWARD = ["<b>x</b>", '"><script>', "走路", "$\\frac$", "_hidden", "caf\udce9"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


def noisy(n_videos, classes):
    labels = np.arange(n_videos) % len(classes)
    values = np.random.default_rng(0).normal(size=(n_videos, len(classes)))
    values[np.arange(n_videos), labels] += 1
    return Scores(values, labels, [f"{classes[c]}/{i}.mp4" for i, c in enumerate(labels)], classes)


def answered(right, names=None):
    """Scores that are right just where `right` says."""
    names = names or [str(number) for number in range(len(right))]
    return Scores(np.eye(2)[np.array(right, int)], np.ones(len(right), int), names)


def metrics_of(scores):
    split = {"name": "split1", "n_train": 9, "n_test": len(scores.names)}
    split |= measure_streams({"a": scores, "b": scores}, scores)
    rest = {"skipped": [], "n_absent": 0, "n_unlisted": 0, "seconds": {"fitting": 1.5}}
    return mean_over_splits([split]) | {"classes": scores.classes, "splits": [split]} | rest


def evidence_of(scores):
    return Evidence({"split1": scores}, scores.scores, lambda name: None)


@pytest.fixture
def report(tmp_path):
    def write(scores, more_metrics=(), **changes):
        metrics, path = metrics_of(scores) | dict(more_metrics), tmp_path / "report.html"
        write_report(path, metrics, "data: <i>here</i>", replace(evidence_of(scores), **changes))
        return Page(path)

    return write


@pytest.mark.parametrize("n_right", [0, 31, 40])
@pytest.mark.parametrize("repeats", [1, 3])
def test_interval_is_wilsons_and_repeating_a_split_adds_nothing(n_right, repeats):
    interval = confidence_interval(n_right / 40, [answered(np.arange(40) < n_right)] * repeats)
    expected = binomtest(n_right, 40).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(tuple(expected), abs=1e-6)


def test_disjoint_splits_add_up():
    folds = [answered([number % 4 > 0], [str(number)]) for number in range(40)]
    assert confidence_interval(0.75, folds).n_effective == pytest.approx(40)


def test_clips_that_fail_together_count_as_one():
    names = [f"v_Run_g{group:02}_c{clip:02}.avi" for group in range(8) for clip in range(5)]
    interval = confidence_interval(0.75, [answered(np.arange(40) < 30, names)])
    assert (interval.n_videos, interval.n_sources) == (40, 8)
    assert interval.n_effective == pytest.approx(8)


def test_mistakes_come_once_each_and_worst_first():
    first = Scores(np.array([[0, 1, -1], [0, 2, 3], [5, 0, 0]]), np.zeros(3, int), list("abc"))
    second = Scores(np.array([[0, 0.5, 4]]), np.zeros(1, int), ["a"])
    found = [(m.name, m.answer, m.lead, m.rank) for m in confident_mistakes([first, second])]
    assert found == [("a", 2, 4, 3), ("b", 2, 3, 3)]


def test_reduce_keeps_distances():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(60, 5)) @ rng.random((5, 30_000)) + 100
    reduced = reduce(vectors)
    assert (reduced.shape, reduced.dtype) == ((60, 50), np.float32)
    assert pdist(reduced) == pytest.approx(pdist(vectors), rel=0.05)
    assert pdist(reduce(reduced)) == pytest.approx(pdist(reduced), rel=1e-3)


def test_map_keeps_like_videos_together():
    scores = noisy(40, list("abcd"))
    drawn = feature_map.feature_map(scores.scores + 20 * np.eye(4)[scores.labels], scores)
    places = np.array([(point.x, point.y) for point in drawn.points])
    same = pdist(scores.labels[:, None]) == 0
    assert pdist(places)[same].max() < pdist(places)[~same].min()


def test_page_is_whole_and_text_stays_text(report):
    more = {
        "skipped": [{"path": "<u>gone.mp4", "reason": "the file is empty"}],
        "score_average": {"a": 0.123, "fused": 0.123},
        "roc_auc": 0.456,
        "hits": {"clip": {"a": {"hit@1": 0.789, "hit@5": None}}},
    }
    page = report(noisy(30, AWKWARD), more, filmstrip=lambda name: b"picture")
    shown = ["<u>gone.mp4", "<i>here</i>", "12.3%", "45.6%", "78.9%", "caf\\udce9", "1.5 s"]
    for text in [*AWKWARD[:-1], *shown]:
        assert text in page.text
    assert not {"script", "u"} & set(page.tags)
    assert all(source.startswith("data:") for source in page.sources)
    assert (page.tags.count("img"), page.tags.count("circle")) == (10, 30)


def test_missing_filmstrips_are_left_out(report):
    page = report(noisy(30, list("abc")))
    assert "figure" in page.tags
    assert "img" not in page.tags


@pytest.mark.parametrize(
    ("vectors", "n_points"),
    [(np.ones((1, 9)), 0), (np.ones((8, 9)), 0), (np.eye(4, 1), 4), (np.eye(8, 2) * 1e-20, 8)],
)
def test_few_videos_and_dull_vectors(report, vectors, n_points):
    page = report(noisy(len(vectors), ["a", "b"]), vectors=vectors)
    assert page.tags.count("circle") == n_points


def test_many_classes_make_a_small_page(report, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_map, "MOST_POINTS", 50)
    page = report(noisy(4000, [f"class number {number}" for number in range(487)]))
    assert "a random 50 of the 4,000 test videos" in page.text
    assert (tmp_path / "report.html").stat().st_size < 400_000


def test_matplotlib_waits_until_a_plot_is_drawn():
    code = "import sys, dovf.evaluation.plot; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def grid(**axes):
    """The first cell failed, and the last is only published."""
    metrics = metrics_of(noisy(12, ["a", "b"]))
    first, *middle, last = (dict(zip(axes, v, strict=True)) for v in product(*axes.values()))
    cells = [CellResult(s, metrics, seconds=2.0, published={"UCF101": 0.9}) for s in middle]
    ends = CellResult(first, error="too <few> rows"), CellResult(last, published={"UCF101": 0.952})
    return GridResults([ends[0], *cells, ends[1]], "Table 3")


@pytest.mark.parametrize(
    "results",
    [
        grid(samples=["3", "9", "25", "all"]),
        grid(encoder=AWKWARD, layer=["$a$", "_b"], kernel=["chi2", "linear"]),
        GridResults([CellResult({"layer": "fc6"}, error="no such layer")]),
    ],
)
def test_plot_is_a_png(results, tmp_path):
    write_plot(tmp_path / "plot.png", results)
    assert cv2.imread(str(tmp_path / "plot.png")).std() > 0


def test_plot_shows_names_as_they_are():
    drawing = ElementTree.fromstring(plot(grid(encoder=AWKWARD, layer=["$a$", "_b"]), "svg"))
    texts = {element.text for element in drawing.iter()}
    assert {*AWKWARD[:-1], "$a$", "_b", "failed"} <= texts


@pytest.mark.parametrize("has_best", [True, False])
def test_grid_page(tmp_path, has_best):
    results = grid(encoder=AWKWARD)
    best = (results.cells[1], evidence_of(noisy(12, ["a", "b"]))) if has_best else None
    write_grid_report(tmp_path / "report.html", results, "grid: {}", best, {"extraction": 300})
    page = Page(tmp_path / "report.html")
    for text in ["UCF101 (not comparable)", "95.2%", "too <few> rows", "Table 3", "5.0 min"]:
        assert text in page.text
    assert ('Best cell: encoder = "><script>' in page.text) == has_best
    assert "script" not in page.tags
    assert b"<svg" in b64decode(page.sources[1].partition(",")[2])
