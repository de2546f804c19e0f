"""A graph of scored families, in which a move adds or removes one parent.

A family lists, best first, every removal and each addition that raises its score. A search follows
moves from family to family. Where a move leads to a family that is not scored yet, the search
requests it and works on something else, so that families are scored in batches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Integers = NDArray[np.int64]
UNKNOWN, REQUESTED = -1, -2  # the target of a move that leads to no family yet


class Graph(NamedTuple):
    scores: NDArray[np.float64]  # by family, with the structure prior
    parents: NDArray[np.int16]  # by family, ascending and padded with -1
    first_moves: Integers  # by family, and the end of the last
    mentions: Integers  # by family: bit v % 64 is set if v is a parent or in a move
    variables: NDArray[np.int32]  # by move: v adds that parent, ~v removes it
    gains: NDArray[np.float64]  # by move
    targets: NDArray[np.int32]  # by move
    requests: Integers  # their number, then moves


class Directory(NamedTuple):
    """Finds a family by its key: the exclusive or of random words for the child and the parents."""

    words: Integers  # parents' and children's, 2 x variables
    keys: Integers  # by family
    children: Integers  # by family
    slots: NDArray[np.int32]  # open addressing, a power of two; -1 where free


class Memo(NamedTuple):
    """Recent scores by key, as one family is the neighbour of several. A newer one overwrites."""

    keys: Integers  # a power of two of them; 0 where free
    scores: NDArray[np.float64]


@kernel(inner=True, borrows=True)
def _slot(directory: Directory, key: int) -> int:
    mask = len(directory.slots) - 1
    slot = key & mask
    while directory.slots[slot] >= 0 and directory.keys[directory.slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel(borrows=True)
def enter(
    directory: Directory,
    parents: NDArray[np.int16],
    count: int,
    children: Integers,
    bases: NDArray[np.int16],
    toggled: Integers,
    found: Integers,
) -> int:
    """Find each family, `bases[i]` with `toggled[i]` (-1: nothing); append those that are new."""
    for line in range(len(children)):
        own, width, pending = parents[count], 0, toggled[line]
        for parent in bases[line]:
            if pending >= 0 and (parent < 0 or parent > pending):
                own[width], pending = pending, -1
                width += 1
            if parent < 0:
                break
            if parent == pending:
                pending = -1
            else:
                own[width] = parent
                width += 1
        key = directory.words[1, children[line]]
        for place in range(len(own)):
            if place < width:
                key ^= directory.words[0, own[place]]
            else:
                own[place] = -1
        slot = _slot(directory, key)
        if directory.slots[slot] < 0:
            directory.slots[slot] = count
            directory.keys[count], directory.children[count] = key, children[line]
            count += 1
        found[line] = directory.slots[slot]
    return count


@kernel(borrows=True)
def choose_neighbours(
    graph: Graph,
    directory: Directory,
    memo: Memo,
    first: int,
    removable: NDArray[np.bool_],
    most_parents: int,
    wanted: NDArray[np.bool_],
    known: NDArray[np.float64],
    asked: NDArray[np.bool_],
) -> None:
    """Turn each line of `wanted` from the child's candidates into its family's neighbours.

    Those are either `known` or `asked`. The child stands for the family itself.
    """
    mask = len(memo.keys) - 1
    for line in range(len(wanted)):
        family = first + line
        child, parents = directory.children[family], graph.parents[family]
        if most_parents == 0 or parents[most_parents - 1] >= 0:
            for variable in range(wanted.shape[1]):
                wanted[line, variable] = False
        for parent in parents:
            if parent < 0:
                break
            wanted[line, parent] = removable[child, parent]
        for variable in range(wanted.shape[1]):
            asked[line, variable] = wanted[line, variable]
            if mask > 0 and wanted[line, variable]:
                key = directory.keys[family] ^ directory.words[0, variable]
                if memo.keys[key & mask] == key:
                    known[line, variable], asked[line, variable] = memo.scores[key & mask], False
        wanted[line, child] = asked[line, child] = True


@kernel(borrows=True)
def store(
    graph: Graph,
    directory: Directory,
    memo: Memo,
    first: int,
    scores: NDArray[np.float64],
    wanted: NDArray[np.bool_],
    expected: NDArray[np.bool_],
    log_kappa: float,
    tolerance: float,
) -> None:
    """List the moves of the families from `first` on; `expected` is children x parents."""
    variables, gains, targets = graph.variables, graph.gains, graph.targets
    for line in range(len(scores)):
        family = first + line
        child, parents = directory.children[family], graph.parents[family]
        own = total = scores[line, child]
        start = end = graph.first_moves[family]
        place = mentions = 0
        for variable in range(scores.shape[1]):
            is_parent = parents[place] == variable
            if not (is_parent or wanted[line, variable]) or variable == child:
                continue
            if len(memo.keys) > 1 and wanted[line, variable] and scores[line, variable] > -np.inf:
                key = directory.keys[family] ^ directory.words[0, variable]
                slot = key & (len(memo.keys) - 1)
                memo.keys[slot], memo.scores[slot] = key, scores[line, variable]
            prior = -log_kappa if expected[child, variable] else log_kappa
            change = -prior if is_parent else prior
            if is_parent:
                place += 1
                total += prior
                mentions |= 1 << (variable & 63)
            gain = scores[line, variable] - own + change if wanted[line, variable] else -np.inf
            if not gain > (-np.inf if is_parent else tolerance):
                continue
            move = end
            while move > start and gains[move - 1] < gain - tolerance:
                variables[move], gains[move] = variables[move - 1], gains[move - 1]
                move -= 1
            variables[move], gains[move] = ~variable if is_parent else variable, gain
            end += 1
        for move in range(start, end):
            listed = variables[move]
            variable = max(listed, ~listed)
            mentions |= 1 << (variable & 63)
            key = directory.keys[family] ^ directory.words[0, variable]
            other = directory.slots[_slot(directory, key)]
            targets[move] = other
            if 0 <= other < family:
                for back in range(graph.first_moves[other], graph.first_moves[other + 1]):
                    if variables[back] == ~listed:
                        targets[back] = family
        graph.scores[family], graph.mentions[family] = total, mentions
        graph.first_moves[family + 1] = end
