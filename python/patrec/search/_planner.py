"""Picks a segment's engine by trying the choices on a sample and counting their work.

A choice changes speed alone. Costs are in seconds a query on one core; only their ratios matter.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._blas import serial_blas
from .._core import search as core
from .._scheduler import Schedule
from . import _axes

Choice = TypeVar("Choice")

_SAMPLE, _PROBES, _K = 2048, 48, 11
_FEWEST_POINTS = 512
_QUICK_TRIM = 1 / 512
_TRIMS = (0, _QUICK_TRIM, 1 / 128, 1 / 32)
_REDUCED_DIMENSIONS = (12, 16, 24, 32, 48, 64, 96, 128)

_WORTHWHILE = 0.9


class _Plan(NamedTuple):
    trim: float = _QUICK_TRIM
    axes: NDArray[np.int8] | None = None
    scales: NDArray[np.float64] | None = None
    guides: int = 0

    def reduced_dimensions(self) -> int:
        return 0 if self.axes is None else len(self.axes) - self.guides


def queries_to_repay(segment: core.Segment, distance: core.Distance) -> float:
    """How many queries in a batch cost as much as choosing and building a better engine."""
    if segment.distinct < _FEWEST_POINTS or not segment.suits_bytes:
        return np.inf
    dimensions = distance.dimensions
    planning = 2e-3 + 6e-5 * dimensions + segment.distinct * (1.5e-7 + 1e-9 * dimensions)
    return planning / _byte_scan_cost(segment.distinct, dimensions)


def best_engine(segment: core.Segment, distance: core.Distance, schedule: Schedule) -> core.Segment:
    """Return the same points under the engine that should answer fastest."""
    trials = _Trials(segment, distance, schedule)
    with serial_blas:
        plan, screens_well = trials.best_plan()
    quick = plan.axes is None and plan.trim == _QUICK_TRIM and segment.engine == "byte scan"
    with_bytes = segment if quick else segment.with_bytes(schedule, *plan)
    if screens_well and "byte" in segment.engine:
        return with_bytes
    with_floats = segment.with_floats(schedule) if "byte" in segment.engine else segment
    return min(with_bytes, with_floats, key=lambda built: trials.real_cost(built, plan))


class _Trials:
    def __init__(self, segment: core.Segment, distance: core.Distance, schedule: Schedule) -> None:
        self._distance, self._schedule = distance, schedule
        self._points, self._dimensions = segment.distinct, distance.dimensions
        drawn = segment.sample(_SAMPLE + _PROBES, schedule)
        self._row_bytes = drawn[0].nbytes
        is_probe = np.zeros(len(drawn), bool)
        is_probe[np.linspace(0, len(drawn) - 1, _PROBES).astype(int)] = True
        self._probes, self._drawn = drawn[is_probe], drawn[~is_probe]
        self._sample = core.Segment(distance, self._drawn, schedule)
        distances, _ = core.Chain([segment]).nearest(self._probes, _K, False, schedule)
        self._radii = distances[:, -1].copy()

    def best_plan(self) -> tuple[_Plan, bool]:
        """Also tell whether bytes separate these points so well that floats need no trial."""
        scan = _byte_scan_cost(self._points, self._dimensions)
        plan = _Plan()
        cost = self._survivors_cost(plan)
        if cost > scan / 10:
            trim, least = _descend(_TRIMS, 1, lambda trim: self._survivors_cost(_Plan(trim)))
            if scan + least < _WORTHWHILE * (scan + cost):
                plan, cost = _Plan(trim), least

        sample, unit = _axes.standardise(self._distance.embed(self._drawn))
        if not self._could_gain_from_axes(sample, unit):
            return plan, cost < 2 * scan

        sizes = [size for size in _REDUCED_DIMENSIONS if 2 * size <= self._dimensions]
        axes = _axes.principal_axes(sample, max([core.MOST_GUIDES, *sizes]))
        guides = _axes.as_bytes(axes[: core.MOST_GUIDES])
        guided = _Plan(plan.trim, *guides, len(guides[0]))
        share = self._share_scanned(guided)

        screens_well = cost < 2 * scan * share

        def reduced(size: int) -> _Plan:
            codes, scales = _axes.as_bytes(_axes.mixed(axes[:size]))
            return guided._replace(
                axes=np.vstack([guides[0], codes]), scales=np.r_[guides[1], scales]
            )

        def reduced_cost(size: int) -> float:
            return share * _byte_scan_cost(self._points, size) + self._survivors_cost(reduced(size))

        if sizes := [size for size in sizes if size <= len(axes)]:
            size, least = _descend(sizes, max(0, len(sizes) - 3), reduced_cost)
            if least < _WORTHWHILE * (share * scan + cost):
                return reduced(size), screens_well
        return guided, screens_well

    def real_cost(self, segment: core.Segment, plan: _Plan) -> float:
        screened, refined, measured = segment.count_work(
            self._probes[::4].copy(), np.full(_PROBES // 4, np.inf), _K
        )
        if "byte" in segment.engine:
            scan = _byte_scan_cost(screened, plan.reduced_dimensions() or self._dimensions)
        else:
            per_byte = 1.2e-11 if segment.engine == "tree" else 4e-12
            scan = screened * (3e-10 + per_byte * max(self._row_bytes, 4 * self._dimensions))
        return scan + self._after_scan_cost(refined, measured)

    def _could_gain_from_axes(self, sample: NDArray[np.float32], unit: float) -> bool:
        """Axes help where few of them hold the variance, or neighbours are unusually near."""
        typical = np.sqrt(2 * np.vdot(sample, sample) / len(sample))
        if not typical:
            return False
        near = np.median([self._distance.reach(radius) for radius in self._radii]) / unit
        return near < typical / 2 or _axes.effective_dimensions(sample) < self._dimensions / 3

    def _survivors_cost(self, plan: _Plan) -> float:
        _, refined, measured = self._count_on_sample(plan)
        return self._after_scan_cost(refined, measured) * self._points

    def _share_scanned(self, plan: _Plan) -> float:
        """Guess the share of blocks that the guides leave. The sample's few blocks are coarser."""
        return max(0.01, self._count_on_sample(plan)[0] ** 3)

    def _count_on_sample(self, plan: _Plan) -> NDArray[np.float64]:
        """The shares of pairs that are screened, refined and measured, given the true radii."""
        trial = self._sample.with_bytes(self._schedule, *plan)
        work = trial.count_work(self._probes, self._radii, len(trial))
        return np.array(work) / (_PROBES * len(trial))

    def _after_scan_cost(self, refined: float, measured: float) -> float:
        refining = 1.2e-8 + 4e-11 * self._dimensions
        return refined * refining + measured * (2e-8 + 5e-11 * self._row_bytes)


def _byte_scan_cost(points: float, dimensions: int) -> float:
    return points * (dimensions + 12) * 2.5e-12


def _descend(
    choices: Sequence[Choice], start: int, cost: Callable[[Choice], float]
) -> tuple[Choice, float]:
    """Walk from choices[start] while the cost falls."""
    best, least = start, cost(choices[start])
    for step in (1, -1):
        while 0 <= best + step < len(choices) and (next_cost := cost(choices[best + step])) < least:
            best, least = best + step, next_cost
        if best != start:
            break
    return choices[best], least
