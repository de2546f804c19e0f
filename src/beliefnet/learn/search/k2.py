"""K2 (Cooper and Herskovits, 1992) over many random orders."""

from collections.abc import Iterator

import numpy as np

from beliefnet.core.types import Structure
from beliefnet.kernels.k2 import add_parents
from beliefnet.learn.problem import structure_of
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.random_orders import random_orders, stages

DEFAULT_ORDERS = 100
_VARIABLES_AT_ONCE = 1 << 14  # over all the orders of a batch


def k2_search(cache: FamilyCache, rng: np.random.Generator) -> Iterator[Structure]:
    """The best structure so far, after each batch of orders."""
    problem = cache.problem
    required, stage = structure_of(problem.required), stages(problem.allowed)
    left = problem.orders or max(round(DEFAULT_ORDERS * problem.effort), 1)
    if len(set(stage.tolist())) == len(stage):  # the rules allow one order only
        left = 1
    best, best_score = required, -np.inf
    while left:
        count = min(left, max(_VARIABLES_AT_ONCE // len(required), 1))
        left -= count
        if cache.is_full:
            cache.clear()
        ranks = random_orders(required, count, rng, stage).argsort(1)
        networks = np.tile(cache.network(required), (count, 1))
        add_parents(cache.graph, ranks, networks)
        while not problem.must_stop() and cache.serve():
            add_parents(cache.graph, ranks, networks)
        totals = cache.graph.scores[networks].sum(1)
        winner = np.argmax(totals >= totals.max() - cache.tolerance)
        if totals[winner] > best_score + cache.tolerance:
            best, best_score = cache.structure(networks[winner]), totals[winner]
        yield best
        if problem.must_stop():
            return
