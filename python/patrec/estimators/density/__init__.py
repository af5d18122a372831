"""Density estimates that keep their sample, and the classifier built on them."""

from ._kernel_density import KernelDensity
from ._neighbors_density import KNeighborsDensity
from ._parzen import ParzenClassifier

__all__ = ["KNeighborsDensity", "KernelDensity", "ParzenClassifier"]
