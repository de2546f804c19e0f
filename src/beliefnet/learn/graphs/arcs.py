"""Which arcs a growing network may still gain, and orders that agree with a structure."""

from heapq import heapify, heappop, heappush
from math import log

import numpy as np

from beliefnet.core.graph import children_of, topological_order
from beliefnet.core.types import Floats, Indexes, Structure
from beliefnet.learn.problem import Problem, arc_matrix

_UNFRAMED_COST = 2.0  # nats


def arc_costs(problem: Problem, frame: Structure) -> Floats:
    """Parents x children, in nats.

    The default prior charges for arcs that the search with tables did not need. That keeps chance
    from adding parents, which would make the network harder to read and to query.
    """
    if problem.is_prior_default:
        return np.where(arc_matrix(frame), 0.0, _UNFRAMED_COST * any(frame))
    return np.where(problem.expected, 1, -1) * log(problem.kappa)


class Arcs:
    """`present` holds the arcs in use. New ones make no cycle with them, nor with `frame`."""

    def __init__(self, problem: Problem, present: Structure, frame: Structure) -> None:
        self._problem, self._costs = problem, arc_costs(problem, frame)
        self.present = arc_matrix(present)
        self._ancestors = np.eye(len(present), dtype=np.bool_)  # [node, ancestor or itself]
        both = [sorted({*one, *other}) for one, other in zip(present, frame, strict=True)]
        for node in topological_order(both, problem.schema.names):
            self._ancestors[node] |= self._ancestors[both[node]].any(0)

    def costs(self, child: int) -> Floats:
        """What it costs, in nats, to test each variable; infinite where that is ruled out."""
        problem, present = self._problem, self.present[:, child]
        is_open = problem.allowed[:, child] & ~self._ancestors[:, child]
        is_open &= np.count_nonzero(present) < problem.max_parents
        return np.where(present, 0.0, np.where(is_open, self._costs[:, child], np.inf))

    def add(self, parent: int, child: int) -> bool:
        """Add the arc if it is there already or may be added; say whether it now is."""
        if not self.present[parent, child]:
            if self.costs(child)[parent] == np.inf:
                return False
            self.present[parent, child] = True
            if not self._ancestors[child, parent]:
                self._ancestors[self._ancestors[:, child]] |= self._ancestors[parent]
        return True


def random_order(problem: Problem, structure: Structure, rng: np.random.Generator) -> Indexes:
    """Parents first; otherwise at random, but with early tiers of the rules before later ones."""
    if not any(structure) and not problem.forbidden.any():
        return rng.permutation(len(structure))
    one_way = problem.allowed & problem.forbidden.T
    keys = (one_way.sum(0) - one_way.sum(1) + rng.random(len(structure))).tolist()
    children, waiting = children_of(structure), [len(parents) for parents in structure]
    ready = [(keys[node], node) for node, count in enumerate(waiting) if not count]
    heapify(ready)
    order = []
    while ready:
        order.append(heappop(ready)[1])
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heappush(ready, (keys[child], child))
    return np.array(order, dtype=np.int64)
