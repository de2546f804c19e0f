"""Hill climbing on the cross-validated probability of the target, over its families."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.types import Floats
from beliefnet.learn.classifier.folds import Folds
from beliefnet.learn.problem import Problem, structure_of

Parents: TypeAlias = frozenset[int]

_LEAST_GAIN = 1.0  # nats
_CELL_COST = 0.002  # nats: a huge table is not worth a slight gain


class Blanket:
    """The parents of the target and of its children. Other variables have their required ones."""

    def __init__(self, problem: Problem, folds: Folds, families: Mapping[int, Parents]) -> None:
        self.problem, self.folds, self.target = problem, folds, folds.target
        self._required = [frozenset(own) for own in structure_of(problem.required)]
        self.parents = list(self._required)
        for child, parents in families.items():
            if self._is_legal(child, parents | self._required[child]):
                self.parents[child] = parents | self._required[child]
        votes = [self._votes_of(child, own) for child, own in enumerate(self.parents)]
        self._votes: Floats = np.asarray(sum(votes))
        self.logs = folds.log_posteriors(self._votes)

    @property
    def score(self) -> float:
        return float(self.logs @ self.folds.weights)

    def holds_target(self, child: int, parents: Parents) -> bool:
        is_discrete = self.problem.schema.sizes[child] > 0
        return is_discrete and (child == self.target or self.target in parents)

    def beats(self, logs: Floats, others: Floats, cost: float = 0.0) -> bool:
        """Whether the first log posteriors are better than the others by enough to matter."""
        return bool((logs - others) @ self.folds.weights > cost + _LEAST_GAIN)

    def improve(self, child: int, partners: Sequence[int]) -> bool:
        """Take the best change to one family, with new parents from `partners`, if it is good."""
        own = self.parents[child]
        rest = self._votes - self._votes_of(child, own)
        cells_before = self.folds.cells([*own, child]) if self.holds_target(child, own) else 0
        best: tuple[float, Parents, Floats, Floats] | None = None
        for parents in dict.fromkeys(self._changes(child, partners)):
            if parents == own or not self._is_legal(child, parents):
                continue
            votes = rest + self._votes_of(child, parents)
            logs = self.folds.log_posteriors(votes)
            cost = _CELL_COST * max(self.folds.cells([*parents, child]) - cells_before, 0)
            score = float(logs @ self.folds.weights) - cost
            is_better = best is None or score > best[0]
            if is_better and self.beats(logs, self.logs, cost):
                best = score, parents, votes, logs
        if best is not None:
            _, self.parents[child], self._votes, self.logs = best
        return best is not None

    def _changes(self, child: int, partners: Sequence[int]) -> Iterator[Parents]:
        own, required = self.parents[child], self._required[child]
        least = required | ({self.target} - {child})
        yield required
        yield least
        yield from (own - {parent} for parent in sorted(own - least))
        yield from (own | least | {partner} for partner in partners)
        if len(own - least) == 1:
            yield from (least | {partner} for partner in partners)

    def _is_legal(self, child: int, parents: Parents) -> bool:
        problem, new = self.problem, sorted(parents - self.parents[child])
        if not new:
            return True
        if len(parents) > problem.max_parents or not problem.allowed[new, child].all():
            return False
        links = [tuple(own) for own in self.parents]
        return self.folds.fits([*parents, child]) and child not in reachable(links, new)

    def _votes_of(self, child: int, parents: Parents) -> Floats | float:
        return (
            self.folds.votes(child, sorted(parents)) if self.holds_target(child, parents) else 0.0
        )
