"""Classical pattern recognition with a compiled core: exact, and fast."""

from ._isa import instruction_set as instruction_set
from ._lazy import lazy_exports as _lazy_exports
from ._threads import default_threads as default_threads

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = _lazy_exports(
    __name__,
    {
        "_isa": ["instruction_set"],
        "_threads": ["default_threads"],
        "search": ["NeighborIndex"],
        "pairwise": ["distance_matrix", "kernel_matrix", "kernel_matvec", "mahalanobis"],
        "image": ["Edge", "PatchTable", "classify_edges", "edge_table", "trap", "trap_strips"],
        "estimators.neighbors": [
            "KNeighborsClassifier",
            "KNeighborsClassifierCV",
            "KNeighborsRegressor",
            "KNeighborsTransformer",
            "NearestNeighbors",
            "RadiusNeighborsClassifier",
        ],
        "estimators.density": ["KernelDensity", "KNeighborsDensity", "ParzenClassifier"],
        "estimators.gaussian": ["GaussianBayesClassifier"],
        "estimators.kmeans": ["KMeans"],
        "estimators.lookup": ["LookupClassifier"],
        "estimators.minimum_cost": ["MinimumCostClassifier"],
        "estimators.nearest_mean": ["NearestMeanClassifier"],
        "estimators.neyman_pearson": ["NeymanPearsonClassifier"],
        "estimators.single_hypothesis": ["SingleHypothesisTest"],
        "saving": ["load", "save"],
    },
    ["bayes", "dask", "evaluation", "features", "image", "pairwise", "plot", "reference"],
)
