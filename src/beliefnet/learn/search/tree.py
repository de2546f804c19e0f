"""The best network in which each variable has at most one parent beside its required ones."""

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.types import Floats, Structure
from beliefnet.learn.problem import structure_of
from beliefnet.learn.search.cache import FamilyCache


def spanning_tree(cache: FamilyCache) -> Structure:
    """The required arcs with a maximum branching, less any of its arcs that close a cycle.

    An arc weighs what it adds to the score of its child with the required parents.
    """
    required = structure_of(cache.problem.required)
    tails, heads, weights = cache.additions(cache.network(required), len(required))
    gains = np.zeros((len(required),) * 2)
    gains[heads, tails] = np.ceil(weights / (16 * cache.tolerance))  # rounding picks no root
    has_required = any(required)
    if has_required:
        for node in range(len(required)):
            gains[list(reachable(required, [node])), node] = 0
    parents = [list(own) for own in required]
    for parent, child in sorted(maximum_branching(gains), key=lambda arc: -gains[arc[::-1]]):
        if not (has_required and child in reachable(parents, [parent])):
            parents[child].append(parent)
    return tuple(tuple(sorted(own)) for own in parents)


def maximum_branching(gains: Floats) -> list[tuple[int, int]]:
    """The `(parent, child)` arcs of the heaviest forest, by Chu, Liu and Edmonds in O(m²).

    `gains` is children x parents. Groups are single nodes at first. Each picks its best incoming
    arc, and a cycle of picks becomes a new group, whose arcs are worth what they add to the pick
    that they would replace.
    """
    count = len(gains)
    # Column 0 stands for "no parent", and wins ties.
    worth = list(np.hstack([np.zeros((count, 1)), gains]))
    heads = list(np.broadcast_to(np.arange(count)[:, None], (count, count + 1)))
    members = [[node + 1] for node in range(count)]
    group_of = np.arange(-1, count)
    merged_into: dict[int, int] = {}
    picks: dict[int, tuple[int, int]] = {}
    for start in range(count):
        path: dict[int, None] = {}
        group = int(group_of[start + 1])
        while group >= 0 and group not in picks:
            worth[group][members[group]] = -np.inf
            tail = int(worth[group].argmax())
            picks[group] = (tail - 1, int(heads[group][tail]))
            worth[group] -= worth[group][tail]
            path[group] = None
            group = int(group_of[tail])
            if group in path:
                cycle = [path.popitem()[0]]
                best, head = worth[cycle[0]], heads[cycle[0]]
                while cycle[-1] != group:
                    cycle.append(other := path.popitem()[0])
                    head = np.where(worth[other] > best, heads[other], head)
                    best = np.maximum(worth[other], best)
                group = len(worth)
                worth.append(best)
                heads.append(head)
                members.append([member for old in cycle for member in members[old]])
                group_of[members[group]] = group
                merged_into.update(dict.fromkeys(cycle, group))
    arcs, replaced = [], set()
    for group in reversed(range(len(worth))):
        if group not in replaced:
            arcs.append(picks[group])
            inner = picks[group][1]
            while inner != group:
                replaced.add(inner)
                inner = merged_into[inner]
    return [(parent, child) for parent, child in arcs if parent >= 0]
