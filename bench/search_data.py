"""Point sets for the search benchmarks. Each function returns (points, queries)."""

import functools
import gzip
from pathlib import Path

import numpy as np
import pytest

FASHION = Path("/usr/share/datasets/fashion-mnist")


@functools.cache
def fashion(dtype=np.float32):
    """Fashion-MNIST (Xiao, Rasul and Vollgraf); as floats, divided by 255."""
    if not FASHION.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")

    def images(part):
        data = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
        pixels = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 784)
        return pixels if dtype == np.uint8 else pixels.astype(dtype) / 255

    return images("train"), images("t10k")


def patches(rng, points, queries, size=8, colour=True):
    """Patches from scikit-image's photographs, with the queries from another photograph."""
    from skimage import color, data

    def cut(photo, count):
        photo = photo / 255 if colour else color.rgb2gray(photo)
        windows = np.lib.stride_tricks.sliding_window_view(photo, (size, size), axis=(0, 1))
        rows, columns = (rng.integers(0, length, count) for length in windows.shape[:2])
        return windows[rows, columns].reshape(count, -1).astype(np.float32)

    photos = [data.astronaut(), data.coffee(), data.rocket()]
    stored = np.vstack([cut(photo, points // len(photos)) for photo in photos])
    return stored, cut(data.chelsea(), queries)


def token_vectors(rng, queries, model, tensor):
    """A language model's token vectors, from Hugging Face."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "numpy") as weights:
        return split(rng, weights.get_tensor(tensor), queries)


def split(rng, values, queries):
    is_query = np.zeros(len(values), bool)
    is_query[rng.choice(len(values), queries, replace=False)] = True
    return values[~is_query], rng.permutation(values[is_query])


def _clustered(rng, n, d, spacing):
    return spacing * rng.normal(size=(50, d))[rng.integers(0, 50, n)] + rng.normal(size=(n, d))


def _decaying(rng, n, d):
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return rng.normal(size=(n, d)) / np.arange(1, d + 1) @ rotation


KINDS = {
    "gaussian": lambda rng, n, d: rng.standard_normal((n, d), np.float32),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "clustered": lambda rng, n, d: _clustered(rng, n, d, 4),
    "far_clusters": lambda rng, n, d: _clustered(rng, n, d, 100),
    "decaying": _decaying,
    "surface": lambda rng, n, d: np.sin(rng.random((n, 2)) @ rng.normal(size=(2, d)) * 3),
    "heavy_tailed": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "mixed_units": lambda rng, n, d: rng.normal(size=(n, d)) * np.logspace(0, 4, d),
    "duplicated": lambda rng, n, d: rng.normal(size=(n // 50, d))[rng.integers(0, n // 50, n)],
    "sorted": lambda rng, n, d: np.cumsum(rng.normal(size=(n, d)), axis=0),
    "small_integers": lambda rng, n, d: rng.integers(0, 17, (n, d)),
    "bits": lambda rng, n, d: rng.integers(0, 2, (n, d)),
}


def drawn(rng, kind, points, queries, features, dtype=np.float32):
    return split(rng, KINDS[kind](rng, points + queries, features).astype(dtype), queries)
