"""Greedy search: add, remove and reverse arcs."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from beliefnet.core.types import Indexes, Structure
from beliefnet.kernels.climb import Choices, climb
from beliefnet.learn.search.cache import FamilyCache

LEVEL_STEPS = 4  # for each variable: reversals that keep the score, tried before giving up
_BATCHES_PER_REPORT = 32


def greedy_search(
    cache: FamilyCache, start: Structure, rng: np.random.Generator, level_steps: int = LEVEL_STEPS
) -> Iterator[Structure]:
    """The structure so far, now and then; the last is one that no single move improves."""
    network = cache.network(start)
    for _ in _climbing(cache, network, rng, level_steps):
        yield cache.structure(network)
    yield cache.structure(network)


def climb_in_place(cache: FamilyCache, network: Indexes, rng: np.random.Generator) -> None:
    for _ in _climbing(cache, network, rng, LEVEL_STEPS):
        pass


def _climbing(
    cache: FamilyCache, network: Indexes, rng: np.random.Generator, level_steps: int
) -> Iterator[None]:
    draws = rng.integers(0, 2**62, level_steps * len(network))
    scratch = np.empty((8, len(network)), dtype=np.int64)
    choices = Choices(scratch[2:5], scratch[5:], np.empty(len(network)))
    below = np.empty((len(network), len(network) // 64 + 1), dtype=np.int64)
    idle = 0
    for batch in count(1):
        idle = climb(cache.graph, network, cache.tolerance, draws, idle, scratch, below, choices)
        if cache.problem.must_stop() or not cache.serve():
            return
        cache.make_room(network)
        if batch % _BATCHES_PER_REPORT == 0:
            yield
