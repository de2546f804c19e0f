"""Weighted counts of whole tables, a pass over the rows for each."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Integers = NDArray[np.int64]


@kernel(borrows=True)
def count_tables(
    codes: NDArray[np.int16],
    weights: NDArray[np.float64],
    lines: Integers,
    sizes: Integers,
    ends: Integers,
    row_cells: NDArray[np.int32],
    counts: NDArray[np.float64],
) -> None:
    """Add to the tables, which lie end to end; table t has the axes ends[t - 1] to ends[t].

    A row with a blank on one of a table's axes is left out of that table.
    """
    axis = start = 0
    for end in ends:
        cells = 1
        for row in range(len(weights)):
            row_cells[row] = 0
        while axis < end:
            line, size = codes[lines[axis]], sizes[axis]
            for row in range(len(weights)):
                cell = row_cells[row]
                row_cells[row] = cell * size + line[row] if (cell | line[row]) >= 0 else -1
            cells *= size
            axis += 1
        for row in range(len(weights)):
            if row_cells[row] >= 0:
                counts[start + row_cells[row]] += weights[row]
        start += cells
