"""The few objects of other libraries that parameters hold, and that are plain data at heart."""

import sys
from typing import Any

import numpy as np


def as_plain(value: Any) -> tuple[str, list[Any]] | None:
    """Return the value's tag and parts, or None if it has none."""
    if (pandas := sys.modules.get("pandas")) and type(value) in (pandas.DataFrame, pandas.Series):
        return "table", [value.to_numpy(), *(axis.tolist() for axis in value.axes)]
    if type(value) is np.random.RandomState:
        plain = value.get_state(legacy=False)["bit_generator"] == "MT19937"
        return ("random_state", list(value.get_state())[1:]) if plain else None
    if (stats := sys.modules.get("scipy.stats")) is None:
        return None
    if type(value) is type(stats.multivariate_normal(0)):
        return "normal", [value.mean, value.cov, value.allow_singular]
    if isinstance(value, stats.distributions.rv_frozen):
        name = value.dist.name
        if type(vars(stats).get(name)) is type(value.dist):
            return "distribution", [name, list(value.args), value.kwds]
    return None


def from_plain(tag: str, parts: list[Any]) -> Any:
    return _BUILDERS[tag](*parts)


def _table(values: Any, index: list, columns: list | None = None) -> Any:
    import pandas

    if columns is None:
        return pandas.Series(values, index)
    return pandas.DataFrame(values, index, columns)


def _random_state(key: Any, position: int, has_gauss: int, gauss: float) -> Any:
    if not 0 <= position <= len(key) == 624:  # NumPy would read past the key.
        raise ValueError("it holds a broken random state")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", key, position, has_gauss, gauss))
    return random


def _normal(mean: Any, cov: Any, allow_singular: bool) -> Any:
    from scipy.stats import multivariate_normal

    return multivariate_normal(mean, cov, allow_singular)


def _distribution(name: str, args: list, keywords: dict[str, Any]) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"it holds the distribution {name!r}, which scipy.stats has not")
    return family(*args, **keywords)


_BUILDERS: dict[str, Any] = {
    "table": _table,
    "random_state": _random_state,
    "normal": _normal,
    "distribution": _distribution,
}
