"""The one tiled driver behind every kernel and distance matrix."""

import copy
import functools
import struct
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from . import rows, tiles
from .compiler import array_type, jit
from .stages import address_of, free, malloc, run_stage, stage
from .tiles import TILE_ROWS, TILE_VECTORS
from .vectors import VECTOR_BYTES

DEPTH = 256  # Features summed at a time. So many squares of bytes add up exactly in float32.
_PANEL_BYTES = 256 << 10  # Packed columns stay in the second-level cache,
_TILE_BYTES = 24 << 10  # and a tile stays in the first.
_ROWS_PER_PACKING = 576
_WHOLE_TERMS = "product", "square", "absolute", "largest", "unequal"
_STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES

_OUT_OF_BOUNDS, _MISMATCH, _NO_MEMORY = -1, -2, -3

# Positions in a recipe's program: addresses, two counts, and where the constants begin.
_CHECK, _PACK, _ACCUMULATE, _SETTLE, _REPAIR, _FINISH, _SCALES, _MAPPING = range(8)
_RANK, _FEATURES, _CONSTANTS = range(8, 11)


class OutOfBounds(Exception):
    """Some value is not one that a formula takes."""


class Doubt(NamedTuple):
    """Which squared distances to recompute, and with which of `rows.repair`: see `tiles.settle`."""

    repair: str
    share: float
    floor: float = -1.0
    reach: float = 0.0
    mapping: NDArray | None = None  # (rank, features), for "whitened".
    centred: bool = False  # For "directions".


class Points(NamedTuple):
    """Contiguous points for `Recipe.fill`. Only a recipe with a `Doubt` reads the last two."""

    values: NDArray
    norms: NDArray  # The squared length of each of `values`.
    source: NDArray  # What `values` were made from.


def plain(values: NDArray) -> Points:
    return Points(values, empty_vector(values.dtype), values)


class Recipe:
    """One formula: a sum of `term` over the features, and a `finish` of that sum."""

    def __init__(
        self,
        dtype: np.dtype,
        term: str,
        finish: str = "affine",
        factor: float = 1.0,
        offset: float = 0.0,
        *,
        degree: int = 0,
        exponent: float = 0.0,
        scales: NDArray | None = None,
        doubt: Doubt | None = None,
    ) -> None:
        whole_exponent = int(exponent) if term == "whole power" else 0
        repair, share, floor, reach, mapping, centred = doubt or _NO_DOUBT
        stages = _stages(dtype, term, whole_exponent, scales is not None, repair, finish, degree)
        rank, features = int(centred), 2 * (repair == "spherical")
        if scales is not None:
            scales, features = np.ascontiguousarray(scales, dtype), len(scales)
        if mapping is not None:
            mapping, (rank, features) = np.ascontiguousarray(mapping, float), mapping.shape
        self._arrays = scales, mapping  # The program holds only their addresses.
        addresses = [0 if array is None else array.ctypes.data for array in self._arrays]
        layout = "10q6f" if dtype.itemsize == 4 else "10q6d"
        constants = exponent, factor, offset, share, floor, reach
        program = struct.pack(layout, *stages, *addresses, rank, features, *constants)
        self.program = np.frombuffer(program, np.int64)
        self.constants = self.program[_CONSTANTS:].view(dtype)
        self.is_formula_alone = scales is None and doubt is None
        self.formula = term, whole_exponent, finish, degree
        self.driver, self._no_bounds = _driver(dtype, dtype), empty_vector(dtype)

    def fill(self, x: Points, y: Points, out: NDArray, bounds: NDArray | None = None) -> int:
        """Write (len(x), len(y)) entries into rows with unit stride; count those recomputed.

        With `bounds`, as for `tiles.check`, the points are checked as they are read.
        """
        bounds = self._no_bounds if bounds is None else bounds
        repairs = self.driver(*x, *y, out, self.program, bounds)
        if repairs == _OUT_OF_BOUNDS:
            raise OutOfBounds
        if repairs == _NO_MEMORY:
            raise MemoryError
        if repairs < 0:
            raise ValueError("the points, the formula and the result do not match")
        return repairs

    def for_bytes(self) -> "Recipe | None":
        """The same float64 results, twice as fast, from bytes that are held as float32."""
        term, single = self.formula[0], np.dtype(np.float32)
        if term not in _WHOLE_TERMS or not self.is_formula_alone:
            return None
        recipe = copy.copy(self)
        recipe.program = self.program.copy()
        recipe.program[_PACK] = stage(tiles.pack, single, False)
        recipe.program[_ACCUMULATE] = stage(tiles.accumulate, single, term, 0, False, True)
        recipe.driver, recipe._no_bounds = _driver(single, np.dtype(float)), empty_vector(single)
        return recipe


_NO_DOUBT = Doubt("", 0.0)


def require_within(points: NDArray, bounds: NDArray) -> None:
    """Raise `OutOfBounds` unless contiguous points pass `tiles.check`."""
    checker, address = _checker(points.dtype)
    if len(bounds) != 3 or checker(address, points, bounds):
        raise OutOfBounds


def squared_norms(values: NDArray) -> NDArray:
    """Each row's inner product with itself: bit for bit what the term "product" sums to."""
    norms = np.empty((1, len(values)), values.dtype)
    origin = np.zeros((1, values.shape[1]), values.dtype)
    simple_recipe(values.dtype, "square").fill(plain(origin), plain(values), norms)
    return norms[0]


@functools.cache
def simple_recipe(dtype: np.dtype, term: str) -> Recipe:
    return Recipe(dtype, term)


@functools.cache
def empty_vector(dtype: np.dtype) -> NDArray:
    return np.empty(0, dtype)


def has_plain_rows(array: NDArray) -> bool:
    return array.flags.aligned and (array.strides[1] == array.itemsize or array.shape[1] <= 1)


def transpose(source: NDArray, target: NDArray) -> None:
    """target[...] = source.T, for arrays that do not overlap."""
    alike = source.dtype == target.dtype and source.shape == target.shape[::-1]
    if alike and source.size > 4096 and has_plain_rows(source) and has_plain_rows(target):
        _transposer(source.dtype)(stage(tiles.transpose, source.dtype), source, target)
    else:
        target[...] = source.T


@functools.cache
def _stages(
    dtype: np.dtype, term: str, exponent: int, scaled: bool, repair: str, finish: str, degree: int
) -> tuple[int, ...]:
    return (
        stage(tiles.check, dtype),
        stage(tiles.pack, dtype, False),
        stage(tiles.accumulate, dtype, term, exponent, scaled, False),
        stage(tiles.settle, dtype, term == "product") if repair else 0,
        rows.repair(repair, dtype).address if repair else 0,
        stage(tiles.finish, dtype, finish, degree),
    )


@functools.cache
def _driver(dtype: np.dtype, out_dtype: np.dtype) -> Any:
    vector, out = array_type(dtype, 1), array_type(out_dtype, 2, "A", writable=True)
    points = array_type(dtype, 2), vector, array_type(dtype, 2)
    return jit(_fill, signature=(*points, *points, out, array_type(np.int64, 1), vector))


def _fill(
    x: Any,
    x_norms: Any,
    x_source: Any,
    y: Any,
    y_norms: Any,
    y_source: Any,
    out: Any,
    program: Any,
    bounds: Any,
) -> int:
    """Return the number of repairs, or a negative code. `bounds` may be empty, for no check."""
    (count, features), (others, y_features), size = x.shape, y.shape, x.itemsize
    settle, constants, source_features = (
        program[_SETTLE],
        address_of(program, _CONSTANTS),
        x_source.shape[1],
    )
    fits = (features == y_features) & (features > 0) & (source_features == y_source.shape[1])
    fits &= (out.shape[0] == count) & (out.shape[1] == others)
    fits &= (out.strides[1] == out.itemsize) | (others <= 1) | (count == 0)
    fits &= (program[_FEATURES] == 0) | (program[_FEATURES] == source_features)
    fits &= (program[_SCALES] == 0) | (features == source_features)
    fits &= (x_source.shape[0] == count) & (y_source.shape[0] == others) & (source_features > 0)
    fits &= (settle == 0) | (x_norms.size == count) & (y_norms.size == others)
    if not fits:
        return _MISMATCH

    # Panels that few rows use are best read back from the first-level cache.
    room, deepest = _PANEL_BYTES if count > 2 * TILE_ROWS else _TILE_BYTES, min(features, DEPTH)
    row_bytes = min(room // deepest, _TILE_BYTES // TILE_ROWS, others * size + _STRIP_BYTES - 1)
    row_bytes = max(1, row_bytes // _STRIP_BYTES) * _STRIP_BYTES
    width, height = row_bytes // size, _TILE_BYTES // (row_bytes * TILE_ROWS) * TILE_ROWS
    waiting = features > DEPTH  # Partial sums then wait in place for the next features.
    sum_rows = min(count, _ROWS_PER_PACKING if waiting else height)
    scratch = malloc(VECTOR_BYTES + row_bytes * deepest + width * sum_rows * out.itemsize)
    if not scratch:
        return _NO_MEMORY
    panels, check, repairs, outside = (scratch | VECTOR_BYTES - 1) + 1, program[_CHECK], 0, 0
    for top in range(0, count, _ROWS_PER_PACKING):
        bottom = min(top + _ROWS_PER_PACKING, count)
        if bounds.size == 3:
            outside |= run_stage(check, address_of(x, top), (bottom - top) * features, bounds)
        for left in range(0, others, width):
            columns = min(width, others - left)
            if (bounds.size == 3) & (top == 0):
                outside |= run_stage(check, address_of(y, left), columns * features, bounds)
            vectors = (columns * size + VECTOR_BYTES - 1) // VECTOR_BYTES
            stride = vectors * VECTOR_BYTES // size
            for front in range(0, features, DEPTH):
                depth, scales = min(DEPTH, features - front), program[_SCALES] + front * size
                run_stage(
                    program[_PACK], address_of(y, left, front), features, columns, depth, panels, 0
                )
                for row in range(top, bottom, height):
                    rows = min(height, bottom - row)
                    sums = (
                        panels + row_bytes * deepest + (row - top) * waiting * stride * out.itemsize
                    )
                    tile = sums, stride, rows, columns
                    run_stage(
                        program[_ACCUMULATE],
                        (address_of(x, row, front), features, rows, panels, vectors, depth),
                        (scales, constants, sums, front),
                    )
                    if front + depth < features:
                        continue
                    if settle:
                        repairs += run_stage(
                            settle,
                            (tile, address_of(x_norms, row), address_of(y_norms, left)),
                            (address_of(x_source, row), address_of(y_source, left)),
                            (source_features, constants),
                            (program[_REPAIR], program[_MAPPING], program[_RANK]),
                        )
                    target = address_of(out, row, left), out.strides[0] // out.itemsize
                    run_stage(program[_FINISH], tile, constants, target)
    free(scratch)
    return _OUT_OF_BOUNDS if outside else repairs


@functools.cache
def _checker(dtype: np.dtype) -> tuple[Any, int]:
    signature = types.int64, array_type(dtype, 2), array_type(dtype, 1)
    return jit(_check, signature=signature), stage(tiles.check, dtype)


def _check(address: int, points: Any, bounds: Any) -> int:
    return run_stage(address, points, points.size, bounds)


@functools.cache
def _transposer(dtype: np.dtype) -> Any:
    source, target = array_type(dtype, 2, "A"), array_type(dtype, 2, "A", writable=True)
    return jit(_transpose, signature=(types.int64, source, target))


def _transpose(address: int, source: Any, target: Any) -> None:
    strides = source.strides[0] // source.itemsize, target.strides[0] // target.itemsize
    run_stage(address, source, strides[0], source.shape, target, strides[1])
