"""Fit plus predict of the Gaussian classifier, the nearest mean and k-means."""

import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn import cluster
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.utils import check_array, check_X_y

import patrec


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def draw_classes(rng, count, features, classes, dtype="float64"):
    """Overlapping classes of unequal spread, whatever the number of features."""
    y = rng.permutation(count) % classes
    X = rng.standard_normal((count, features), np.float32).astype(dtype)
    X *= rng.uniform(0.8, 1.25, (classes, features)).astype(dtype)[y]
    X += rng.normal(0, 3 / features**0.5, (classes, features)).astype(dtype)[y]
    return X, y


def same_labels(ours, theirs):
    assert np.mean(ours == theirs) > 0.995


def spherical_in_numpy(X, y):
    scores = []
    for label in range(y.max() + 1):
        members = X[y == label]
        variance = members.var(axis=0).mean()
        squares = cdist(X, [members.mean(axis=0)], "sqeuclidean")[:, 0]
        scores.append(
            np.log(len(members)) - (squares / variance + X.shape[1] * np.log(variance)) / 2
        )
    return np.argmax(scores, axis=0)


PEERS = {
    "full": {
        f"QDA {solver}": QuadraticDiscriminantAnalysis(solver=solver) for solver in ("svd", "eigen")
    },
    "shared": {
        f"LDA {solver}": LinearDiscriminantAnalysis(solver=solver) for solver in ("lsqr", "eigen")
    },
    "diagonal": {"GaussianNB": GaussianNB()},
    "means": {"NearestCentroid": NearestCentroid()},
}
FORMS = [*PEERS, "spherical"]
CASES = [
    *[(form, 12, 2, 2, "float64") for form in FORMS],
    *[(form, 40_000, 40, 8, "float32") for form in FORMS],
    *[(form, 200_000, 3, 3, "float64") for form in PEERS],
    *[full(form, 12_000, 500, 4, "float64") for form in ("full", "shared")],
    *[full(form, 2_000_000, 8, 5, "float64") for form in ("diagonal", "means")],
    full("full", 30_000, 20, 200, "float64"),
]


def model(form):
    return (
        patrec.NearestMeanClassifier() if form == "means" else patrec.GaussianBayesClassifier(form)
    )


@pytest.mark.parametrize(("form", "count", "features", "classes", "dtype"), CASES)
def test_class_means(compare, rng, form, count, features, classes, dtype):
    X, y = draw_classes(rng, count, features, classes, dtype)
    peers = {
        name: lambda peer=peer: peer.fit(X, y).predict(X)
        for name, peer in PEERS.get(form, {}).items()
    }

    def input_checks():
        return check_X_y(X, y), check_array(X)

    compare(
        lambda: model(form).fit(X, y).predict(X),
        peers or {"NumPy": lambda: spherical_in_numpy(X, y)},
        check=same_labels,
        target=2 if count > 1000 else 1,
        limit=None if peers or count > 1000 else ("scikit-learn's input checks", input_checks),
    )


@pytest.mark.parametrize(
    ("form", "rows"), [("shared", 1), ("shared", 100_000), full("full", 100_000)]
)
def test_gaussian_posteriors(compare, rng, form, rows):
    X, y = draw_classes(rng, 100_000, 12, 5)
    ours, (name, peer) = model(form).fit(X, y), list(PEERS[form].items())[-1]
    peer.fit(X, y)
    compare(
        lambda: ours.predict_proba(X[:rows]),
        {name: lambda: peer.predict_proba(X[:rows])},
        check=lambda a, b: np.testing.assert_allclose(a, b, atol=1e-3),
    )


def test_known_gaussians_likelihood_ratio(compare, rng):
    X = rng.normal(size=(100_000, 8))
    means, covariances = rng.normal(size=(2, 8)), [np.cov(rng.normal(size=(8, 30))) for _ in "01"]

    def with_scipy():
        first, second = map(multivariate_normal, means, covariances)
        return second.logpdf(X) - first.logpdf(X)

    build = patrec.GaussianBayesClassifier.from_parameters
    compare(
        lambda: build(means, covariances).log_likelihood_ratio(X),
        {"SciPy": with_scipy},
        check=lambda a, b: np.testing.assert_allclose(a, b, atol=1e-9),
    )


def test_gaussian_partial_fit(compare, rng):
    X, y = draw_classes(rng, 20_000, 20, 4)

    def stream(model):
        for start in range(0, len(X), 500):
            model.partial_fit(X[start : start + 500], y[start : start + 500], range(4))
        return model.predict(X[:1000])

    compare(
        lambda: stream(model("diagonal")),
        {"GaussianNB": lambda: stream(GaussianNB())},
        check=same_labels,
    )


def test_nearest_mean_by_cosine(compare, rng):
    (X, y), metric = draw_classes(rng, 100_000, 24, 10), "cosine"
    compare(
        lambda: patrec.NearestMeanClassifier(metric).fit(X, y).predict(X),
        {"SciPy": lambda: cdist(X, [X[y == c].mean(0) for c in range(10)], metric).argmin(1)},
        check=same_labels,
    )


def test_nearest_kernel_mean(compare, rng):
    X, y = draw_classes(rng, 4000, 12, 3)

    def with_scikit_learn():
        groups = [X[y == label] for label in range(3)]
        return np.argmax([rbf_kernel(X, g).mean(1) - rbf_kernel(g).mean() / 2 for g in groups], 0)

    compare(
        lambda: patrec.NearestMeanClassifier(kernel="rbf").fit(X, y).predict(X),
        {"scikit-learn": with_scikit_learn},
        check=same_labels,
    )


def kmeans_peers():
    peers = {
        "scikit-learn": cluster.KMeans,
        "scikit-learn Elkan": lambda *args, **kw: cluster.KMeans(*args, algorithm="elkan", **kw),
    }
    with warnings.catch_warnings(action="ignore"):
        peers["intelex"] = pytest.importorskip("sklearnex.cluster").KMeans
    return peers


@pytest.mark.parametrize(
    ("count", "features", "clusters", "dtype"),
    [
        (12, 2, 3, "float64"),
        (200_000, 3, 16, "float32"),
        (50_000, 30, 20, "float64"),
        (10_000, 400, 10, "float32"),
        full(1_000_000, 2, 8, "float64"),
        full(20_000, 128, 500, "float32"),
    ],
)
def test_kmeans_20_iterations(compare, rng, count, features, clusters, dtype):
    X = draw_classes(rng, count, features, 2 * clusters, dtype)[0]

    def run(kind):
        fitted = kind(clusters, init=X[:clusters], max_iter=20, tol=0).fit(X)
        return fitted.predict(X), fitted.inertia_

    def check(ours, theirs):
        # The peers' own rounding sends them down slightly different paths.
        assert np.mean(ours[0] == theirs[0]) > 0.8
        assert ours[1] == pytest.approx(theirs[1], rel=2e-3)

    peers = {name: lambda kind=kind: run(kind) for name, kind in kmeans_peers().items()}
    products = "20 matrix products", lambda: [(X[:clusters] @ X.T).shape for _ in range(20)]
    compare(
        lambda: run(patrec.KMeans),
        peers,
        check=check,
        target=2 if count > 1000 else 1,
        limit=products if features > 100 else None,
    )


@pytest.mark.parametrize(("count", "features", "clusters"), [(150, 4, 3), (60_000, 16, 40)])
def test_kmeans_with_seeding(compare, rng, seed, count, features, clusters):
    X = draw_classes(rng, count, features, clusters)[0]

    def run(kind):
        return kind(clusters, max_iter=10, tol=0, n_init=1, random_state=seed).fit(X).inertia_

    def check(ours, theirs):
        # Each draws its own seeds, and on few points one may miss a cluster that the other finds.
        assert abs(np.log(ours / theirs)) < (0.02 if count > 1000 else 0.7)

    peers = {name: lambda kind=kind: run(kind) for name, kind in kmeans_peers().items()}
    compare(lambda: run(patrec.KMeans), peers, check=check, target=2 if count > 1000 else 1)
