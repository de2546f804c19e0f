"""Weighted sums and products of rows, by group."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]

_ROWS_IN_CACHE = 2048


@kernel(borrows=True)
def add_split_terms(
    terms: Floats,
    cells: NDArray[np.int64],
    codes: NDArray[np.int16],
    splits: NDArray[np.int64],
    sums: Floats,
) -> None:
    """Add each row's terms by cell and state, for each (variable, states, start) of `splits`."""
    for block in range(0, len(terms), _ROWS_IN_CACHE):
        for split in range(len(splits)):
            line, states, start = codes[splits[split, 0]], splits[split, 1], splits[split, 2]
            for row in range(block, min(block + _ROWS_IN_CACHE, len(terms))):
                place, at = np.uint64(start + cells[row] * states + line[row]), np.uint64(row)
                for term in range(terms.shape[1]):
                    sums[place, term] += terms[at, term]
