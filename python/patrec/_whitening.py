"""Maps W with |(x - y) @ W| equal to the Mahalanobis distance between x and y.

Every decomposition works on the matrix scaled to a unit diagonal, so that units never decide what
counts as singular.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._blas import serial_blas
from ._checks import as_real, require_finite

_EPSILON = float(np.finfo(np.float64).eps)
_ASYMMETRY = 1e-6  # What inverting an ill-conditioned or float32 matrix leaves behind.
_BLOCK_VALUES = 1 << 19


def from_covariance(cov: ArrayLike, features: int, name: str = "cov") -> NDArray[np.float64]:
    scale, values, vectors = _decompose(cov, features, name)
    if values[0] <= features * _EPSILON * values[-1]:
        raise ValueError(
            f"{name} is singular: drop the redundant features, or leave it out to have it estimated"
        )
    return np.ascontiguousarray(vectors / np.sqrt(values) / scale[:, None])


def from_precision(
    precision: ArrayLike, features: int, name: str = "precision"
) -> NDArray[np.float64]:
    """A semi-definite matrix is allowed: its null directions do not count."""
    scale, values, vectors = _decompose(precision, features, name)
    kept = values > features * _EPSILON * values[-1]
    return _at_least_one_column(vectors[:, kept] * np.sqrt(values[kept]) * scale[:, None])


def from_points(points: NDArray) -> NDArray[np.float64]:
    """Whiten by the sample covariance. Directions in which the points do not vary do not count."""
    count, features = points.shape
    if count < 2:
        raise ValueError("estimating a covariance needs at least 2 points: pass cov= or precision=")
    mean, deviation = mean_and_deviation(points)
    inverse = np.divide(1, deviation, out=np.zeros(features), where=deviation > 0)
    with serial_blas:
        scatter = np.zeros((features, features))
        for block in _blocks(points):
            standard = (block - mean) * inverse
            scatter += standard.T @ standard
        values, vectors = np.linalg.eigh(scatter / (count - 1))
    # A column computed from others differs from them by its own rounding, which is no signal.
    rounding = np.finfo(points.dtype).eps if points.dtype.kind == "f" else 0.0
    noise = np.square(vectors).T @ np.square(rounding * np.hypot(mean, deviation) * inverse)
    kept = values > np.maximum(8 * features * _EPSILON * values[-1], noise.clip(max=1e-4))
    return _at_least_one_column(vectors[:, kept] / np.sqrt(values[kept]) * inverse[:, None])


def mean_and_deviation(points: NDArray) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Per feature, with n - 1 degrees of freedom. A constant feature's deviation is exactly 0."""
    first = points[0].astype(np.float64)
    mean = first + sum((block - first).sum(axis=0) for block in _blocks(points)) / len(points)
    unit = np.maximum(points.max(axis=0) - mean, mean - points.min(axis=0))
    unit[unit == 0] = 1
    squares = sum(np.square((block - mean) / unit).sum(axis=0) for block in _blocks(points))
    return mean, unit * np.sqrt(squares / (len(points) - 1))


def _blocks(points: NDArray) -> list[NDArray]:
    rows = max(256, _BLOCK_VALUES // points.shape[1])
    return [points[start : start + rows] for start in range(0, len(points), rows)]


def _decompose(given: ArrayLike, features: int, name: str) -> tuple[NDArray, NDArray, NDArray]:
    """Check a symmetric semi-definite matrix; return its scales, and the scaled one's spectrum."""
    matrix = as_real(given, name)
    rounding = float(np.finfo(matrix.dtype).eps) if matrix.dtype.kind == "f" else _EPSILON
    if matrix.shape != (features, features):
        raise ValueError(f"{name} must have shape ({features}, {features}); got {matrix.shape}")
    require_finite(matrix, name)
    scale = np.sqrt(np.abs(matrix.diagonal().astype(np.float64)))
    scale[scale == 0] = 1
    unit = matrix / scale / scale[:, None]
    if np.abs(unit - unit.T).max() > max(_ASYMMETRY, 100 * rounding):
        raise ValueError(f"{name} is not symmetric")
    with serial_blas:
        values, vectors = np.linalg.eigh((unit + unit.T) / 2)
    if values[0] < -8 * features * rounding * abs(values[-1]):
        raise ValueError(f"{name} is indefinite: it has a negative eigenvalue")
    return scale, values, vectors


def _at_least_one_column(whitening: NDArray) -> NDArray[np.float64]:
    return np.ascontiguousarray(whitening) if whitening.size else np.zeros((len(whitening), 1))
