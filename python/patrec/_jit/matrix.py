"""The one tiled driver behind every kernel and distance matrix."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import rows, tiles
from .compiler import array_type, jit
from .stages import address_of, run_stage, stage
from .tiles import TILE_ROWS, TILE_VECTORS
from .vectors import VECTOR_BYTES

DEPTH = 256  # Features summed at a time.
_PANEL_BYTES = 256 << 10  # Packed columns stay in the second-level cache,
_TILE_BYTES = 24 << 10  # and a tile stays in the first.
_ROWS_PER_PACKING = 576
_STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES
_NO_MAPPING = np.empty((0, 0))


class Doubt(NamedTuple):
    """Which squared distances to recompute, and with which of `rows.repair`: see `tiles.settle`."""

    repair: str
    share: float
    floor: float = -1.0
    reach: float = 0.0
    mapping: NDArray = _NO_MAPPING  # float64 (rank, features), for "whitened".
    rank: int = 0  # For "directions", 1 where they are centred.


class Points(NamedTuple):
    """Contiguous points for `Recipe.fill`. Only a recipe with a `Doubt` reads the last two."""

    values: NDArray
    norms: NDArray  # The squared length of each of `values`.
    source: NDArray  # What `values` were made from.


def plain(values: NDArray) -> Points:
    return Points(values, _no_norms(values.dtype), values)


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
        self._doubt = doubt or _NO_DOUBT
        self._stages = _stages(
            dtype, term, whole_exponent, scales is not None, doubt and doubt.repair, finish, degree
        )
        self._constants = np.array([exponent, factor, offset, *self._doubt[1:4]], dtype)
        self._scales = _no_norms(dtype) if scales is None else np.array(scales, dtype)
        self._driver = _driver(dtype)

    def fill(self, x: Points, y: Points, out: NDArray) -> int:
        """Write (len(x), len(y)) entries into rows with unit stride; count those recomputed."""
        (count, features), doubt = x.values.shape, self._doubt
        fits = y.values.shape[1] == features > 0 and out.shape == (count, len(y.values))
        fits &= len(self._scales) in (0, features) and has_plain_rows(out)
        if doubt.repair:
            fits &= all(len(p.norms) == len(p.source) == len(p.values) for p in (x, y))
            fits &= x.source.shape[1] == y.source.shape[1] >= 1 + (doubt.repair == "spherical")
            fits &= doubt.repair != "whitened" or doubt.mapping.shape == (
                doubt.rank,
                x.source.shape[1],
            )
        if not fits:
            raise ValueError("the points, the formula and the result do not match")
        width, scratch = _layout(count, len(y.values), features, out.itemsize)
        settings = self._stages, self._constants, self._scales, doubt.mapping, doubt.rank
        return self._driver(*x, *y, out, *settings, width, np.empty(scratch, np.uint8))


_NO_DOUBT = Doubt("", 0.0)


def squared_norms(values: NDArray) -> NDArray:
    """Each row's inner product with itself: bit for bit what the term "product" sums to."""
    norms, origin = np.empty((1, len(values)), values.dtype), np.zeros_like(values[:1])
    if len(values):
        simple_recipe(values.dtype, "square").fill(plain(origin), plain(values), norms)
    return norms[0]


@functools.cache
def simple_recipe(dtype: np.dtype, term: str) -> Recipe:
    return Recipe(dtype, term)


def has_plain_rows(array: NDArray) -> bool:
    return array.flags.aligned and (array.strides[1] == array.itemsize or array.shape[1] <= 1)


def transpose(source: NDArray, target: NDArray) -> None:
    """target[...] = source.T, for arrays that do not overlap."""
    if source.dtype != target.dtype or source.shape != target.shape[::-1] or source.size < 4096:
        target[...] = source.T
    elif has_plain_rows(source) and has_plain_rows(target):
        dtype = source.dtype.name
        _transposer(dtype)(stage(tiles.transpose, dtype), source, target)
    else:
        target[...] = source.T


@functools.cache
def _no_norms(dtype: Any) -> NDArray:
    return np.empty(0, dtype)


@functools.cache
def _stages(
    real: np.dtype,
    term: str,
    exponent: int,
    scaled: bool,
    repair: str | None,
    finish: str,
    degree: int,
) -> NDArray:
    dtype = real.name
    addresses = [
        stage(tiles.pack, dtype),
        stage(tiles.accumulate, dtype, term, exponent, scaled),
        stage(tiles.settle, dtype, term == "product") if repair else 0,
        rows.repair(repair, dtype).address if repair else 0,
        stage(tiles.finish, dtype, finish, degree),
    ]
    return np.array(addresses, np.int64)


def _layout(count: int, columns: int, features: int, itemsize: int) -> tuple[int, int]:
    """Return how many columns to pack at a time, and the bytes of scratch that this takes."""
    depth = min(features, DEPTH)
    # Panels that few rows use are best read back from the first-level cache.
    room = _PANEL_BYTES if count > 2 * TILE_ROWS else _TILE_BYTES
    row_bytes = min(room // depth, _TILE_BYTES // TILE_ROWS, columns * itemsize + _STRIP_BYTES - 1)
    row_bytes = max(1, row_bytes // _STRIP_BYTES) * _STRIP_BYTES
    tile_bytes = row_bytes * min(count, _ROWS_PER_PACKING) if features > DEPTH else _TILE_BYTES
    return row_bytes // itemsize, VECTOR_BYTES + row_bytes * depth + tile_bytes


@functools.cache
def _driver(dtype: np.dtype) -> Any:
    vector, integer = array_type(dtype, 1), array_type(np.int64, 1).dtype
    points = array_type(dtype, 2), vector, array_type(dtype, 2)
    settings = array_type(np.int64, 1), vector, vector, array_type(float, 2), integer
    out, scratch = array_type(dtype, 2, "A", writable=True), array_type(np.uint8, 1, writable=True)
    return jit(_fill, signature=(*points, *points, out, *settings, integer, scratch))


def _fill(
    x: Any,
    x_norms: Any,
    x_source: Any,
    y: Any,
    y_norms: Any,
    y_source: Any,
    out: Any,
    stages: Any,
    constants: Any,
    scales: Any,
    mapping: Any,
    rank: int,
    width: int,
    scratch: Any,
) -> int:
    pack, accumulate, settle, repair, finish = stages[0], stages[1], stages[2], stages[3], stages[4]
    (count, features), size, source_features = x.shape, x.itemsize, x_source.shape[1]
    panels = (address_of(scratch) + VECTOR_BYTES - 1) & -VECTOR_BYTES
    sums = panels + width * min(features, DEPTH) * size
    height = _TILE_BYTES // (width * size * TILE_ROWS) * TILE_ROWS
    repairs = 0
    for top in range(0, count, _ROWS_PER_PACKING):
        bottom = min(top + _ROWS_PER_PACKING, count)
        for left in range(0, y.shape[0], width):
            columns = min(width, y.shape[0] - left)
            vectors = (columns * size + VECTOR_BYTES - 1) // VECTOR_BYTES
            stride = vectors * VECTOR_BYTES // size
            for front in range(0, features, DEPTH):
                depth = min(DEPTH, features - front)
                run_stage(pack, (address_of(y, left, front), features, columns, depth, panels))
                for row in range(top, bottom, height):
                    rows = min(height, bottom - row)
                    # Partial sums wait in place for the next features.
                    tile = sums + (row - top) * stride * size * (features > DEPTH)
                    operands = address_of(x, row, front), features, rows, panels, vectors, depth
                    run_stage(
                        accumulate, operands, (address_of(scales, front), constants, tile, front)
                    )
                    if front + depth < features:
                        continue
                    if settle:
                        repairs += run_stage(
                            settle,
                            (tile, stride, rows, columns),
                            (address_of(x_norms, row), address_of(y_norms, left)),
                            (address_of(x_source, row), address_of(y_source, left)),
                            (source_features, constants, repair, mapping, rank),
                        )
                    target = address_of(out, row, left), out.strides[0] // size
                    run_stage(finish, (tile, stride, rows, columns, constants), target)
    return repairs


@functools.cache
def _transposer(dtype: str) -> Any:
    source, target = array_type(dtype, 2, "A"), array_type(dtype, 2, "A", writable=True)
    return jit(_transpose, signature=(array_type(np.int64, 1).dtype, source, target))


def _transpose(address: int, source: Any, target: Any) -> None:
    strides = source.strides[0] // source.itemsize, target.strides[0] // target.itemsize
    run_stage(address, source, strides[0], source.shape, target, strides[1])
