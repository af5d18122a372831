"""The layout of a table: keys, their symmetries, and where each has its entry.

A key has one bit per cell, as listed in CELLS: 16 for the outer ring, 8 for the inner ring, and one
for the centre. The upper nine are its inner pattern, which is all that a 3x3 table uses.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.patch import CELLS, REVERSE, TURN_BITS

KEYS = ("nonzero", "unlike", "brighter")
OUTER_BITS = 16
OUTER_PATTERNS = 1 << OUTER_BITS


class Turn(NamedTuple):
    """One of the square's eight symmetries."""

    mirrored: bool
    quarters: int

    def move(self, ring: NDArray, bits: int) -> NDArray:
        """Move the bits of rings whose first cell is a corner."""
        moved = np.zeros_like(ring)
        for bit in range(bits):
            place = (-bit if self.mirrored else bit) - self.quarters * bits // 4
            moved |= (ring >> bit & 1) << place % bits
        return moved

    @property
    def code(self) -> int:
        """The same move of the outer ring, as the kernels take it."""
        return REVERSE | (4 * self.quarters - 1) % 16 if self.mirrored else 4 * self.quarters


_TURNS = [Turn(mirrored, quarters) for mirrored in (False, True) for quarters in range(4)]
SYMMETRIES = {"none": _TURNS[:1], "rotations": _TURNS[:4], "dihedral": _TURNS}


def inner_patterns(key: str) -> int:
    """A centre is never unlike or brighter than itself, which halves the count."""
    return 512 if key == "nonzero" else 256


@functools.cache
def turned_inner(turn: Turn) -> NDArray[np.uint32]:
    patterns = np.arange(512, dtype=np.uint32)
    return turn.move(patterns, 8) | patterns & 256


@functools.cache
def turned_outer(turn: Turn) -> NDArray[np.uint32]:
    return turn.move(np.arange(OUTER_PATTERNS, dtype=np.uint32), OUTER_BITS)


class Layout(NamedTuple):
    standard: NDArray[np.intp]  # Per class, its inner pattern in standard position.
    classes: NDArray[np.intp]  # Per inner pattern, its class.
    orientations: NDArray[np.uint16]  # Per inner ring, its class and its turn, for the kernels.


@functools.cache
def layout(key: str, symmetry: str) -> Layout:
    """Group the inner patterns into classes. The least of each is its standard position."""
    turns = SYMMETRIES[symmetry]
    images = np.array([turned_inner(turn)[: inner_patterns(key)] for turn in turns])
    standard = np.flatnonzero(images.min(axis=0) == images[0])
    classes = np.searchsorted(standard, images.min(axis=0))
    codes = np.array([turn.code for turn in turns])[images.argmin(axis=0)]
    return Layout(standard, classes, (classes << TURN_BITS | codes)[:256].astype(np.uint16))


def patches(keys: NDArray, size: int) -> NDArray[np.bool_]:
    """Draw keys as (n, size, size) patches. Cells are contiguous: NumPy sums that fastest."""
    cells = np.zeros((5, 5, len(keys)), bool)
    for bit, (dy, dx) in enumerate(CELLS):
        cells[2 + dy, 2 + dx] = keys >> bit & 1
    trim = (5 - size) // 2
    return cells[trim : 5 - trim, trim : 5 - trim].copy().transpose(2, 0, 1)
