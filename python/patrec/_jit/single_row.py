"""One point against many, at the speed of memory.

With nothing to share the cost of packing, vectors run along the features instead. Each value is
checked and used while it is in a register.
"""

import functools
from typing import Any

import numpy as np
from numba import types

from .compiler import array_type, jit
from .formulas import FINISHES, add_term, combine_totals
from .stages import run_stage, stage
from .tiles import EXPONENT, FACTOR, OFFSET, Extremes, interleaved
from .vectors import Code, Pointer, Value, Variable


@functools.cache
def row_filler(dtype: np.dtype, *formula: Any) -> Any:
    """Return fill(x, y, constants, bounds, out), which is not 0 if a value is out of bounds.

    x is (features,), y is (count, features) and out is (count,). `formula` is the term, its
    whole exponent, the finish and its degree.
    """
    return functools.partial(_driver(dtype), stage(_row, dtype, *formula))


@functools.cache
def _driver(dtype: np.dtype) -> Any:
    vector, out = array_type(dtype, 1), array_type(dtype, 1, writable=True)
    return jit(_fill, signature=(types.int64, vector, array_type(dtype, 2), vector, vector, out))


def _fill(address: int, x: Any, y: Any, constants: Any, bounds: Any, out: Any) -> int:
    return run_stage(address, x, y, y.shape, constants, bounds, out)


def _row(
    code: Code,
    term: str,
    whole_exponent: int,
    finish: str,
    degree: int,
    x: Pointer,
    y: Pointer,
    count: Value,
    features: Value,
    constants: Pointer,
    bounds: Pointer,
    out: Pointer,
) -> Value:
    exponent, extremes = whole_exponent or code.splat(constants[EXPONENT]), Extremes(code)
    for feature, rest in code.spans(features):
        extremes.include((x + feature).load(rest))
    for first in code.range(0, count, code.lanes):
        rows = [y + code.minimum(first + i, count - 1) * features for i in range(code.lanes)]
        totals = [Variable(code.splat(0)) for _ in rows]
        for feature, rest in code.spans(features):
            a = (x + feature).load(rest)
            for row, total in zip(rows, totals, strict=True):
                extremes.include(b := (row + feature).load(rest))
                (row + (feature + features * code.lanes)).prefetch()
                total.set(add_term(term, total.get(), a, b, exponent))
        sums = [total.get() for total in totals]
        while half := len(sums) // 2:
            pairs = (interleaved(code, sums[i], sums[i + half]) for i in range(half))
            sums = [combine_totals(term, *pair) for pair in pairs]
        parameters = code.splat(constants[FACTOR]), code.splat(constants[OFFSET])
        entries = FINISHES[finish](sums[0], *parameters, degree)
        (out + first).store(entries, code.minimum(count - first, code.lanes))
    return extremes.outside(bounds)
