"""Moving log probability between factors that share a variable, which leaves their sum as it is."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Integers, Reals, at

LEAST_LOG = -1000.0


@kernel(borrows=True)
def shift_there_and_back(
    groups: Integers,
    sizes: Integers,
    firsts: Integers,
    starts: Integers,
    slots: NDArray[np.uint32],
    shares: Reals,
    logs: Reals,
    bests: Reals,
) -> None:
    """At each variable, pool its factors' best logs by state, and hand out `shares` of the sum.

    A link is a variable in a factor, and `groups` bounds each variable's links. The link's cells
    are in `logs` from `firsts[link]` on, and their states in `slots` from `starts[link]` on.
    `bests` is scratch: a line for the sum, and one for each link of a variable.
    """
    for turn in range(2 * len(sizes)):
        way = turn // len(sizes)
        variable = 2 * len(sizes) - 1 - turn if way else turn
        size, low, high = sizes[variable], groups[variable], groups[variable + 1]
        for state in range(size):
            bests[state] = 0.0
        for link in range(low, high):
            line, start, first = (1 + link - low) * size, starts[link], firsts[link]
            for state in range(size):  # any number will do for a state with no cell
                bests[at(line + state)] = 10 * LEAST_LOG
            for cell in range(starts[link + 1] - start):
                slot, value = at(line + slots[at(start + cell)]), logs[at(first + cell)]
                bests[slot] = value if value > bests[slot] else bests[slot]
            for state in range(size):
                bests[state] += bests[at(line + state)]
        for link in range(low, high):
            line, start, first = (1 + link - low) * size, starts[link], firsts[link]
            for state in range(size):
                bests[at(line + state)] -= shares[way, link] * bests[state]
            for cell in range(starts[link + 1] - start):
                logs[at(first + cell)] -= bests[at(line + slots[at(start + cell)])]
