import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import fisher_vector
from sklearn import decomposition
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from dovf import Bag, InputError
from dovf.encoders import (
    PCA,
    VLAD,
    BagOfWords,
    DiagonalGMM,
    FisherVector,
    KMeans,
    Max,
    Mean,
    MeanStd,
)
from dovf.encoders.base import temporal_parts
from dovf.heads import SVM

ENCODERS = [Mean, Max, MeanStd, BagOfWords, VLAD, FisherVector]
RAW = {"pca": None, "power": 1, "intra": False, "l2": False, "clusters": 4}


def blobs(n_rows, seed=0, spread=1.0):
    centres = np.random.default_rng(0).normal(0, 3, (4, 6))
    rng = np.random.default_rng(seed)
    return (centres[rng.integers(0, 4, n_rows)] + rng.normal(0, spread, (n_rows, 6))).astype("f4")


def unit(vector):
    return vector / np.linalg.norm(vector)


def nearest(rows, centres):
    return np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)


def test_pooling_in_parts_of_8_9_8():
    rows = blobs(25)
    parts = rows[:8], rows[8:17], rows[17:]
    formulas = {
        Mean: [part.mean(0) for part in parts],
        Max: [part.max(0) for part in parts],
        MeanStd: [[part.mean(0), part.std(0)] for part in parts],
    }
    order = np.random.default_rng(0).permutation(25)
    for encoder, expected in formulas.items():
        for encoded in encoder(parts=3).fit_transform([rows, Bag(rows[order], order / 10)]):
            assert encoded == pytest.approx(np.ravel(expected), abs=1e-5)


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(1, 8))
def test_parts_cover_every_row_and_none_is_empty(times, parts):
    masks = np.array(temporal_parts(np.array(times), parts))
    assert masks.any(axis=0).all()
    assert masks.any(axis=1).all()
    if len(set(times)) >= parts:
        assert (masks.sum(axis=0) == 1).all()


def test_bag_of_words():
    encoder, rows = BagOfWords(**RAW).fit([blobs(400)]), blobs(50, seed=1)
    words = nearest(rows, encoder.kmeans_.centres_)
    assert encoder.transform([rows])[0] == pytest.approx([np.mean(words == k) for k in range(4)])


def test_vlad_and_the_normalisations():
    rows = blobs(80, seed=1)
    raw = VLAD(**RAW).fit([blobs(400)])
    centres = raw.kmeans_.centres_
    sums = np.array([(rows[nearest(rows, centres) == k] - centres[k]).sum(0) for k in range(4)])
    assert raw.transform([rows])[0] == pytest.approx(sums.ravel(), abs=1e-4)
    expected = unit(np.ravel([unit(np.sign(block) * np.abs(block) ** 0.5) for block in sums]))
    encoded = VLAD(clusters=4, pca=None).fit([blobs(400)]).transform([rows])[0]
    assert encoded == pytest.approx(expected, abs=1e-4)


def as_sklearn(gmm, **options):
    start = {"weights_init": gmm.weights_, "means_init": gmm.means_}
    precisions = 1 / gmm.variances_
    return GaussianMixture(
        4, covariance_type="diag", precisions_init=precisions, **start, **options
    )


def test_fisher_vector_formula():
    encoder, rows = FisherVector(**RAW).fit([blobs(400, spread=2)]), blobs(60, seed=1, spread=3)
    weights, means, spreads = (
        encoder.gmm_.weights_,
        encoder.gmm_.means_,
        encoder.gmm_.variances_**0.5,
    )
    z = (rows[:, None] - means) / spreads
    q = weights * np.prod(np.exp(-(z**2) / 2) / spreads, axis=2)
    q = (q / q.sum(axis=1, keepdims=True))[..., None]
    by_mean = (q * z).sum(0) / (60 * np.sqrt(weights))[:, None]
    by_spread = (q * (z**2 - 1)).sum(0) / (60 * np.sqrt(2 * weights))[:, None]
    assert encoder.transform([rows])[0] == pytest.approx(np.ravel([by_mean, by_spread]), abs=1e-4)


def test_fisher_vector_agrees_with_scikit_image():
    encoder, rows = FisherVector(**RAW).fit([blobs(400)]), blobs(60, seed=1, spread=2)
    gmm, mixture = encoder.gmm_, as_sklearn(encoder.gmm_)
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        gmm.weights_,
        gmm.means_,
        gmm.variances_,
    )
    mixture.precisions_cholesky_ = gmm.variances_**-0.5
    # Theirs begins with the gradient by the weights, and has the other sign for the spreads.
    theirs = fisher_vector(rows, mixture)[4:] * np.repeat([1, -1], 24)
    assert encoder.transform([rows])[0] == pytest.approx(theirs, abs=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_gmm_takes_scikit_learns_steps():
    rows = blobs(5000, spread=2.5)
    start, ours = (DiagonalGMM(4, iterations).fit(rows) for iterations in (0, 10))
    words = KMeans(4).fit(rows).predict(rows)
    assert start.means_ == pytest.approx(
        np.array([rows[words == k].mean(0) for k in range(4)]), abs=1e-4
    )
    theirs = as_sklearn(start, max_iter=10, tol=0, reg_covar=1e-3 * rows.var(0).mean()).fit(
        rows.astype(float)
    )
    assert ours.weights_ == pytest.approx(theirs.weights_, abs=1e-4)
    assert ours.means_ == pytest.approx(theirs.means_, abs=1e-3)
    assert ours.variances_ == pytest.approx(theirs.covariances_, rel=1e-3)


def test_kmeans_ends_at_a_fixed_point_of_all_rows(caplog):
    rows = blobs(3000) + 9999
    with caplog.at_level(logging.INFO):
        centres = KMeans(4, iterations=50).fit(rows).centres_
    means = [rows[nearest(rows, centres) == k].mean(0, dtype=float) for k in range(4)]
    assert centres == pytest.approx(np.array(means), abs=0.01)
    assert "on the CPU" in caplog.text


@pytest.mark.gpu
def test_gpu_clusters_agree_with_the_cpus(caplog):
    pytest.importorskip("faiss")
    rows = blobs(20_000)
    with caplog.at_level(logging.INFO):
        on_gpu = KMeans(4).fit(rows, gpus=[0])
    assert "on GPU 0" in caplog.text
    assert on_gpu.centres_ == pytest.approx(KMeans(4).fit(rows).centres_, abs=0.02)
    gmm = DiagonalGMM(4).fit(rows, gpus=[0])
    assert gmm.means_ == pytest.approx(DiagonalGMM(4).fit(rows).means_, abs=0.02)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca(whiten):
    rows = blobs(300)
    expected = decomposition.PCA(3, whiten=whiten).fit_transform(rows.astype(float))
    assert PCA(3, whiten).fit_transform(rows) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("pca", [None, "auto"])
def test_fisher_vectors_of_awkward_numbers(pca):
    far = np.column_stack([blobs(200) + 9999, np.full(200, 7)])
    two_points = np.repeat(far[:2], 100, axis=0)
    for rows in (far, two_points, np.ones((200, 7))):
        encoded = FisherVector(clusters=8, pca=pca).fit([rows]).transform([rows, far])
        assert np.isfinite(encoded).all()
    shifted, plain = (
        FisherVector(clusters=4, pca=pca).fit([r]).transform([r[:50]]) for r in (far, far - 9999)
    )
    assert shifted == pytest.approx(plain, abs=0.02)


@pytest.mark.parametrize("encoder", ENCODERS)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=4).filter(sum), st.integers(1, 3))
def test_defaults_size_themselves(encoder, sizes, parts):
    bags = [blobs(size, seed) for seed, size in enumerate(sizes)]
    encoded = encoder(parts=parts).fit(bags).transform(bags)
    assert encoded.dtype == np.float32
    assert np.isfinite(encoded).all()
    assert not encoded[np.equal(sizes, 0)].any()


@pytest.mark.parametrize("setting", ["clusters", "pca"])
def test_explicit_sizes_are_not_shrunk(setting):
    with pytest.raises(InputError, match=f"{setting} is 5, .* at most 4"):
        VLAD(**{setting: 5}).fit([blobs(4)])


@pytest.mark.parametrize("encoder", ENCODERS)
def test_scikit_learns_contract(encoder):
    labels = np.arange(12) % 2
    bags = [blobs(40, seed) + 6 * label for seed, label in enumerate(labels)]
    pipeline = make_pipeline(clone(encoder(parts=2)), SVM())
    assert cross_val_score(pipeline, bags, labels, cv=3).mean() > 0.9
