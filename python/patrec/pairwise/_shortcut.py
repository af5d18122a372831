"""Small matrices of plain arrays, which take less time to compute than to plan."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _scheduler
from .._checks import Frozen, frozen
from .._jit.matrix import Recipe, empty_vector
from .._jit.rows import pair_normaliser
from ._euclidean import LARGE_SIDE
from ._plan import DOUBLE, SINGLE, Plan, Task, Tiled

MakePlan = Callable[[Any, dict[str, Any], Task], Plan]

# These look at the points when they are planned.
_DEPEND_ON_POINTS = ("mahalanobis", "sigmoid", "kernel")
_MOST_NORMALISED_VALUES = 1 << 15


def small_matrix(
    make_plan: MakePlan, name: Any, params: dict[str, Any], X: Any, Y: Any
) -> NDArray | None:
    """Compute the matrix with a plan from an earlier call, or return None for the long way."""
    if not (type(X) is type(Y) is np.ndarray and X.ndim == Y.ndim == 2 and type(name) is str):
        return None
    (count, features), others, dtype = X.shape, len(Y), X.dtype
    if params:
        params = {key: frozen(value) for key, value in params.items()}
    try:
        known = _remembered(make_plan, name, dtype, features, **params)
        if known is None or Y.dtype != dtype or (count >= LARGE_SIDE and others >= LARGE_SIDE):
            return None
        driver, program, bounds, nothing, seconds, _ = known
        if not count or (count + 16) * (others + 16) * seconds > _scheduler.INLINE_SECONDS:
            return None
        out = np.empty((count, others), dtype)
        return out if driver(X, nothing, X, Y, nothing, Y, out, program, bounds) >= 0 else None
    except TypeError:  # A parameter cannot be remembered, or the driver does not take these arrays.
        return None


def small_angular_distances(X: Any, Y: Any, centred: bool) -> NDArray | None:
    """Cosine or, if `centred`, correlation distances; or None for the long way."""
    if not (type(X) is type(Y) is np.ndarray and X.ndim == Y.ndim == 2):
        return None
    if X.dtype not in (SINGLE, DOUBLE) or not 0 < X.size + Y.size < _MOST_NORMALISED_VALUES:
        return None
    if (X.size + 24 * len(X)) * len(Y) * 2.5e-11 > _scheduler.INLINE_SECONDS:
        return None
    x, y = np.empty(X.shape), np.empty(Y.shape)
    try:
        if not pair_normaliser(X.dtype)(X, Y, centred, x, y):
            return None
    except TypeError:
        return None
    chords, nothing, out = _half_squared_chords(), empty_vector(DOUBLE), np.empty((len(x), len(y)))
    if chords.driver(x, nothing, x, y, nothing, y, out, chords.program, nothing) < 0:
        return None
    return out.astype(X.dtype, copy=False)


@functools.cache
def _half_squared_chords() -> Recipe:
    return Recipe(DOUBLE, "square", "clip", 0.5, 2.0)


@functools.lru_cache(maxsize=64, typed=True)
def _remembered(
    make_plan: MakePlan, name: str, dtype: np.dtype, features: int, /, **params: Any
) -> Any:
    if dtype not in (SINGLE, DOUBLE) or name.lower() in _DEPEND_ON_POINTS or not features:
        return None
    if not all(isinstance(value, int | float | Frozen) for value in params.values()):
        return None
    if (name.lower() == "seuclidean" and not params) or params.keys() & {"cov", "precision"}:
        return None
    params = {key: v.thawed() if isinstance(v, Frozen) else v for key, v in params.items()}
    no_points = np.empty((0, features), dtype)
    plan = make_plan(name, params, Task(no_points, no_points, dtype))
    if not (isinstance(plan, Tiled) and plan.is_recipe_alone and plan.dtype == dtype):
        return None
    recipe, bounds = plan.recipe, np.array(plan.bounds, dtype)
    # The recipe comes along to keep alive the arrays that its program points to.
    return recipe.driver, recipe.program, bounds, empty_vector(dtype), plan.seconds, recipe
