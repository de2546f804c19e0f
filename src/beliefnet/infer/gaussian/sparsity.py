"""An order of elimination that keeps the triangle of a large linear system sparse."""

import heapq
from functools import lru_cache

import numpy as np

from beliefnet.core.types import Indexes, Structure

_NARROW_BAND = 16


@lru_cache(maxsize=8)
def sparse_order(regressors: Structure) -> tuple[Indexes, int]:
    """Each node's rank, and a bound on the triangle's entries. Nodes come parents first.

    Their own order is preferred, as it makes a chain a filter that looks at each step once.
    """
    count = len(regressors)
    earliest = list(range(count))
    for node, own in enumerate(regressors):
        first = min(own, default=node)
        for member in (*own, node):
            earliest[member] = min(earliest[member], first)
    band = count * (count - 1) // 2 - sum(earliest)
    if band > _NARROW_BAND * count:
        order, entries = _fewest_neighbours_first(regressors)
        if 2 * entries < band:
            return np.argsort(order), entries
    return np.arange(count), band


def _fewest_neighbours_first(regressors: Structure) -> tuple[list[int], int]:
    neighbours = {node: set[int]() for node in range(len(regressors))}
    for node, own in enumerate(regressors):
        for member in (*own, node):
            neighbours[member].update(own, [node])
    queue = [(len(near), node) for node, near in neighbours.items()]
    heapq.heapify(queue)
    order: list[int] = []
    entries = 0
    while queue:
        size, node = heapq.heappop(queue)
        if node not in neighbours or len(neighbours[node]) != size:
            continue
        if 5 * size > len(neighbours):  # what is left will fill in whatever its order
            break
        near = neighbours.pop(node)
        near.remove(node)
        order.append(node)
        entries += len(near)
        for other in near:
            neighbours[other] |= near
            neighbours[other].remove(node)
            heapq.heappush(queue, (len(neighbours[other]), other))
    rest = sorted(neighbours, key=lambda node: len(neighbours[node]))
    return order + rest, entries + len(rest) * (len(rest) - 1) // 2
