"""NeighborIndex on many shapes, kinds of data and metrics. Every row times building too."""

import faiss
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances, rbf_kernel
from sklearn.neighbors import BallTree, NearestNeighbors

import patrec
from bench import search_peers
from bench.search_data import KINDS, drawn
from bench.search_peers import contenders, faiss_flat, no_worse_than, scikit_learn, scipy_tree

full = pytest.mark.full
STRUCTURED = "far_clusters", "surface", "sorted", "mixed_units"  # Trees cope with these.


@pytest.fixture
def compare_search(compare):
    def run(X, Q, k, builders=None, distances=cdist, notes=None, **metric):
        compare(
            lambda: patrec.NeighborIndex(X, **metric).query(Q, k)[1],
            {
                name: lambda build=build: build(X)(Q, k)
                for name, build in (builders or contenders(X, len(Q))).items()
            },
            check=no_worse_than(X, Q, distances),
            **({"limit": ("a copy of the points", X.copy)} if len(Q) < 150 < len(X) else {}),
            **notes or {},
        )

    return run


@pytest.mark.parametrize("features", [1, 2, 5, 7, 10, 12, 16, 22, 30, 200])
def test_search_by_features(compare_search, rng, features):
    compare_search(*drawn(rng, "gaussian", 40_000, 20_000 if features <= 5 else 2000, features), 10)


@pytest.mark.parametrize("k", [1, 100, pytest.param(1000, marks=full)])
@pytest.mark.parametrize("features", [3, 40])
def test_search_by_k(compare_search, rng, features, k):
    compare_search(
        *drawn(rng, "gaussian", 40_000, max(1000, 20_000 // k // (features // 3)), features), k
    )


@pytest.mark.parametrize(
    ("points", "queries", "features", "k"),
    [
        (10, 10, 4, 1),
        (10, 100_000, 64, 1),
        (100, 100_000, 2, 1),
        (100, 50_000, 16, 5),
        (300, 50_000, 32, 1),
        (1000, 100, 32, 10),
        (1000, 20_000, 64, 10),
        pytest.param(1000, 10_000, 784, 10, marks=full),
        pytest.param(10_000, 1000, 4000, 10, marks=full),
        pytest.param(4000, 800, 1400, 500, marks=full),
        pytest.param(1_000_000, 10, 3, 10, marks=full),
        pytest.param(1_000_000, 10, 32, 10, marks=full),
        pytest.param(1_000_000, 2000, 96, 10, marks=full),
        pytest.param(10_000_000, 1_000_000, 3, 10, marks=full),
    ],
)
def test_search_points_queries_features_k(compare_search, rng, points, queries, features, k):
    X, Q = drawn(rng, "gaussian", points, queries, features)
    builders = {"pykdtree": search_peers.pykdtree} if points > 10**6 else None
    compare_search(X, Q, k, builders)


@pytest.mark.parametrize("kind", list(KINDS)[2:])
@pytest.mark.parametrize(
    "features", [pytest.param(8, marks=full), 36, pytest.param(200, marks=full)]
)
def test_search_by_data(compare_search, rng, kind, features):
    X, Q = drawn(rng, kind, 40_000 if features < 100 else 20_000, 3000, features)
    compare_search(X, Q, 10, contenders(X, trees=kind in STRUCTURED))


@pytest.mark.parametrize("draw", [*range(8), *(pytest.param(n, marks=full) for n in range(8, 40))])
def test_search_drawn_at_random(compare_search, seed, draw):
    """Every seed gives other shapes, so nothing can have been tuned to these."""
    rng = np.random.default_rng([seed, draw])
    while True:
        points, queries, features = np.exp(
            rng.uniform(*np.log([[50, 10, 2], [2e5, 5e4, 1500]]))
        ).astype(int)
        k = int(min(points, rng.choice([1, 5, 10, 30, 100])))
        if 1e7 < points * queries * (features + 30) < 1e10 and (points + queries) * features < 2e7:
            break
    kind, dtype = rng.choice(list(KINDS)), rng.choice(["float32", "float64"])
    X, Q = drawn(rng, kind, points, queries, features, dtype)
    shape = f"{points} {kind} points, {queries} queries, {features} {dtype} features, k = {k}"
    compare_search(
        X, Q, k, contenders(X, queries, trees=kind in STRUCTURED), notes={"shape": shape}
    )


@pytest.mark.parametrize("dtype", ["float64", "uint8", "int64", "float16", "strided"])
def test_search_by_dtype(compare_search, rng, dtype):
    X, Q = drawn(rng, "small_integers", 40_000, 2000, 64, dtype.replace("strided", "float32"))
    compare_search(*((X[:, ::2], Q[:, ::2]) if dtype == "strided" else (X, Q)), 10)


def through(transform):
    """FAISS on points that were mapped by hand, with the map fitted to the stored ones."""

    def build(X):
        mapped = transform(X)
        search = faiss_flat(mapped(X))
        return lambda Q, k: search(mapped(Q), k)

    return build


def unit(A):
    return A / np.linalg.norm(A, axis=1, keepdims=True)


def whitened(X):
    factor = np.linalg.inv(np.linalg.cholesky(np.cov(X.T))).T.astype(X.dtype)
    return lambda A: A @ factor


BY_HAND = {
    "sqeuclidean": faiss_flat,
    "cityblock": lambda X: faiss_flat(X, faiss.METRIC_L1),
    "chebyshev": lambda X: faiss_flat(X, faiss.METRIC_Linf),
    "minkowski": lambda X: faiss_flat(X, faiss.METRIC_Lp, 3),
    "cosine": through(lambda X: unit),
    "correlation": through(lambda X: lambda A: unit(A - A.mean(axis=1, keepdims=True))),
    "seuclidean": through(lambda X: lambda A, scale=1 / X.std(axis=0): A * scale),  # noqa: B008
    "mahalanobis": through(whitened),
    "hamming": faiss_flat,  # On bits it orders as Hamming does.
}


@pytest.mark.parametrize("metric", BY_HAND)
@pytest.mark.parametrize("features", [pytest.param(6, marks=full), 48])
def test_search_by_metric(compare_search, rng, metric, features):
    queries = 200 if metric == "minkowski" else 2000
    X, Q = drawn(rng, "bits" if metric == "hamming" else "gaussian", 20_000, queries, features)
    given = {"p": 3} if metric == "minkowski" else {}
    exact = X.astype(np.float64)
    fitted = {
        "seuclidean": {"V": exact.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(exact.T))},
    }.get(metric, given)
    builders = {"FAISS flat": BY_HAND[metric]}
    if metric in ("cityblock", "cosine"):
        builders["scikit-learn"] = lambda X: scikit_learn(X, metric=metric, n_jobs=-1)
    if features < 10 and (p := {"cityblock": 1, "chebyshev": np.inf, "minkowski": 3}.get(metric)):
        builders["SciPy"] = lambda X: scipy_tree(X, p)
    compare_search(
        X, Q, 10, builders, lambda A, B: cdist(A, B, metric, **fitted), metric=metric, **given
    )


def test_search_haversine(compare_search, rng):
    X, Q = (A * [1.5, 3] for A in drawn(rng, "uniform", 100_000, 5000, 2, "float64"))

    def on_sphere(A):
        north, east = A.T
        return np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]

    def chords(X):
        search = search_peers.pykdtree(on_sphere(X))
        return lambda Q, k: search(on_sphere(Q), k)

    def balls(X):
        tree = BallTree(X, metric="haversine")
        return lambda Q, k: tree.query(Q, k)[1]

    builders = {"scikit-learn": balls, "pykdtree on unit vectors": chords}
    compare_search(X, Q, 10, builders, haversine_distances, metric="haversine")


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_search_in_feature_space(compare_search, rng, kernel):
    X, Q = drawn(rng, "gaussian", 10_000, 500, 20, "float64")

    def distances(A, B):
        if kernel == "rbf":
            return 2 - 2 * rbf_kernel(A, B)
        own = [((C * C).sum(axis=1) / 20 + 1) ** 3 for C in (A, B)]
        products = A @ B.T / 20 + 1
        return own[0][:, None] + own[1] - 2 * products * products * products

    def by_matrix(X):
        def search(Q, k):
            matrix = distances(Q, X)
            near = np.argpartition(matrix, k)[:, :k]
            return np.take_along_axis(near, np.take_along_axis(matrix, near, 1).argsort(), 1)

        return search

    compare_search(X, Q, 10, {"NumPy": by_matrix}, distances, metric="kernel", kernel=kernel)


@pytest.mark.parametrize("features", [3, 32])
def test_search_within_a_radius(compare, rng, threads, features):
    X, Q = drawn(rng, "gaussian", 50_000, 2000, features)
    radius = float(np.median(patrec.NeighborIndex(X).query(Q, 30)[0][:, -1]))

    def by_faiss():
        index = faiss.IndexFlatL2(features)
        index.add(X)
        return len(index.range_search(Q, radius**2)[2])

    peers = {
        "FAISS flat": by_faiss,
        "scikit-learn": lambda: sum(
            map(len, NearestNeighbors(n_jobs=threads).fit(X).radius_neighbors(Q, radius)[1])
        ),
    }
    if features == 3:
        peers["SciPy"] = lambda: sum(
            map(len, KDTree(X, balanced_tree=False).query_ball_point(Q, radius, workers=threads))
        )

    def same_count(ours, theirs):
        assert ours == pytest.approx(theirs, rel=1e-3)

    compare(
        lambda: len(patrec.NeighborIndex(X).query_radius(Q, radius)[1]), peers, check=same_count
    )


@pytest.mark.parametrize("features", [3, 32])
def test_search_leaving_one_out(compare, rng, features):
    X, _ = drawn(rng, "gaussian", 10_000 if features > 3 else 100_000, 0, features)
    compare(
        lambda: patrec.NeighborIndex(X).query(None, 10)[1],
        {name: lambda build=build: build(X)(X, 11)[:, 1:] for name, build in contenders(X).items()},
        check=no_worse_than(X, X, cdist),
    )


def test_search_while_adding(compare, rng):
    X, Q = drawn(rng, "gaussian", 50_000, 200, 48)

    def grow(index, search):
        for chunk in np.split(X, 50):
            index.add(chunk)
            found = search(Q, 10)[1]
        return found

    compare(
        lambda: grow(index := patrec.NeighborIndex(X[:0]), index.query),
        {"FAISS flat": lambda: grow(index := faiss.IndexFlatL2(48), index.search)},
        check=no_worse_than(X, Q, cdist),
    )
