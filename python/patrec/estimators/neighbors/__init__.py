"""Nearest-neighbour estimators with the interface of `sklearn.neighbors`, on `NeighborIndex`."""

from ._classifier import KNeighborsClassifier
from ._radius_classifier import RadiusNeighborsClassifier
from ._regressor import KNeighborsRegressor
from ._selection import KNeighborsClassifierCV
from ._unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
]
