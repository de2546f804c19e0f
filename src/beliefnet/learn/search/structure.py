"""Which search runs, where it starts, and which arcs it considers."""

import numpy as np

from beliefnet.core.types import Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.problem import Problem, structure_of
from beliefnet.learn.scores.network import NetworkScore
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.greedy import climb_greedily
from beliefnet.learn.search.orders import search_orders
from beliefnet.learn.search.tree import pair_gains, spanning_tree


def find_structure(problem: Problem, cases: Cases, start: Structure | None = None) -> Structure:
    """The best structure found for weighted cases without blanks; `start` must obey the rules."""
    score = NetworkScore(problem, cases)
    rng = np.random.default_rng(problem.seed)
    cache = FamilyCache(problem, score, problem.allowed, score.total)
    if start is None and any(problem.prior.structure):
        start = structure_of(problem.expected)
    if start is None or problem.search == "tree":
        start = spanning_tree(structure_of(problem.required), pair_gains(cache), cache.tolerance)
    if problem.search == "tree":
        return start
    network = cache.network(start)
    if problem.search == "greedy":
        climb_greedily(cache, network, rng)
    else:
        search_orders(cache, FamilyCache(problem, score, problem.required.copy(), score.total), network, rng)
    return cache.structure(network)
