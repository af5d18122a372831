import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

from patrec import LookupClassifier, NeymanPearsonClassifier
from patrec.bayes import BayesRule

RULE = BayesRule([stats.norm(-0.5), stats.norm(0.5)])  # Its score is x itself.


@parametrize_with_checks([NeymanPearsonClassifier(LogisticRegression(), 0.3, 0.3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_at_the_defaults_checks_fail_only_for_want_of_null_samples():
    model = NeymanPearsonClassifier(LogisticRegression())
    results = check_estimator(model, on_fail=None, on_skip=None)
    errors = [result["exception"] for result in results if result["status"] == "failed"]
    assert len(errors) < len(results)
    assert all("needs at least 59" in f"{error} {error.__cause__}" for error in errors)


def calibrated(nulls, **params):
    return NeymanPearsonClassifier(RULE, **params).fit(nulls[:, None], np.zeros(len(nulls), int))


def test_of_100_null_scores_the_threshold_is_the_99th():
    model = calibrated(np.random.default_rng(0).permutation(100) + 1.0)
    assert (model.rank_, model.n_held_out_, model.threshold_) == (99, 100, pytest.approx(99))
    assert model.predict([[99], [99.001]]).tolist() == [0, 1]


def test_under_59_no_threshold_will_do():
    assert calibrated(np.arange(59.0)).rank_ == 59
    with pytest.raises(ValueError, match=r"at least 59 held-out .* y has 58"):
        calibrated(np.arange(58.0))
    X, y = np.arange(70.0)[:, None], np.arange(70) >= 60
    assert NeymanPearsonClassifier(LogisticRegression()).fit(X, y).n_held_out_ == 59
    with pytest.raises(ValueError, match=r"at least 59 held-out .* 1 more to train on"):
        NeymanPearsonClassifier(LogisticRegression()).fit(X[1:], y[1:])


def test_the_guarantee_holds_where_the_plain_quantile_fails():
    samples = np.random.default_rng(0).normal(size=(1500, 100))
    limit = stats.norm.isf(0.05)
    assert np.mean([calibrated(nulls).threshold_ < limit for nulls in samples]) < 0.05
    plain = np.quantile(samples, 0.95, axis=1, method="inverted_cdf")
    assert np.mean(plain < limit) == pytest.approx(0.62, abs=0.03)


def test_the_guarantee_holds_for_an_overfitted_estimator_with_tied_scores():
    rng, inputs = np.random.default_rng(0), np.arange(150)[:, None]
    alarms = []
    for _ in range(300):
        X = np.r_[rng.integers(100, size=300), rng.integers(70, 150, 300)][:, None]
        model = NeymanPearsonClassifier(LookupClassifier(), 0.2, 0.1).fit(X, np.arange(600) >= 300)
        alarms.append(model.predict(inputs))
    assert np.mean(np.mean(alarms, axis=0)[100:]) > 0.8
    assert np.mean(np.array(alarms)[:, :100].mean(axis=1) > 0.2) < 0.1


def test_frames_text_labels_frozen_estimators_and_precomputed_kernels():
    rng = np.random.default_rng(0)
    y = pd.Series(rng.choice(["clear", "threat"], 400), index=rng.permutation(400))
    X = pd.DataFrame({"signal": rng.normal(5 * (y == "threat"))}, index=y.index)
    model = NeymanPearsonClassifier(LogisticRegression()).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.feature_names_in_.tolist() == ["signal"]
    frozen = NeymanPearsonClassifier(FrozenEstimator(model.estimator_)).fit(X, y)
    assert frozen.n_held_out_ == (y == "clear").sum()
    kernel = X.to_numpy() @ X.to_numpy().T
    precomputed = NeymanPearsonClassifier(SVC(kernel="precomputed")).fit(kernel, y)
    np.testing.assert_array_equal(precomputed.predict(kernel), model.predict(X))


@pytest.mark.parametrize("name", ["alpha", "delta", "holdout"])
def test_bad_probabilities(name):
    with pytest.raises(ValueError, match=name):
        calibrated(np.arange(99.0), **{name: 1})
