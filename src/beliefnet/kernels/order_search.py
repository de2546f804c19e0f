"""Local search over orders, on a graph of scored families (see `family_cache`).

Each variable takes its parents from those before it. A step moves one variable to its best place;
the variables that it passes choose their parents anew, starting from those that they had.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.family_cache import Graph, may_mention, request

Integers = NDArray[np.int64]
Whole = int | np.int64  # a literal is passed as np.int64, or it would compile a second copy
_MOST_SETBACKS = 2  # a variable goes no farther once so many places have lowered the score
_BLOCKED, _REQUIRED = -1, -2  # in place of a family


class Walk(NamedTuple):
    """Each array has an entry for each variable."""

    order: Integers
    ranks: Integers  # the place of each variable in the order
    network: Integers
    passed: Integers  # by place: the family of the variable there, once the moving one has passed
    queue: Integers  # a ring of the variables to move
    queued: Integers
    saved_order: Integers
    saved_network: Integers
    counters: Integers  # see below


_HEAD, _LENGTH, _MISSES, _RANDOM = range(4)


@kernel(inner=True, borrows=True)
def _random(walk: Walk, bound: Whole) -> int:
    state = walk.counters[_RANDOM] * 6364136223846793005 + 1442695040888963407
    walk.counters[_RANDOM] = state
    return (state >> 33 & 0x7FFFFFFF) % bound


@kernel(inner=True, borrows=True)
def _enqueue(walk: Walk, variable: Whole) -> None:
    if not walk.queued[variable]:
        walk.queued[variable] = 1
        walk.queue[(walk.counters[_HEAD] + walk.counters[_LENGTH]) % len(walk.queue)] = variable
        walk.counters[_LENGTH] += 1


@kernel(inner=True, borrows=True)
def _choose_parents(
    graph: Graph, ranks: Integers, family: int, changed: int, end: int, tolerance: float
) -> int:
    """The family after `changed` becomes available (v) or unavailable (~v) as a parent.

    The others available are those before the place `end`.
    """
    variables = graph.variables
    variable, move = max(changed, ~changed), graph.first_moves[family]
    while move < graph.first_moves[family + 1] and variables[move] != changed:
        move += 1
    if move == graph.first_moves[family + 1]:
        if changed < 0:
            for parent in graph.parents[family]:
                if parent == variable:
                    return _REQUIRED
                if parent < 0:
                    break
        return family
    while True:
        if graph.targets[move] < 0:
            request(graph, move)
            return _BLOCKED
        family = graph.targets[move]
        move = graph.first_moves[family]
        while True:
            if move == graph.first_moves[family + 1] or graph.gains[move] <= tolerance:
                return family
            other = variables[move]
            if other < 0 or (changed >= 0 if other == variable else ranks[other] < end):
                break
            move += 1


@kernel(inner=True, borrows=True)
def _adopt(graph: Graph, walk: Walk, variable: int, family: int) -> None:
    """Give a variable a family, and queue the variables that this concerns."""
    if family != walk.network[variable]:
        for concerned in (walk.network[variable], family):
            for parent in graph.parents[concerned]:
                if parent < 0:
                    break
                _enqueue(walk, np.int64(parent))
        _enqueue(walk, variable)
        walk.network[variable] = family


@kernel(inner=True, borrows=True)
def _move(graph: Graph, walk: Walk, variable: int, goal: Whole, tolerance: float) -> float:
    """Move a variable toward the place `goal` or, if that is -1, to its best. Returns the gain."""
    order, ranks, network, scores = walk.order, walk.ranks, walk.network, graph.scores
    mentions, home, passed = graph.mentions, ranks[variable], walk.passed
    best_gain, best_place, best_family = 0.0, home, network[variable]
    for step in (-1, 1):
        last = goal
        if goal < 0:
            last = 0 if step < 0 else len(order) - 1
        family, gain, is_known, setbacks = network[variable], 0.0, True, 0
        for place in range(home + step, last + step, step):
            other = order[np.uint64(place)]
            old = new = passed[np.uint64(place)] = network[np.uint64(other)]
            is_touched = may_mention(mentions, max(family, 0), other) & (family >= 0)
            touches = may_mention(mentions, old, variable)
            if not is_touched | touches and goal < 0:
                continue
            own = family
            if is_touched:
                changed = ~other if step < 0 else other
                own = _choose_parents(graph, ranks, family, changed, place, tolerance)
            if touches and own != _REQUIRED:
                changed = variable if step < 0 else ~variable
                new = _choose_parents(graph, ranks, old, changed, place, tolerance)
            if own == _REQUIRED or new == _REQUIRED:
                break
            passed[place] = new
            is_known = is_known and own >= 0 and new >= 0
            if is_known and (own != family or new != old or goal >= 0):
                change = scores[own] - scores[family] + scores[new] - scores[old]
                gain += change
                setbacks += change < -tolerance
                if gain > best_gain + tolerance or goal >= 0:
                    best_gain, best_place, best_family, setbacks = gain, place, own, 0
            elif (own == _BLOCKED and family >= 0) or new == _BLOCKED:
                setbacks += 1
            if setbacks >= _MOST_SETBACKS and goal < 0:
                break
            family = own
        walk.counters[_MISSES] += not is_known
    step = 1 if best_place > home else -1
    for place in range(home + step, best_place + step, step):
        other = order[place]
        order[place - step], ranks[other] = other, place - step
        _adopt(graph, walk, other, walk.passed[place])
    order[best_place], ranks[variable] = variable, best_place
    _adopt(graph, walk, variable, best_family)
    return best_gain


@kernel(inner=True, borrows=True)
def _kick(graph: Graph, walk: Walk, variable: int, tolerance: float) -> tuple[float, int]:
    """Turn round a random arc of the variable. Returns the gain, and the arc's other end."""
    other, seen = variable, 0
    for child in range(len(walk.network)):
        family = walk.network[child]
        if child == variable or may_mention(graph.mentions, family, variable):
            for parent in graph.parents[family]:
                if parent < 0:
                    break
                if parent == variable or child == variable:
                    seen += 1
                    if _random(walk, seen) == 0:
                        other = child + parent - variable
    moved, fixed = (variable, other) if _random(walk, np.int64(2)) else (other, variable)
    walk.queued[moved] += 1  # its neighbours adapt before it may move back
    gain = _move(graph, walk, moved, walk.ranks[fixed], tolerance)
    walk.queued[moved] -= 1
    return gain, other


@kernel(borrows=True)
def try_kicks(
    graph: Graph,
    walk: Walk,
    trials: Integers,
    tolerance: float,
    blocked: NDArray[np.bool_],
) -> None:
    """A trial (variable, kicks, seed) turns round arcs near the variable, then descends.

    A trial that ends lower is undone. It is `blocked` if it needed a family that is not scored.
    """
    counters, count = walk.counters, len(walk.order)
    for trial in range(len(trials)):
        for place in range(count):
            walk.saved_order[place] = walk.order[place]
            walk.saved_network[place] = walk.network[place]
        counters[_MISSES], counters[_RANDOM] = 0, trials[trial, 2]
        gain, variable = 0.0, trials[trial, 0]
        for _ in range(trials[trial, 1]):
            loss, variable = _kick(graph, walk, variable, tolerance)
            gain += loss
        is_kicked = counters[_MISSES] == 0
        _enqueue(walk, trials[trial, 0])
        while counters[_LENGTH]:
            variable = walk.queue[counters[_HEAD]]
            counters[_HEAD] = (counters[_HEAD] + 1) % count
            counters[_LENGTH] -= 1
            if is_kicked:
                gain += _move(graph, walk, variable, np.int64(-1), tolerance)
            walk.queued[variable] = 0
        if gain < -tolerance:
            for place in range(count):
                walk.order[place] = walk.saved_order[place]
                walk.ranks[walk.order[place]] = place
                walk.network[place] = walk.saved_network[place]
        blocked[trial] = counters[_MISSES] > 0
