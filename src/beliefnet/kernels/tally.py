"""Sums over sparse rows, and the scores of the counts that they give."""

from math import lgamma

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
    values: Floats,
    out: Floats,
) -> None:
    """Add `values[:, i]` to `out[groups[i]]` at each cell of row `rows[i]`, and at the last."""
    for index in range(len(rows)):
        own = cells[row_starts[rows[index]] : row_starts[rows[index] + 1]]
        for term in range(len(values)):
            line, value = out[groups[index], term], values[term, index]
            line[-1] += value
            for entry in range(len(own)):
                line[np.uint32(own[entry])] += value


@kernel(borrows=True)
def dirichlet_scores(counts: Floats, priors: Floats, out: Floats) -> None:
    """The log marginal likelihood of each row of counts."""
    for leaf in range(len(out)):
        score = total = weight = 0.0
        for state in range(counts.shape[1]):
            count, prior = counts[leaf, state], max(priors[leaf, state], 1e-300)
            weight += prior
            if count > 0:
                total += count
                score += lgamma(prior + count) - lgamma(prior)
        out[leaf] = score + lgamma(weight) - lgamma(weight + total)
