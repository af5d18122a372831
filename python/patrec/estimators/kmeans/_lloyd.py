"""Lloyd's iteration, skipping the points whose centre provably stays the same (Hamerly, 2010)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..._checks import require_finite
from ..._jit.centres import Centres, squared_distances
from ..._jit.class_sums import add_class_sums
from ..._metrics import LARGEST_VALUE
from ..._progress import Progress
from ..._scheduler import run_blocks
from .._moments import as_floats

_CHUNK_VALUES = 1 << 17
_SUMMED_VALUES = 1 << 19


def middle(points: NDArray) -> NDArray:
    """A place amid the points that no outlier moves."""
    sample = np.sort(points[:: len(points) // 32 + 1], axis=0)
    return sample[len(sample) // 2]


def nearest_centres(
    points: NDArray, centres: NDArray, threads: int | None, progress: Progress = None
) -> NDArray[np.int32]:
    """Label points of any dtype and layout. Refuses those that are not finite."""
    labels, losses = np.zeros(len(points), np.int32), np.zeros(len(centres))
    screen = _screen(np.ascontiguousarray(centres, np.float64), as_floats(points[:0]).dtype)

    def assign(start: int, stop: int) -> None:
        for rows in _chunks(start, stop, points.shape[1]):
            screen.assign(
                as_floats(points[rows]), labels[rows], np.zeros(len(labels[rows])), losses
            )

    run_blocks(assign, len(points), _scan_seconds(centres), threads=threads, progress=progress)
    if labels.min(initial=0) < 0:
        require_finite(points, "X", LARGEST_VALUE)
    return labels


def costs(points: NDArray, centres: NDArray, labels: NDArray, threads: int | None) -> NDArray:
    """The squared distance from each point to its centre."""
    squares, exact = np.empty(len(points)), np.ascontiguousarray(centres, np.float64)

    def measure(start: int, stop: int) -> None:
        for rows in _chunks(start, stop, points.shape[1]):
            squares[rows] = squared_distances(as_floats(points[rows]), exact, labels[rows])

    run_blocks(measure, len(points), 2e-9 + points.shape[1] * 2e-10, threads=threads)
    return squares


class Lloyd:
    """One run from given centres, on contiguous finite points of positive weight."""

    def __init__(
        self, points: NDArray, weights: NDArray | None, centres: NDArray, threads: int | None
    ) -> None:
        self._points, self._weights, self._threads = points, weights, threads
        self.centres = centres.astype(np.float64, order="C")
        self.labels = np.full(len(points), -1, np.int32)
        self._margins, self._losses = np.zeros(len(points)), np.zeros(len(centres))
        # Of each cluster's points: their number, their weight, and the sum of their offsets.
        self._sizes = np.zeros(len(centres), np.intp)
        self._totals, self._pulls = np.zeros(len(centres)), np.zeros(centres.shape)

    def step(self) -> tuple[int, float]:
        """Assign, then move the centres. Return how many points moved, and the squared shift."""
        first = not self._sizes.any()
        rows, former = self.assign()
        if first:
            self._add(None, self.labels.astype(np.intp), self._weights)
            self._sizes = np.bincount(self.labels, minlength=len(self.centres))
        else:
            self._transfer(rows, former)
        if not self._sizes.all():
            self._fill_empty_clusters()
        steps = self._pulls / np.where(self._sizes > 0, self._totals, np.inf)[:, None]
        return len(rows), self.move_centres(self.centres + steps)

    def assign(self) -> tuple[NDArray, NDArray]:
        """Give each point its nearest centre; return the rows that changed, and from what."""
        screen = _screen(self.centres, self._points.dtype)

        def assign(start: int, stop: int) -> NDArray:
            state = self.labels[start:stop], self._margins[start:stop], self._losses
            moves = screen.assign(self._points[start:stop], *state)
            moves[0] += start
            return moves

        seconds = _scan_seconds(self.centres) / 2
        blocks = run_blocks(assign, len(self._points), seconds, threads=self._threads)
        self._losses = np.zeros(len(self.centres))
        moves = np.concatenate(blocks, axis=1)
        return moves[0], moves[1]

    def move_centres(self, centres: NDArray) -> float:
        steps = centres - self.centres
        self.centres = centres
        self._pulls -= self._totals[:, None] * steps
        squares = np.einsum("cf,cf->c", steps, steps)
        shifts = np.sqrt(squares) * (1 + 1e-9)
        # A point's own centre may have gone away, and the fastest of the others come closer.
        fastest = shifts.argmax()
        longest, shifts[fastest] = shifts[fastest], 0
        shifts[fastest] = shifts.max()
        self._losses += shifts + longest
        return float(squares.sum())

    def _transfer(self, rows: NDArray, former: NDArray) -> None:
        clusters, present = len(self.centres), self.labels[rows]
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        labels, signed = np.empty((len(rows), 2), np.intp), np.empty((len(rows), 2))
        labels[:, 0], labels[:, 1], signed[:, 0], signed[:, 1] = present, former, weights, -weights
        self._add(rows.repeat(2), labels.ravel(), signed.ravel())
        self._sizes += np.bincount(present, None, clusters) - np.bincount(former, None, clusters)

    def _add(self, rows: NDArray | None, labels: NDArray, weights: NDArray | None) -> None:
        clusters, features = self.centres.shape

        def add_up(start: int, stop: int) -> tuple[NDArray, NDArray]:
            sums = np.zeros(clusters), np.zeros((clusters, features))
            for part in _chunks(start, stop, features):
                block = (
                    self._points[part] if rows is None else self._points.take(rows[part], axis=0)
                )
                share = None if weights is None else weights[part]
                add_class_sums(block, labels[part], share, self.centres, *sums)
            return sums

        seconds, step = 3e-9 + features * 3e-10, max(8 * clusters, _SUMMED_VALUES // (features + 8))
        for totals, pulls in run_blocks(
            add_up, len(labels), seconds, step=step, fixed=True, threads=self._threads
        ):
            self._totals += totals
            self._pulls += pulls

    def _fill_empty_clusters(self) -> None:
        """Give each the point that is farthest from its own centre."""
        empty = np.flatnonzero(self._sizes == 0)
        self._totals[empty], self._pulls[empty] = 0, 0
        squares = costs(self._points, self.centres, self.labels, self._threads)
        rows = np.argpartition(squares, -len(empty))[: -len(empty) - 1 : -1]
        rows = rows[squares[rows] > 0]
        former = self.labels[rows].astype(np.intp)
        self.labels[rows], self._margins[rows] = empty[: len(rows)], 0
        self._transfer(rows, former)


def _screen(centres: NDArray, dtype: np.dtype) -> Centres:
    widest = float(np.finfo(dtype).max)
    return Centres(centres, middle(centres).clip(-widest, widest).astype(dtype), dtype)


def _chunks(start: int, stop: int, features: int) -> Iterator[slice]:
    size = _CHUNK_VALUES // features + 64
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def _scan_seconds(centres: NDArray) -> float:
    clusters, features = centres.shape
    return 5e-9 + features * 3e-10 + clusters * (features + 4) * 1e-11
