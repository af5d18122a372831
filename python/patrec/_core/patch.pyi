from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CELLS: list[tuple[int, int]]
TURN_BITS: int
REVERSE: int
MAX_CHANNELS: int
MAX_WIDTH: int
EDGE_TOLERANCE: int

class TrapSettings:
    def __init__(
        self,
        widths: Sequence[int],
        step_limit: int,
        reduction: int,
        ink_limit: int,
        absorption: Sequence[float],
        black: Sequence[bool],
    ) -> None: ...

def apply_table(
    orientations: NDArray[np.uint16],
    entries: NDArray[np.uint8],
    key: int,
    tolerance: float,
    quantize: bool,
    above: NDArray,
    rows: NDArray,
    below: NDArray,
    labels: NDArray[np.uint8],
) -> bool: ...
def trap_rows(
    orientations: NDArray[np.uint16],
    entries: NDArray[np.uint8],
    settings: TrapSettings,
    above: NDArray,
    rows: NDArray,
    below: NDArray,
    out: NDArray,
) -> bool: ...
def classify_traps(
    orientations: NDArray[np.uint16],
    entries: NDArray[np.uint8],
    settings: TrapSettings,
    above: NDArray,
    rows: NDArray,
    below: NDArray,
    kinds: NDArray[np.uint8],
) -> bool: ...
