"""A page of an image file, as a stream of strips."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

STRIP_BYTES = 4 << 20
MAX_SIDE = 1 << 18
MAX_PIXELS = 1 << 32
MAX_HELD_BYTES = 1 << 31  # Of what has to be decoded in one piece.


class Refusal(ValueError):
    """Says why a file cannot be read."""


@dataclass(frozen=True)
class Storage:
    """How a TIFF lays out a page. The names and codes are tifffile's."""

    photometric: int = 5
    compression: int = 8
    predictor: int = 1
    planar: bool = False
    tile: tuple[int, int] | None = None
    byteorder: Any = "<"
    bigtiff: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    height: int
    width: int
    channels: int
    dtype: np.dtype
    colours: str  # "CMYK" for any set of inks.
    dpi: tuple[float, float] | None
    storage: Storage
    # Yields (rows, width, channels) arrays from the top down. Each lasts until the next.
    strips: Callable[[], Iterator[NDArray]]
    ink_names: tuple[str, ...] = ()
    alphas: tuple[int, ...] = ()


def require_within_limits(height: int, width: int, held_bytes: int) -> None:
    if not height or not width:
        raise Refusal("it has a page with no pixels")
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise Refusal(
            f"too large: {width} by {height} pixels, and the limit is {MAX_SIDE:,} on a side "
            f"and {MAX_PIXELS:,} in all"
        )
    if held_bytes > MAX_HELD_BYTES:
        raise Refusal(
            f"too large: {held_bytes >> 20} MiB must be decoded at once, and the limit is "
            f"{MAX_HELD_BYTES >> 20}; save it as a TIFF with smaller strips or tiles"
        )


def strips_of(rows: NDArray) -> list[NDArray]:
    step = max(1, STRIP_BYTES // rows[0].nbytes)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def regroup(strips: Iterable[NDArray], rows: int) -> Iterator[NDArray]:
    """Yield the same page, `rows` at a time. Each piece lasts until the next."""
    band, filled = None, 0
    for strip in strips:
        while len(strip):
            part, strip = strip[: rows - filled], strip[rows - filled :]
            if len(part) == rows:
                yield part
                continue
            if band is None:
                band = np.empty_like(part, shape=(rows, *part.shape[1:]))
            band[filled : filled + len(part)] = part
            filled = (filled + len(part)) % rows
            if not filled:
                yield band
    if filled and band is not None:
        yield band[:filled]
