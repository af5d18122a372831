import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from patrec import KNeighborsClassifier, KNeighborsClassifierCV

_rng = np.random.default_rng(0)
X = np.round(_rng.normal(size=(90, 3)), 1)
X[80:] = X[:10]
Y = (X[:, 0] + _rng.normal(size=90)).round().clip(-2, 2)
METRICS = ["euclidean", ("minkowski", {"p": 3})]


@parametrize_with_checks([KNeighborsClassifierCV()])
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("tie_break", ["lowest", "nearest"])
@pytest.mark.parametrize(
    "groups",
    [None, np.arange(90) % 30, np.minimum(np.arange(90) // 4, 10).astype(str)],
    ids=["points", "small groups", "one large group"],
)
def test_scores_are_those_of_refitting(weights, tie_break, groups, threads):
    shared = {"weights": weights, "tie_break": tie_break}
    search = KNeighborsClassifierCV([6, 1, 4, 500], metrics=METRICS, n_jobs=threads, **shared)
    search.fit(X, Y, groups)
    folds, right = np.arange(90) if groups is None else groups, np.zeros((2, 3))
    for row, p in enumerate([2, 3]):
        for fold in np.unique(folds):
            out = folds == fold
            model = KNeighborsClassifier(p=p, n_jobs=1, **shared).fit(X[~out], Y[~out])
            for column, model.n_neighbors in enumerate([1, 4, 6]):
                right[row, column] += (model.predict(X[out]) == Y[out]).sum()
    assert search.tried_neighbors_.tolist() == [1, 4, 6]
    np.testing.assert_array_equal(search.cv_scores_, right / 90)
    row, column = np.unravel_index(right.argmax(), right.shape)
    assert (search.metric_, search.n_neighbors_) == (
        ["euclidean", "minkowski"][row],
        [1, 4, 6][column],
    )
    assert search.best_score_ == right.max() / 90
    winner = KNeighborsClassifier(**search.best_params_, **shared).fit(X, Y)
    np.testing.assert_array_equal(search.predict_proba(X + 0.3), winner.predict_proba(X + 0.3))


def test_leaving_a_speaker_out_predicts_the_test_score_on_vowel(shared_data):
    data = np.load(shared_data / "vowel.npz")
    X, y = data["X_train"], data["y_train"]
    by_point = KNeighborsClassifierCV().fit(X, y)
    by_speaker = KNeighborsClassifierCV().fit(X, y, data["speaker_train"])
    assert by_point.best_params_ == {"n_neighbors": 1, "metric": "euclidean"}
    tested = by_point.score(data["X_test"], data["y_test"])
    scores = by_point.best_score_, by_speaker.cv_scores_[0, 0], tested
    assert [round(100 * score) for score in scores] == [99, 55, 56]


@pytest.mark.parametrize(
    ("params", "groups", "message"),
    [
        ({"n_neighbors": [0, 1]}, None, "n_neighbors"),
        ({"n_neighbors": [90]}, None, "n_neighbors"),
        ({"metrics": []}, None, "metrics"),
        ({"weights": np.exp}, None, "weights"),
        ({}, np.zeros(90), "leaves 0"),
        ({}, np.arange(9), "groups"),
        ({}, np.where(Y > 0, np.nan, Y), "missing"),
    ],
)
def test_bad_input(params, groups, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifierCV(**params).fit(X, Y, groups)
