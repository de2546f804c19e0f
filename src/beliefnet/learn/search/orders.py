"""Local search over orders, restarted from perturbed orders."""

import numpy as np

from beliefnet.core.graph import children_of
from beliefnet.core.progress import progress
from beliefnet.core.types import Indexes, Structure
from beliefnet.kernels.order_search import Walk, try_kicks
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.greedy import climb_greedily

ROUNDS = 4
TRIALS = 2
MOST_KICKS = 4
MOST_WAVES = 30


def search_orders(cache: FamilyCache, network: Indexes, rng: np.random.Generator) -> None:
    """Improve `network` in place."""
    problem, count = cache.problem, len(network)
    rounds = round(ROUNDS * problem.effort)
    with progress("Searching orders", rounds + 1) as advance:
        for number in range(rounds + 1):
            walk = _walk(network, random_order(cache.structure(network), rng))
            if number:
                starts = np.concatenate([rng.permutation(count) for _ in range(TRIALS)])
                _try(cache, walk, starts, rng.integers(1, MOST_KICKS + 1, len(starts)), rng)
            _try(cache, walk, rng.permutation(count), np.zeros(count, dtype=np.int64), rng)
            climb_greedily(cache, network, rng)
            advance(1)
            if problem.must_stop():
                return


def random_order(structure: Structure, rng: np.random.Generator) -> Indexes:
    """Parents before children."""
    children = children_of(structure)
    waiting = [len(own) for own in structure]
    ready = [node for node, count in enumerate(waiting) if count == 0]
    order = []
    for draw in rng.random(len(structure)).tolist():
        order.append(ready.pop(int(draw * len(ready))))
        for child in children[order[-1]]:
            waiting[child] -= 1
            if waiting[child] == 0:
                ready.append(child)
    return np.array(order, dtype=np.int64)


def _walk(network: Indexes, order: Indexes) -> Walk:
    scratch = np.zeros((5, len(order)), dtype=np.int64)
    return Walk(order, np.argsort(order), network, *scratch, np.zeros(4, dtype=np.int64))


def _try(
    cache: FamilyCache, walk: Walk, starts: Indexes, kicks: Indexes, rng: np.random.Generator
) -> None:
    """Run the trials, and again those that lacked a family, once it is scored."""
    seeds = rng.integers(0, 2**62, len(starts))
    gains, blocked = np.empty(len(starts)), np.empty(len(starts), dtype=np.bool_)
    for _ in range(MOST_WAVES):
        if not len(starts) or cache.problem.must_stop():
            return
        cache.make_room(walk.network)
        try_kicks(cache.graph, walk, starts, kicks, seeds, cache.tolerance, gains, blocked)
        again = blocked[: len(starts)]
        starts, kicks, seeds = starts[again], kicks[again], seeds[again]
        cache.serve()
