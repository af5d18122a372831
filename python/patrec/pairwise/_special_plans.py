"""Faster plans for particular shapes and dtypes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit.matrix import OutOfBounds, Recipe, plain
from .._jit.rows import normalised
from .._jit.single_row import row_filler
from ._plan import SINGLE, Plan, Task, Tiled

THIN = 16
_FEW_DIRECTIONS, _MANY_VALUES = 3, 1 << 14
_LONGEST_DIRECTION = 1 << 14  # Sums along longer rows must be taken in rounds, to stay accurate.
_BYTE_FEATURES = 48


def specialised(plan: Plan, task: Task) -> Plan:
    """Return a plan that gives the same entries sooner, or else the same plan."""
    fewer, more = sorted([len(task.X), len(task.Y)])
    if not (isinstance(plan, Tiled) and fewer):
        return plan
    if plan.cosine_term and fewer <= _FEW_DIRECTIONS and more * task.features > _MANY_VALUES:
        return FewDirections(plan) if task.features <= _LONGEST_DIRECTION else plan
    if not plan.is_recipe_alone:
        return plan
    same_bytes = task.X.dtype == task.Y.dtype and task.X.itemsize == 1
    if same_bytes and task.features >= _BYTE_FEATURES and (recipe := plan.recipe.for_bytes()):
        return OnBytes(plan, recipe)
    return CheckedInPassing(plan) if fewer <= THIN else plan


class _Special(Plan):
    single_pass = True

    def __init__(self, plan: Tiled) -> None:
        self.dtype, self.bounds, self.seconds = plan.dtype, plan.bounds, plan.seconds
        self._plan, self._bounds = plan, np.array(plan.bounds, plan.dtype)


class CheckedInPassing(_Special):
    """Checks the points as it uses them, for points that are used once."""

    def load(self, rows: NDArray) -> Any:
        return np.ascontiguousarray(rows, self.dtype)

    def fill(self, x: Any, y: Any, out: NDArray) -> None:
        self._plan.recipe.fill(plain(x), plain(y), out, self._bounds)


class FewDirections(CheckedInPassing):
    """Cosines that normalise the many points as they go by, and leave hard ones to the plan."""

    def fill(self, x: Any, y: Any, out: NDArray) -> None:
        plan, term = self._plan, self._plan.cosine_term
        if len(x) > _FEW_DIRECTIONS:
            plan.fill(plan.load(x), plan.load(y), out)
            return
        prepared, (units, empty) = plan.load(x), normalised(x, False, np.zeros(x.shape[1]))
        fill = row_filler(self.dtype, True, term, 0, "clip", 0)
        for unit, row in zip(units, out, strict=True):
            if fill(unit, y, plan.recipe.constants, self._bounds, row):
                raise OutOfBounds
        out[empty] = term == "square"
        if np.isnan(out.max()):
            hard = np.isnan(out).any(axis=0).nonzero()[0]
            entries = np.empty((len(x), len(hard)), self.dtype)
            plan.fill(prepared, plan.load(y[hard]), entries)
            out[:, hard] = entries


class OnBytes(_Special):
    def __init__(self, plan: Tiled, recipe: Recipe) -> None:
        super().__init__(plan)
        self._recipe, self.seconds = recipe, plan.seconds / 2

    def load(self, rows: NDArray) -> Any:
        return plain(np.ascontiguousarray(rows, SINGLE))

    def fill(self, x: Any, y: Any, out: NDArray) -> None:
        self._recipe.fill(x, y, out)
