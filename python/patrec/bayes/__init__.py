"""The Bayes rule for known densities, its error and bounds on it, and Wald's sequential test."""

from .._lazy import lazy_exports as _lazy_exports

__getattr__, __dir__, __all__ = _lazy_exports(
    __name__,
    {
        "_errors": ["cover_hart_bounds", "discrete_error"],
        "_gaussian": ["bhattacharyya_bound", "chernoff_bound", "gaussian_error"],
        "_rule": ["BayesRule"],
        "_sequential": ["SequentialResult", "SequentialTest"],
    },
)
