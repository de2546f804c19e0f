"""K2 for many orders at once, on a graph of scored families (see `family_cache`)."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.family_cache import Graph, request


@kernel(borrows=True)
def add_parents(graph: Graph, ranks: NDArray[np.int64], networks: NDArray[np.int64]) -> None:
    """In each order, give each variable the best earlier one as a parent while that gains.

    Both arrays are orders x variables. A variable whose next family is not scored requests it.
    """
    for order in range(len(ranks)):
        rank, network = ranks[order], networks[order]
        for child in range(len(rank)):
            move = graph.first_moves[network[child]]
            while move < graph.first_moves[network[child] + 1]:
                parent, target = graph.variables[move], graph.targets[move]
                if parent < 0 or rank[parent] > rank[child]:
                    move += 1
                elif target >= 0:
                    network[child], move = target, graph.first_moves[target]
                else:
                    request(graph, move)
                    break
