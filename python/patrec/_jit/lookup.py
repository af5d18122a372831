"""Finding rows in a table. Every index that comes from a table is checked here."""

import numpy as np
from numpy.typing import NDArray

from .compiler import jit

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_BATCH = 64
_CHUNK = 256


@jit
def quantise(values: NDArray, edges: NDArray, out: NDArray) -> None:
    """Count the sorted `edges` that are at most each value: many binary searches in step."""
    chunk, below = np.empty(_CHUNK), np.empty(_CHUNK, np.uintp)
    for first in range(0, len(values), _CHUNK):
        part, bins = values[first : first + _CHUNK], out[first : first + _CHUNK]
        for i in range(len(part)):
            chunk[i], below[i] = part[i], 0
        left = len(edges)
        while left:
            probe, gain = np.uintp(left // 2), np.uintp(max(left // 2, 1))
            for i in range(len(part)):
                below[i] += gain * np.uintp(edges[below[i] + probe] <= chunk[i])
            left -= max(left // 2, 1)
        for i in range(len(part)):
            bins[i] = below[i]


@jit
def grid_cells(rows: NDArray, lows: NDArray, sizes: NDArray, out: NDArray) -> None:
    """Each row's position in a box of integers, last feature fastest, or -1 outside it."""
    column = np.empty(_CHUNK, rows.dtype)
    cells, outside = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for first in range(0, len(rows), _CHUNK):
        part, found = rows[first : first + _CHUNK], out[first : first + _CHUNK]
        for i in range(len(part)):
            cells[i] = outside[i] = 0
        for j in range(rows.shape[1]):
            low, size = lows[j], sizes[j]
            for i in range(len(part)):
                column[i] = part[i, j]
            for i in range(len(part)):
                value = column[i]
                if isinstance(value, (np.float32, np.float64)):
                    whole = np.int64(value if abs(value) < 2.0**62 else 0)
                    outside[i] |= -np.int64(whole != value)
                else:
                    whole = np.int64(value)
                outside[i] |= -np.int64(np.uint64(whole - low) >= np.uint64(size))
                cells[i] = cells[i] * size + (whole - low)
        for i in range(len(part)):
            found[i] = cells[i] | outside[i]


@jit
def hashed_cells(
    rows: NDArray, keys: NDArray, slots: NDArray, used: int, writable: tuple | None, out: NDArray
) -> int:
    """Each row's position among the first `used` keys, or -1; return the number of keys now used.

    `slots`, a power of two long, holds 0 or a key's position plus 1. Where `writable` is (keys,
    slots) and not None, rows that are not there become keys.
    """
    mask = np.uint64(len(slots) - 1)
    homes, guesses = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.int64)
    for first in range(0, len(rows), _BATCH):
        batch = rows[first : first + _BATCH]
        for i in range(len(batch)):
            mixed = np.uint64(0)
            for j in range(batch.shape[1]):
                # Adding zero makes -0 hash as 0.
                bits = np.float64(np.float64(batch[i, j]) + 0.0).view(np.uint64)
                mixed = (mixed ^ bits ^ ((mixed ^ bits) >> _HALF)) * _MULTIPLIER
            homes[i] = ((mixed ^ (mixed >> _HALF)) * _MULTIPLIER >> np.uint64(24)) & mask
        # A loop of loads alone waits for all their cache misses at once.
        for i in range(len(batch)):
            guesses[i] = slots[homes[i]]
        for i in range(len(batch)):
            slot, found = homes[i], -1
            cell = (guesses[i] or slots[slot]) - 1
            for _ in range(len(slots)):
                if not 0 <= cell < used:
                    if writable is not None and used < len(keys):
                        new_keys, new_slots = writable
                        for j in range(batch.shape[1]):
                            new_keys[used, j] = batch[i, j]
                        found = used
                        used += 1
                        new_slots[slot] = used
                    break
                same = True
                for j in range(batch.shape[1]):
                    same &= keys[cell, j] == batch[i, j]
                if same:
                    found = cell
                    break
                slot = (slot + np.uint64(1)) & mask
                cell = slots[slot] - 1
            out[first + i] = found
    return used
