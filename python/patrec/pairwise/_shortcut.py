"""Small matrices of plain arrays, which take less time to compute than to plan."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _scheduler
from .._jit.matrix import empty_vector
from ._euclidean import LARGE_SIDE
from ._plan import DOUBLE, SINGLE, Plan, Task, Tiled

MakePlan = Callable[[Any, dict[str, Any], Task], Plan]

# These look at the points when they are planned.
_DEPEND_ON_POINTS = ("mahalanobis", "seuclidean", "sigmoid", "kernel")


def small_matrix(
    make_plan: MakePlan, name: Any, params: dict[str, Any], X: Any, Y: Any
) -> NDArray | None:
    """Compute the matrix with a plan from an earlier call, or return None for the long way."""
    if not (type(X) is type(Y) is np.ndarray and X.ndim == Y.ndim == 2 and type(name) is str):
        return None
    (count, features), others, dtype = X.shape, len(Y), X.dtype
    try:
        known = _remembered(make_plan, name, dtype, features, **params)
        if known is None or Y.dtype != dtype or min(count, others) >= LARGE_SIDE:
            return None
        driver, program, bounds, nothing, seconds = known
        if not count or (count + 16) * (others + 16) * seconds > _scheduler.INLINE_SECONDS:
            return None
        out = np.empty((count, others), dtype)
        return out if driver(X, nothing, X, Y, nothing, Y, out, program, bounds) >= 0 else None
    except TypeError:  # A parameter is an array, or the driver does not take these arrays.
        return None


@functools.lru_cache(maxsize=64)
def _remembered(
    make_plan: MakePlan, name: str, dtype: np.dtype, features: int, /, **params: Any
) -> Any:
    if dtype not in (SINGLE, DOUBLE) or name.lower() in _DEPEND_ON_POINTS or not features:
        return None
    if not all(isinstance(value, int | float) for value in params.values()):
        return None
    no_points = np.empty((0, features), dtype)
    plan = make_plan(name, params, Task(no_points, no_points, dtype))
    if not (isinstance(plan, Tiled) and plan.is_recipe_alone and plan.dtype == dtype):
        return None
    recipe, bounds = plan.recipe, np.array(plan.bounds, dtype)
    return recipe.driver, recipe.program, bounds, empty_vector(dtype), plan.seconds
