"""Changing the import line from sklearn.neighbors changes no answer."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.ensemble import BaggingClassifier
from sklearn.manifold import Isomap
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import patrec

NAMES = [
    "NearestNeighbors",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "RadiusNeighborsClassifier",
    "KNeighborsTransformer",
]
_rng = np.random.default_rng(0)
X, Q = _rng.normal(size=(200, 4)), _rng.normal(size=(60, 4))
LABELS, VALUES = _rng.integers(0, 4, (200, 3)), _rng.normal(size=(200, 3))


def both(name, *data, **params):
    return [getattr(home, name)(**params).fit(*data) for home in (patrec, neighbors)]


def assert_same(models, method, *args, **kwargs):
    ours, theirs = (getattr(model, method)(*args, **kwargs) for model in models)
    assert type(ours) is type(theirs)
    if not isinstance(ours, list | tuple):
        ours, theirs = [ours], [theirs]
    for a, b in zip(ours, theirs, strict=True):
        assert a.shape == b.shape and (a.dtype == b.dtype or b.dtype == np.int32)
        if sparse.issparse(a):
            a, b = a.toarray(), b.toarray()
        elif a.dtype == object:
            assert list(map(len, a)) == list(map(len, b))
            a, b = np.concatenate(a), np.concatenate(b)
        np.testing.assert_allclose(a, b, atol=1e-7)


@parametrize_with_checks(
    [getattr(patrec, name)() for name in NAMES]
    + [
        patrec.KNeighborsClassifier(weights="distance", priors="uniform", tie_break="nearest"),
        patrec.KNeighborsRegressor(metric="precomputed"),
    ]
)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_method_and_attribute_exists(name):
    ours, theirs = models = both(name, X, LABELS[:, 0])
    assert {member for member in dir(theirs) if member[0] != "_"} <= set(dir(ours))
    for method in ("__init__", "kneighbors", "kneighbors_graph", "radius_neighbors", "predict"):
        if hasattr(theirs, method):
            mine, known = (inspect.signature(getattr(m, method)).parameters for m in models)
            for position, (key, parameter) in enumerate(known.items()):
                assert (mine[key].default, mine[key].kind) == (parameter.default, parameter.kind)
                assert parameter.kind == parameter.KEYWORD_ONLY or list(mine)[position] == key
    check_dataframe_column_names_consistency(name, getattr(patrec, name)())


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"p": 1},
        {"p": np.inf},
        {"p": 3, "metric_params": {"w": np.array([1, 2, 0.5, 4])}},
        {"p": None, "metric_params": {"p": 1.5}},
        {"metric": "cosine"},
        {"metric": "canberra"},
        {"metric": "seuclidean", "metric_params": {"V": X.var(axis=0)}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(np.cov(X.T))}},
        {"metric": lambda u, v, w: w * np.abs(u - v).sum(), "metric_params": {"w": 0.5}},
    ],
)
@pytest.mark.parametrize("queries", [Q, None], ids=["queries", "leave-one-out"])
def test_queries(params, queries):
    models = both("NearestNeighbors", X[:80], **params)
    assert models[0].effective_metric_ == models[1].effective_metric_
    assert models[0].effective_metric_params_.keys() == models[1].effective_metric_params_.keys()
    assert_same(models, "kneighbors", queries)
    assert_same(models, "kneighbors", queries, 2, False)
    assert_same(models, "radius_neighbors", queries, 1.2, sort_results=True)
    for mode in ("connectivity", "distance"):
        assert_same(models, "kneighbors_graph", queries, mode=mode)
        assert_same(models, "radius_neighbors_graph", queries, mode=mode)


def test_missing_values_bits_and_metric_objects():
    gappy = np.where(X > 1.5, np.nan, X)
    assert_same(
        both("NearestNeighbors", gappy, metric="nan_euclidean"), "kneighbors", gappy[:9] + 0.1
    )
    ours, theirs = both("NearestNeighbors", X > 0, metric="jaccard")
    np.testing.assert_allclose(ours.kneighbors(Q > 0, 50)[0], theirs.kneighbors(Q > 0, 50)[0])
    metric = DistanceMetric.get_metric("chebyshev")
    assert_same(both("KNeighborsRegressor", X, VALUES, metric=metric), "predict", Q)


@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: 1 / (1 + d * d)])
@pytest.mark.parametrize("outputs", [0, slice(None)], ids=["one output", "three outputs"])
@pytest.mark.parametrize("queries", [Q, X[:30], None], ids=["new", "stored", "leave-one-out"])
def test_predictions(weights, outputs, queries):
    for models in (
        both("KNeighborsClassifier", X, LABELS[:, outputs], weights=weights, n_neighbors=6),
        both(
            "RadiusNeighborsClassifier",
            *(X, LABELS[:, outputs]),
            weights=weights,
            outlier_label="most_frequent",
        ),
    ):
        assert_same(models, "predict", queries)
        assert_same(models, "predict_proba", queries)
    for values in (VALUES[:, outputs], VALUES[:, :1].astype(np.float32), LABELS[:, outputs]):
        assert_same(both("KNeighborsRegressor", X, values, weights=weights), "predict", queries)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_transformer(mode):
    models = both("KNeighborsTransformer", X, mode=mode)
    assert_same(models, "transform", Q)
    assert_same(models, "fit_transform", X)
    assert list(models[0].get_feature_names_out()) == list(models[1].get_feature_names_out())
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert_same(models, "transform", Q)


@pytest.mark.parametrize("graph", [False, True])
def test_precomputed(graph):
    stored, asked = cdist(X, X), cdist(Q, X)
    if graph:
        transformer = patrec.KNeighborsTransformer(n_neighbors=20).fit(X)
        stored, asked = transformer.transform(X), transformer.transform(Q)
    models = both("NearestNeighbors", stored, metric="precomputed")
    for queries in (asked, None):
        assert_same(models, "kneighbors", queries)
        assert_same(models, "radius_neighbors", queries, sort_results=True)
    classifier = patrec.KNeighborsClassifier(metric="precomputed").fit(stored, LABELS[:, 0])
    expected = patrec.KNeighborsClassifier().fit(X, LABELS[:, 0]).predict(Q)
    np.testing.assert_array_equal(classifier.predict(asked.tocsc() if graph else asked), expected)
    with pytest.raises(ValueError, match="Negative"):
        classifier.predict(-asked)
    with pytest.raises(ValueError, match="square"):
        classifier.fit(asked, LABELS[:60, 0])
    with pytest.raises(ValueError, match="fewer than" if graph else "n_neighbors"):
        classifier.kneighbors(asked, 22 if graph else 201)


def test_inside_other_estimators():
    y, results = LABELS[:, 0], []
    for home in (patrec, neighbors):
        bagging = BaggingClassifier(home.KNeighborsClassifier(), random_state=0).fit(X, y)
        precomputed = home.KNeighborsClassifier(metric="precomputed")
        graph = home.KNeighborsTransformer(n_neighbors=10)
        embedding = make_pipeline(graph, Isomap(n_neighbors=9, metric="precomputed")).fit_transform(
            X
        )
        scores = cross_val_score(precomputed, cdist(X, X), y)
        results.append([bagging.predict_proba(Q), scores, np.abs(embedding)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


def test_fit_takes_a_fitted_estimator_or_a_tree():
    expected = patrec.NearestNeighbors().fit(X)
    for source in (expected, neighbors.KDTree(X)):
        assert_same([patrec.NearestNeighbors().fit(source), expected], "kneighbors", Q)


@pytest.mark.parametrize("metric", ["euclidean", "canberra", "precomputed"])
def test_editing_the_training_data_changes_no_answer(metric):
    points, values = cdist(X, X), VALUES.copy()
    model = patrec.KNeighborsRegressor(metric=metric).fit(points, values)
    before = model.predict(None)
    points[:], values[:] = 0, 0
    np.testing.assert_array_equal(model.predict(None), before)


def test_no_queries():
    frame = pd.DataFrame(X, columns=list("abcd"))
    for name in NAMES[1:4]:
        assert getattr(patrec, name)().fit(frame, LABELS).predict(frame[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 201},
        {"weights": "nearest"},
        {"weights": lambda d: d[:, 0]},
        {"weights": lambda d: 0 * d},
        {"algorithm": "fast"},
        {"metric": "straight"},
        {"metric_params": [1]},
        {"p": 0},
        {"n_jobs": 0},
        {"tie_break": "random"},
        {"priors": [0.5, 0.5]},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=rf"\b{next(iter(params))}\b"):
        patrec.KNeighborsClassifier(**params).fit(X, LABELS[:, 0]).predict(Q)


@pytest.mark.parametrize("name", NAMES[1:4])
def test_bad_points_are_named(name):
    model, bad = getattr(patrec, name)().fit(X, LABELS), X.copy()
    bad[17, 1] = np.nan
    for call in (model.predict, lambda points: model.fit(points, LABELS)):
        with pytest.raises(ValueError, match="X has NaN in row 17"):
            call(bad)
        with pytest.raises(ValueError, match="X is sparse"):
            call(sparse.csr_array(X))


def test_numba_is_not_loaded():
    code = (
        "import sys, patrec; patrec.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict([[2]]);"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
