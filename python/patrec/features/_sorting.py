"""Sorting many small tables."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._jit.invariants import sort_by_network

_LONGEST_NETWORK = 32  # NumPy's own vectorised sort is faster for longer runs.
_FEWEST_ROWS = 8


def sort_tables(
    values: NDArray, out: NDArray, shape: tuple[int, int], axes: tuple[int, ...]
) -> None:
    """Read each row of `values` as a table of `shape`, and sort it along each of `axes` in turn."""
    if max(shape) <= _LONGEST_NETWORK and len(values) >= _FEWEST_ROWS:
        sort_by_network(values, _network(shape, axes), out)
        return
    tables = out.reshape(-1, *shape)
    tables[:] = values.reshape(tables.shape)
    for axis in axes:
        tables.sort(axis=1 + axis)


@functools.lru_cache(64)
def _network(shape: tuple[int, int], axes: tuple[int, ...]) -> NDArray[np.uint16]:
    cells = np.arange(shape[0] * shape[1], dtype=np.uint16).reshape(shape)
    passes = [
        np.moveaxis(cells, axis, -1)[:, np.array([*_merge_exchange(shape[axis])], np.intp).ravel()]
        for axis in axes
    ]
    return np.concatenate([pairs.reshape(-1, 2) for pairs in passes])


def _merge_exchange(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort: the pairs that, put in order one by one, sort any input."""
    for level in range((count - 1).bit_length()):
        run = 1 << level
        for gap in (run >> shift for shift in range(level + 1)):
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
