"""Rows walk down a decision graph."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Indexes = NDArray[np.int64]


@kernel(borrows=True)
def walk(
    codes: NDArray[np.int16], lines: Indexes, starts: Indexes, targets: Indexes, leaves: Indexes
) -> None:
    """Fill each row's leaf. Test `t` reads `codes[lines[t]]`; see `local.branching`."""
    for row in range(len(leaves)):
        at = 0
        while at >= 0:
            at = targets[starts[at] + codes[lines[at], row]]
        leaves[row] = ~at
