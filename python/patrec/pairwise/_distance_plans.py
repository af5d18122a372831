"""The plan for each form of `Metric`."""

import math

import numpy as np
from numpy.typing import NDArray

from .._jit.matrix import Points, Recipe
from .._metrics import Metric
from ._euclidean import PLAIN, SPHERE, Finish, directions, euclidean_plan, whitened
from ._plan import SINGLE, WIDEST, Bounds, Plan, Task, Tiled

# Differences of float32 values at least this large have squares that do not underflow.
_SQUARABLE = WIDEST[SINGLE]._replace(smallest=2e-12)
_LARGEST_WHOLE_EXPONENT = 8


def squarable(task: Task) -> Bounds:
    return _SQUARABLE if task.dtype == SINGLE else WIDEST[task.dtype]


def distance_plan(metric: Metric, task: Task) -> Plan:
    form, scale = metric.form, metric.scale
    if scale is not None or metric.whitening is not None or form in ("minkowski", "haversine"):
        task = task.in_double()
    if form in ("euclidean", "sqeuclidean"):
        finish = Finish("sqrt" if form == "euclidean" else "affine")
        if scale is not None:
            return Tiled(task, Recipe(task.dtype, "square", finish.name, scales=scale), 2)
        space = PLAIN if metric.whitening is None else whitened(metric.whitening)
        return euclidean_plan(task, space, finish, bounds=squarable(task))
    if form in ("cosine", "correlation"):
        space = directions(centred=form == "correlation")
        return euclidean_plan(task, space, Finish("clip", 0.5, 2.0), after=_without_direction)
    if form == "haversine":
        half_chord = Finish("affine", 0.25)
        return euclidean_plan(task, SPHERE, half_chord, after=_arc, after_seconds=5e-9)
    if form == "minkowski":
        whole = metric.p.is_integer() and metric.p <= _LARGEST_WHOLE_EXPONENT
        term, steps = ("whole power", 4) if whole else ("power", 60)
        recipe = Recipe(task.dtype, term, "power", 1 / metric.p, exponent=metric.p, scales=scale)
        return Tiled(task, recipe, steps, after_seconds=2e-9)
    if form == "hamming":
        return Tiled(task, Recipe(task.dtype, "unequal", "quotient", task.features), 2)
    term = "absolute" if form == "cityblock" else "largest"
    return Tiled(task, Recipe(task.dtype, term, scales=scale), 2)


def _without_direction(x: Points, y: Points, out: NDArray) -> None:
    if math.isnan(x.norms.max()):
        out[np.isnan(x.norms)] = 1
    if math.isnan(y.norms.max()):
        out[:, np.isnan(y.norms)] = 1


def _arc(x: Points, y: Points, out: NDArray) -> None:
    np.arcsin(np.sqrt(np.minimum(out, 1, out=out), out=out), out=out)
    out *= 2
