"""Counting rubric tags."""

import numpy as np
from numpy.typing import NDArray

from .compiler import jit


@jit
def count_tags(
    codes: NDArray,
    sizes: NDArray,
    lengths: NDArray,
    tags: int,
    pairs: bool,
    groups: NDArray,
    smoothing: float,
    out: NDArray,
) -> None:
    """Fill each sequence's row with counts, scaled to sum to 1 within each of `groups`.

    Sequences have `lengths` steps, and steps have `sizes` codes, -1 for a tag to skip. With
    `pairs` a count is of one tag in a step and another in the next. Repeats in a step count once.
    """
    last_seen, totals = np.full(tags, -1), np.empty(tags)
    before, current = np.empty(tags, np.intp), np.empty(tags, np.intp)
    step = position = 0
    for row in range(len(lengths)):
        counts, earlier = out[row], 0
        counts[:] = smoothing
        for _ in range(lengths[row]):
            found = 0
            for i in range(position, position + sizes[step]):
                code = codes[i]
                if code >= 0 and last_seen[code] != step:
                    last_seen[code], current[found] = step, code
                    found += 1
                    for j in range(earlier if pairs else 1):
                        counts[before[j] * tags + code if pairs else code] += 1
            before, current, earlier = current, before, found
            position += sizes[step]
            step += 1
        totals[:] = 0
        for i in range(len(counts)):
            totals[groups[i]] += counts[i]
        for i in range(len(counts)):
            counts[i] = counts[i] / totals[groups[i]] if counts[i] else 0
