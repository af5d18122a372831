"""Comparing predictions with true labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def as_labels(values: ArrayLike, name: str, count: int | None = None) -> NDArray:
    labels = np.asarray(values)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1 or len(labels) != (count or max(len(labels), 1)):
        raise ValueError(
            f"{name} must be {count or 'one or more'} labels; got shape {labels.shape}"
        )
    return labels


def predictor(classifier: Any, name: str) -> Callable[[Any], ArrayLike]:
    predict = getattr(classifier, "predict", classifier)
    if not callable(predict):
        raise ValueError(f"{name} must be a fitted classifier or a function; got {classifier!r}")
    return predict


def hits(predicted: ArrayLike, truth: NDArray, name: str) -> NDArray[np.bool_]:
    """Which predictions are right. Labels of another kind would all look wrong."""
    labels = as_labels(predicted, f"the predictions of {name}", len(truth))
    right = labels == truth
    if _kind(labels) != _kind(truth) and not right.any():
        raise ValueError(
            f"{name} predicts labels like {labels[0]!r}; true ones are like {truth[0]!r}"
        )
    return right


def _kind(labels: NDArray) -> str:
    if labels.dtype.kind == "f" and (labels[:64] != np.floor(labels[:64])).any():
        return "scores"
    return "text" if isinstance(labels[0], str) else "numbers"
