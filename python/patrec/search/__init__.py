"""Exact nearest-neighbour search."""

from ._index import NeighborIndex
from ._matrix_index import MatrixIndex

__all__ = ["MatrixIndex", "NeighborIndex"]
