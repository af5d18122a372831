"""What is built on the matrices, beside scikit-learn or plain NumPy."""

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise as sk
from sklearn.preprocessing import KernelCenterer, PolynomialFeatures

import patrec
from bench.test_pairwise import agree, points, rows
from patrec import pairwise


@pytest.mark.parametrize(
    ("n", "m", "features", "columns", "dtype"),
    rows(
        (4000, 4000, 10, 1, "float32"),
        slow=[
            (10, 10, 4, 1, "float64"),
            (3000, 3000, 50, 32, "float64"),
            (5, 200_000, 20, 1, "float64"),
            (200_000, 50, 8, 3, "float32"),
        ],
    ),
)
def test_kernel_matvec(compare, rng, n, m, features, columns, dtype):
    X, Y = points(rng, n, m, features, dtype)
    weights = rng.random((m, columns), dtype)
    peers = {"scikit-learn": lambda: sk.rbf_kernel(X, Y) @ weights}
    compare(lambda: patrec.kernel_matvec(X, Y, weights), peers, check=agree)


@pytest.mark.parametrize(
    ("n", "features", "dtype"),
    rows(
        (100_000, 60, "float64"),
        slow=[(10, 4, "float64"), (1_000_000, 3, "float32"), (10_000, 500, "float64")],
    ),
)
def test_mahalanobis(compare, rng, n, features, dtype):
    X, Y = points(rng, n, 4 * features, features, dtype)
    mean, cov = Y.mean(axis=0), np.cov(Y, rowvar=False)

    def by_hand():
        whitened = (X - mean) @ np.linalg.inv(np.linalg.cholesky(cov)).T.astype(dtype)
        return np.sqrt(np.einsum("ij,ij->i", whitened, whitened))

    peers = {"NumPy": by_hand}
    if features < 10:
        peers["SciPy"] = lambda: cdist(X, [mean], "mahalanobis", VI=np.linalg.inv(cov))[:, 0]
    compare(lambda: patrec.mahalanobis(X, mean, cov=cov), peers, check=agree)


def test_sum_of_kernels(compare, rng):
    X, Y = points(rng, 2000, 2000, 20, "float64")
    kernel = 2 * pairwise.Kernel("rbf") + pairwise.Kernel("linear")
    peers = {"scikit-learn": lambda: 2 * sk.rbf_kernel(X, Y) + sk.linear_kernel(X, Y)}
    compare(lambda: patrec.kernel_matrix(X, Y, kernel), peers, check=agree)


@pytest.mark.full
def test_numba_kernel(compare, rng):
    @numba.njit
    def intersection(x, y):
        total = 0.0
        for k in range(len(x)):
            total += min(x[k], y[k])
        return total

    X, Y = points(rng, 1000, 1000, 20, "float64", positive=True)
    peers = {"NumPy": lambda: np.array([np.minimum(x, Y).sum(axis=1) for x in X])}
    compare(lambda: patrec.kernel_matrix(X, Y, intersection), peers, check=agree)


@pytest.mark.parametrize("kernel", ["rbf", pytest.param("poly", marks=pytest.mark.full)])
def test_kernel_distances(compare, rng, kernel):
    X, Y = points(rng, 2000, 2000, 20, "float64")

    def by_hand():
        own = [
            np.ones(len(A)) if kernel == "rbf" else (np.vecdot(A, A) / 20 + 1) ** 3 for A in (X, Y)
        ]
        return np.sqrt(own[0][:, None] + own[1] - 2 * sk.pairwise_kernels(X, Y, kernel))

    compare(lambda: pairwise.kernel_distances(X, Y, kernel), {"NumPy": by_hand}, check=agree)


@pytest.mark.parametrize("n", [pytest.param(10, marks=pytest.mark.full), 3000])
def test_center_kernel(compare, rng, n):
    K = patrec.kernel_matrix(rng.normal(size=(n, 5)))
    peers = {"scikit-learn": lambda: KernelCenterer().fit_transform(K)}
    limit = "a sum and a copy", lambda: (K.sum(), K.copy())
    compare(lambda: pairwise.center_kernel(K), peers, check=agree, limit=limit)


@pytest.mark.parametrize(
    ("n", "features", "degree"), rows((20_000, 10, 3), slow=[(10, 2, 2), (2000, 100, 2)])
)
def test_polynomial_features(compare, rng, n, features, degree):
    X = rng.normal(size=(n, features))
    factors = pairwise.polynomial_features(np.ones((1, features)), degree)

    def by_hand():
        monomials = PolynomialFeatures(degree).fit_transform(X)
        return np.multiply(monomials, factors, out=monomials)

    compare(lambda: pairwise.polynomial_features(X, degree), {"scikit-learn": by_hand}, check=agree)


@pytest.mark.full
def test_mercer_check(compare, rng):
    X = rng.normal(size=(1000, 10))
    K = sk.rbf_kernel(X)
    compare(
        lambda: pairwise.mercer_check(X).smallest_eigenvalue,
        {"NumPy": lambda: np.linalg.eigvalsh(sk.rbf_kernel(X))[0]},
        check=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-10),
        limit=("the eigenvalues", lambda: np.linalg.eigvalsh(K)),
    )


@pytest.mark.full
@pytest.mark.parametrize(("n", "features"), rows((200_000, 30), (5000, 400)))
def test_whitening_map(compare, rng, n, features):
    X = rng.normal(size=(n, features))

    def by_hand():
        values, vectors = np.linalg.eigh(np.cov(X, rowvar=False))
        return vectors / np.sqrt(values)

    compare(
        lambda: pairwise.whitening_map(X),
        {"NumPy": by_hand},
        check=lambda ours, theirs: agree(ours @ ours.T, theirs @ theirs.T),
        limit=("the matrix product", lambda: X.T @ X),
    )
