"""Where and when a random walk from 0 first leaves (low, high)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_toeplitz

from .._jit.decisions import follow_sums

_MOST_MOVES = 5_000_000  # Keeps the exact method to a few hundredths of a second.
_MOST_VALUES = 1000
_CELLS = 2048


def absorption(
    steps: NDArray, probabilities: NDArray, low: float, high: float
) -> tuple[float, float]:
    """Return the probability of leaving below, and the mean number of steps."""
    span = high - low
    if not 1e-300 < span < 1e300:
        raise ValueError(f"the thresholds {low} and {high} enclose no finite interval")
    steps, position = np.unique(steps.clip(-2 * span, 2 * span), return_inverse=True)
    probabilities = np.bincount(position, probabilities)
    # Steps that go nowhere only stretch time.
    moving = (steps != 0) & (probabilities > 0)
    share = probabilities[moving].sum()
    steps, probabilities = steps[moving], probabilities[moving] / share
    finished = False
    if len(steps) <= _MOST_VALUES:
        finished, below, length = follow_sums(steps, probabilities, low, high, _MOST_MOVES)
    if not finished:
        below, length = _on_a_grid(steps, probabilities, low, high)
    return float(min(max(below, 0), 1)), float(length / share)


def _on_a_grid(
    steps: NDArray, probabilities: NDArray, low: float, high: float
) -> tuple[float, float]:
    """Solve the Markov chain over equal cells. Its matrix is constant along each diagonal."""
    width = (high - low) / _CELLS
    offsets = (steps / width).clip(-_CELLS, _CELLS)
    nearest = np.rint(offsets)
    rest = offsets - nearest
    # Sharing a step among three cells keeps its mean and its variance. That is unstable where the
    # walk is nearly all drift; sharing between two keeps the mean, which is what counts there.
    spread = rest**2 if abs(probabilities @ offsets) < probabilities @ offsets**2 else np.abs(rest)
    cells = nearest.astype(np.intp) + _CELLS + 1
    moves = np.zeros(2 * _CELLS + 3)
    for side, share in [(-1, (spread - rest) / 2), (0, -spread), (1, (spread + rest) / 2)]:
        moves += np.bincount(cells + side, probabilities * share, len(moves))
    moves += np.bincount(cells, probabilities * (nearest != 0), len(moves))
    moves[_CELLS + 1] -= probabilities @ (nearest != 0)
    leaving = np.cumsum(moves)[_CELLS:0:-1]
    matrix = -moves[_CELLS + 1 : 1 : -1], -moves[_CELLS + 1 : -2]
    below, length = solve_toeplitz(matrix, np.column_stack([leaving, np.ones(_CELLS)])).T

    centres = low + width * (np.arange(_CELLS) + 0.5)
    inside = (low < steps) & (steps < high)
    return (
        probabilities @ np.where(inside, np.interp(steps, centres, below), steps <= low),
        1 + probabilities @ (inside * np.interp(steps, centres, length)),
    )
