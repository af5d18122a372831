import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from patrec import GaussianBayesClassifier as Gaussian

FORMS = ["full", "shared", "diagonal", "spherical"]
UNITLESS = FORMS[:3]


def blobs(count=300, features=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    X = rng.normal(size=(count, features)) * rng.uniform(0.5, 2, (classes, features))[y]
    mixing = np.eye(features) + rng.normal(size=(features, features)) / (4 * features**0.5)
    return (X + rng.normal(size=(classes, features))[y]) @ mixing, y


def by_the_book(X, y, form, shrinkage=0.0):
    groups = [X[y == label] for label in np.unique(y)]
    shares = np.bincount(y) / len(y)
    own = np.array([np.atleast_2d(np.cov(group.T, bias=True)) for group in groups])
    eye = np.eye(X.shape[1])
    if form == "shared":
        own[:] = np.average(own, axis=0, weights=shares)
    elif form == "diagonal":
        own *= eye
    elif form == "spherical":
        own = np.array([eye * each.trace() / len(eye) for each in own])
    own = (1 - shrinkage) * own + shrinkage * eye * np.average(own, axis=0, weights=shares)
    logs = [multivariate_normal(g.mean(0), c).logpdf(X) for g, c in zip(groups, own, strict=True)]
    return softmax(np.transpose(logs) + np.log(shares), axis=1)


@parametrize_with_checks([Gaussian(form) for form in FORMS])
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(31, 1, 2), (97, 7, 3), (700, 13, 7), (1500, 33, 13)])
@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_posteriors_are_those_of_the_textbook(form, shape, shrinkage, threads):
    X, y = blobs(*shape)
    model = Gaussian(form, shrinkage=shrinkage, n_jobs=threads).fit(X, y)
    expected = by_the_book(X, y, form, shrinkage)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), expected, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), expected.argmax(axis=1))


def test_agrees_with_scikit_learn():
    X, y = load_wine(return_X_y=True)
    for form, peer in [
        ("shared", LinearDiscriminantAnalysis(solver="lsqr")),
        ("diagonal", GaussianNB(var_smoothing=0)),
    ]:
        expected = peer.fit(X, y).predict_proba(X)
        np.testing.assert_allclose(Gaussian(form).fit(X, y).predict_proba(X), expected, atol=1e-8)


@pytest.mark.parametrize(("form", "errors"), [("shared", [167, 257]), ("full", [6, 244])])
def test_published_errors_on_vowel(shared_data, form, errors):
    data = np.load(shared_data / "vowel.npz")
    model = Gaussian(form).fit(data["X_train"], data["y_train"])
    parts = ("train", "test")
    assert [(model.predict(data[f"X_{p}"]) != data[f"y_{p}"]).sum() for p in parts] == errors


@pytest.mark.parametrize("form", UNITLESS)
def test_singular_digits_fit_in_any_units(shared_data, form):
    data = np.load(shared_data / "optdigits.npz")
    X, y, queries = data["X_train"], data["y_train"], data["X_test"]
    units = 10.0 ** np.random.default_rng(0).integers(-9, 9, 64)
    predicted = Gaussian(form).fit(X, y).predict(queries)
    assert np.mean(predicted == data["y_test"]) > (0.8 if form == "diagonal" else 0.93)
    np.testing.assert_array_equal(
        Gaussian(form).fit(X * units, y).predict(queries * units), predicted
    )


@pytest.mark.parametrize("form", UNITLESS)
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_units_and_offsets_change_nothing(form, load, shrinkage):
    X, y = load(return_X_y=True)
    expected = Gaussian(form, shrinkage=shrinkage).fit(X, y).predict_proba(X)
    assert np.mean(expected.argmax(axis=1) == y) > 0.93
    for other in (X / 100, X * np.logspace(-40, 40, X.shape[1]), X + 1e6 * X.std(axis=0)):
        model = Gaussian(form, shrinkage=shrinkage).fit(other, y)
        np.testing.assert_allclose(model.predict_proba(other), expected, atol=1e-6)


@pytest.mark.parametrize("form", UNITLESS)
@pytest.mark.parametrize("classes", [2, 40])
def test_a_column_constant_within_each_class_decides(form, classes):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % classes
    train, test = (np.c_[rng.normal(size=(2000, 4)), 0.1 * y + 7] for _ in range(2))
    assert Gaussian(form).fit(train, y).score(test, y) == 1


@pytest.mark.parametrize("form", ["full", "shared"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_redundant_and_constant_columns_change_nothing(form, dtype):
    X, y = blobs()
    wider = np.c_[X, X[:, 0] - 3 * X[:, 1], np.full(len(X), 0.1)].astype(dtype)
    expected = Gaussian(form).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        Gaussian(form).fit(wider, y).predict_proba(wider), expected, atol=1e-4
    )


@pytest.mark.parametrize("form", FORMS)
def test_degenerate_classes(form):
    X = np.random.default_rng(0).normal(size=(6, 20))
    for y in (np.arange(6), np.arange(6) // 2, np.zeros(6, int)):
        assert Gaussian(form).fit(X, y).score(X, y) == 1
    same = Gaussian(form).fit(np.ones((4, 2)), [0, 1, 1, 1])
    np.testing.assert_allclose(same.predict_proba([[5, 5]]), [[0.25, 0.75]])


@pytest.mark.parametrize("form", FORMS)
def test_a_far_class_does_not_blur_near_ones(form):
    X, y = blobs(features=2)
    near = Gaussian(form).fit(X + 1e3 * (y == 2)[:, None], y).predict_proba(X[y < 2])
    far = Gaussian(form).fit(X + 1e9 * (y == 2)[:, None], y).predict_proba(X[y < 2])
    np.testing.assert_allclose(far, near, atol=1e-5)


def test_known_classes_give_the_textbook_boundary():
    model = Gaussian.from_parameters([[3, 6], [3, -2]], [np.diag([0.5, 2]), 2 * np.eye(2)])
    x1 = np.linspace(-5, 10, 16)
    boundary = np.c_[x1, 3.514213 - 1.125 * x1 + 0.1875 * x1**2]
    np.testing.assert_allclose(model.log_likelihood_ratio(boundary), 0, atol=1e-5)
    assert model.predict([[3, 6], [3, -2]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="known parameters"):
        model.partial_fit([[0, 0]], [0])


def test_priors_move_the_decision_and_not_the_likelihood_ratio():
    model = Gaussian.from_parameters(
        [[-1], [1]], [[1]], [0.8, 0.2], covariance="shared", classes=["no", "yes"]
    )
    x = np.array([[0.0], [0.5], [2.0]])
    np.testing.assert_allclose(model.log_likelihood_ratio(x), 2 * x[:, 0], atol=1e-14)
    np.testing.assert_allclose(model.decision_function(x), 2 * x[:, 0] - np.log(4))
    assert model.predict(x).tolist() == ["no", "no", "yes"]
    assert set(Gaussian(priors=[0, 0.5, 0.5]).fit(*blobs()).predict(blobs()[0])) == {1, 2}


@pytest.mark.parametrize(
    ("covariances", "message"),
    [
        ([np.eye(2)], "shape"),
        ([np.eye(2), np.ones((2, 2))], "singular"),
        ([-np.eye(2)] * 2, "indef"),
    ],
)
def test_bad_known_covariances(covariances, message):
    with pytest.raises(ValueError, match=message):
        Gaussian.from_parameters(np.eye(2), covariances)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gap", [0, 1e5])
def test_hyperplanes(classes, gap):
    X, y = blobs(classes=classes)
    X[:, 0] += gap * y
    model = Gaussian("shared").fit(X, y)
    planes, scores = X @ model.coef_.T + model.intercept_, model.decision_function(X)
    if classes > 2:
        planes, scores = np.diff(planes), np.diff(scores)
    np.testing.assert_allclose(planes.squeeze(), scores, rtol=1e-8, atol=1e-9)
    assert not hasattr(Gaussian().fit(X, y), "coef_")


@pytest.mark.parametrize("form", FORMS)
def test_partial_fit_equals_fit(form):
    X, y = blobs()
    X, y, weights = X[y.argsort()] + 1e6, np.sort(y), np.linspace(0, 2, len(y))
    model = Gaussian(form)
    for rows in np.split(np.arange(len(y)), [2, 3, 150, 210]):
        model.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
        assert set(model.predict(X)) <= set(y[: rows[-1] + 1])
    whole = Gaussian(form).fit(X, y, weights)
    np.testing.assert_allclose(model.covariance_, whole.covariance_, atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_threads_and_layout_change_no_bit(form):
    X, y = blobs(40_000)
    X = np.round(10 * X)
    expected = Gaussian(form, n_jobs=1).fit(X, y).decision_function(X)
    for same in (X, np.asfortranarray(X), X.astype(np.int16), X.astype(">f4")):
        model = Gaussian(form, n_jobs=3).fit(same, y)
        np.testing.assert_array_equal(model.decision_function(same), expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_are_named_and_lose_nothing(form, value):
    X, y = blobs()
    model = Gaussian(form).fit(X, y)
    before, bad = model.predict_proba(X), X.copy()
    bad[123, 2] = value
    for call in (model.predict, lambda X: model.fit(X, y), lambda X: model.partial_fit(X, y)):
        with pytest.raises(ValueError, match="row 123"):
            call(bad)
    np.testing.assert_array_equal(model.predict_proba(X), before)
