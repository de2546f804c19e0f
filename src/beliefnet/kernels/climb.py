"""Greedy search over a graph of scored families (see `family_cache`): add, remove, reverse."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.family_cache import Graph, may_mention, request

Integers = NDArray[np.int64]
Whole = int | np.int64
_BEST, _FIRST_LEVEL, _LAST_LEVEL = range(3)


class Choices(NamedTuple):
    """For each variable, its best move, and its first and last reversal that costs nothing."""

    moves: Integers  # 3 x variables; -1 where there is none
    undos: Integers  # the removal that goes with each move, or -1
    gains: NDArray[np.float64]  # of the best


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
def _reversal(graph: Graph, family: int, parent: Whole, below: Integers) -> int:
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
def _turn(graph: Graph, network: Integers, parent: Whole, child: Whole, below: Integers) -> None:
    """Update `below` for a reversal that made this arc, if its ends share their other parents.

    Then no other variable's descendants change.
    """
    for word in range(below.shape[1]):
        below[parent, word], below[child, word] = below[child, word], 0
    below[child, child >> 6] = 1 << (child & 63)
    for other in range(len(network)):
        if may_mention(graph.mentions, network[other], child):
            for own in graph.parents[network[other]]:
                if own < 0:
                    break
                for word in range(below.shape[1] if own == child else 0):
                    below[child, word] |= below[other, word]


@kernel(inner=True, borrows=True)
def _choose(
    graph: Graph,
    network: Integers,
    child: Whole,
    tolerance: float,
    below: Integers,
    choices: Choices,
) -> None:
    moves, undos, gains = choices
    family, best = network[child], 0.0
    moves[_BEST, child] = moves[_FIRST_LEVEL, child] = moves[_LAST_LEVEL, child] = -1
    for move in range(graph.first_moves[family], graph.first_moves[family + 1]):
        gain, parent, undo = graph.gains[move], graph.variables[move], -1
        if gain <= best + tolerance:
            break
        if parent >= 0 and below[child, parent >> 6] >> (parent & 63) & 1:
            undo = _reversal(graph, network[parent], child, below)
            if undo < 0:
                continue
            gain += graph.gains[undo]
        if gain > best + tolerance:
            best, moves[_BEST, child], undos[_BEST, child] = gain, move, undo
        elif gain > -tolerance:
            if moves[_FIRST_LEVEL, child] < 0:
                moves[_FIRST_LEVEL, child], undos[_FIRST_LEVEL, child] = move, undo
            moves[_LAST_LEVEL, child], undos[_LAST_LEVEL, child] = move, undo
    gains[child] = best


@kernel(borrows=True)
def climb(
    graph: Graph,
    network: Integers,
    tolerance: float,
    draws: Integers,
    idle: int,
    scratch: Integers,
    below: Integers,
    choices: Choices,
) -> int:
    """Take the best move while one gains; else reverse a random arc if that costs nothing.

    `idle` counts such reversals since the last gain, up to one for each of `draws`. Returns it, at
    the top or when the next move needs a family that is not scored; then the likely moves after it
    are requested too. `scratch` is 2 x variables.
    """
    count, is_stale = len(network), True
    while True:
        if is_stale:
            _find_descendants(graph, network, scratch, below)
            for child in range(count):
                _choose(graph, network, child, tolerance, below, choices)
        best_gain, chosen, levels, kind, after = 0.0, -1, 0, _BEST, 0
        for child in range(count):
            levels += choices.moves[_FIRST_LEVEL, child] >= 0
            if choices.gains[child] > best_gain + tolerance:
                best_gain, chosen = choices.gains[child], child
        if chosen < 0:
            if levels == 0 or idle == len(draws):
                return idle
            kind, after = _LAST_LEVEL if idle & 1 else _FIRST_LEVEL, idle + 1
            skip = draws[idle] % levels
            while skip >= 0:
                chosen += 1
                skip -= choices.moves[kind, chosen] >= 0
        moves, undos = choices.moves[kind], choices.undos[kind]
        move, undo = moves[chosen], undos[chosen]
        if graph.targets[move] < 0 or (undo >= 0 and graph.targets[undo] < 0):
            for step in range(count):
                child = (chosen + step) % count
                for wanted in (moves[child], undos[child]):
                    if moves[child] >= 0 and wanted >= 0:
                        request(graph, wanted)
            return idle
        before, is_stale = graph.parents[network[chosen]], undo < 0
        network[chosen], idle = graph.targets[move], after
        if is_stale:
            continue
        head, tail = np.int64(chosen), np.int64(graph.variables[move])
        network[tail] = graph.targets[undo]
        for place in range(len(before)):
            is_stale |= before[place] != graph.parents[network[tail], place]
        if not is_stale:  # only the ends and their parents, which they share, have other choices
            _turn(graph, network, tail, head, below)
            _choose(graph, network, head, tolerance, below, choices)
            for parent in graph.parents[network[head]]:
                if parent >= 0:
                    _choose(graph, network, np.int64(parent), tolerance, below, choices)
