"""The score of a problem: each child goes to the score for its kind."""

from copy import copy
from typing import Self

import numpy as np

from beliefnet.core.types import Flags, Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.discrete import DiscreteScore
from beliefnet.learn.scores.family import Families, FamilyScore


class NetworkScore:
    def __init__(self, problem: Problem, cases: Cases) -> None:
        schema = problem.schema
        self.total = cases.total
        self.tolerance = 1e-7 + 1e-10 * self.total  # scores this close differ by rounding alone
        self._kept = list(problem.prior.kept)
        # Whether graphs that state the same independences are known to score the same.
        self.is_equivalent = not (
            problem.score == "k2"
            or (len(schema.continuous) and len(schema.discrete))
            or self._kept
            or (problem.score != "bic" and np.ptp(problem.prior.child_ess))
        )
        self._is_discrete = schema.sizes > 0
        self.discrete = DiscreteScore(problem, cases) if len(schema.discrete) else None
        self._gaussian: FamilyScore | None = None
        if len(schema.continuous):
            from beliefnet.learn.gaussian.score import GaussianScore

            self._gaussian = GaussianScore(problem, cases)

    @property
    def needs_inference(self) -> bool:
        """Whether every family costs a question to the expert's network."""
        return self.discrete is not None and self.discrete.has_expert

    def rough(self) -> Self:
        """Nearly the same score without that cost."""
        score = copy(self)
        score.discrete = self.discrete and self.discrete.rough()
        return score

    def limited(self, cells: float) -> Self:
        """The same score with another limit on the tables that an added parent may make."""
        score = copy(self)
        score.discrete = self.discrete and self.discrete.limited(cells)
        return score

    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        if not self._kept:
            return self._by_kind(families, wanted)
        is_kept = np.isin(families.children, self._kept)[:, None]
        return np.where(is_kept, 0.0, self._by_kind(families, wanted & ~is_kept))

    def _by_kind(self, families: Families, wanted: Flags) -> Floats:
        if self.discrete is None or self._gaussian is None:
            only = self.discrete or self._gaussian
            assert only is not None
            return only.neighbours(families, wanted)
        result = np.empty(wanted.shape)
        is_discrete = self._is_discrete[families.children]
        for score, which in ((self.discrete, is_discrete), (self._gaussian, ~is_discrete)):
            if which.any():
                result[which] = score.neighbours(families.take(which), wanted[which])
        return result
