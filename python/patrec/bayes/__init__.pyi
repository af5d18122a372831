from ._errors import cover_hart_bounds as cover_hart_bounds
from ._errors import discrete_error as discrete_error
from ._gaussian import bhattacharyya_bound as bhattacharyya_bound
from ._gaussian import chernoff_bound as chernoff_bound
from ._gaussian import gaussian_error as gaussian_error
from ._rule import BayesRule as BayesRule
from ._sequential import SequentialResult as SequentialResult
from ._sequential import SequentialTest as SequentialTest
