import dask.array as da
import numpy as np
import pytest

import patrec
from patrec.pairwise import Kernel

CASES = [
    ("kernel_matrix", {}),
    ("kernel_matrix", {"kernel": "polynomial", "degree": 2}),
    ("kernel_matrix", {"kernel": "cosine"}),
    ("kernel_matrix", {"kernel": "matern", "metric": "mahalanobis"}),
    ("kernel_matrix", {"kernel": 2 * Kernel("rbf", metric="mahalanobis") + Kernel("laplacian")}),
    ("distance_matrix", {}),
    ("distance_matrix", {"metric": "minkowski", "p": 3}),
    ("distance_matrix", {"metric": "seuclidean"}),
    ("distance_matrix", {"metric": "mahalanobis"}),
    ("distance_matrix", {"metric": "kernel", "kernel": "rbf"}),
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("name", "params"), CASES)
def test_blocks_equal_the_whole(name, params, dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    X, Y = np.split(np.column_stack([a, b / 100, a + b, 0 * a]).astype(dtype), [30])
    lazy, whole = getattr(patrec.dask, name), getattr(patrec, name)
    x, y = da.from_array(X, ((1, 0, 20, 9), 3)), da.from_array(Y, 7)
    tolerance = 1e-4 if dtype == np.float32 else 1e-10
    for ours, expected in [
        (lazy(x, y, **params), whole(X, Y, **params)),
        (lazy(x, **params), whole(X, **params)),
    ]:
        assert ours.dtype == expected.dtype
        floor = tolerance * np.abs(expected).max() * (name == "kernel_matrix")
        matrix = ours.compute(scheduler="sync")
        np.testing.assert_allclose(matrix, expected, tolerance, floor, strict=True)
    np.testing.assert_array_equal(matrix, matrix.T)


def test_long_chunks_are_split_and_only_wanted_blocks_are_computed():
    matrix = patrec.dask.distance_matrix(da.arange(300_000.0, chunks=-1)[:, None])
    assert max(matrix.chunksize) <= 4096
    assert matrix[299_999, :2].compute().tolist() == [299_999, 299_998]


def test_bad_input_is_refused_at_once():
    X = da.ones((4, 2))
    with pytest.raises(ValueError, match="gamma"):
        patrec.dask.kernel_matrix(X, gamma=-1)
    with pytest.raises(ValueError, match="Y has 1 features"):
        patrec.dask.distance_matrix(X, X[:, :1])
