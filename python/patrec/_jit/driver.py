"""The one tiled driver behind every kernel and distance matrix."""

import functools
from typing import Any

import numpy as np

from .compiler import array_type, jit
from .stages import address_of, free, malloc, run_stage
from .tiles import TILE_ROWS, TILE_VECTORS
from .vectors import VECTOR_BYTES

DEPTH = 400  # Features summed at a time.
_BYTE_DEPTH = 256  # So many squares of bytes add up exactly in float32.
_PANEL_BYTES = 256 << 10  # Packed columns stay in the second-level cache,
_TILE_BYTES = 24 << 10  # and a tile stays in the first.
_ROWS_PER_PACKING = 576
_STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES

OUT_OF_BOUNDS, MISMATCH, NO_MEMORY = -1, -2, -3

# Positions in a recipe's program: addresses, two counts, and where the constants begin.
CHECK, PACK, ACCUMULATE, SETTLE, REPAIR, FINISH, SCALES, MAPPING = range(8)
RANK, FEATURES, CONSTANTS = range(8, 11)


@functools.cache
def tiled_driver(dtype: np.dtype, out_dtype: np.dtype) -> Any:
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
    settle, constants = program[SETTLE], address_of(program, CONSTANTS)
    source_features = x_source.shape[1]
    fits = (features == y_features) & (features > 0) & (source_features == y_source.shape[1])
    fits &= (out.shape[0] == count) & (out.shape[1] == others)
    fits &= (out.strides[1] == out.itemsize) | (others <= 1) | (count == 0)
    fits &= (program[FEATURES] == 0) | (program[FEATURES] == source_features)
    fits &= (program[SCALES] == 0) | (features == source_features)
    fits &= (x_source.shape[0] == count) & (y_source.shape[0] == others) & (source_features > 0)
    fits &= (settle == 0) | (x_norms.size == count) & (y_norms.size == others)
    if not fits:
        return MISMATCH

    # Panels that few rows use are best read back from the first-level cache.
    room = _PANEL_BYTES if count > 2 * TILE_ROWS else _TILE_BYTES
    rounds = (features - 1) // (DEPTH if out.itemsize == size else _BYTE_DEPTH) + 1
    deepest = (features - 1) // rounds + 1
    row_bytes = min(room // deepest, _TILE_BYTES // TILE_ROWS, others * size + _STRIP_BYTES - 1)
    row_bytes = max(1, row_bytes // _STRIP_BYTES) * _STRIP_BYTES
    width, height = row_bytes // size, _TILE_BYTES // (row_bytes * TILE_ROWS) * TILE_ROWS
    waiting = rounds > 1  # Partial sums then wait in place for the next features.
    sum_rows = min(count, _ROWS_PER_PACKING if waiting else height)
    scratch = malloc(VECTOR_BYTES + row_bytes * deepest + width * sum_rows * out.itemsize)
    if not scratch:
        return NO_MEMORY
    panels = (scratch | VECTOR_BYTES - 1) + 1
    first_sums, check, repairs, outside = panels + row_bytes * deepest, program[CHECK], 0, 0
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
            for front in range(0, features, deepest):
                depth, scales = min(deepest, features - front), program[SCALES] + front * size
                run_stage(
                    program[PACK], address_of(y, left, front), features, columns, depth, panels, 0
                )
                for row in range(top, bottom, height):
                    rows = min(height, bottom - row)
                    sums = first_sums + (row - top) * waiting * stride * out.itemsize
                    tile = sums, stride, rows, columns
                    run_stage(
                        program[ACCUMULATE],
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
                            (program[REPAIR], program[MAPPING], program[RANK]),
                        )
                    target = address_of(out, row, left), out.strides[0] // out.itemsize
                    run_stage(program[FINISH], tile, constants, target)
    free(scratch)
    return OUT_OF_BOUNDS if outside else repairs
