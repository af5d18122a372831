from .image import PatchTable as PatchTable
from .image import classify_edges as classify_edges
from .image import trap as trap
from .pairwise import distance_matrix as distance_matrix
from .pairwise import kernel_matrix as kernel_matrix
from .pairwise import kernel_matvec as kernel_matvec
from .pairwise import mahalanobis as mahalanobis
from .search import NeighborIndex as NeighborIndex
