"""One point against many, at the speed of memory.

With nothing to share the cost of packing, vectors run along the features instead. Each value is
checked and used while it is in a register.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .compiler import array_type, jit
from .elementary import sqrt
from .formulas import FINISHES, add_term, combine_totals
from .matrix import OutOfBounds, Recipe
from .stages import run_stage, stage
from .tiles import EXPONENT, FACTOR, OFFSET, Extremes, interleaved
from .vectors import Code, Pointer, Value, Variable

_CLOSE_CHORD = 1e-4  # Squared. Below it, rounding unit vectors to float32 shows.


def fill_row(
    x: NDArray, y: NDArray, out: NDArray, recipe: Recipe, bounds: NDArray, normalised: bool = False
) -> None:
    """As `Recipe.fill`, for x, (features,), y, (count, features), and contiguous out, (count,)."""
    if y.shape != (len(out), len(x)) or len(bounds) != 3:
        raise ValueError("the points and the result do not match")
    address = stage(_row, x.dtype, normalised, *recipe.formula)
    if _driver(x.dtype)(address, x, y, recipe.constants, bounds, out):
        raise OutOfBounds


@functools.cache
def _driver(dtype: np.dtype) -> Any:
    vector, out = array_type(dtype, 1), array_type(dtype, 1, writable=True)
    return jit(_fill, signature=(types.int64, vector, array_type(dtype, 2), vector, vector, out))


def _fill(address: int, x: Any, y: Any, constants: Any, bounds: Any, out: Any) -> int:
    return run_stage(address, x, y, y.shape, constants, bounds, out)


def _row(
    code: Code,
    normalised: bool,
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
    """With `normalised`, each y is scaled to length 1, and entries in doubt are left as NaN."""
    exponent, extremes = whole_exponent or code.splat(constants[EXPONENT]), Extremes(code)
    for feature, rest in code.spans(features):
        extremes.include((x + feature).load(rest))

    def read(row: Pointer, rest: Value | None) -> Value:
        extremes.include(values := row.load(rest))
        (row + features * code.lanes).prefetch()
        return values

    def add_square(total: Value, a: Value, row: Pointer, rest: Value | None, _: int) -> Value:
        return code.fma(values := read(row, rest), values, total)

    def add(total: Value, a: Value, row: Pointer, rest: Value | None, lane: int) -> Value:
        if not normalised:
            return add_term(term, total, a, read(row, rest), exponent)
        inverse = code.shuffle(inverses, inverses, [lane] * code.lanes)
        return add_term(term, total, a, row.load(rest) * inverse, exponent)

    for first in code.range(0, count, code.lanes):
        rows = [y + code.minimum(first + i, count - 1) * features for i in range(code.lanes)]
        if normalised:
            squares = _sum_rows(code, "square", x, rows, features, add_square)
            inverses = 1.0 / sqrt(squares)
        sums = _sum_rows(code, term, x, rows, features, add)
        parameters = code.splat(constants[FACTOR]), code.splat(constants[OFFSET])
        entries = FINISHES[finish](sums, *parameters, degree)
        if normalised:
            sure = squares > float(code.limits.tiny) * 1e10
            if term == "square" and code.itemsize == 4:
                sure &= sums > _CLOSE_CHORD
            entries = code.select(sure, entries, math.nan)
        (out + first).store(entries, code.minimum(count - first, code.lanes))
    return extremes.outside(bounds)


def _sum_rows(
    code: Code, term: str, x: Pointer, rows: list[Pointer], features: Value, add: Callable
) -> Value:
    """Return a vector with one row's sum in each lane."""
    totals = [Variable(code.splat(0)) for _ in rows]
    for feature, rest in code.spans(features):
        a = (x + feature).load(rest)
        for lane, (row, total) in enumerate(zip(rows, totals, strict=True)):
            total.set(add(total.get(), a, row + feature, rest, lane))
    sums = [total.get() for total in totals]
    while half := len(sums) // 2:
        pairs = (interleaved(code, sums[i], sums[i + half]) for i in range(half))
        sums = [combine_totals(term, *pair) for pair in pairs]
    return sums[0]
