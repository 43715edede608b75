"""Kernels, SVMs and Fisher vectors, beside scikit-learn and scikit-image, on generated numbers."""

import warnings
from functools import partial

import numpy as np
from skimage.feature import fisher_vector
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.bench import Bench, compare, require
from benchmarks.measuring import timed
from dovf.encoders import FisherVector
from dovf.heads import SVM, chi2_kernel
from dovf.normalise import unit_norm

PEER_ROWS = 200
"""scikit-learn's kernel takes the same time for every row, so it is timed on so many."""


def activations(count: int) -> tuple[np.ndarray, np.ndarray]:
    """L1-normalised rows (count, 3072) like a network's, in 101 classes that overlap."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 101
    causes = rng.normal(size=(101, 64))[labels] + 2 * rng.normal(size=(count, 64))
    rows = causes @ rng.normal(size=(64, 3072)) / 8 + rng.normal(size=(count, 3072))
    return unit_norm(np.maximum(rows, 0).astype(np.float32), 1), labels


def peer_kernel(X: np.ndarray, Y: np.ndarray, ours: np.ndarray) -> tuple[float, str]:
    """The seconds that scikit-learn would take for the matrix `ours`, and how far they differ."""
    seconds, distances = timed(lambda: additive_chi2_kernel(X[:PEER_ROWS], Y))
    error = np.abs((2 + distances) / 2 - ours[:PEER_ROWS]).max()
    return seconds * len(X) / PEER_ROWS, require(error < 1e-4, f"kernels within {error:.0e}")


def kernel(bench: Bench) -> None:
    sparse, _ = activations(4000)
    # scikit-learn tests each term for zero, and pays for it when the answer is hard to foresee.
    for kind, X in {"half zeros": sparse, "no zeros": unit_norm(sparse + 1e-4, 1)}.items():
        ours, gram = timed(partial(chi2_kernel, X), repeats=3)
        theirs, note = peer_kernel(X, X, gram)
        # Twelve operations for four terms, in half of the matrix. Few of them are fused.
        operations = 3.5 * X.size * len(X) / 2
        compare(f"χ² kernel, 4,000 × 3,072, {kind}", ours, "scikit-learn", theirs, note, operations)


def svm(bench: Bench) -> None:
    X, y = activations(9537 + 3783)
    train, test = X[:9537], X[9537:]
    SVM().fit(train[:300], y[:300])
    ours, answers = timed(lambda: SVM().fit(train, y[:9537]).predict(test))
    gram, across = chi2_kernel(train), chi2_kernel(test, train)
    kernels = peer_kernel(train, train, gram)[0] + peer_kernel(test, train, across)[0]
    gram, across = gram.astype(np.float64), across.astype(np.float64)
    machines = OneVsRestClassifier(SVC(C=100, kernel="precomputed"))
    solving, expected = timed(lambda: machines.fit(gram, y[:9537]).predict(across))
    same = (answers == expected).sum()
    note = require(same > 0.999 * len(test), f"{same} of {len(test)} predictions are the same")
    note += f", {(answers == y[9537:]).mean():.1%} right"
    compare("χ² SVM, 9,537 × 3,072", ours, "scikit-learn", kernels + solving, note)


def fisher(bench: Bench) -> None:
    rng, clusters = np.random.default_rng(0), 256
    centres = rng.normal(size=(1000, 64))[rng.integers(1000, size=(200, 2000))]
    bags = list((centres + rng.normal(size=centres.shape)).astype(np.float32))
    FisherVector(clusters=2).fit(bags[:1])
    encoder = FisherVector(clusters=clusters, pca=None)
    fitting, _ = timed(lambda: encoder.fit(bags))
    encoding, vectors = timed(lambda: encoder.transform(bags))

    rows = np.concatenate([bag[: encoder.sample // len(bags)] for bag in bags])
    mixture = GaussianMixture(clusters, covariance_type="diag", max_iter=20, tol=0, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        peer_fitting, _ = timed(lambda: mixture.fit(rows))
    peer_likelihood, gmm = mixture.score(bags[-1]), encoder.gmm_
    # The same mixture on both sides, so that the vectors can be compared.
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        values.astype(np.float32) for values in (gmm.weights_, gmm.means_, gmm.variances_)
    )
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    likelihood = mixture.score(bags[-1])
    peer_encoding, theirs = timed(lambda: [fisher_vector(b, mixture, improved=True) for b in bags])
    # scikit-image's begin with the weights' gradients, and give the spreads' the other sign.
    cosine = (np.abs(unit_norm(np.array(theirs)[:, clusters:])) * np.abs(vectors)).sum(1).min()

    note = f"log-likelihood {likelihood:.2f} against {peer_likelihood:.2f}"
    note = require(likelihood > peer_likelihood - 0.01 * abs(peer_likelihood), note)
    each_row = 2 * 2 * clusters * (2 * 64 + 1)
    compare("GMM, K = 256", fitting, "scikit-learn", peer_fitting, note, 20 * len(rows) * each_row)
    note, operations = require(cosine > 0.999, f"cosine {cosine:.5f}"), 200 * 2000 * each_row
    compare("200 Fisher vectors", encoding, "scikit-image", peer_encoding, note, operations)
