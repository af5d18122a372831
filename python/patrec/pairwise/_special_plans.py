"""Faster plans for particular shapes and dtypes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit.matrix import Recipe, plain
from .._jit.rows import normalised
from .._jit.single_row import fill_row
from ._plan import SINGLE, Plan, Task, Tiled

THIN = 16
FEW_COLUMNS = 4  # Too few to fill a vector.
_FEW_DIRECTIONS = 3
_MANY_VALUES = 1 << 14  # Fewer do not repay compiling for a single row.
_LONGEST_ROW = 1 << 12  # Sums along longer rows must be taken in rounds, to stay accurate.
_BYTE_FEATURES = 48


def specialised(plan: Plan, task: Task) -> Plan:
    """Return a plan that gives the same entries sooner, or else the same plan.

    Every choice depends on the whole task, and none on how threads divide it.
    """
    plan = _fastest(plan, task)
    plan.transposed = plan.commutes and len(task.Y) <= FEW_COLUMNS and len(task.Y) < len(task.X)
    return plan


def _fastest(plan: Plan, task: Task) -> Plan:
    fewer, more = sorted([len(task.X), len(task.Y)])
    if not (isinstance(plan, Tiled) and fewer):
        return plan
    long = more * task.features > _MANY_VALUES and task.features <= _LONGEST_ROW
    if plan.is_cosine and fewer <= _FEW_DIRECTIONS and long:
        return FewDirections(plan)
    if not plan.is_recipe_alone:
        return plan
    same_bytes = task.X.dtype == task.Y.dtype and task.X.itemsize == 1
    if same_bytes and task.features >= _BYTE_FEATURES and (recipe := plan.recipe.for_bytes()):
        return OnBytes(plan, recipe)
    if fewer == 1 and long and plan.recipe.is_formula_alone:
        return SingleRow(plan)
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


class SingleRow(CheckedInPassing):
    def fill(self, x: Any, y: Any, out: NDArray) -> None:
        fill_row(x[0], y, out[0], self._plan.recipe, self._bounds)


class FewDirections(CheckedInPassing):
    """Cosines that normalise the many points as they go by, and leave hard ones to the plan."""

    def fill(self, x: Any, y: Any, out: NDArray) -> None:
        plan = self._plan
        prepared, (units, empty) = plan.load(x), normalised(x, False, np.zeros(x.shape[1]))
        for unit, row in zip(units, out, strict=True):
            fill_row(unit, y, row, plan.recipe, self._bounds, normalised=True)
        out[empty] = plan.recipe.formula[0] == "square"  # A distance of 1, or a kernel of 0.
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
