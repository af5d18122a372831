"""Loops for Bayes errors, least costs and sequential tests."""

import numpy as np
from numpy.typing import NDArray

from .compiler import REORDER, jit

_CHUNK = 512
_BINS = 1 << 16
_MOST_SUMS = 2048
_UNDECIDED_MASS = 1e-14


@jit(fastmath=REORDER)
def losing_mass(pmfs: NDArray, priors: NDArray, start: int, stop: int) -> NDArray:
    """Over columns start:stop, sum prior x pmf for every class but each column's largest.

    Returns that sum, then each class's total, then the number of negative entries.
    """
    best, sums = np.empty(_CHUNK), np.zeros(len(priors) + 2)
    for first in range(start, stop, _CHUNK):
        last = min(first + _CHUNK, stop)
        best[: last - first] = 0
        for label in range(len(priors)):
            row, prior = pmfs[label, first:last], priors[label]
            lost, total, negative = 0.0, 0.0, 0
            for i in range(len(row)):
                joint = prior * row[i]
                lost += min(best[i], joint)
                best[i] = max(best[i], joint)
                total += row[i]
                negative += row[i] < 0
            sums[0] += lost
            sums[label + 1] += total
            sums[-1] += negative
    return sums


@jit
def choose_cheapest(posteriors: NDArray, regrets: NDArray, slack: float, chosen: NDArray) -> None:
    """For each row, the first action whose expected regret is at most `slack` times the least.

    `posteriors` is (rows, classes), and `regrets` (classes, actions).
    """
    classes, actions = regrets.shape
    expected, least = np.empty((actions, _CHUNK)), np.empty(_CHUNK)
    for first in range(0, len(posteriors), _CHUNK):
        rows, own = posteriors[first : first + _CHUNK], chosen[first : first + _CHUNK]
        least[:] = np.inf
        for action in range(actions):
            sums = expected[action]
            sums[:] = 0
            for label in range(classes):
                for i in range(len(rows)):
                    sums[i] += regrets[label, action] * rows[i, label]
            for i in range(len(rows)):
                least[i] = min(least[i], sums[i])
        own[:] = 0
        for action in range(actions - 1, -1, -1):
            for i in range(len(rows)):
                own[i] = action if expected[action, i] <= least[i] * slack else own[i]


@jit
def walk_streams(
    ratios: NDArray,
    first: int,
    stop: int,
    low: float,
    high: float,
    decisions: NDArray,
    lengths: NDArray,
    totals: NDArray,
) -> bool:
    """Add each stream to its total until that leaves (low, high). Return whether any met NaN."""
    failed = False
    for stream in range(first, stop):
        total, step = totals[stream], 0
        while step < ratios.shape[1] and low < total < high:
            total += ratios[stream, step]
            step += 1
        decisions[stream] = 2 * (total >= high) + (total <= low) - 1
        lengths[stream], totals[stream] = step, total
        failed |= total != total
    return failed


@jit
def follow_sums(
    steps: NDArray, probabilities: NDArray, low: float, high: float, budget: int
) -> tuple[bool, float, float]:
    """Carry the probability of every sum that is still inside (low, high), step by step.

    Returns whether that finished within `budget` moves, the probability of leaving below, and the
    mean number of steps. Sums that share one of many narrow bins count as one.
    """
    sums, masses = np.zeros(_MOST_SUMS), np.ones(_MOST_SUMS)
    new_sums, new_masses = np.empty(_MOST_SUMS), np.empty(_MOST_SUMS)
    bins, places = np.empty(_MOST_SUMS, np.intp), np.zeros(_BINS + 1, np.int16)
    count, inside, below, length = 1, 1.0, 0.0, 0.0
    scale = _BINS / (high - low)
    while inside > _UNDECIDED_MASS:
        budget -= count * len(steps)
        if budget < 0:
            return False, below, length
        length += inside
        found, inside = 0, 0.0
        for i in range(count):
            for j in range(len(steps)):
                total, mass = sums[i] + steps[j], masses[i] * probabilities[j]
                if total <= low:
                    below += mass
                elif total < high and mass > 0:
                    where = int((total - low) * scale)
                    if not places[where]:
                        if found == _MOST_SUMS:
                            return False, below, length
                        bins[found], new_sums[found], new_masses[found] = where, total, 0.0
                        found += 1
                        places[where] = found
                    place = places[where] - 1
                    new_masses[place] += mass
                    new_sums[place] += (total - new_sums[place]) * (mass / new_masses[place])
                    inside += mass
        for i in range(found):
            places[bins[i]] = 0
        count = found
        sums, new_sums, masses, new_masses = new_sums, sums, new_masses, masses
    return True, below, length
