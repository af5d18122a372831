"""Matrices with so few entries, or rows, that they are best computed one pair at a time."""

import functools
import math
from typing import Any

import numpy as np
from numba import types

from .compiler import REORDER, array_type, jit
from .rows import direction, scaled, squared_chord, squared_whitened
from .stages import pointer_to

# Below this share of what it was computed from, for each term, rounding would show in an entry.
_CANCELLING = 1e-5


@functools.cache
def angle_finder(dtype: np.dtype) -> Any:
    """Takes (few, many, centred, out), and writes 1 - cosine for each pair, one pair at a time.

    It returns whether the shapes match, and every row is of an everyday length.
    """
    points, out = array_type(dtype, 2), array_type(dtype, 2, "A", writable=True)
    return jit(_find_angles, signature=(points, points, types.boolean, out), fastmath=REORDER)


def _find_angles(few: Any, many: Any, centred: bool, out: Any) -> bool:
    features, count = few.shape[1], len(few)
    if (many.shape[1] != features) | (out.shape != (count, len(many))) | (features == 0):
        return False
    means, inverses = np.empty((2, count))
    usual = True
    for j in range(-count, len(many)):
        y = pointer_to(few, count + j) if j < 0 else pointer_to(many, j)
        mean, boost, inverse = direction(y, features, centred)
        usual &= (boost == 1) & (inverse > 1e-140) & (abs(mean) < 1e140)
        if j < 0:
            means[j], inverses[j] = mean, inverse
            continue
        for i in range(count):
            x, product = pointer_to(few, i), 0.0
            for k in range(features):
                product += _difference(x[k], means[i]) * _difference(y[k], mean)
            gap = 1 - scaled(product, scaled(inverses[i], inverse))
            if gap < _CANCELLING * (features + 8):
                gap = squared_chord(x, y, features, centred) / 2
            out[i, j] = min(gap, 2.0)
    return usual


@jit(fastmath=False)
def _difference(a: float, b: float) -> float:
    return a - b


@functools.cache
def whitened_finder(dtype: np.dtype) -> Any:
    """Takes (x, y, axes, out), and writes |axes @ (x - y)| for each pair. `axes` is (rank,
    features). It returns whether the shapes match, and all rows are everyday ones."""
    points, out = array_type(dtype, 2), array_type(dtype, 2, writable=True)
    signature = points, points, array_type(float, 2), out
    return jit(_find_whitened, signature=signature, fastmath=REORDER)


def _find_whitened(x: Any, y: Any, axes: Any, out: Any) -> bool:
    (rank, features), count, others = axes.shape, len(x), len(y)
    if (x.shape[1] != features) | (y.shape[1] != features) | (out.shape != (count, others)):
        return False
    whitened, norms = np.empty((count + others, rank)), np.zeros(count + others)
    usual = others > 0
    for i in range(count + others if usual else 0):
        point = pointer_to(x, i) if i < count else pointer_to(y, i - count)
        for k in range(features):
            usual &= abs(point[k]) < 1e15
        for axis in range(rank):
            along = 0.0
            for k in range(features):
                along += _difference(point[k] + 0.0, y[0, k]) * axes[axis, k]
            whitened[i, axis] = along
            norms[i] += along * along
        usual &= norms[i] < 1e60
    for i in range(count if usual else 0):
        for j in range(others):
            squares = 0.0
            for axis in range(rank):
                squares += (whitened[i, axis] - whitened[count + j, axis]) ** 2
            if squares < _CANCELLING * (norms[i] + norms[count + j]):
                pair = pointer_to(x, i), pointer_to(y, j)
                squares = squared_whitened(*pair, features, pointer_to(axes, 0), rank)
            out[i, j] = math.sqrt(squares)
    return usual
