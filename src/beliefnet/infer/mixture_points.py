"""A mixture in which an sd is zero. A point mass rules out components that have only a density."""

from collections.abc import Sequence
from copy import copy
from typing import Protocol, cast

import numpy as np

from beliefnet.core.engine import Assignment, Marginals
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.mixture import MixtureEngine


class CountsPoints(Protocol):
    """How many observed values lie on point masses; -1 where the evidence is impossible."""

    def points(self, evidence: Evidence) -> float: ...

    def row_points(self, rows: Rows) -> Floats: ...


class PointMixtureEngine:
    """A `core.engine.Engine` that leaves each question to the networks with the most points."""

    def __init__(self, whole: MixtureEngine) -> None:
        self.schema, self.owners, self._whole = whole.schema, whole.owners, whole
        self._engines = cast(Sequence[CountsPoints], whole.engines)

    def log_evidence(self, evidence: Evidence) -> float:
        return self._for(evidence).log_evidence(evidence)

    def marginals(self, evidence: Evidence, targets: Indexes) -> Marginals:
        return self._for(evidence).marginals(evidence, targets)

    def estimated_marginals(
        self, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
    ) -> Marginals:
        return self._for(evidence).estimated_marginals(evidence, targets, samples, rng)

    def joint(self, evidence: Evidence, targets: Sequence[int]) -> tuple[Floats, float]:
        return self._for(evidence).joint(evidence, targets)

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int
    ) -> list[Assignment]:
        return self._for(evidence).explanations(evidence, over, top)

    def draw(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Rows:
        return self._for(evidence).draw(evidence, count, rng)

    def row_log_likelihoods(self, rows: Rows) -> Floats:
        return self.row_memberships(rows)[1]

    def row_memberships(self, rows: Rows) -> tuple[Floats, Floats]:
        return self._for_rows(rows).row_memberships(rows)

    def row_marginals(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        return self._for_rows(rows).row_marginals(rows, target)

    def row_explanations(self, rows: Rows) -> tuple[Rows, Floats]:
        return self._for_rows(rows).row_explanations(rows)

    def _for(self, evidence: Evidence) -> MixtureEngine:
        whole = self._whole
        points = np.array([engine.points(evidence) for engine in self._engines])
        kept = np.flatnonzero(points == points.max()).tolist()
        engines, owners = [whole.engines[i] for i in kept], [whole.owners[i] for i in kept]
        return MixtureEngine(self.schema, engines, np.exp(whole.log_weights[kept]), owners)

    def _for_rows(self, rows: Rows) -> MixtureEngine:
        """With a weight for each engine and row."""
        points = np.array([engine.row_points(rows) for engine in self._engines])
        own = copy(self._whole)
        own.log_weights = np.where(points == points.max(0), own.log_weights[:, None], -np.inf)
        return own
