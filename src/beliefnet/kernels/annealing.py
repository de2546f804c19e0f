"""Improving an elimination order by simulated annealing on its tree of buckets.

A move lets a bucket swap places with its parent. That changes the scope of just one message.
"""

from math import exp

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Graph, Integers, Reals, Records, at, whole

BUCKET = np.dtype(
    [
        ("parent", "i4"),
        ("child", "i4"),  # the first of a linked list
        ("sibling", "i4"),
        ("width", "i4"),
        ("message", "f8"),  # cells
        ("mark", "i8"),
    ]
)
Scopes = NDArray[np.int32]


@kernel(inner=True, borrows=True)
def _join(
    sizes: Integers, buckets: Records, scopes: Scopes, source: int, target: int, mark: int
) -> None:
    """Add the variables of one scope that lack the `mark` to another."""
    joined = buckets[at(target)]
    for place in range(buckets[at(source)].width):
        variable = at(scopes[at(source), place])
        if buckets[variable].mark != mark:
            buckets[variable].mark = mark
            if joined.width < scopes.shape[1]:
                scopes[at(target), at(joined.width)] = variable
                joined.width += 1
                joined.message *= sizes[variable]
            else:
                joined.message = np.inf


@kernel(inner=True, borrows=True)
def _has(buckets: Records, scopes: Scopes, node: int, variable: int) -> bool:
    found = False
    for place in range(buckets[at(node)].width):
        found |= scopes[at(node), place] == variable
    return found


@kernel(borrows=True)
def anneal(
    graph: Graph,
    stages: Integers,
    order: Integers,
    ranks: Integers,
    heats: Reals,
    sweeps: int,
    seed: int,
    buckets: Records,
    scopes: Scopes,
) -> float:
    """Rewrite `order` after some `sweeps` at each heat, and return the cells of its buckets.

    Nodes of the tree are the variables, then the factors, then one spare. A heat is the share of
    its two buckets by which a move may raise them. `ranks` is the inverse of `order`.
    """
    sizes, factors, terms, _ = graph
    count, spare = len(sizes), len(buckets) - 1
    for index in range(len(buckets)):
        bucket = buckets[index]
        bucket.parent, bucket.child, bucket.width, bucket.message, bucket.mark = -1, -1, 0, 1.0, 0
    mark = 0
    total = 0.0
    for turn in range(-len(factors), count):
        node = spare + turn if turn < 0 else order[turn]
        bucket = buckets[node]
        if turn < 0:
            for index in range(factors[turn].first, factors[turn].last):
                scopes[node, bucket.width] = terms[index].variable
                bucket.width += 1
        else:
            mark += 1
            bucket.mark = mark
            child = whole(bucket.child)
            while child >= 0:
                _join(sizes, buckets, scopes, child, node, mark)
                child = whole(buckets[child].sibling)
            total += sizes[node] * bucket.message
        for place in range(bucket.width):
            if place == 0 or ranks[scopes[node, place]] < ranks[bucket.parent]:
                bucket.parent = scopes[node, place]
        if bucket.width:
            bucket.sibling = buckets[bucket.parent].child
            buckets[bucket.parent].child = node

    random = at(seed)
    visits = 30 * len(heats) * sweeps * count  # a hub with many children would take far longer
    for turn in range(len(heats) * sweeps):
        heat = heats[turn // sweeps]
        for lower in range(count):
            low = buckets[lower]
            upper = whole(low.parent)
            if upper < 0 or visits < 0 or stages[lower] != stages[upper]:
                continue
            high, trial = buckets[upper], buckets[spare]
            before = sizes[lower] * low.message + sizes[upper] * high.message
            random = random * at(6364136223846793005) + at(1442695040888963407)
            uniform = (random >> at(40)) / 2.0**24
            # Buckets that hardly count get few turns, and so do some others, against cycles.
            if (random >> at(24) & at(0xFFFF)) > 0xC000 * min(1.0, 0.02 + 300 * before / total):
                continue
            mark += 1
            high.mark, trial.width, trial.message = mark, 0, 1.0
            for side in range(2):
                child = whole(low.child if side else high.child)
                while child >= 0:
                    if child != lower and (side == 0 or _has(buckets, scopes, child, upper)):
                        _join(sizes, buckets, scopes, child, spare, mark)
                    visits -= 1
                    child = whole(buckets[child].sibling)
            change = sizes[upper] * trial.message + sizes[lower] * high.message - before
            if change > 0 and uniform >= exp(-change / (heat * (before + 0.02 * total))):
                continue

            total += change
            for place in range(high.width):
                scopes[lower, place] = scopes[upper, place]
            for place in range(trial.width):
                scopes[upper, place] = scopes[spare, place]
            low.width, low.message = high.width, high.message
            high.width, high.message = trial.width, trial.message
            low.parent, high.parent = high.parent, lower
            lows, highs = whole(low.child), whole(high.child)
            low.child = high.child = -1
            for side in range(2):
                child = lows if side else highs
                while child >= 0:
                    moved = buckets[child]
                    following = whole(moved.sibling)
                    if child != lower:
                        is_upper = side == 0 or _has(buckets, scopes, child, upper)
                        moved.parent = upper if is_upper else lower
                        moved.sibling = buckets[moved.parent].child
                        buckets[moved.parent].child = child
                    child = following
            if low.parent >= 0:
                low.sibling = high.sibling
                above = buckets[low.parent]
                if above.child == upper:
                    above.child = lower
                else:
                    child = whole(above.child)
                    while buckets[child].sibling != upper:
                        child = whole(buckets[child].sibling)
                    buckets[child].sibling = lower
            high.sibling, low.child = low.child, upper

    # Parents before children, written from the end.
    first = last = count
    for variable in range(count):
        if buckets[variable].parent < 0:
            first -= 1
            order[first] = variable
    total = 0.0
    while last > first:
        last -= 1
        total += sizes[order[last]] * buckets[order[last]].message
        child = whole(buckets[order[last]].child)
        while child >= 0:
            if child < count:
                first -= 1
                order[first] = child
            child = whole(buckets[child].sibling)
    return total
