"""Weighted counts of whole tables, a pass over the rows for each."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Integers = NDArray[np.int64]


@kernel(borrows=True)
def count_tables(
    codes: NDArray[np.int16],
    weights: NDArray[np.float64],
    axes: Integers,
    tables: Integers,
    cells: NDArray[np.int32],
    counts: NDArray[np.float64],
) -> None:
    """Add to `counts`. A line of `axes` is a line of `codes` and its size, and one of `tables` the
    bounds of its axes and of its counts. `cells` is room for a block of rows.

    A row with a blank on one of a table's axes is left out of that table.
    """
    for block in range(0, len(weights), len(cells)):
        first, length = np.uint64(block), np.uint64(min(len(cells), len(weights) - block))
        for table in range(len(tables)):
            for row in range(length):
                cells[row] = 0
            for axis in range(tables[table, 0], tables[table, 1]):
                line, size = np.uint64(axes[axis, 0]), np.int32(axes[axis, 1])
                for row in range(length):
                    cell, code = cells[row], codes[line, first + row]
                    cells[row] = np.int32(cell * size + code) if (cell | code) >= 0 else -1
            start = tables[table, 2]
            for row in range(length):
                if cells[row] >= 0:
                    counts[np.uint64(start + cells[row])] += weights[first + row]
