import numpy as np
import pytest
from scipy import integrate, stats

from patrec.bayes import bhattacharyya_bound, chernoff_bound, gaussian_error

FUKUNAGA = (
    np.zeros(8),
    np.eye(8),
    [3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01],
    np.diag([8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73]),
)
KNOWN = [
    ((-1, 1, 1, 1), "0.158655254", "0.3032653", "0.3032653"),
    (([3, 6], np.diag([0.5, 2]), [3, -2], 2 * np.eye(2)), "0.002073162", "0.0081910", "0.0081899"),
    ((np.zeros(8), np.eye(8), np.zeros(8), 4 * np.eye(8)), "0.090013271", "0.2048", "0.1960370"),
    (FUKUNAGA, "0.018006", "0.0474265", "0.0456851"),
]
FUNCTIONS = [gaussian_error, bhattacharyya_bound, chernoff_bound]


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


def random_classes(rng, features):
    roots = rng.normal(size=(2, features, features + 2))
    means = rng.normal(size=(2, features))
    return means[0], roots[0] @ roots[0].T, means[1], roots[1] @ roots[1].T


def error_on_a_line(mean, variance, prior1):
    """N(0, 1) against N(mean, variance > 1): class 0 wins between the roots of a quadratic."""
    offset = np.log(prior1 / (1 - prior1)) - np.log(variance) / 2 - mean**2 / (2 * variance)
    roots = np.roots([(1 - 1 / variance) / 2, mean / variance, offset])
    if np.iscomplexobj(roots):
        return 1 - prior1
    left, right = np.sort(roots)
    wide = stats.norm(mean, np.sqrt(variance))
    inside = wide.cdf(right) - wide.cdf(left)
    return (1 - prior1) * (stats.norm.cdf(left) + stats.norm.sf(right)) + prior1 * inside


@pytest.mark.parametrize(("classes", "error", "bhattacharyya", "chernoff"), KNOWN)
def test_known_answers(classes, error, bhattacharyya, chernoff):
    ours = gaussian_error(*classes), bhattacharyya_bound(*classes), chernoff_bound(*classes)[0]
    for value, printed in zip(ours, [error, bhattacharyya, chernoff], strict=True):
        assert f"{value:.{len(printed) - 2}f}" == printed


@pytest.mark.parametrize("distance", [0, 1e-9, 1e-3, 0.5, 2, 10, 30, 74])
@pytest.mark.parametrize("features", [1, 7])
def test_equal_covariances_far_into_the_tail(distance, features):
    mean = np.full(features, distance / np.sqrt(features))
    assert gaussian_error(0 * mean, 1, mean, 1) == close(stats.norm.sf(distance / 2))


def test_any_two_gaussians_on_a_line():
    rng = np.random.default_rng(0)
    for _ in range(300):
        variance = 1 + 10 ** rng.uniform(-6, 6)
        mean = rng.choice([0, 1]) * 10 ** rng.uniform(-3, 1.5) * np.sqrt(variance)
        prior1 = rng.choice([0.5, 1e-6, 0.999, rng.random()])
        expected = error_on_a_line(mean, variance, prior1)
        assert gaussian_error(0, 1, mean, variance, prior1) == close(expected, 1e-8)
        assert gaussian_error(mean, variance, 0, 1, 1 - prior1) == close(expected, 1e-8)


@pytest.mark.parametrize(("features", "ratio"), [(2, 1.001), (3, 1e8), (50, 9), (300, 100)])
def test_concentric_classes_follow_chi_squared(features, ratio):
    boundary = features * np.log(ratio) / (1 - 1 / ratio)
    law = stats.chi2(features)
    zero = np.zeros(features)
    expected = (law.sf(boundary) + law.cdf(boundary / ratio)) / 2
    assert gaussian_error(zero, 1, zero, ratio) == close(expected)


@pytest.mark.parametrize("seed", range(6))
def test_one_wider_and_one_narrower_axis(seed):
    rng = np.random.default_rng(seed)
    means = 10 ** rng.uniform(-2, 1, 2)
    wide, narrow = 1 + 10 ** rng.uniform(-3, 2), 10 ** -rng.uniform(0.01, 2)

    def given(y):
        a, b = stats.norm.pdf(y) / 2, stats.norm.pdf(y, means[1], np.sqrt(narrow)) / 2
        prior1 = b / (a + b)
        return (a + b) * error_on_a_line(means[0], wide, prior1) if 0 < prior1 < 1 else 0

    reach = means[1] + np.array([-12, 12]) * np.sqrt(narrow)
    expected = integrate.quad(given, *reach, epsabs=0, epsrel=1e-6, limit=100)[0]
    assert gaussian_error([0, 0], 1, means, [wide, narrow]) == close(expected, 1e-5)


def test_simulated_error():
    rng = np.random.default_rng(1)
    mean0, cov0, mean1, cov1 = classes = random_classes(rng, 5)
    laws = stats.multivariate_normal(mean0, cov0), stats.multivariate_normal(mean1, cov1)
    X = np.vstack([laws[0].rvs(140_000, rng), laws[1].rvs(60_000, rng)])
    wrong = (0.3 * laws[1].pdf(X) > 0.7 * laws[0].pdf(X)) != (np.arange(len(X)) >= 140_000)
    assert gaussian_error(*classes, 0.3) == pytest.approx(wrong.mean(), abs=0.002)


@pytest.mark.parametrize("seed", range(20))
def test_bounds_are_ordered_and_units_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    mean0, cov0, mean1, cov1 = classes = random_classes(rng, 1 + seed)
    prior1 = rng.random()
    error = gaussian_error(*classes, prior1)
    chernoff, loose = chernoff_bound(*classes, prior1)[0], bhattacharyya_bound(*classes, prior1)
    assert 0 < error <= chernoff <= loose * (1 + 1e-12)
    unit = 10 ** rng.uniform(-30, 30, len(mean0))
    area = np.outer(unit, unit)
    rescaled = mean0 * unit, cov0 * area, mean1 * unit, cov1 * area
    assert gaussian_error(*rescaled, prior1) == close(error)
    assert bhattacharyya_bound(*rescaled, prior1) == close(loose)


def test_chernoff_s_is_the_exponent_of_class_0():
    bound, s = chernoff_bound(0, 1, 1, 9, 0.4)
    x = np.linspace(-30, 30, 6001)
    blend = (0.6 * stats.norm.pdf(x)) ** s * (0.4 * stats.norm.pdf(x, 1, 3)) ** (1 - s)
    assert np.trapezoid(blend, x) == close(bound)


def test_chernoff_with_many_features():
    extra = np.zeros(60)
    for prior1 in [0.4, 0.99]:
        wide = chernoff_bound([0, *extra], 1, [1, *extra], [9, *extra + 1], prior1)
        assert wide == pytest.approx(chernoff_bound(0, 1, 1, 9, prior1), rel=1e-5)


def test_extremes():
    assert gaussian_error(0, 1, 0, 1, 0.2) == close(0.2)
    assert chernoff_bound(0, 1, 0, 1) == (close(0.5), 0.5)
    assert chernoff_bound(0, 1, 0, 1, 0.2) == (close(0.2), 0)
    assert gaussian_error(0, 1, 1, 2, 0) == gaussian_error(0, 1, 1, 2, 1) == 0
    assert gaussian_error(0, 1, 1e3, 2) == gaussian_error(0, 1, 1e100, 2) == 0
    assert gaussian_error(0, 1, 0, 1e40) == pytest.approx(3.87e-20, rel=0.01, abs=0)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cov1": [[1, 1], [1, 1]]}, "cov1 is singular"),
        ({"cov1": [[1, 2], [2, 1]]}, "cov1 is indefinite"),
        ({"cov0": [[1, 0.5], [0, 1]]}, "cov0 is not symmetric"),
        ({"cov0": np.eye(3)}, "cov0 must have shape"),
        ({"cov0": [np.inf, 1]}, "cov0 has infinity"),
        ({"mean1": [0, np.nan]}, "mean1 has NaN"),
        ({"mean1": [0, 0, 0]}, "one shape"),
        ({"prior1": 1.5}, "prior1"),
    ],
)
def test_bad_input(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(**{"mean0": [0, 0], "cov0": 1, "mean1": [1, 1], "cov1": 1} | change)


def test_very_unlike_variances():
    expected = pytest.approx(8.579716029014575e-100, rel=1e-9, abs=0)  # In 450-digit arithmetic.
    assert gaussian_error(0, 1, 0, 1e-200) == expected
    assert gaussian_error(0, 1e-200, 0, 1) == expected


@pytest.mark.parametrize("mean", [np.inf, 1e200])
def test_a_mean_out_of_range_is_refused_without_a_warning(mean):
    with pytest.raises(ValueError, match="mean0 has"):
        gaussian_error(mean, 1, mean, 1)
