"""The discrete part of a purely Gaussian network, which needs no kernel to be compiled."""

from collections.abc import Sequence

import numpy as np

from beliefnet.core.engine import Assignment, Marginals
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.discrete import DiscreteEngine, Extra
from beliefnet.infer.likelihoods import RowLikelihoods


class NoStates(DiscreteEngine):
    """With no variables there are no likelihoods either, and every case has probability 1."""

    def log_evidence(self, evidence: Evidence, extra: Extra = ()) -> float:
        return 0.0

    def marginals(self, evidence: Evidence, targets: Indexes, extra: Extra = ()) -> Marginals:
        return Marginals(0.0, np.empty(0), {})

    def derivatives(self, evidence: Evidence, extra: Extra = ()) -> list[Floats]:
        return []

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int, extra: Extra = ()
    ) -> list[Assignment]:
        return [Assignment(evidence.codes, evidence.numbers, 0.0)]

    def draw(
        self, evidence: Evidence, count: int, rng: np.random.Generator, extra: Extra = ()
    ) -> Rows:
        return Rows.blank(self.schema, count)

    def row_log_likelihoods(self, rows: Rows, extra: RowLikelihoods | None = None) -> Floats:
        return np.zeros(len(rows))

    def expected_counts(
        self, rows: Rows, extra: RowLikelihoods | None = None
    ) -> tuple[list[Floats], Floats, Floats]:
        return [], np.empty(0), np.zeros(len(rows))

    def row_explanations(
        self, rows: Rows, extra: RowLikelihoods | None = None
    ) -> tuple[Rows, Floats]:
        return rows, np.zeros(len(rows))

    def row_draws(
        self, rows: Rows, rng: np.random.Generator, extra: RowLikelihoods | None = None
    ) -> Rows:
        return rows
