"""Walks over a matrix in tiles, on the scheduler's threads."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _scheduler
from .._checks import require_finite
from .._jit.matrix import has_plain_rows, transpose
from .._jit.rows import all_within
from .._metrics import LARGEST_VALUE
from .._progress import Progress, Report, reporting
from .._threads import check_threads
from ._plan import Plan, Task, take

Result = TypeVar("Result")
Visit = Callable[[Any, Any, slice, slice], Result]

TILE_ENTRIES = 1 << 17  # For a tile that is read back.
_GROUP_BYTES = 1 << 19  # Rows that are checked together are still in the cache when they are used.
_GROUP_ROWS = 576  # Enough rows to pay for packing the columns.
_TRIANGLE_ROWS = 192
_STEP_ROWS, _STEP_COLUMNS = 48, 256
_FEW_COLUMNS = 4  # Too few to fill a vector.
_READ_SECONDS = 5e-11  # Per byte.


class OutOfBounds(Exception):
    """Some value is not one that the plan takes."""


def with_enough_precision(
    task: Task, make_plan: Callable[[Task], Plan], run: Callable[[Plan], Result]
) -> Result:
    """Values are checked as they are read, so rare ones mean a second run, in float64."""
    try:
        return run(make_plan(task))
    except OutOfBounds:
        pass
    plan = make_plan(task.in_double())
    require_valid(task, plan)
    return run(plan)


def require_valid(task: Task, plan: Plan) -> None:
    for name, rows in ("X", task.X), ("Y", task.Y):
        require_finite(rows, name, LARGEST_VALUE)
        if plan.bounds.lowest == 0 and rows.size and rows.min() < 0:
            row = np.argmax(rows.min(axis=1) < 0)
            raise ValueError(f"{name} has a negative value in row {row}, which chi2 does not take")


def load(plan: Plan, rows: NDArray) -> Any:
    rows = np.ascontiguousarray(rows, plan.dtype)
    if not all_within(rows, *plan.bounds):
        raise OutOfBounds
    return plan.prepare(rows)


def render(plan: Plan, x: Any, y: Any, out: NDArray) -> None:
    """`plan.fill` for any floating-point array."""
    rows, columns = out.shape
    if columns <= _FEW_COLUMNS and rows > 8 * columns and plan.commutes:
        x, y, out = y, x, out.T
    if out.dtype == plan.dtype and has_plain_rows(out):
        plan.fill(x, y, out)
    else:
        plan.fill(x, y, tile := np.empty(out.shape, plan.dtype))
        if has_plain_rows(out):
            out[...] = tile
        else:
            transpose(tile, out.T)


def sweep(
    plan: Plan,
    X: NDArray,
    Y: NDArray,
    visit: Visit,
    *,
    threads: int | None,
    progress: Progress,
    small_tiles: bool = True,
    upper: bool = False,
    gather: Callable[[Any], object] | None = None,
) -> None:
    """Call `visit(x, y, rows, columns)` on tiles that cover the matrix, or its upper triangle.

    One side is held: prepared once, a span at a time. The other is streamed past it in blocks.
    With `gather`, tiles do not depend on the threads, and it is handed each result of `visit`
    that is not None, in order, on the calling thread.
    """
    if not len(X) or not len(Y):
        check_threads(threads)
        load(plan, X), load(plan, Y)
        return
    row_bytes = X.shape[1] * plan.dtype.itemsize
    row_seconds = plan.row_seconds + row_bytes * _READ_SECONDS
    seconds = len(X) * len(Y) * plan.seconds + (len(X) + len(Y)) * row_seconds
    if seconds < _scheduler.INLINE_SECONDS and not progress:
        check_threads(threads)
        x = load(plan, X)
        result = visit(x, x if Y is X else load(plan, Y), slice(0, len(X)), slice(0, len(Y)))
        if gather and result is not None:
            gather(result)
        return

    sideways = streams_columns(len(X), len(Y))
    streamed, held = (Y, X) if sideways else (X, Y)
    step = _STEP_COLUMNS if sideways else _STEP_ROWS
    step = step if plan.seconds < 1e-6 else max(1, step // 16)
    spans = int(len(held) * max(step, 192) * plan.seconds / _scheduler.BLOCK_SECONDS) + 1
    span = -(-len(held) // spans)
    group = max(_GROUP_ROWS, _GROUP_BYTES // row_bytes) if span > 64 else _GROUP_BYTES // row_bytes
    if upper:
        group = _TRIANGLE_ROWS
    elif small_tiles:
        group = min(group, max(_TRIANGLE_ROWS, TILE_ENTRIES // span))
    group = max(group // step, 1) * step

    def run_span(first: int, last: int, report: Report | None) -> None:
        def hold(start: int, stop: int) -> list[tuple[int, int, Any]]:
            points = load(plan, held[first + start : first + stop])
            width = max(1, TILE_ENTRIES // group // 64) * 64 if small_tiles else stop - start
            return [
                (
                    first + start + i,
                    first + min(start + i + width, stop),
                    take(points, slice(i, i + width)),
                )
                for i in range(0, stop - start, width)
            ]

        def stream(start: int, stop: int) -> list:
            results = []
            for top in range(start, stop, group):
                own = slice(top, min(top + group, stop))
                a = load(plan, streamed[own])
                for left, right, b in pieces:
                    if upper and left < top:
                        if right <= top:
                            continue
                        left, b = top, take(b, slice(top - left, None))
                    other = slice(left, right)
                    results.append(visit(b, a, other, own) if sideways else visit(a, b, own, other))
            return [result for result in results if result is not None]

        held_blocks = _scheduler.run_blocks(
            hold, last - first, row_seconds, step=_STEP_COLUMNS, fixed=True, threads=threads
        )
        pieces = [piece for block in held_blocks for piece in block]
        count, cost = last if upper else len(streamed), (last - first) * plan.seconds + row_seconds
        options: dict[str, Any] = {"step": step, "fixed": bool(gather), "threads": threads}
        for block in _scheduler.run_blocks(stream, count, cost, progress=report, **options):
            for result in block:
                gather(result)  # type: ignore[misc]

    with reporting(progress) as report:
        for first in range(0, len(held), span):
            last = min(first + span, len(held))
            run_span(
                first, last, report and _share_of(report, first, last, len(held), len(streamed))
            )


def streams_columns(rows: int, columns: int) -> bool:
    """Whether Y is the streamed side, because X has too few rows to share out."""
    return rows < min(columns, _GROUP_ROWS)


def _share_of(report: Report, first: int, last: int, held: int, streamed: int) -> Report:
    """Turn the progress of one span into that of the whole matrix, in entries."""
    return lambda done, total: report(
        first * streamed + (last - first) * streamed * done // total, held * streamed
    )
