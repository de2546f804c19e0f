"""Starts that find components which differ in their dependencies more than in their frequencies.

Clusters of independent variables miss those, and flexible networks then hold on to the wrong rows.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.learn.mixtures.search import MixtureSearch, Stage

_CELLS = 80_000  # rows x variables of the sample that these starts use
_RANDOM_ROUNDS = 20


class Escapes:
    """Each start is a table of memberships, components x all rows of `search`."""

    def __init__(self, search: MixtureSearch) -> None:
        problem, self._rows = search.problem, search.rows
        count = min(len(search.rows), _CELLS // len(problem.schema))
        rng = np.random.default_rng(problem.seed)
        self._chosen = np.sort(rng.choice(len(search.rows), count, replace=False))
        sample = search.rows.take(self._chosen)
        quick = replace(problem, local="table", search="greedy", effort=0.0, is_prior_default=False)
        self._tables = MixtureSearch(quick, sample)
        self._trees = MixtureSearch(replace(quick, search="tree"), sample)

    def from_random(self, weights: Floats, size: int, seed: int, spanning_trees: bool) -> Floats:
        """From random memberships, with a search after every E-step."""
        search, own = self._trees if spanning_trees else self._tables, self._weights(weights)
        memberships = np.random.default_rng(seed).dirichlet([0.5] * size, len(own)).T
        stage = search.first(own, memberships, seed, True)
        for _ in range(_RANDOM_ROUNDS):
            if not search.problem.must_stop():
                stage = search.following(stage, own, steps=0)
        return stage.blend.memberships(self._rows)[0]

    def merged(self, weights: Floats, stage: Stage) -> Floats:
        """With the two components joined that lose least by sharing a network."""
        memberships = stage.blend.memberships(self._rows)[0]
        own, sampled = self._weights(weights), memberships[:, self._chosen]
        whole = np.ones((1, len(own)))

        def fit(*components: int) -> float:
            share = own * (sampled[list(components)].sum(0) + 1e-9)
            network = self._tables.first(share, whole, stage.seed, True).blend.components[0]
            logs = np.maximum(network.log_likelihoods(self._tables.rows), -1e6)
            return float(share @ logs + share.sum() * np.log(share.sum()))

        def gain(pair: tuple[int, int]) -> float:
            # The cases that the two share would otherwise be charged for choosing between them.
            split = sampled[list(pair)] + 1e-300
            shared = (split * np.log(split / split.sum(0))).sum(0) @ own
            return fit(*pair) - alone[pair[0]] - alone[pair[1]] + float(shared)

        alone = [fit(component) for component in range(len(memberships))]
        kept, other = max(combinations(range(len(memberships)), 2), key=gain)
        memberships[kept] += memberships[other]
        return np.delete(memberships, other, axis=0)

    def _weights(self, weights: Floats) -> Floats:
        return weights[self._chosen] + 1e-12  # so that a sample is never all held out
