"""A table's entries, from a function or from counted examples."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import as_real
from .._progress import Progress
from .._scheduler import run_blocks
from ._patterns import (
    OUTER_BITS,
    OUTER_PATTERNS,
    SYMMETRIES,
    inner_patterns,
    layout,
    patches,
    turned_inner,
    turned_outer,
)
from ._pixels import as_image

Counted = tuple[NDArray, NDArray]
Rule = Callable[[NDArray[np.bool_]], ArrayLike]


def as_labels(values: ArrayLike, name: str) -> NDArray[np.uint8]:
    given = as_real(values, name)
    if given.dtype in (np.uint8, np.bool_):
        return given.astype(np.uint8, copy=False)
    with np.errstate(invalid="ignore"):
        labels = given.astype(np.uint8)
    if (wrong := labels != given).any():
        raise ValueError(f"{name} must be whole numbers from 0 to 255; got {given[wrong][0]}")
    return labels


def tabulate_3x3(f: Rule, key: str, symmetry: str) -> NDArray[np.uint8]:
    inner = np.arange(inner_patterns(key))
    entries = _evaluate(f, patches(inner << OUTER_BITS, 3))
    for turn in SYMMETRIES[symmetry]:
        turned = entries[turned_inner(turn)[inner]]
        _require_same(entries, turned, inner << OUTER_BITS, 3, symmetry)
    return entries


def tabulate_5x5(
    f: Rule, key: str, symmetry: str, threads: int | None, progress: Progress
) -> NDArray[np.uint8]:
    """Evaluate `f` on every pattern, so that no breach of the symmetry can pass."""
    standard = layout(key, symmetry).standard
    entries = np.empty((len(standard), OUTER_PATTERNS), np.uint8)
    outer = np.arange(OUTER_PATTERNS)
    rings = patches(outer, 5)
    cores = patches(np.arange(inner_patterns(key)) << OUTER_BITS, 3)

    def labels_around(inner: int) -> NDArray[np.uint8]:
        batch = rings.copy(order="K")
        batch[:, 1:4, 1:4] = cores[inner]
        return _evaluate(f, batch)

    def fill(start: int, stop: int) -> None:
        for row, inner in enumerate(standard[start:stop], start):
            entries[row] = labels_around(inner)
            found = {inner: entries[row]}
            for turn in SYMMETRIES[symmetry][1:]:
                image = turned_inner(turn)[inner]
                if image not in found:
                    found[image] = labels_around(image)
                turned = found[image].take(turned_outer(turn))
                _require_same(entries[row], turned, inner << OUTER_BITS | outer, 5, symmetry)

    seconds = 2e-3 * len(SYMMETRIES[symmetry])
    run_blocks(fill, len(standard), seconds, threads=threads, progress=progress)
    return entries


def _evaluate(f: Rule, batch: NDArray[np.bool_]) -> NDArray[np.uint8]:
    labels = as_labels(f(batch), "the labels from f")
    if labels.shape != batch.shape[:1]:
        raise ValueError(
            f"f must return one label per patch, shape {batch.shape[:1]}; got shape {labels.shape}"
        )
    return labels.copy()


def _require_same(
    labels: NDArray, turned: NDArray, keys: NDArray, size: int, symmetry: str
) -> None:
    if not np.array_equal(labels, turned):
        at = np.argmax(labels != turned)
        raise ValueError(
            f"the rule breaks symmetry={symmetry!r}: it labels this patch {labels[at]}, "
            f"but a turned or mirrored copy {turned[at]}\n"
            f"{patches(keys[at : at + 1], size)[0].astype(int)}"
        )


def example_pairs(images: Any, labels: Any) -> Iterator[tuple[NDArray, NDArray[np.uint8]]]:
    """Pair each image with its labels, whether one was given or several."""
    if not isinstance(labels, list | tuple | Iterator):
        labels = as_real(labels, "labels")
        if labels.ndim < 3:
            images, labels = [images], [labels]
    elif len(labels := list(labels)) and np.ndim(labels[0]) < 2:
        images, labels = [images], [labels]
    if len(images := list(images)) != len(labels):
        raise ValueError(f"images has {len(images)} images, but labels has {len(labels)}")
    for values, given in zip(images, labels, strict=True):
        image, wanted = as_image(values, "images"), as_labels(given, "labels")
        if wanted.shape != image.shape[:2]:
            raise ValueError(f"labels has shape {wanted.shape} for an image of {image.shape[:2]}")
        yield image, wanted


def count_examples(
    key_bytes: dict[int, NDArray], labels: NDArray, threads: int | None, progress: Progress
) -> list[Counted]:
    """Count each `key << 8 | label` in an image, given its keys' bytes by their first bit."""

    def count(start: int, stop: int) -> Counted:
        wanted = labels[start:stop]
        parts = np.zeros((*wanted.shape, 8), np.uint8)
        parts[..., 0] = wanted
        for shift, plane in key_bytes.items():
            parts[..., 1 + shift // 8] = plane[start:stop]
        return np.unique(parts.view("<i8"), return_counts=True)

    rows = len(labels) if labels.size else 0
    return run_blocks(count, rows, 5e-9 * labels.shape[1], threads=threads, progress=progress)


def most_frequent(counted: list[Counted], size: int, key: str, symmetry: str) -> NDArray[np.uint8]:
    """Fill a table from counted examples. Smaller windows decide the patterns never seen."""
    if not counted:
        raise ValueError("images has no pixels to learn from")
    examples, counts = (np.concatenate(column) for column in zip(*counted, strict=True))
    keys, labels = examples >> 8, examples & 255
    inner, outer = keys >> OUTER_BITS, keys % OUTER_PATTERNS
    standard, classes, _ = layout(key, symmetry)

    by_centre = np.full(2, _vote(np.zeros_like(keys), labels, counts)[1][0], np.uint8)
    seen, winners = _vote(inner >> 8, labels, counts)
    by_centre[seen] = winners
    by_class = by_centre[standard >> 8]
    seen, winners = _vote(classes[inner], labels, counts)
    by_class[seen] = winners
    if size == 3:
        return by_class[classes]

    def turned_keys(inner: NDArray, outer: NDArray) -> list[NDArray]:
        return [
            turned_inner(turn)[inner] << OUTER_BITS | turned_outer(turn)[outer]
            for turn in SYMMETRIES[symmetry]
        ]

    entries = np.repeat(by_class[:, None], OUTER_PATTERNS, axis=1)
    seen, winners = _vote(np.minimum.reduce(turned_keys(inner, outer)), labels, counts)
    inner = seen >> OUTER_BITS
    for turned in turned_keys(inner, seen % OUTER_PATTERNS):
        # Several turns may leave the inner pattern in standard position.
        same = turned >> OUTER_BITS == inner
        entries[classes[inner[same]], turned[same] % OUTER_PATTERNS] = winners[same]
    return entries


def _vote(patterns: NDArray, labels: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Return the patterns that occur, and each one's most frequent label, the lowest in a tie."""
    pairs = patterns.astype(np.int64) << 8 | labels
    if pairs.max() < 1 << 17:
        totals = np.bincount(pairs, counts)
        pairs = np.flatnonzero(totals)
        totals = totals[pairs]
    else:
        pairs, positions = np.unique(pairs, return_inverse=True)
        totals = np.bincount(positions, counts)
    starts = np.flatnonzero(np.diff(pairs >> 8, prepend=-1))
    best = np.maximum.reduceat(totals.astype(np.int64) << 8 | 255 - (pairs & 255), starts)
    return pairs[starts] >> 8, 255 - (best & 255)
