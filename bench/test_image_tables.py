"""`PatchTable`, beside the ways that people apply look-up tables today."""

import functools

import cv2
import numpy as np
import pytest
from PIL import Image, ImageMorph

from patrec import PatchTable

full = pytest.mark.full
SIZES = {"tiny": (10, 10), "thumbnail": (128, 128), "12MP": (3000, 4000), "120MP": (10000, 12000)}


@pytest.fixture(autouse=True)
def equal_threads(threads):
    cv2.setNumThreads(threads)


def busy_image(rng, size):
    """Blobs a few pixels across, as 0 and 1."""
    noise = rng.integers(0, 256, SIZES[size], dtype=np.uint8)
    return (cv2.blur(noise, (3, 3)) > 127).view(np.uint8)


def count(patches):
    return patches.sum(axis=(1, 2), dtype=np.uint8)


@functools.cache
def counting_table(size, key="nonzero"):
    return PatchTable.from_function(count, size, key=key)


def same(ours, theirs):
    assert np.array_equal(ours, theirs)


def opencv_keys(image, turn=np.asarray):
    """Of the 24 cells around the centre, which is all that float32 holds."""
    weights = np.insert(2.0 ** np.arange(24), 12, 0).reshape(5, 5).astype(np.float32)
    keys = cv2.filter2D(image, cv2.CV_32F, turn(weights), borderType=cv2.BORDER_REPLICATE)
    return keys.astype(np.int32)


@pytest.mark.parametrize("size", ["tiny", "thumbnail", "12MP", pytest.param("120MP", marks=full)])
def test_apply_5x5(compare, rng, size):
    image, table = busy_image(rng, size), counting_table(5)
    lut = np.bitwise_count(np.arange(1 << 24, dtype=np.uint32))
    compare(
        lambda: table.apply(image),
        {"OpenCV filter2D and take": lambda: lut.take(opencv_keys(image))},
        check=lambda ours, theirs: same(ours, theirs + image),
        target=5 if size == "12MP" else 2,
    )


@pytest.mark.parametrize(
    ("size", "border"),
    [("tiny", "edge"), ("thumbnail", "edge"), ("12MP", "edge"), ("12MP", "constant")],
)
def test_apply_3x3(compare, rng, size, border):
    image, lut = busy_image(rng, size), rng.integers(0, 2, 512, dtype=np.uint8)
    table, morph = PatchTable.from_lut(lut, order="C"), ImageMorph.MorphOp(lut=bytearray(lut))
    picture = Image.fromarray(image * 255)
    compare(
        lambda: table.apply(image, border),
        {"Pillow ImageMorph": lambda: morph.apply(picture)[1]},
        check=lambda ours, theirs: same(ours[1:-1, 1:-1], np.asarray(theirs)[1:-1, 1:-1] > 0),
        target=6 if size == "12MP" else 2,
    )


@full
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_apply_brighter(compare, rng, dtype):
    image, table = rng.integers(0, 256, (2000, 2000)).astype(dtype), counting_table(3, "brighter")
    lut = np.bitwise_count(np.arange(256, dtype=np.uint8))

    def peer():
        padded, keys = np.pad(image, 1, "edge"), np.zeros(image.shape, np.uint8)
        for y, x in set(np.ndindex(3, 3)) - {(1, 1)}:
            keys += keys
            keys += padded[y : y + 2000, x : x + 2000] > image
        return cv2.LUT(keys, lut)

    compare(lambda: table.apply(image), {"NumPy and OpenCV LUT": peer}, check=same)


@pytest.mark.parametrize("size", [3, pytest.param(5, marks=full)])
def test_from_function(compare, size):
    def peer():
        batches = np.arange(1 << size**2, dtype=np.uint32).reshape(
            -1, min(1 << size**2, 1 << 16), 1
        )
        cells = (np.unpackbits(b.view(np.uint8), 1, size**2, "little").view(bool) for b in batches)
        return np.concatenate([count(batch.reshape(-1, size, size)) for batch in cells])

    compare(
        lambda: PatchTable.from_function(count, size),
        {"NumPy, every pattern": peer},
        check=lambda ours, theirs: same(np.unique(ours.entries), np.unique(theirs)),
    )


def test_from_examples(compare, rng):
    image = busy_image(rng, "12MP")[:500]
    labels = counting_table(5).apply(image) - image > 12
    turns = [lambda w, k=k, m=m: np.rot90(w[::m], k).copy() for k in range(4) for m in (1, -1)]

    def least_keys():
        return functools.reduce(cv2.min, (opencv_keys(image, turn) for turn in turns))

    def peer():
        votes = np.bincount(2 * least_keys().ravel() + labels.ravel(), minlength=1 << 25)
        return votes[1::2] > votes[::2]

    compare(
        lambda: PatchTable.from_examples(image, labels),
        {"OpenCV filter2D and bincount": peer},
        check=lambda ours, theirs: same(ours.apply(image), theirs[least_keys()]),
    )
