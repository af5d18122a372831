import numpy as np
import pytest
from scipy import stats

from patrec.bayes import SequentialTest, _random_walk

COIN = np.log([0.7 / 0.9, 0.3 / 0.1])
KNOWN = [(0.1, 1 - 0.01369, 29.90), (0.3, 0.02742, 26.60)]


@pytest.mark.parametrize(("p", "accepts", "length"), KNOWN)
def test_known_answers_exactly_and_in_simulation(p, accepts, length):
    test = SequentialTest(0.02, 0.03)
    assert test.operating_characteristic(COIN, [1 - p, p]) == pytest.approx(accepts, abs=5e-6)
    assert test.expected_length(COIN, [1 - p, p]) == pytest.approx(length, abs=5e-3)
    heads = np.random.default_rng(0).random((20_000, 400), np.float32) < p
    result = test.run(COIN[heads.view(np.uint8)])
    assert result.decisions.min() == 0
    assert np.mean(result.decisions == 0) == pytest.approx(accepts, abs=0.003)
    assert result.lengths.mean() == pytest.approx(length, rel=0.02)


def test_gaussian_observations_in_simulation():
    test, law = SequentialTest(0.05, 0.1), stats.norm(-0.125, 0.5)
    result = test.run(law.rvs((30_000, 250), np.random.default_rng(0)))
    quantiles = law.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert np.mean(result.decisions == 1) < 0.05 / 0.9
    assert test.operating_characteristic(quantiles) == pytest.approx(
        np.mean(result.decisions == 0), abs=0.003
    )
    assert test.expected_length(quantiles) == pytest.approx(result.lengths.mean(), rel=0.015)


@pytest.mark.parametrize("p1", [0.11, 0.13, 0.3])
def test_the_grid_agrees_with_the_exact_method(p1, monkeypatch):
    test, step = SequentialTest(0.02, 0.03), (np.log([(1 - p1) / 0.9, p1 / 0.1]), [0.9, 0.1])
    monkeypatch.setattr(_random_walk, "_MOST_MOVES", 10**8)
    exact = test.operating_characteristic(*step), test.expected_length(*step)
    monkeypatch.setattr(_random_walk, "_MOST_MOVES", 0)
    grid = test.operating_characteristic(*step), test.expected_length(*step)
    assert grid == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize("size", [1e-2, 1e-3, 1e-6])
def test_tiny_steps_approach_walds_formulas(size):
    test = SequentialTest(0.05, 0.05)
    steps = np.array([-size, size]) - size**2 / 2
    assert test.operating_characteristic(steps) == pytest.approx(0.95, abs=1e-3)
    assert test.expected_length(steps) == pytest.approx(1.8 * test.upper / size**2, rel=5e-3)
    assert test.expected_length([size]) == pytest.approx(test.upper / size, rel=5e-3)


def test_degenerate_steps():
    test = SequentialTest()
    assert test.expected_length([0.0]) == np.inf
    assert test.expected_length([0, np.inf, -np.inf], [0.9, 0.02, 0.08]) == pytest.approx(10)
    assert test.operating_characteristic([0, np.inf, -np.inf], [0.9, 0.02, 0.08]) == pytest.approx(
        0.8
    )


def test_stream_batch_and_pieces_agree(threads):
    ratios = np.random.default_rng(0).normal(0, 0.6, (200, 30))
    test = SequentialTest(0.05, 0.1)
    whole = test.run(ratios, threads=threads)
    assert set(whole.decisions) == {-1, 0, 1}
    for stream, decision, length, total in zip(ratios, *whole, strict=True):
        test.reset()
        last = [test.update(ratio) for ratio in stream][-1]
        assert (last, test.length, test.total) == (
            None if decision < 0 else decision,
            length,
            total,
        )
        assert test.run(stream) == (decision, length, total)
    first = test.run(ratios[:, :11])
    rest = test.run(ratios[:, 11:], first.totals)
    np.testing.assert_array_equal(rest.decisions, whole.decisions)
    np.testing.assert_array_equal(first.lengths + rest.lengths, whole.lengths)


def test_a_sum_on_the_threshold_decides():
    test = SequentialTest(0.1, 0.1)
    assert [test.update(np.log(0.75 / 0.25)) for _ in range(2)] == [None, 1]
    assert SequentialTest().update(-np.inf) == 0


def test_bad_input_changes_nothing():
    test = SequentialTest()
    test.update(1)
    for bad, message in [(np.nan, "NaN"), ([1, 2], "one number"), ("1", "real numbers")]:
        with pytest.raises(ValueError, match=message):
            test.update(bad)
    assert (test.total, test.length) == (1, 1)
    with pytest.raises(ValueError, match="stream 1, at step 1"):
        test.run([[0, 0], [0, np.nan]])
    test._low = -np.inf
    with pytest.raises(ValueError, match="no finite interval"):
        test.expected_length([-1, 1])
    with pytest.raises(ValueError, match="less than 1"):
        SequentialTest(0.6, 0.5)
    with pytest.raises(ValueError, match="alpha"):
        SequentialTest(0, 0.5)
