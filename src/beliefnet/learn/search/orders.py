"""Local search over orders, with kicks and restarts."""

from collections.abc import Iterator

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.types import Indexes, Structure
from beliefnet.kernels.order_search import Walk, try_kicks
from beliefnet.learn.problem import structure_of
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.candidates import candidate_arcs
from beliefnet.learn.search.greedy import climb_in_place, greedy_search
from beliefnet.learn.search.random_orders import random_orders, stages

RESTARTS = 9
PATIENCE = 3  # restarts in a row without a gain
# A search has spent one unit of effort once it has taken, for each variable, either of these.
FAMILIES_PER_VARIABLE, WORK_PER_VARIABLE = 330, 4e7
_MOST_KICKS = 3
_MOST_ATTEMPTS = 24  # at one trial
_TRIALS_AT_ONCE = 512


def order_search(
    cache: FamilyCache, start: Structure, rng: np.random.Generator
) -> Iterator[Structure]:
    """Ever better structures.

    The orders are searched on a second cache that scores only candidate arcs. Between restarts, a
    greedy climb over all arcs finds any that the candidates lack.
    """
    problem = cache.problem
    narrow = cache.narrowed(candidate_arcs(cache, start))
    for best in greedy_search(narrow, start, rng):
        yield best
    narrow.widen(candidate_arcs(cache, best))
    required, stage = structure_of(problem.required), stages(problem.allowed)
    best = _improved(narrow, best, rng)
    yield best
    idle, climbed = 0, None
    for restart in range(round(RESTARTS * problem.effort)):
        if problem.must_stop() or max(2 * _spent(narrow), idle / PATIENCE) >= problem.effort:
            break
        if best != climbed:
            *_, best = greedy_search(cache, best, rng, level_steps=0)
            narrow.widen(candidate_arcs(cache, climbed := best))
        before = narrow.scores(best).sum()
        kept = rng.random(len(best)) < (0.5 if restart % 2 else 0)
        fresh = tuple(best[v] if kept[v] else required[v] for v in range(len(best)))
        fresh = _improved(narrow, _improved(narrow, fresh, rng, stage=stage), rng, _MOST_KICKS)
        best = _improved(narrow, _crossed(narrow, best, fresh), rng, _MOST_KICKS)
        yield best
        if narrow.scores(best).sum() > before + narrow.tolerance:
            idle = 0
        else:  # a restart that finds the same score again is the stronger sign
            idle += 2 if narrow.scores(fresh).sum() > before - narrow.tolerance else 1
    yield from greedy_search(cache, best, rng, level_steps=0)


def _spent(cache: FamilyCache) -> float:
    spent = max(cache.scored / FAMILIES_PER_VARIABLE, cache.work / WORK_PER_VARIABLE)
    return spent / len(cache.problem.schema)


def _improved(
    cache: FamilyCache,
    start: Structure,
    rng: np.random.Generator,
    kicks: int = 0,
    stage: Indexes | None = None,
) -> Structure:
    """After a trial of up to `kicks` kicks near each variable, and a descent."""
    network, count = cache.network(start), len(start)
    (order,) = random_orders(start, 1, rng, stage)
    scratch = [*np.zeros((5, count), dtype=np.int64), np.zeros(4, dtype=np.int64)]
    walk = Walk(order, np.argsort(order), network, *scratch)
    if kicks:
        _run_trials(cache, walk, rng.integers(1, kicks + 1, count), rng)
    _run_trials(cache, walk, np.zeros(count, dtype=np.int64), rng)
    climb_in_place(cache, network, rng)
    return cache.structure(network)


def _run_trials(cache: FamilyCache, walk: Walk, kicks: Indexes, rng: np.random.Generator) -> None:
    """A trial that lacked a family runs again once that is scored."""
    trials = np.stack([rng.permutation(len(kicks)), kicks, rng.integers(0, 2**62, len(kicks))], 1)
    problem, blocked = cache.problem, np.empty(len(trials), dtype=np.bool_)
    for first in range(0, len(trials), _TRIALS_AT_ONCE):
        pending = trials[first : first + _TRIALS_AT_ONCE]
        for _ in range(_MOST_ATTEMPTS):
            if not len(pending) or problem.must_stop() or _spent(cache) > max(problem.effort, 1):
                break
            cache.make_room(walk.network)
            try_kicks(cache.graph, walk, pending, cache.tolerance, blocked)
            pending = pending[blocked[: len(pending)]]
            cache.serve()


def _crossed(cache: FamilyCache, one: Structure, other: Structure) -> Structure:
    """The better structure, with each region where the worse one is better taken from that."""
    scores = [cache.scores(one), cache.scores(other)]
    gains = scores[1] - scores[0]
    if gains.sum() > cache.tolerance:
        one, other, gains = other, one, -gains
    changed = {child for child, parents in enumerate(one) if parents != other[child]}
    links: list[list[int]] = [[] for _ in one]
    for child in changed:
        for parent in changed & (set(one[child]) ^ set(other[child])):
            links[child].append(parent)
            links[parent].append(child)
    while changed:
        region = reachable(links, [min(changed)])
        changed -= region
        if gains[list(region)].sum() > cache.tolerance:
            mixed = tuple((other if child in region else one)[child] for child in range(len(one)))
            if not any(child in reachable(mixed, mixed[child]) for child in region):
                one = mixed
    return one
