"""Neighbour search by computing every distance and sorting."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class NeighborIndex:
    """The twin of `patrec.NeighborIndex`. It checks no input."""

    def __init__(
        self,
        X: ArrayLike,
        metric: str = "euclidean",
        *,
        threads: object = None,
        progress: object = None,
        **metric_params: Any,
    ) -> None:
        self.points = np.array(X, dtype=np.float64, order="C")
        self._metric, self._params = metric, metric_params

    def __len__(self) -> int:
        return len(self.points)

    def add(self, X: ArrayLike, *, threads: object = None, progress: object = None) -> None:
        self.points = np.vstack([self.points, np.asarray(X, dtype=np.float64)])

    def query(
        self, Q: ArrayLike | None, k: int = 1, *, threads: object = None, progress: object = None
    ) -> tuple[NDArray, NDArray]:
        ranked = self._ranked(Q)
        distances = np.array([distances[:k] for distances, _ in ranked], np.float64)
        indices = np.array([indices[:k] for _, indices in ranked], np.int64)
        return distances.reshape(-1, k), indices.reshape(-1, k)

    def query_radius(
        self,
        Q: ArrayLike | None,
        radius: ArrayLike,
        *,
        threads: object = None,
        progress: object = None,
    ) -> tuple[NDArray, NDArray, NDArray]:
        ranked = self._ranked(Q)
        radii = np.broadcast_to(radius, len(ranked))
        near_distances, near_indices, offsets = [], [], [0]
        for (distances, indices), limit in zip(ranked, radii, strict=True):
            near_distances += list(distances[distances <= limit])
            near_indices += list(indices[distances <= limit])
            offsets.append(len(near_indices))
        return np.array(near_distances), np.array(near_indices, np.int64), np.array(offsets)

    def _ranked(self, Q: ArrayLike | None) -> list[tuple[NDArray, NDArray]]:
        """For each query, all distances and indices in order of (distance, index)."""
        queries = self.points if Q is None else np.asarray(Q, dtype=np.float64)
        distances_to = _distance_function(self.points, self._metric, self._params)
        ranked = []
        for row, query in enumerate(queries):
            distances = distances_to(query)
            indices = np.argsort(distances, kind="stable")
            if Q is None:
                indices = indices[indices != row]
            ranked.append((distances[indices], indices))
        return ranked


def _distance_function(
    X: NDArray, metric: str, params: dict[str, Any]
) -> Callable[[NDArray], NDArray]:
    if metric in ("euclidean", "l2") and not params:
        return lambda q: np.sqrt(((X - q) ** 2).sum(axis=1))
    from .pairwise import distance_matrix

    return lambda q: distance_matrix(q[None], X, metric, **params)[0]
