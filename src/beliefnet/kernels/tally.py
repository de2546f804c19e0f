"""Sums over sparse rows."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]


@kernel(borrows=True)
def add_rows(
    row_starts: Indexes,
    cells: NDArray[np.int32],
    rows: Indexes,
    groups: Indexes,
    firsts: Indexes,
    values: Floats,
    out: Floats,
) -> None:
    """Add `values[:, i]` to `out[groups[i]]`, cells x sums, from the sum `firsts[i]` on: at each
    cell of row `rows[i]`, and at the last."""
    for index in range(len(rows)):
        own = cells[row_starts[rows[index]] : row_starts[rows[index] + 1]]
        table = out[groups[index]]
        for term in range(len(values)):
            place, value = np.uint64(firsts[index] + term), values[term, index]
            table[-1, place] += value
            for entry in range(len(own)):
                table[np.uint32(own[entry]), place] += value


@kernel(borrows=True)
def fill_unlisted(starts: Indexes, ends: Indexes, unlisted: Indexes, out: Floats) -> None:
    """Give each variable's `unlisted` cell what its others leave of the last cell's sums."""
    for group in range(len(out)):
        table = out[group]
        for variable in range(len(unlisted)):
            own = np.uint64(unlisted[variable])
            for cell in range(starts[variable], ends[variable]):
                for term in range(table.shape[1] if cell != unlisted[variable] else 0):
                    table[own, term] += table[np.uint64(cell), term]
            for term in range(table.shape[1]):
                table[own, term] = table[-1, term] - table[own, term]
