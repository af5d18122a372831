import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree

from patrec.bayes import cover_hart_bounds, discrete_error


def test_discrete_error_by_hand():
    pmfs = [[0.5, 0.3, 0.2], [0.1, 0.3, 0.6]]
    assert discrete_error(pmfs) == pytest.approx(0.3)
    assert discrete_error(pmfs, [0.9, 0.1]) == pytest.approx(0.1)
    assert discrete_error([[1, 1e-200], [0, 1]]) == 0.5e-200


def test_discrete_error_of_many_classes_on_a_grid(threads):
    rng = np.random.default_rng(0)
    pmfs, priors = rng.dirichlet(np.ones(6000), 4), rng.dirichlet(np.ones(4))
    error = discrete_error(pmfs.reshape(4, 60, 100), priors, threads=threads)
    assert error == pytest.approx(1 - (pmfs * priors[:, None]).max(axis=0).sum(), rel=1e-12)


@pytest.mark.parametrize(
    ("pmfs", "priors", "message"),
    [
        ([0.5, 0.5], None, "classes, inputs"),
        ([[0.5, 0.5], [0.5, 0.6]], None, r"pmfs\[1\] must sum to 1"),
        ([[0.5, 0.5], [0.5, np.nan]], None, "pmfs"),
        ([[0.5, 0.5], [1.5, -0.5]], None, "-0.5"),
        ([[0.5, 0.5], [0.5, 0.5]], [1, 1], "priors must sum to 1"),
    ],
)
def test_bad_distributions(pmfs, priors, message):
    with pytest.raises(ValueError, match=message):
        discrete_error(pmfs, priors)


@pytest.mark.parametrize("classes", [2, 3, 10])
@pytest.mark.parametrize("bayes", [0, 1e-20, 0.1, 0.4])
def test_cover_hart_inverts_the_inequality(classes, bayes):
    neighbor = bayes * (2 - bayes * classes / (classes - 1))
    assert cover_hart_bounds(neighbor, classes) == pytest.approx((bayes, neighbor), rel=1e-9, abs=0)


def test_cover_hart_holds_in_simulation():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    X = rng.normal(2 * y - 1)[:, None]
    low, high = cover_hart_bounds(np.mean(y[KDTree(X).query(X, 2)[1][:, 1]] != y))
    assert low < stats.norm.sf(1) < high


def test_cover_hart_at_and_past_guessing():
    assert cover_hart_bounds(0.5) == cover_hart_bounds(0.6) == (0.5, 0.5)
    with pytest.raises(ValueError, match="from 0 to 1"):
        cover_hart_bounds(12)
