"""k-means clustering."""

from ._estimator import KMeans

__all__ = ["KMeans"]
