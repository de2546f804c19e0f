"""The best values of some variables with a mixture's component summed out.

Best-first search over partial assignments. No completion can beat the sum of each network's own
best completion, and where the networks agree on one, that bound is its probability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count, islice
from math import inf, prod
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from beliefnet.core.engine import Assignment
from beliefnet.core.limits import check_limit
from beliefnet.core.rows import Evidence
from beliefnet.core.types import Floats
from beliefnet.infer.shares import shares

if TYPE_CHECKING:
    from beliefnet.infer.mixture import MixtureEngine

MAX_BOUNDS = 200_000
_SMALL_JOINT = 1 << 16

Bests: TypeAlias = dict[int, Assignment]
"""The best completion in each network that allows one."""


def best_summed(
    mixture: "MixtureEngine", evidence: Evidence, over: Sequence[int], top: int
) -> list[Assignment]:
    search = _Search(mixture, evidence, over)
    cells = prod(mixture.schema[variable].size for variable in search.free)
    return list(islice(search.by_table() if cells <= _SMALL_JOINT else search.by_bounds(), top))


class _Search:
    def __init__(self, mixture: "MixtureEngine", evidence: Evidence, over: Sequence[int]) -> None:
        self.mixture, self.evidence, self.over = mixture, evidence, over
        schema = mixture.schema
        self.free = [v for v in over if schema.sizes[v] and evidence.codes[schema.slots[v]] < 0]
        self.bounds = 0

    def by_table(self) -> Iterator[Assignment]:
        table, log_evidence = self.mixture.joint(self.evidence, self.free)
        for cell in np.argsort(-table.ravel(), kind="stable"):
            if log_evidence == -inf or table.flat[cell] == 0:
                return
            states = map(int, np.unravel_index(cell, table.shape))
            yield self._summed(self._bests(dict(zip(self.free, states, strict=True))))

    def by_bounds(self) -> Iterator[Assignment]:
        schema, tickets = self.mixture.schema, count()
        queue: list[tuple[float, int, dict[int, int], Bests]] = []

        def offer(fixed: dict[int, int], bests: Bests) -> None:
            if bests:
                heappush(queue, (-self._summed(bests).log_joint, -next(tickets), fixed, bests))

        offer({}, self._bests({}))
        while queue:
            _, _, fixed, bests = heappop(queue)
            codes = np.array([best.codes[schema.slots[self.free]] for best in bests.values()])
            dissent = self._shares(bests)[0] @ (codes != codes[0])
            is_disputed = (codes != codes[0]).any(axis=0)
            if is_disputed.any():
                balance = np.where(is_disputed, dissent * (1 - dissent), -1.0)
                variable = self.free[int(balance.argmax())]
                for state in range(schema.sizes[variable]):
                    slot = schema.slots[variable]
                    kept = {i: best for i, best in bests.items() if best.codes[slot] == state}
                    narrowed = fixed | {variable: state}
                    offer(narrowed, kept | self._bests(narrowed, bests.keys() - kept.keys()))
                continue
            yield self._summed(bests)
            # The runners-up first leave this assignment at one of its open variables.
            for variable, chosen in zip(self.free, codes[0].tolist(), strict=True):
                if variable not in fixed:
                    for state in set(range(schema.sizes[variable])) - {chosen}:
                        other = fixed | {variable: state}
                        offer(other, self._bests(other, set(bests)))
                    fixed = fixed | {variable: chosen}

    def _bests(self, fixed: dict[int, int], among: set[int] | None = None) -> Bests:
        engines = self.mixture.engines
        asked = range(len(engines)) if among is None else sorted(among)
        self.bounds += len(asked)
        way_out = "Explain fewer variables, or leave out `over` to name the component too."
        check_limit(self.bounds, MAX_BOUNDS, "Steps to sum the component out", way_out)
        likelihoods = dict(self.evidence.likelihoods)
        for variable, state in fixed.items():
            chosen = np.arange(self.mixture.schema.sizes[variable]) == state
            likelihoods[variable] = chosen * likelihoods.get(variable, 1.0)
            if not likelihoods[variable].any():
                return {}
        evidence = replace(self.evidence, likelihoods=likelihoods)
        return {i: best for i in asked for best in engines[i].explanations(evidence, self.over, 1)}

    def _shares(self, bests: Bests) -> tuple[Floats, Floats]:
        logs = [best.log_joint for best in bests.values()]
        return shares(self.mixture.log_weights[list(bests)] + logs)

    def _summed(self, bests: Bests) -> Assignment:
        weights, log_joint = self._shares(bests)
        numbers = np.array([best.numbers for best in bests.values()])
        means = numbers[0] + weights @ (numbers - numbers[0])  # observed numbers keep their bits
        return Assignment(next(iter(bests.values())).codes, means, float(log_joint))
