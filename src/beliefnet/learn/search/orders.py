"""Local search over orders, restarted from perturbed orders."""

import numpy as np

from beliefnet.core.graph import children_of, reachable
from beliefnet.core.progress import progress
from beliefnet.core.types import Indexes, Structure
from beliefnet.kernels.order_search import Walk, try_kicks
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.greedy import climb_greedily
from beliefnet.learn.search.tree import pair_gains
from beliefnet.learn.problem import arc_matrix, structure_of

ROUNDS = 4
TRIALS = 2
SETBACKS=99
MOST_KICKS = 4
MOST_WAVES = 30


PAIRS=8
REACH=2
FULL=1
def search_orders(
    cache: FamilyCache, narrow: FamilyCache, network: Indexes, rng: np.random.Generator
) -> None:
    """Improve `network` in place."""
    problem, count = cache.problem, len(network)
    rounds = round(ROUNDS * problem.effort)
    gains = pair_gains(cache)
    best = np.argsort(-gains, axis=1, kind="stable")[:, :PAIRS]
    strong = np.zeros((count, count), dtype=np.bool_)
    strong[np.arange(count)[:, None], best] = True
    strong &= gains > 0
    narrow.widen(strong.T & problem.allowed)
    climb_greedily(cache, network, rng)
    with progress("Searching orders", rounds + 1) as advance:
        for number in range(rounds + 1):
            structure = cache.structure(network)
            arcs = arc_matrix(structure).astype(np.float32)
            links = arcs + arcs.T
            near = links + (links @ links if REACH==2 else arcs @ arcs.T + arcs@arcs + (arcs@arcs).T) > 0
            narrow.widen(near & problem.allowed)
            best = narrow.network(structure)
            if number and RESTART and number < rounds:
                other = narrow.network(structure_of(problem.required))
                if RESTART == 2:
                    other = best.copy()
                    walk = _walk(other, random_order(structure, rng))
                    _try(narrow, walk, rng.permutation(count)[:int(count*SHAKE)], np.full(int(count*SHAKE), -2), rng)
                if RESTART == 3:
                    other = narrow.network([own if rng.random() > SHAKE else () for own in structure])
                _round(narrow, other, 0, rng)
                for _ in range(INNER):
                    _round(narrow, other, TRIALS, rng)
                _cross(narrow, best, other)
                _round(narrow, best, 0, rng)
            else:
                _round(narrow, best, TRIALS if number else 0, rng)
            network[:] = cache.network(narrow.structure(best))
            climb_greedily(cache, network, rng, FULL)
            advance(1)
            if problem.must_stop():
                return


RESTART=0
INNER=1
SHAKE=.5
def _round(cache, network, trials, rng):
    count = len(network)
    walk = _walk(network, random_order(cache.structure(network), rng))
    if trials:
        starts = np.concatenate([rng.permutation(count) for _ in range(trials)])
        _try(cache, walk, starts, rng.integers(1, MOST_KICKS + 1, len(starts)), rng)
    _try(cache, walk, rng.permutation(count), np.zeros(count, dtype=np.int64), rng)
    climb_greedily(cache, network, rng)


def _cross(cache, network, other):
    ours, theirs = list(cache.structure(network)), cache.structure(other)
    changed = set(np.flatnonzero(network != other).tolist())
    links = [[] for _ in ours]
    for child in changed:
        for parent in changed.intersection(set(ours[child]) ^ set(theirs[child])):
            links[child].append(parent)
            links[parent].append(child)
    if cache.total(other) > cache.total(network):
        network[:], other = other, network.copy()
        ours, theirs = list(theirs), ours
    while changed:
        part = sorted(reachable(links, [min(changed)]))
        changed.difference_update(part)
        if cache.total(other[part]) > cache.total(network[part]) + cache.tolerance:
            mixed = ours.copy()
            for child in part:
                mixed[child] = theirs[child]
            if not any(child in reachable(mixed, mixed[child]) for child in part):
                ours, network[part] = mixed, other[part]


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
    return Walk(order, np.argsort(order), network, *scratch, np.full(5, SETBACKS) * [0,0,0,0,1])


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
