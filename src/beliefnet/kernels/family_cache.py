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
MENTION_WORDS = 4


class Graph(NamedTuple):
    scores: NDArray[np.float64]  # by family, with the structure prior
    parents: NDArray[np.int16]  # by family, ascending and padded with -1
    first_moves: Integers  # by family, and the end of the last
    mentions: Integers  # families x MENTION_WORDS; see `may_mention`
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


@kernel(inner=True, borrows=True)
def may_mention(mentions: Integers, family: int, variable: int | np.int64) -> int:
    """0 only if the variable is neither a parent of the family nor in one of its moves."""
    word = np.uint64(variable >> 6 & MENTION_WORDS - 1)
    return mentions[np.uint64(family), word] >> (variable & 63) & 1


@kernel(inner=True, borrows=True)
def find_slot(slots: NDArray[np.int32], keys: Integers, key: int) -> int:
    """The slot that holds the place of `key` among `keys`, or else the free one for it."""
    mask = len(slots) - 1
    slot = key & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel(inner=True, borrows=True)
def _entered(directory: Directory, family: int, child: int, key: int) -> int:
    """The family with this key, which is `family` if there was none."""
    slot = find_slot(directory.slots, directory.keys, key)
    if directory.slots[slot] < 0:
        directory.slots[slot] = family
        directory.keys[family], directory.children[family] = key, child
    return np.int64(directory.slots[slot])  # type: ignore[return-value]


@kernel(borrows=True)
def enter(graph: Graph, directory: Directory, count: int, lines: Integers, found: Integers) -> int:
    """Find the family of each variable with its line of parents, and those that are requested.

    New ones are appended to the `count` that there are. Returns the number then.
    """
    words, scored = directory.words, count
    for child in range(len(lines)):
        key = words[1, child]
        for place in range(graph.parents.shape[1]):
            parent = graph.parents[count, place] = lines[child, min(place, lines.shape[1] - 1)]
            key ^= words[0, parent] if parent >= 0 else 0
        found[child] = _entered(directory, count, child, key)
        count += found[child] == count
    for number in range(graph.requests[0]):
        move, source, step = graph.requests[1 + number], 0, 1 << 24
        while step:  # bisect for the family that has the move
            if source + step < scored and graph.first_moves[source + step] <= move:
                source += step
            step >>= 1
        toggled = max(graph.variables[move], ~graph.variables[move])
        key = directory.keys[source] ^ words[0, toggled]
        graph.targets[move] = _entered(directory, count, directory.children[source], key)
        if graph.targets[move] < count:
            continue
        old, new, place = graph.parents[source], graph.parents[count], 0
        is_waiting = graph.variables[move] >= 0
        for slot in range(len(new)):
            place += old[place] == toggled
            if is_waiting and (old[place] < 0 or old[place] > toggled):
                new[slot], is_waiting = toggled, False
            else:
                new[slot] = old[place]
                place += old[place] >= 0
        count += 1
    graph.requests[0] = 0
    return count


@kernel(inner=True, borrows=True)
def request(graph: Graph, move: int) -> None:
    """Ask for the family that a move leads to, unless it is known or asked for, or many are."""
    requests = graph.requests
    if graph.targets[move] == UNKNOWN and requests[0] + 1 < len(requests):
        graph.targets[move] = REQUESTED
        requests[0] += 1
        requests[requests[0]] = move


@kernel(borrows=True)
def fill_slots(slots: NDArray[np.int32], keys: Integers, first: int, end: int) -> None:
    for place in range(first, end):
        slots[find_slot(slots, keys, keys[place])] = place


@kernel(borrows=True)
def choose_neighbours(
    graph: Graph,
    directory: Directory,
    first: int,
    addable: NDArray[np.bool_],
    removable: NDArray[np.bool_],
    most_parents: int,
    wanted: NDArray[np.bool_],
) -> int:
    """Mark the neighbours of the families from `first` on; the child stands for the family itself.

    Returns the most parents that a family has.
    """
    widest = 0
    for line in range(len(wanted)):
        family = first + line
        child, parents, marks = directory.children[family], graph.parents[family], wanted[line]
        width = 0
        while parents[width] >= 0:
            width += 1
        for variable in range(len(marks)):
            marks[variable] = addable[child, variable] & (width < most_parents)
        for place in range(width):
            marks[parents[place]] = removable[child, parents[place]]
        marks[child], widest = True, max(widest, width)
    return widest


@kernel(borrows=True)
def store(
    graph: Graph,
    directory: Directory,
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
        place, mentions = 0, graph.mentions[family]
        for word in range(MENTION_WORDS):
            mentions[word] = 0
        for variable in range(scores.shape[1]):
            is_parent = parents[place] == variable
            if not (is_parent or wanted[line, variable]) or variable == child:
                continue
            prior = -log_kappa if expected[child, variable] else log_kappa
            change = -prior if is_parent else prior
            if is_parent:
                place += 1
                total += prior
                mentions[variable >> 6 & MENTION_WORDS - 1] |= 1 << (variable & 63)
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
            mentions[variable >> 6 & MENTION_WORDS - 1] |= 1 << (variable & 63)
            key = directory.keys[family] ^ directory.words[0, variable]
            other = targets[move] = directory.slots[find_slot(directory.slots, directory.keys, key)]
            if 0 <= other < family:
                for back in range(graph.first_moves[other], graph.first_moves[other + 1]):
                    if variables[back] == ~listed:
                        targets[back] = family
        graph.scores[family], graph.first_moves[family + 1] = total, end
