"""Continuous nodes whose parents are all known, with the rows in the innermost loop."""

from math import isnan

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.gaussian_pieces import Arcs, Codes, Floats, Indexes
from beliefnet.kernels.gaussian_solve import Parameters


@kernel(borrows=True)
def walk_forward(
    arcs: Arcs,
    parameters: Parameters,
    heights: Floats,
    codes: Codes,
    numbers: Floats,
    noise: Floats,
    logs: Floats,
    places: Indexes,
    centres: Floats,
) -> None:
    """Fill each blank line of `numbers` with its mean plus its sd times the next line of `noise`,
    or add the other lines' log densities to `logs`, unless that is empty.

    `heights` holds each leaf's highest log density where `leaves` holds its sd. `places` and
    `centres` are room for a block of rows.
    """
    leaves, count = parameters.leaves, numbers.shape[1]
    for block in range(0, count, len(places)):
        first, length = np.uint64(block), np.uint64(min(len(places), count - block))
        line = 0
        for node in range(len(arcs.slots)):
            own = numbers[arcs.slots[node]]
            is_blank = isnan(own[first])
            if not is_blank and not len(logs):
                continue
            for row in range(length):
                places[row] = 0
            for parent in arcs.parents[arcs.parent_starts[node] : arcs.parent_starts[node + 1]]:
                size, states = arcs.sizes[parent], codes[parent]
                for row in range(length):
                    places[row] = places[row] * size + states[first + row]
            start = parameters.table_starts[node]
            for row in range(length):
                places[row] = parameters.leaf_starts[np.uint64(start + places[row])]
                centres[row] = leaves[np.uint64(places[row])]
            start = arcs.regressor_starts[node]
            for at in range(arcs.regressor_starts[node + 1] - start):
                values = numbers[arcs.slots[arcs.regressors[start + at]]]
                for row in range(length):
                    centres[row] += leaves[np.uint64(places[row] + 2 + at)] * values[first + row]
            if is_blank:
                for row in range(length):
                    sd = leaves[np.uint64(places[row] + 1)]
                    own[first + row] = centres[row] + sd * noise[line, first + row]
                line += 1
            else:
                for row in range(length):
                    place = np.uint64(places[row] + 1)
                    error = (own[first + row] - centres[row]) / leaves[place]
                    logs[first + row] += heights[place] - 0.5 * error * error
