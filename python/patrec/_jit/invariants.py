"""Loops for the invariant features. Each maps rows of its first argument to rows of `out`."""

import math

import numpy as np
from numpy.typing import NDArray

from .compiler import jit

_LANES = 64
# Taylor series in x^2 of sin(x) / x and of cos(x), highest power first; exact to |x| = pi / 4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@jit(fastmath={"contract"})
def circle_points(values: NDArray, periods: NDArray, out: NDArray) -> None:
    """cos and sin of 2 pi value / period, side by side. `periods` repeats along flat `values`."""
    for first in range(0, len(values), len(periods)):
        part, pairs = values[first : first + len(periods)], out[2 * first :]
        for i in range(len(part)):
            # Whole periods come off before anything is rounded.
            turns = (part[i] - periods[i] * np.floor(part[i] / periods[i] + 0.5)) / periods[i]
            quarters = np.rint(4 * turns)
            angle = (4 * turns - quarters) * (np.pi / 2)
            square, sine, cosine = angle * angle, 0.0, 0.0
            for k in range(len(_SINE)):
                sine = sine * square + _SINE[k]
                cosine = cosine * square + _COSINE[k]
            sine *= angle
            quadrant = quarters - 4 * np.floor(quarters / 4)
            odd = (quadrant == 1) | (quadrant == 3)
            sign = -1.0 if quadrant >= 2 else 1.0
            pairs[2 * i] = sign * (-sine if odd else cosine)
            pairs[2 * i + 1] = sign * (cosine if odd else sine)


@jit
def plane_products(points: NDArray, out: NDArray) -> None:
    """For (n, m, 2) points, fill (n, m, m): dot products from the diagonal up, cross ones below."""
    for row in range(len(points)):
        for i in range(points.shape[1]):
            x, y = points[row, i, 0], points[row, i, 1]
            for j in range(points.shape[1]):
                u, v = points[row, j, 0], points[row, j, 1]
                out[row, i, j] = x * u + y * v if i <= j else u * y - v * x


@jit
def plane_frames(points: NDArray, out: NDArray) -> None:
    """Turn each row of (n, m, 2) so that its first point off the origin lies on the +x axis."""
    for row in range(len(points)):
        x, y, anchor = 1.0, 0.0, 0
        for anchor in range(points.shape[1]):
            u, v = points[row, anchor, 0], points[row, anchor, 1]
            if u != 0 or v != 0:
                length = math.sqrt(u * u + v * v)
                length = length if length > 1e-150 else math.hypot(u, v)
                x, y = u / length, v / length
                break
        for i in range(points.shape[1]):
            u, v = points[row, i, 0], points[row, i, 1]
            out[row, i, 0], out[row, i, 1] = x * u + y * v, x * v - y * u
        out[row, anchor, 1] = 0


@jit
def distances(points: NDArray, pooled: bool, out: NDArray) -> None:
    """For (n, m, d) points, list each one's distances to the others, or only to the later ones."""
    count, dimension = points.shape[1:]
    axes, squares = np.empty((dimension, count)), np.empty(count)
    for row in range(len(points)):
        for i in range(count):
            for axis in range(dimension):
                axes[axis, i] = points[row, i, axis]
        line, done = out[row], np.uintp(0)
        for i in range(count):
            for j in range(count):
                squares[j] = 0
            for axis in range(dimension):
                here = axes[axis, i]
                for j in range(count):
                    squares[j] += (axes[axis, j] - here) ** 2
            for j in range(0 if pooled else i):
                line[done] = squares[j]
                done += np.uintp(1)
            for j in range(i + 1, count):
                line[done] = squares[j]
                done += np.uintp(1)
        for j in range(len(line)):
            line[j] = math.sqrt(line[j])


@jit
def sort_by_network(values: NDArray, network: NDArray, out: NDArray) -> None:
    """Order each of the `network`'s pairs of columns in turn, for many rows at once."""
    width = values.shape[1]
    lanes = np.zeros((width, _LANES))
    for first in range(0, len(values), _LANES):
        source, target = values[first : first + _LANES], out[first : first + _LANES]
        for row in range(len(source)):
            for column in range(width):
                lanes[column, row] = source[row, column]
        for pair in range(len(network)):
            low, high = network[pair, 0], network[pair, 1]
            for row in range(len(source)):
                a, b = lanes[low, row], lanes[high, row]
                lanes[low, row] = a if a < b else b
                lanes[high, row] = a if a > b else b
        for row in range(len(source)):
            for column in range(width):
                target[row, column] = lanes[column, row]


@jit
def sort_points(points: NDArray, out: NDArray) -> None:
    """Order each row of (n, m, d) by first coordinate, then second, and so on, by counting."""
    count, dimension = points.shape[1:]
    leading = np.empty(count)
    for row in range(len(points)):
        for i in range(count):
            leading[i] = points[row, i, 0]
        for i in range(count):
            rank = ties = 0
            for j in range(count):
                rank += leading[j] < leading[i]
                ties += leading[j] == leading[i]
            for j in range(count if ties > 1 else 0):
                if leading[j] == leading[i]:
                    before = j < i
                    for axis in range(dimension - 1, 0, -1):
                        a, b = points[row, j, axis], points[row, i, axis]
                        before = before if a == b else a < b
                    rank += before
            for axis in range(dimension):
                out[row, rank, axis] = points[row, i, axis]


@jit
def canonical_graphs(graphs: NDArray, out: NDArray) -> None:
    """Relabel each (v, v) matrix to be the least, comparing ever larger top-left corners.

    This is a depth-first search over orders, which drops any whose corner is already larger.
    """
    count = graphs.shape[1]
    order, taken = np.empty(count, np.intp), np.zeros(count, np.bool_)
    for row in range(len(graphs)):
        graph, best = graphs[row], out[row]
        settled = depth = 0  # The size of the corner of `best` that is to be matched.
        order[0] = -1
        while depth >= 0:
            vertex = order[depth] + 1
            while vertex < count and taken[vertex]:
                vertex += 1
            if vertex == count:
                depth -= 1
                taken[order[max(depth, 0)]] = False
                continue
            order[depth] = vertex
            excess = -1.0
            for i in range(depth + 1 if depth < settled else 0):
                excess = graph[vertex, order[i]] - best[depth, i]
                if excess == 0:
                    excess = graph[order[i], vertex] - best[i, depth]
                if excess != 0:
                    break
            if excess < 0:
                for i in range(depth + 1):
                    best[depth, i], best[i, depth] = (
                        graph[vertex, order[i]],
                        graph[order[i], vertex],
                    )
                settled = depth + 1
            if excess <= 0 and depth + 1 < count:
                taken[vertex] = True
                depth += 1
                order[depth] = -1
