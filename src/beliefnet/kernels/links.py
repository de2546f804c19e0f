"""What one measurement gains from a link with each of some discrete columns."""

from math import log

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
SUMS = 3  # of weights, values and squares, which come before the weights of the bins


@kernel(borrows=True)
def link_gains(
    codes: NDArray[np.int16],
    sizes: NDArray[np.int64],
    values: Floats,
    bins: NDArray[np.int64],
    weights: Floats,
    sums: Floats,
    gains: Floats,
) -> None:
    """The rise in BIC by column: with bins in `gains[0]`, and with normals in `gains[1]`.

    `values` have unit variance. `sums` is scratch space, (most states + 1) x (SUMS + bins).
    """
    for column in range(len(sizes)):
        size = sizes[column]
        for state in range(size + 1):
            for place in range(sums.shape[1]):
                sums[state, place] = 0.0
        for row in range(len(weights)):
            if codes[column, row] >= 0:
                own, weight = np.uint64(codes[column, row]), weights[row]
                sums[own, 0] += weight
                sums[own, 1] += weight * values[row]
                sums[own, 2] += weight * values[row] * values[row]
                sums[own, np.uint64(SUMS + bins[row])] += weight
        binned = gaussian = 0.0
        further = -1.0  # states that occur, beyond the first
        for state in range(size + 1):  # the last pools them all, and counts against them
            line, sign = sums[state], 1.0 if state < size else -1.0
            if line[0] > 0:
                for count in line[SUMS:]:
                    binned += sign * count * log(max(count / line[0], 1e-300))
                # One imagined case of unit variance keeps it finite.
                scatter = max(line[2] - line[1] * line[1] / line[0], 0.0)
                gaussian -= sign * line[0] / 2 * log((scatter + 1) / (line[0] + 1))
                further += state < size
            for place in range(len(line) if state < size else 0):
                sums[size, place] += line[place]
        penalty = log(max(sums[size, 0], 1.0)) / 2 * further
        gains[0, column] = binned - (sums.shape[1] - SUMS - 1) * penalty
        gains[1, column] = gaussian - 2 * penalty
