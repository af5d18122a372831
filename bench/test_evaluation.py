"""Intervals, selection and accuracy, beside SciPy, scikit-learn and plain NumPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from patrec import evaluation

full = pytest.mark.full
close = np.testing.assert_allclose


def beta_interval(correct, n, risk=0.05):
    wrong = n - correct
    return stats.beta.ppf(risk / 2, correct, wrong + 1), stats.beta.isf(
        risk / 2, correct + 1, wrong
    )


@pytest.mark.parametrize("counts", [None, 10_000])
def test_accuracy_interval(compare, rng, counts):
    correct = rng.binomial(2000, 0.9, counts)
    peers = {"scipy.stats.beta": lambda: beta_interval(correct, 2000)}
    compare(lambda: evaluation.accuracy_interval(correct, 2000), peers, check=close)


@pytest.mark.parametrize("epsilon", [0.1, pytest.param(0.02, marks=full)])
def test_required_test_size(compare, epsilon):
    def by_bisection():
        low, high = 1, int(np.log(40) / (2 * epsilon**2))
        while low < high:
            n = (low + high) // 2
            counts = np.arange(n // 2, n + 1)
            enough = stats.binom.sf(counts - 1, n, counts / n - epsilon).max() <= 0.025
            low, high = (low, n) if enough else (n + 1, high)
        return low

    compare(
        lambda: evaluation.required_test_size(epsilon, method="clopper-pearson"),
        {"SciPy": by_bisection},
        check=np.testing.assert_equal,
    )


@pytest.mark.parametrize("rows", [10, 100_000, pytest.param(1_000_000, marks=full)])
def test_select_classifier(compare, rng, rows):
    y = rng.integers(5, size=rows)
    guesses = np.where(rng.random((8, rows)) < 0.7, y, 0)
    candidates = [lambda X, guess=guess: guess for guess in guesses]

    def plain():
        best = max(accuracy_score(y, predict(None), normalize=False) for predict in candidates)
        return beta_interval(best, rows, 0.05 / 8)[0], np.bincount(y).max() / rows

    compare(
        lambda: evaluation.select_classifier(candidates, None, y),
        {"scikit-learn and SciPy": plain},
        check=lambda ours, theirs: close((ours.interval[0], ours.baseline), theirs),
    )


@pytest.mark.parametrize("bits", [4, 16, pytest.param(20, marks=full)])
def test_exhaustive_accuracy(compare, bits):
    def guess(X):
        return X[:, 0] | X[:, 1]

    def truth(X):
        return X[:, 0] ^ X[:, -1]

    def plain():
        X = np.indices([2] * bits).reshape(bits, -1).T
        return accuracy_score(truth(X), guess(X))

    peers = {"NumPy and scikit-learn": plain}
    compare(lambda: evaluation.exhaustive_accuracy(guess, truth, [2] * bits), peers, check=close)


@pytest.mark.parametrize("rows", [40, pytest.param(100_000, marks=full)])
def test_repeated_holdout(compare, rng, rows):
    y = rng.permutation(rows) % 2
    X, cut = rng.normal(size=(rows, 8)) + 5 * y[:, None], rows // 4
    splits = ShuffleSplit(10, test_size=0.25)
    compare(
        lambda: evaluation.repeated_holdout(GaussianNB(), X, y).mean,
        {"scikit-learn": lambda: cross_val_score(GaussianNB(), X, y, cv=splits).mean()},
        check=lambda ours, theirs: close(ours, theirs, atol=0.02),
        limit=(
            "the fits and predictions",
            lambda: [GaussianNB().fit(X[cut:], y[cut:]).predict(X[:cut]) for _ in range(10)],
        ),
    )
