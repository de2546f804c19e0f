"""Greedy search over a graph of scored families (see `family_cache`): add, remove, reverse."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.family_cache import Graph, request

Integers = NDArray[np.int64]


@kernel(inner=True, borrows=True)
def _find_descendants(graph: Graph, network: Integers, scratch: Integers, below: Integers) -> None:
    """Set a bit in `below[v]` for v and for each of its descendants."""
    waiting, ready, count = scratch[0], scratch[1], 0
    for node in range(len(network)):
        waiting[node] = 0
        for word in range(below.shape[1]):
            below[node, word] = 0
        below[node, node >> 6] = 1 << (node & 63)
    for family in network:
        for parent in graph.parents[family]:
            if parent < 0:
                break
            waiting[parent] += 1
    for node in range(len(network)):
        ready[count] = node
        count += waiting[node] == 0
    for place in range(len(network)):
        node = ready[place]
        for parent in graph.parents[network[node]]:
            if parent < 0:
                break
            for word in range(below.shape[1]):
                below[parent, word] |= below[node, word]
            waiting[parent] -= 1
            if waiting[parent] == 0:
                ready[count] = parent
                count += 1


@kernel(inner=True, borrows=True)
def _reversal(graph: Graph, family: int, parent: int, below: Integers) -> int:
    """The family's move that removes `parent`; -1 if there is none or another path remains."""
    for other in graph.parents[family]:
        if other < 0:
            break
        if other != parent and below[parent, other >> 6] >> (other & 63) & 1:
            return -1
    for move in range(graph.first_moves[family], graph.first_moves[family + 1]):
        if graph.variables[move] == ~parent:
            return move
    return -1


@kernel(inner=True, borrows=True)
def _is_covered(graph: Graph, network: Integers, child: int, move: int, undo: int) -> bool:
    """Whether a reversal can still be made, between variables whose other parents are the same.

    Such a reversal closes no cycle.
    """
    family, other, firsts = network[child], network[graph.variables[move]], graph.first_moves
    is_covered = firsts[family] <= move < firsts[family + 1] and graph.targets[move] >= 0
    is_covered &= firsts[other] <= undo < firsts[other + 1] and graph.targets[undo] >= 0
    for place in range(graph.parents.shape[1] if is_covered else 0):
        is_covered &= graph.parents[family, place] == graph.parents[graph.targets[undo], place]
    return is_covered


@kernel(borrows=True)
def climb(
    graph: Graph,
    network: Integers,
    tolerance: float,
    draws: Integers,
    idle: int,
    scratch: Integers,
    below: Integers,
) -> int:
    """Take the best move while one gains; else reverse random arcs where that costs nothing.

    `idle` counts such reversals since the last gain, up to one for each of `draws`. Returns it, at
    the top or when the next move needs a family that is not scored; then the likely moves after it
    are requested too. `scratch` is 6 x variables.
    """
    count = len(network)
    best_moves, best_undos = scratch[2], scratch[3]
    level_moves, level_undos = scratch[4], scratch[5]
    while True:
        _find_descendants(graph, network, scratch, below)
        best_gain, chosen, levels = 0.0, -1, 0
        for child in range(count):
            family, child_gain = network[child], 0.0
            best_moves[child] = level_moves[child] = -1
            for move in range(graph.first_moves[family], graph.first_moves[family + 1]):
                gain, parent, undo = graph.gains[move], graph.variables[move], -1
                if gain <= child_gain + tolerance:
                    break
                if parent >= 0 and below[child, parent >> 6] >> (parent & 63) & 1:
                    undo = _reversal(graph, network[parent], child, below)
                    if undo < 0:
                        continue
                    gain += graph.gains[undo]
                if gain > child_gain + tolerance:
                    child_gain, best_moves[child], best_undos[child] = gain, move, undo
                elif gain > -tolerance and child_gain == 0 and (level_moves[child] < 0 or idle & 1):
                    levels += level_moves[child] < 0
                    level_moves[child], level_undos[child] = move, undo
            if child_gain > best_gain + tolerance:
                best_gain, chosen = child_gain, child
        moves, undos, after = best_moves, best_undos, 0
        if chosen < 0:
            if levels == 0 or idle >= len(draws):
                return idle
            moves, undos, after = level_moves, level_undos, idle + 1
            skip = draws[idle] % levels
            while skip >= 0:
                chosen += 1
                skip -= moves[chosen] >= 0
        move, undo = moves[chosen], undos[chosen]
        if graph.targets[move] < 0 or (undo >= 0 and graph.targets[undo] < 0):
            for step in range(count):
                child = (chosen + step) % count
                for wanted in (moves[child], undos[child]):
                    if moves[child] >= 0 and wanted >= 0:
                        request(graph, wanted)
            return idle
        network[chosen], idle = graph.targets[move], after
        if undo >= 0:
            network[graph.variables[move]] = graph.targets[undo]
        for child in range(count if idle else 0):  # a look at every move costs more than a step
            move, undo = moves[child], undos[child]
            is_drawn = move >= 0 and undo >= 0 and draws[(idle + child) % len(draws)] >> 32 & 1
            if is_drawn and _is_covered(graph, network, child, move, undo):
                network[child] = graph.targets[move]
                network[graph.variables[move]] = graph.targets[undo]
                idle += 1
