"""Formulas for the tiled driver to run, and the other passes over points and tiles."""

import copy
import functools
import struct
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from . import rows, tiles
from .compiler import array_type, jit
from .driver import ACCUMULATE, CONSTANTS, NO_MEMORY, OUT_OF_BOUNDS, PACK, tiled_driver
from .stages import run_stage, stage

_WHOLE_TERMS = "product", "square", "absolute", "largest", "unequal"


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
        self.constants = self.program[CONSTANTS:].view(dtype)
        self.is_formula_alone = scales is None and doubt is None
        self.formula = term, whole_exponent, finish, degree
        self.driver, self._no_bounds = tiled_driver(dtype, dtype), empty_vector(dtype)

    def fill(self, x: Points, y: Points, out: NDArray, bounds: NDArray | None = None) -> int:
        """Write (len(x), len(y)) entries into rows with unit stride; count those recomputed.

        With `bounds`, as for `tiles.check`, the points are checked as they are read.
        """
        bounds = self._no_bounds if bounds is None else bounds
        repairs = self.driver(*x, *y, out, self.program, bounds)
        if repairs == OUT_OF_BOUNDS:
            raise OutOfBounds
        if repairs == NO_MEMORY:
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
        recipe.program[PACK] = stage(tiles.pack, single, False)
        recipe.program[ACCUMULATE] = stage(tiles.accumulate, single, term, 0, False, True)
        recipe.driver, recipe._no_bounds = (
            tiled_driver(single, np.dtype(float)),
            empty_vector(single),
        )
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
