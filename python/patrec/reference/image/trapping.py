"""The trapping rule, applied to one pixel at a time."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .edges import CORNER, EDGE_1, EDGE_2, FLAT, INNER, NOTCH, THIN_LINE, Colour, Page, Point

NONE, SPREAD, CHOKE, KEEP_AWAY = range(4)
EDGES = (EDGE_1, EDGE_2, NOTCH)


def _around(point: Point, width: tuple[int, int]) -> Iterator[Point]:
    (y, x), (across, down) = point, width
    return itertools.product(range(y - down, y + down + 1), range(x - across, x + across + 1))


def _changes(start: Colour, end: Colour) -> list[int]:
    return [b - a for a, b in zip(start, end, strict=True)]


def _is_paper(colour: Colour) -> bool:
    return max(colour) <= 12


class _Trapper:
    def __init__(
        self,
        page: NDArray,
        width: Any,
        black_width: Any = None,
        step_limit: float = 0.1,
        densities: Sequence[float] | None = None,
        reduction: float | None = None,
        ink_limit: float | None = None,
        threads: int | None = None,
        progress: Any = None,
    ) -> None:
        if densities is None:
            densities = [0.61, 0.76, 0.16, 1.70] + [0.7] * (page.shape[2] - 4)
        self.page = Page(page * (np.array(densities) > 0))
        self.width = tuple(np.broadcast_to(width, 2).tolist())
        self.black_width = tuple(
            np.broadcast_to(width if black_width is None else black_width, 2).tolist()
        )
        self.widest = tuple(map(max, self.width, self.black_width))
        self.step = max(1, int(step_limit * 255))
        self.reduction, self.ink_limit = reduction, ink_limit
        self.black_inks = [d >= max(1.0, min(1.6, max(densities))) for d in densities]
        self.absorption = [
            np.float32((1 - 10 ** (-0.6 * d * (1 + 1e-4 * ink))) / 255)
            for ink, d in enumerate(densities)
        ]
        # Neighbours ask the same questions many times over.
        for name in ("darkness", "is_drawn", "is_artwork", "sides", "rank", "near_paper"):
            setattr(self, name, functools.cache(getattr(self, name)))

    def darkness(self, colour: Colour) -> int:
        """Ordered as neutral density is: the float32 bits of the light reflected, but the last."""
        light = np.float32(1)
        for level, absorption in zip(colour, self.absorption, strict=True):
            light *= 1 - level * absorption
        return -(int(light.view(np.int32)) // 2)

    def reduced(self, colour: Colour) -> Colour:
        """By default, up to 0.1 lighter in neutral density, but at least half as strong."""
        light, slope_times_light = np.float32(1), np.float32(0)
        for level, absorption in zip(colour, self.absorption, strict=True):
            absorbed = level * absorption
            slope_times_light = slope_times_light * (1 - absorbed) + light * absorbed
            light *= 1 - absorbed
        if self.reduction is not None:
            left_out = int(self.reduction * 256 + 0.5)
        elif slope_times_light:
            left_out = min(int(np.float32(0.13 * 256) * light / slope_times_light), 128)
        else:
            left_out = 0
        return tuple(level - level * left_out // 256 for level in colour)

    def is_black(self, colour: Colour) -> bool:
        return any(level >= 243 for level in itertools.compress(colour, self.black_inks))

    def is_drawn(self, point: Point) -> bool:
        return self.page.shape(*point, tolerance=0) in (FLAT, THIN_LINE, *EDGES)

    def is_artwork(self, point: Point) -> bool:
        if any(map(self.is_drawn, _around(point, (2, 2)))):
            return True
        own = self.page.colour(*point)
        steps = [max(map(abs, _changes(own, self.page.colour(*p)))) for p in _around(point, (2, 2))]
        sharp = not any(8 < step <= 48 for step in steps)
        return sharp and self.page.shape(*point, tolerance=8) in EDGES

    def sides(self, point: Point) -> list[tuple[Colour, Colour]]:
        """The pairs of opposite neighbours that the pixel is a blend of."""
        (y, x), colour = point, self.page.colour
        own = colour(y, x)
        pairs = [(colour(y + dy, x + dx), colour(y - dy, x - dx)) for dy, dx in INNER]
        return [
            (a, b)
            for a, b in pairs
            if own not in (a, b)
            and all(min(i, k) <= j <= max(i, k) for i, j, k in zip(a, own, b, strict=True))
        ]

    def rank(self, point: Point) -> int:
        """Darkness, except that a blend is always darker than its lighter side."""
        floors = [min(self.darkness(a), self.darkness(b)) + 1 for a, b in self.sides(point)]
        return max([self.darkness(self.page.colour(*point)), *floors])

    def near_paper(self, point: Point, width: tuple[int, int]) -> bool:
        return any(_is_paper(self.page.colour(*other)) for other in _around(point, width))

    def trapped(self, point: Point) -> Colour:
        own = self.page.colour(*point)
        if _is_paper(own) or not self.is_artwork(point):
            return own
        rim = any(_is_paper(a) and self.is_black(b) for a, b in self.sides(point))
        black = rim or self.is_black(own)
        width = self.black_width if black else self.width
        if black and self.near_paper(point, width):
            own = tuple(level * kept for level, kept in zip(own, self.black_inks, strict=True))
        soft = any(map(self.sides, _around(point, self.widest)))
        step = (self.step - 1) * 2 // 3 + 1 if soft else self.step

        spread = own
        for source in _around(point, width):
            other = self.page.colour(*source)
            changes = _changes(own, other)
            if (
                max(changes) >= step
                and min(changes) <= -step
                and self.is_artwork(source)
                and self.rank(source) <= self.rank(point)
                and not (sum(self.black_inks) == 1 and self.is_black(own) and self.is_black(other))
                and not (self.near_paper(source, width) and self.near_paper(point, width))
            ):
                spread = tuple(map(max, spread, other))
        added = self.reduced(tuple(b * (b > a) for a, b in zip(own, spread, strict=True)))
        return self.limited(own, tuple(map(max, own, added)))

    def limited(self, own: Colour, trapped: Colour) -> Colour:
        wanted = sum(trapped) - sum(own)
        if self.ink_limit is None or not wanted:
            return trapped
        room = min(wanted, max(0, int(self.ink_limit * 255 + 1e-9) - sum(own)))
        return tuple(a + (b - a) * room // wanted for a, b in zip(own, trapped, strict=True))


def trap(page: ArrayLike, width: Any = 2, out: NDArray | None = None, **settings: Any) -> NDArray:
    """The twin of `patrec.trap`."""
    result = np.array(page)
    trapper = _Trapper(result, width, **settings)
    for y, x in trapper.page.points():
        for ink, level in enumerate(trapper.trapped((y, x))):
            if level != trapper.page.colour(y, x)[ink]:
                is_float = result.dtype.kind == "f"
                result[y, x, ink] = (
                    level / 255 if is_float else level * np.iinfo(result.dtype).max // 255
                )
    if out is None:
        return result
    out[...] = result
    return out


def classify_traps(page: ArrayLike, width: Any = 2, **settings: Any) -> NDArray[np.uint8]:
    """The twin of `patrec.image.classify_traps`."""
    trapper = _Trapper(np.asarray(page), width, **settings)
    kinds = np.full((trapper.page.height, trapper.page.width), NONE, np.uint8)
    for point in trapper.page.points():
        before, after = trapper.page.colour(*point), trapper.trapped(point)
        if any(b > a for a, b in zip(before, after, strict=True)):
            enclosed = trapper.page.shape(*point, tolerance=24) in (CORNER, THIN_LINE)
            kinds[point] = CHOKE if enclosed and not trapper.sides(point) else SPREAD
        elif before != after:
            kinds[point] = KEEP_AWAY
    return kinds
