"""Greedy search: add, remove and reverse arcs."""

import numpy as np

from beliefnet.core.types import Indexes
from beliefnet.kernels.climb import climb
from beliefnet.learn.search.cache import FamilyCache

_IDLE_STEPS_PER_VARIABLE = 4


def climb_greedily(cache: FamilyCache, network: Indexes, rng: np.random.Generator, full=1) -> None:
    """Improve `network` in place until no move gains, in it or in the equivalent ones tried."""
    problem, count = cache.problem, len(network)
    steps = full*int(_IDLE_STEPS_PER_VARIABLE * count * min(problem.effort, 100))
    draws = rng.integers(0, 2**62, steps)
    scratch = np.empty((6, count), dtype=np.int64)
    below = np.empty((count, count // 64 + 1), dtype=np.int64)
    idle = 0
    while not problem.must_stop():
        cache.make_room(network)
        idle = climb(cache.graph, network, cache.tolerance, draws, idle, scratch, below)
        if not cache.serve():
            return
