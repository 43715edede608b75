import logging

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.metrics import pairwise
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from dovf import matrices
from dovf.evaluation.metrics import measure
from dovf.heads import SVM, Head, chi2_kernel, fit_temperature, probabilities, smo, svm
from dovf.heads.batched import chi2_map
from dovf.heads.fusion import Scores


def histograms(n, seed):
    rng, labels = np.random.default_rng(seed), np.arange(n) % 3
    return rng.random((n, 12)) + 0.4 * (np.arange(12) % 3 == labels[:, None]), labels


def additive(X, Y):
    return (X.sum(1)[:, None] + Y.sum(1) + pairwise.additive_chi2_kernel(X, Y)) / 2


def test_chi2_kernel_agrees_with_scikit_learn():
    X, Y = histograms(70, 0)[0], histograms(45, 1)[0]
    X[:, 3] = Y[:, 3] = X[5] = 0
    assert chi2_kernel(X, Y) == pytest.approx(additive(X, Y), abs=1e-5)
    assert chi2_kernel(X) == pytest.approx(additive(X, X), abs=1e-5)


@given(
    arrays(
        "f4",
        st.tuples(st.integers(1, 6), st.integers(1, 20)),
        elements=st.floats(-1e4, 1e4, width=32),
    )
)
def test_chi2_kernel_of_signed_values(X):
    def plainly(a, b):
        return sum(2 * x * y / abs(x + y) for x, y in zip(a, b, strict=True) if x * y > 0)

    expected = np.array([[plainly(a, b) for b in X.tolist()] for a in X.tolist()])
    kernel = chi2_kernel(X)
    assert kernel == pytest.approx(expected, rel=1e-5, abs=1e-30)
    assert np.array_equal(kernel, kernel.T)


@pytest.mark.parametrize("kernel", ["chi2", "exp_chi2", "linear"])
def test_svm_agrees_with_scikit_learn(kernel):
    (X, y), (unseen, _) = histograms(60, 0), histograms(30, 1)
    a, b = (normalize(rows, "l2" if kernel == "linear" else "l1") for rows in (X, unseen))
    gamma = 60 * 59 / -pairwise.additive_chi2_kernel(a).sum()
    function = {
        "chi2": additive,
        "exp_chi2": lambda X, Y: pairwise.chi2_kernel(X, Y, gamma=gamma),
        "linear": pairwise.linear_kernel,
    }[kernel]
    theirs = OneVsRestClassifier(SVC(C=100, kernel="precomputed")).fit(function(a, a), y)
    ours = SVM(kernel).fit(X, y)
    assert ours.scores(unseen) == pytest.approx(theirs.decision_function(function(b, a)), abs=0.01)


def test_two_classes_have_two_scores_and_keep_their_names():
    X, y = histograms(60, 0)
    names = np.where(y, "other", "first")
    head = SVM().fit(X, names)
    assert (head.scores(X).shape, head.decision_function(X).shape) == ((60, 2), (60,))
    assert head.score(X, names) > 0.9


def test_held_out_scores_equal_refitting():
    X, y = histograms(45, 0)
    folds = list(StratifiedKFold(3).split(X, y))
    plainly = Head.held_out_scores(SVM(), X, y, folds)
    assert SVM().held_out_scores(X, y, folds) == pytest.approx(plainly, abs=0.01)


def test_temperature_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 5))
    labels = np.array([rng.choice(5, p=p) for p in softmax(scores / 0.4, axis=1)])
    assert fit_temperature(scores, labels) == pytest.approx(0.4, rel=0.06)


def test_few_right_answers_do_not_earn_certainty():
    scores = np.tile(2 * np.eye(2) - 1, (4, 1))
    temperature = fit_temperature(scores, scores.argmax(1))
    assert probabilities(scores, temperature).max() == pytest.approx(9 / 10, abs=1e-3)


def test_accuracy_and_mean_class_accuracy_differ():
    always_first = np.tile([1.0, 0, 0], (10, 1))
    metrics = measure(Scores(always_first, np.array([0] * 9 + [1]), list("abcdefghij")))
    assert metrics == {
        "accuracy": 0.9,
        "top5_accuracy": None,
        "mean_class_accuracy": 0.5,
        "confusion": [[9, 0, 0], [1, 0, 0], [0, 0, 0]],
    }


def test_top5():
    scores = np.tile(np.arange(7.0), (7, 1))
    assert measure(Scores(scores, np.arange(7), list("abcdefg")))["top5_accuracy"] == 5 / 7


@given(st.integers(0, 2**32), st.sampled_from([0.1, 1.0, 100.0]))
def test_the_solver_reaches_libsvms_optimum(seed, cost):
    rng = np.random.default_rng(seed)
    X, signs = rng.normal(size=(30, 4)).astype("f4"), np.arange(30) % 3 == 0
    gram = X @ X.T
    (ours,), _ = (part.T for part in smo.solve(gram, signs[:, None], np.full(30, cost)))
    machine, theirs = SVC(C=cost, kernel="precomputed").fit(gram, signs), np.zeros(30)
    theirs[machine.support_] = machine.dual_coef_[0]
    ours, theirs = (np.abs(duals).sum() - duals @ gram @ duals / 2 for duals in (ours, theirs))
    assert ours == pytest.approx(theirs, rel=1e-3)


def test_the_feature_map_approaches_the_kernel():
    X = normalize(histograms(40, 0)[0] ** 2, "l1")
    mapped = chi2_map(torch.tensor(X)).numpy()
    assert mapped @ mapped.T == pytest.approx(additive(X, X), abs=0.02)
    theirs = AdditiveChi2Sampler(sample_steps=3, sample_interval=0.5).fit_transform(X)
    assert mapped == pytest.approx(theirs)


@pytest.mark.parametrize("kernel", ["chi2", "linear"])
def test_many_vectors_are_learnt_in_batches_from_disk(kernel, monkeypatch, caplog):
    (X, y), (unseen, truth) = histograms(900, 0), histograms(600, 1)
    X, unseen = X - 0.3, unseen - 0.3
    exact = SVM(kernel).fit(X, y)
    monkeypatch.setattr(svm, "MOST_KERNEL_ROWS", 500)
    monkeypatch.setattr(matrices, "MOST_BYTES", 0)
    on_disk = matrices.stacked(np.array_split(X, 4), len(X))
    with caplog.at_level(logging.INFO):
        batched = SVM(kernel).fit(on_disk, y)
    assert "in batches" in caplog.text and not hasattr(batched, "support_vectors_")
    assert batched.score(unseen, truth) > exact.score(unseen, truth) - 0.02
    held_out = SVM(kernel).held_out_scores(on_disk, y, [(np.arange(600), np.arange(600, 900))])
    assert (held_out.argmax(1) == y[600:]).mean() > exact.score(unseen, truth) - 0.05
