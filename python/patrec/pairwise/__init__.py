"""Kernel and distance matrices, and the tools that go with kernels."""

from .._lazy import lazy_exports as _lazy_exports

__getattr__, __dir__, __all__ = _lazy_exports(
    __name__,
    {
        "_matrices": ["Kernel", "distance_matrix", "kernel_distances", "kernel_matrix"],
        "_matvec": ["kernel_matvec"],
        "_mahalanobis": ["mahalanobis"],
        "_tools": [
            "MercerCheck",
            "center_kernel",
            "mercer_check",
            "polynomial_features",
            "whitening_map",
        ],
    },
)
