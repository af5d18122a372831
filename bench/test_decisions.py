"""Look-up, costs and tests, fit and predict together, beside NumPy, pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import FixedThresholdClassifier, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_array, check_X_y

import patrec

full = pytest.mark.full
equal = np.testing.assert_array_equal
SIZES = [10, 200_000, pytest.param(2_000_000, marks=full)]


def differ_at_most(share):
    def check(ours, theirs):
        assert np.mean(ours != theirs) <= share

    return check


def by_bincount(X, y, levels):
    X, y = check_X_y(X, y)
    classes, labels = np.unique(y, return_inverse=True)
    shape = [levels] * X.shape[1]
    cells = np.ravel_multi_index([*X.T, labels], [*shape, len(classes)])
    counts = np.bincount(cells, minlength=np.prod(shape) * len(classes))
    table = counts.reshape(-1, len(classes)).argmax(axis=1)
    return classes[table[np.ravel_multi_index(check_array(X).T, shape)]]


def by_groupby(frame, y):
    counts = (
        frame.assign(label=y)
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
    )
    table = counts.reset_index().drop_duplicates(list(frame.columns))
    return frame.merge(table, how="left", on=list(frame.columns))["label"].to_numpy()


@pytest.mark.parametrize("rows", SIZES)
def test_lookup_small_integers(compare, rng, rows):
    X, y = rng.integers(4, size=(rows, 6), dtype=np.uint8), rng.integers(3, size=rows)
    compare(
        lambda: patrec.LookupClassifier().fit(X, y).predict(X),
        {"NumPy": lambda: by_bincount(X, y, 4)},
        check=equal,
    )


@pytest.mark.parametrize("rows", SIZES)
def test_lookup_bins(compare, rng, rows):
    X, y, edges = rng.normal(size=(rows, 3)), rng.integers(3, size=rows), np.linspace(-2, 2, 15)
    compare(
        lambda: patrec.LookupClassifier([edges] * 3).fit(X, y).predict(X),
        {"NumPy": lambda: by_bincount(np.searchsorted(edges, X, "right"), y, 16)},
        check=equal,
    )


@pytest.mark.parametrize(
    "rows", [pytest.param(10, marks=full), 100_000, pytest.param(1_000_000, marks=full)]
)
@pytest.mark.parametrize("kind", ["sparse", "text"])
def test_lookup_frames(compare, rng, kind, rows):
    values = rng.integers(10**9, size=30) if kind == "sparse" else [f"word {i}" for i in range(30)]
    frame = pd.DataFrame(rng.choice(values, (rows, 4)), columns=list("abcd"))
    y = rng.integers(3, size=rows)
    compare(
        lambda: patrec.LookupClassifier().fit(frame, y).predict(frame),
        {"pandas": lambda: by_groupby(frame, y)},
        check=equal,
    )


@pytest.mark.parametrize("bits", [pytest.param(4, marks=full), 18])
def test_lookup_from_function(compare, rng, bits):
    Q = rng.integers(2, size=(2**bits, bits), dtype=np.uint8)

    def rule(X):
        return X[:, 0] ^ X[:, -1]

    def plain():
        classes, table = np.unique(
            rule(np.indices([2] * bits).reshape(bits, -1).T), return_inverse=True
        )
        return classes[table[np.ravel_multi_index(check_array(Q).T, [2] * bits)]]

    compare(
        lambda: patrec.LookupClassifier.from_function(rule, [2] * bits).predict(Q),
        {"NumPy": plain},
        check=equal,
    )


def two_classes(rng, rows):
    y = rng.permutation(rows) % 2
    return rng.normal(size=(rows, 8)) + 2 * y[:, None], y


@pytest.mark.parametrize("rows", [10, 100_000, pytest.param(1_000_000, marks=full)])
def test_minimum_cost(compare, rng, rows):
    X, y = two_classes(rng, rows)
    model = patrec.MinimumCostClassifier(GaussianNB(), [[0, 1], [9, 0]])
    compare(
        lambda: model.fit(X, y).predict(X),
        {
            "scikit-learn": lambda: (
                FixedThresholdClassifier(GaussianNB(), threshold=0.1).fit(X, y).predict(X)
            )
        },
        check=equal,
        limit=("the estimator", lambda: GaussianNB().fit(X, y).predict_proba(X)),
    )


@pytest.mark.parametrize("rows", [200, 100_000, pytest.param(1_000_000, marks=full)])
def test_neyman_pearson(compare, rng, rows):
    X, y = two_classes(rng, rows)
    count = max(59, rows // 4)

    def log_odds(fitted, points):
        return np.diff(fitted.predict_log_proba(points))[:, 0]

    def plain():
        rest, held = train_test_split(X[y == 0], test_size=count)
        labels = np.arange(rows - count) >= len(rest)
        fitted = GaussianNB().fit(np.vstack([rest, X[y == 1]]), labels)
        threshold = np.sort(log_odds(fitted, held))[int(stats.binom.isf(0.05, count, 0.95))]
        return log_odds(fitted, X) > threshold

    def bare():
        fitted = GaussianNB().fit(X[count:], y[count:])
        return log_odds(fitted, X[:count]), log_odds(fitted, X)

    compare(
        lambda: patrec.NeymanPearsonClassifier(GaussianNB()).fit(X, y).predict(X),
        {"scikit-learn and SciPy": plain},
        check=differ_at_most(0.1),
        limit=("the estimator", bare),
    )


@pytest.mark.parametrize(
    "shape",
    [
        (200, 4),
        (50_000, 16),
        pytest.param((500_000, 16), marks=full),
        pytest.param((20_000, 300), marks=full),
    ],
    ids=str,
)
def test_single_hypothesis_mahalanobis(compare, rng, shape):
    X, Q = rng.standard_t(5, (2, *shape))

    def plain():
        fitted = EmpiricalCovariance().fit(X)
        return np.where(fitted.mahalanobis(Q) > np.quantile(fitted.mahalanobis(X), 0.95), -1, 1)

    def by_whitening():
        mean = check_array(X).mean(axis=0)
        whitening = np.linalg.cholesky(np.linalg.inv(np.cov(X.T)))
        null, new = (
            np.einsum("ij,ij->i", *[(Z - mean) @ whitening] * 2) for Z in (X, check_array(Q))
        )
        return np.where(new > np.quantile(null, 0.95), -1, 1)

    compare(
        lambda: patrec.SingleHypothesisTest().fit(X).predict(Q),
        {"NumPy": by_whitening} | ({"scikit-learn": plain} if shape[1] < 100 else {}),
        check=differ_at_most(0.04),
    )


@pytest.mark.parametrize(
    "shape", [(200, 4), (5000, 16), pytest.param((200_000, 3), marks=full)], ids=str
)
def test_single_hypothesis_neighbors(compare, rng, threads, shape):
    X, Q = rng.standard_t(5, (2, *shape))

    def plain():
        fitted = NearestNeighbors(n_jobs=threads if len(X) > 1000 else 1).fit(X)
        critical = np.sort(fitted.kneighbors()[0][:, -1])[-int(0.05 * (len(X) + 1))]
        return np.where(fitted.kneighbors(Q)[0][:, -1] > critical, -1, 1)

    compare(
        lambda: patrec.SingleHypothesisTest(method="neighbors").fit(X).predict(Q),
        {"scikit-learn": plain},
        check=equal,
    )
