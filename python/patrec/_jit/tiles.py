"""The stages that a tile of a matrix passes through: pack, accumulate, settle and finish.

Strides count elements. Packed points lie in panels: one vector of points, feature after feature.
"""

from llvmlite import ir

from .formulas import DIFFERENCE_TERMS, FINISHES, PAIR_TERMS
from .vectors import INDEX, REGISTERS, Code, Pointer, Value, Variable

# The rows, and the vectors of columns, whose sums stay in registers.
TILE_ROWS, TILE_VECTORS = 6, REGISTERS // 8

# Positions in the array of constants.
EXPONENT, FACTOR, OFFSET, DOUBT_SHARE, DOUBT_FLOOR, DOUBT_REACH = range(6)


def pack(
    code: Code, points: Pointer, stride: Value, count: Value, depth: Value, panels: Pointer
) -> None:
    """Turn (count, depth) points into panels. The last point fills up the last panel."""
    for first in code.range(0, count, code.lanes):
        rows = [points + code.minimum(first + i, count - 1) * stride for i in range(code.lanes)]
        for feature, rest in code.spans(depth):
            square = _transposed(code, [(row + feature).load(rest) for row in rows])
            target = panels + (first * depth + feature * code.lanes)
            _store_rows(code, square, target, code.index(code.lanes), rest, None)


def transpose(
    code: Code,
    source: Pointer,
    stride: Value,
    rows: Value,
    columns: Value,
    target: Pointer,
    target_stride: Value,
) -> None:
    for column in code.range(0, columns, code.lanes):
        width = code.minimum(columns - column, code.lanes)
        for row, rest in code.spans(rows):
            starts = [code.minimum(row + i, rows - 1) * stride + column for i in range(code.lanes)]
            square = _transposed(code, [(source + start).load(width) for start in starts])
            corner = target + (column * target_stride + row)
            _store_rows(code, square, corner, target_stride, width, rest)


def accumulate(
    code: Code,
    term: str,
    whole_exponent: int,
    scaled: bool,
    x: Pointer,
    x_stride: Value,
    rows: Value,
    panels: Pointer,
    vectors: Value,
    depth: Value,
    scales: Pointer,
    constants: Pointer,
    tile: Pointer,
    resume: Value,
) -> None:
    """Sum `term` over `depth` features into a (rows, vectors * lanes) tile, or add to it.

    Every entry sees the same operations in the same order, wherever it lies.
    """
    exponent = whole_exponent or code.splat(constants[EXPONENT])
    # A long formula needs the registers for itself.
    most_rows = 1 if term == "power" else 3 if term in ("chi2", "whole power") else TILE_ROWS

    def add(total: Value, a: Value, b: Value, feature: Value) -> Value:
        if term in PAIR_TERMS:
            return PAIR_TERMS[term](total, a, b, exponent)
        difference = (a - b) * scales[feature] if scaled else a - b
        return DIFFERENCE_TERMS[term](total, difference, exponent)

    for row, height in code.groups(rows, most_rows):
        x_rows = [x + (row + i) * x_stride for i in range(height)]
        for vector, width in code.groups(vectors, TILE_VECTORS):
            columns = [panels + (vector + j) * depth * code.lanes for j in range(width)]
            totals = {(i, j): Variable(code.splat(0)) for i in range(height) for j in range(width)}
            for feature in code.range(0, depth):
                y = [(column + feature * code.lanes).load() for column in columns]
                for i, x_row in enumerate(x_rows):
                    a = code.splat(x_row[feature])
                    for j, b in enumerate(y):
                        totals[i, j].set(add(totals[i, j].get(), a, b, feature))
            cells = {
                total: tile + ((row + i) * vectors + vector + j) * code.lanes
                for (i, j), total in totals.items()
            }
            with code.when(resume > 0):
                for total, cell in cells.items():
                    new, old = total.get(), cell.load()
                    total.set(code.maximum(new, old) if term == "largest" else new + old)
            for total, cell in cells.items():
                cell.store(total.get())


def settle(
    code: Code,
    expanded: bool,
    tile: Pointer,
    stride: Value,
    rows: Value,
    columns: Value,
    x_norms: Pointer,
    y_norms: Pointer,
    x: Pointer,
    y: Pointer,
    features: Value,
    constants: Pointer,
    repair: Value,
    mapping: Value,
    rank: Value,
) -> Value:
    """Leave trustworthy squared distances in a tile; return how many had to be recomputed.

    With `expanded`, the tile holds inner products. With s the sum of the two squared norms, an
    entry is in doubt below share * s, plus `reach` where s > floor. `repair` then takes it from
    the rows of `x` and `y`, which are the points as they came.
    """
    share, floor, reach = (constants[i] for i in (DOUBT_SHARE, DOUBT_FLOOR, DOUBT_REACH))
    reach_all, repairs = code.splat(reach), Variable(code.index(0))
    for row in code.range(0, rows):
        x_norm = x_norms[row]
        for column, rest in code.spans(columns):
            cell = tile + (row * stride + column)
            norms, squares = (y_norms + column).load(rest) + x_norm, cell.load()
            if expanded:
                squares = code.maximum(code.fma(squares, -2, norms), 0.0)
                cell.store(squares)
            in_doubt = squares < code.fma(norms, share, code.select(norms > floor, reach_all, 0.0))
            doubts = code.bits(in_doubt if rest is None else in_doubt & code.first(rest))
            with code.when(doubts > 0, likely=False):
                left = Variable(doubts)
                for _ in code.range(0, code.call("llvm.ctpop.i64", INDEX, doubts)):
                    lane = code.call("llvm.cttz.i64", INDEX, left.get(), ir.IntType(1)(1))
                    pair = x + row * features, y + (column + lane) * features
                    cell[lane] = code.call(repair, code.real, *pair, features, mapping, rank)
                    left.set(left.get() & (left.get() - 1))
                    repairs.set(repairs.get() + 1)
    return repairs.get()


def finish(
    code: Code,
    formula: str,
    degree: int,
    tile: Pointer,
    stride: Value,
    rows: Value,
    columns: Value,
    constants: Pointer,
    out: Pointer,
    out_stride: Value,
) -> None:
    factor, offset = code.splat(constants[FACTOR]), code.splat(constants[OFFSET])
    for row in code.range(0, rows):
        sums, target = tile + row * stride, out + row * out_stride
        for column, rest in code.spans(columns):
            entries = FINISHES[formula]((sums + column).load(), factor, offset, degree)
            (target + column).store(entries, rest)


def _transposed(code: Code, rows: list[Value]) -> list[Value]:
    """Interleaving the two halves of a square, log2(lanes) times over, transposes it."""
    half = code.lanes // 2
    low = [i // 2 + i % 2 * code.lanes for i in range(code.lanes)]
    for _ in range(half.bit_length()):
        rows = [
            code.shuffle(rows[i], rows[i + half], [lane + shift for lane in low])
            for i in range(half)
            for shift in (0, half)
        ]
    return rows


def _store_rows(
    code: Code,
    rows: list[Value],
    target: Pointer,
    stride: Value,
    height: Value | None,
    width: Value | None,
) -> None:
    for i, row in enumerate(rows):
        with code.when(code.index(i) < (code.lanes if height is None else height)):
            (target + stride * i).store(row, width)
