"""An engine seen through some of its variables, in another order. The others are summed out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from beliefnet.core.engine import Assignment, Engine, Marginals
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema

if TYPE_CHECKING:
    from beliefnet.infer.mixture_points import CountsPoints


class EngineView:
    def __init__(self, schema: Schema, engine: Engine) -> None:
        self.schema, self._engine = schema, engine
        inner = engine.schema
        self._positions = np.array([inner.positions[name] for name in schema.names])
        self._code_lines = inner.slots[self._positions[schema.discrete]]
        self._number_lines = inner.slots[self._positions[schema.continuous]]
        cells = np.arange(inner.state_starts[-1])
        self._cells = np.concatenate([cells[inner.state_span(own)] for own in self._positions])
        self._hides = len(inner) > len(schema)

    def log_evidence(self, evidence: Evidence) -> float:
        return self._engine.log_evidence(self._inner_evidence(evidence))

    def marginals(self, evidence: Evidence, targets: Indexes) -> Marginals:
        inner = self._engine.marginals(self._inner_evidence(evidence), self._positions[targets])
        return self._outer_marginals(inner)

    def estimated_marginals(
        self, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
    ) -> Marginals:
        asked = self._inner_evidence(evidence), self._positions[targets]
        return self._outer_marginals(self._engine.estimated_marginals(*asked, samples, rng))

    def joint(self, evidence: Evidence, targets: Sequence[int]) -> tuple[Floats, float]:
        asked = self._positions[list(targets)].tolist()
        return self._engine.joint(self._inner_evidence(evidence), asked)

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int
    ) -> list[Assignment]:
        if over is None and self._hides:
            over = range(len(self.schema))
        asked = None if over is None else self._positions[list(over)].tolist()
        return [
            one._replace(codes=one.codes[self._code_lines], numbers=one.numbers[self._number_lines])
            for one in self._engine.explanations(self._inner_evidence(evidence), asked, top)
        ]

    def draw(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Rows:
        return self._outer_rows(self._engine.draw(self._inner_evidence(evidence), count, rng))

    def row_log_likelihoods(self, rows: Rows) -> Floats:
        return self._engine.row_log_likelihoods(self.inner_rows(rows))

    def row_marginals(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        return self._engine.row_marginals(self.inner_rows(rows), int(self._positions[target]))

    def row_explanations(self, rows: Rows) -> tuple[Rows, Floats]:
        if not self._hides:
            filled, log_joints = self._engine.row_explanations(self.inner_rows(rows))
            return self._outer_rows(filled), log_joints
        filled, log_joints = rows.take(np.arange(len(rows))), np.full(len(rows), -np.inf)
        for row in range(len(rows)):
            evidence = Evidence(rows.codes[:, row], rows.numbers[:, row])
            for best in self.explanations(evidence, None, 1):
                filled.codes[:, row], filled.numbers[:, row] = best.codes, best.numbers
                log_joints[row] = best.log_joint
        return filled, log_joints

    def points(self, evidence: Evidence) -> float:
        return cast("CountsPoints", self._engine).points(self._inner_evidence(evidence))

    def row_points(self, rows: Rows) -> Floats:
        return cast("CountsPoints", self._engine).row_points(self.inner_rows(rows))

    def inner_rows(self, rows: Rows) -> Rows:
        """The rows in the engine's own schema."""
        inner = Rows.blank(self._engine.schema, len(rows))
        inner.codes[self._code_lines], inner.numbers[self._number_lines] = rows.codes, rows.numbers
        return Rows(inner.codes, inner.numbers, rows.weights, rows.start)

    def _outer_rows(self, rows: Rows) -> Rows:
        codes, numbers = rows.codes[self._code_lines], rows.numbers[self._number_lines]
        return Rows(codes, numbers, rows.weights, rows.start)

    def _inner_evidence(self, evidence: Evidence) -> Evidence:
        inner = Evidence.none(self._engine.schema)
        inner.codes[self._code_lines] = evidence.codes
        inner.numbers[self._number_lines] = evidence.numbers
        for variable, likelihood in evidence.likelihoods.items():
            inner.likelihoods[int(self._positions[variable])] = likelihood
        return inner

    def _outer_marginals(self, inner: Marginals) -> Marginals:
        """Without standard errors: a mixture works out its own."""
        positions = enumerate(self._positions.tolist())
        normals = {outer: inner.normals[own] for outer, own in positions if own in inner.normals}
        return Marginals(inner.log_evidence, inner.probabilities[self._cells], normals)
