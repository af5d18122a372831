"""Loops for Bayes errors and sequential tests."""

import numpy as np
from numpy.typing import NDArray

from .compiler import jit

_CHUNK = 512
_BINS = 1 << 16
_MOST_SUMS = 2048
_UNDECIDED_MASS = 1e-14


@jit
def losing_mass(
    pmfs: NDArray, priors: NDArray, start: int, stop: int
) -> tuple[float, NDArray, float]:
    """Over columns start:stop, sum prior x pmf for every class but each column's largest.

    Also returns each class's total, and the least entry or 0, whichever is lower.
    """
    best, lost, least = np.empty(_CHUNK), np.zeros(_CHUNK), np.zeros(_CHUNK)
    totals = np.zeros((len(priors), _CHUNK))
    for first in range(start, stop, _CHUNK):
        best[:] = 0
        for label in range(len(priors)):
            row, total, prior = (
                pmfs[label, first : min(first + _CHUNK, stop)],
                totals[label],
                priors[label],
            )
            for i in range(len(row)):
                joint = prior * row[i]
                lost[i] += min(best[i], joint)
                best[i] = max(best[i], joint)
                least[i] = min(least[i], row[i])
                total[i] += row[i]
    used = min(_CHUNK, stop - start)
    error, smallest, sums = 0.0, 0.0, np.zeros(len(priors))
    for i in range(used):
        error += lost[i]
        smallest = min(smallest, least[i])
        for label in range(len(priors)):
            sums[label] += totals[label, i]
    return error, sums, smallest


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
