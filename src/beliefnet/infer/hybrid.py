"""Exact inference in a conditional linear Gaussian network.

Observed continuous values become likelihoods of discrete variables, for the discrete engine. The
beliefs about continuous variables are then Gaussians, weighted by its posteriors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import inf
from operator import add
from typing import Any

import numpy as np

from beliefnet.core.engine import Assignment, Marginals
from beliefnet.core.errors import ImpossibleEvidenceError
from beliefnet.core.moments import Statistics
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Codes, Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.infer.gaussian.blocks import Block, by_blocks, costly_rows
from beliefnet.infer.gaussian.case import Case
from beliefnet.infer.gaussian.parts import Parts
from beliefnet.local.node import Node

_GIBBS_SWEEPS = 12


class HybridEngine:
    """A `core.engine.NetworkEngine`. The evidence's probability is a density, except at points."""

    def __init__(self, schema: Schema, nodes: Sequence[Node]) -> None:
        self.schema = schema
        self._parts = Parts(schema, nodes)

    def log_evidence(self, evidence: Evidence) -> float:
        return Case(self._parts, evidence).log_evidence()

    def marginals(self, evidence: Evidence, targets: Indexes) -> Marginals:
        case, (discrete, continuous) = Case(self._parts, evidence), self._parts.by_kind(targets)
        normals, positions = case.normals(continuous), self.schema.continuous.tolist()
        found = self._parts.discrete.marginals(case.evidence, discrete, case.extra)
        return Marginals(
            found.log_evidence + case.constant,
            found.probabilities[: self.schema.state_starts[-1]],
            {positions[slot]: belief for slot, belief in normals.items()},
        )

    def estimated_marginals(
        self, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
    ) -> Marginals:
        from beliefnet.infer.gaussian.estimates import estimate_marginals

        if (evidence.codes >= 0).all():  # nothing is left to sample
            exact = self.marginals(evidence, targets)
            return exact._replace(standard_errors=np.zeros(len(exact.probabilities)))
        return estimate_marginals(self._parts, evidence, targets, samples, rng)

    def joint(self, evidence: Evidence, targets: Sequence[int]) -> tuple[Floats, float]:
        case, slots = Case(self._parts, evidence), self._parts.by_kind(targets)[0].tolist()
        table, log_evidence = self._parts.discrete.joint(case.evidence, slots, case.extra)
        return table, log_evidence + case.constant

    def joints(
        self, evidence: Evidence, scopes: Sequence[Sequence[int]]
    ) -> tuple[list[Floats], float]:
        case, slots = Case(self._parts, evidence), self.schema.slots.tolist()
        inner = [[slots[position] for position in scope] for scope in scopes]
        tables, log_evidence = self._parts.discrete.joints(case.evidence, inner, case.extra)
        return tables, log_evidence + case.constant

    def derivatives(self, evidence: Evidence) -> list[Floats]:
        case = Case(self._parts, evidence)
        found = self._parts.discrete.derivatives(case.evidence, case.extra)
        return self._by_position(found, [np.empty(0)] * len(self.schema.continuous))

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int
    ) -> list[Assignment]:
        """Discrete states are maximised with the continuous variables integrated out."""
        parts, case = self._parts, Case(self._parts, evidence)
        chosen = None if over is None else parts.by_kind(over)[0].tolist()
        found = parts.discrete.explanations(case.evidence, chosen, top, case.extra)
        if not found or case.constant == -inf:
            return []
        codes = np.column_stack([one.codes for one in found])
        if over is None:
            numbers = list(case.completed(codes).T)
        else:
            states = parts.outer_codes(codes).T
            numbers = [self._means(replace(evidence, codes=own.copy()), over) for own in states]
        return [
            Assignment(parts.outer_codes(one.codes), own, one.log_joint + case.constant)
            for one, own in zip(found, numbers, strict=True)
        ]

    def draw(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Rows:
        parts, case = self._parts, Case(self._parts, evidence)
        if np.isnan(evidence.numbers).all():
            codes = parts.discrete.draw(case.evidence, count, rng).codes
            numbers = np.full((len(evidence.numbers), count), np.nan)
            parts.system.fill_forward(codes, numbers, rng)
        elif case.constant == -inf:
            raise ImpossibleEvidenceError("The evidence is impossible in this model.")
        else:
            codes = parts.discrete.draw(case.evidence, count, rng, case.extra).codes
            numbers = case.completed(codes, rng)
        return Rows(parts.outer_codes(codes), numbers, np.ones(count))

    def row_log_likelihoods(self, rows: Rows) -> Floats:
        parts = self._parts
        if rows.has_blanks or self.has_points:
            return np.concatenate(by_blocks(parts, rows, Block.log_likelihoods))
        rows = parts.inner_rows(rows)
        return parts.system.log_densities(rows) + parts.discrete.row_log_likelihoods(rows)

    @property
    def has_points(self) -> bool:
        return self._parts.system.has_points

    def points(self, evidence: Evidence) -> float:
        case = Case(self._parts, evidence)
        return case.points if case.log_evidence() > -inf else -1

    def row_points(self, rows: Rows) -> Floats:
        return np.concatenate(by_blocks(self._parts, rows, Block.points))

    def row_marginals(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        slot = int(self.schema.slots[target])
        if self.schema[target].is_continuous:
            work, wanted = partial(Block.means, slot=slot), self._parts.system.flags([slot])
        else:
            work, wanted = partial(Block.probabilities, slot=slot), None
        marginals, logs = self._by_part(rows, work, wanted)
        return np.concatenate(marginals), np.concatenate(logs)

    def row_explanations(self, rows: Rows) -> tuple[Rows, Floats]:
        codes, numbers, logs = self._by_part(rows, Block.explanations)
        return self._filled(rows, codes, numbers), np.concatenate(logs)

    def expected_statistics(self, rows: Rows) -> tuple[list[Statistics], Floats]:
        system = self._parts.system
        counts, moments, logs = self._by_part(rows, Block.statistics, system.everything)
        discrete = [reduce(add, own) for own in zip(*counts, strict=True)]
        return self._by_position(discrete, system.pooled_statistics(moments)), np.concatenate(logs)

    def row_draws(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Where a row is too costly, each kind of variable is drawn given the other, in turn."""
        is_costly = costly_rows(self._parts, rows) & np.isnan(rows.numbers).any(axis=0)
        if is_costly.any():
            hard = rows.take(is_costly)
            drawn = self._exact_draws(replace(hard, numbers=hard.numbers * np.nan), rng)
            for _ in range(_GIBBS_SWEEPS):
                drawn = self._exact_draws(replace(hard, codes=drawn.codes), rng)
                drawn = self._exact_draws(replace(hard, numbers=drawn.numbers), rng)
            rows = replace(rows, codes=rows.codes.copy())
            rows.codes[:, is_costly] = drawn.codes
        return self._exact_draws(rows, rng)

    def _exact_draws(self, rows: Rows, rng: np.random.Generator) -> Rows:
        work = partial(Block.draws, seed=int(rng.integers(1 << 62)))
        return self._filled(rows, *self._by_part(rows, work))

    def _means(self, evidence: Evidence, positions: Sequence[int]) -> Floats:
        """The evidence's numbers, with the posterior means of any continuous `positions`."""
        numbers, slots = evidence.numbers.copy(), self._parts.by_kind(positions)[1]
        for slot, belief in Case(self._parts, evidence).normals(slots).items():
            numbers[slot] = belief.means[0] + belief.weights @ (belief.means - belief.means[0])
        return numbers

    def _by_part(
        self, rows: Rows, work: Callable[[Block], tuple[Any, ...]], wanted: Flags | None = None
    ) -> list[Sequence[Any]]:
        """For each part of what `work` gives, its value in every block."""
        return list(zip(*by_blocks(self._parts, rows, work, wanted), strict=True))

    def _filled(self, rows: Rows, codes: Sequence[Codes], numbers: Sequence[Floats]) -> Rows:
        whole = self._parts.outer_codes(np.hstack(codes))
        return Rows(whole, np.hstack(numbers), rows.weights, rows.start)

    def _by_position(self, discrete: Sequence[Any], continuous: Sequence[Any]) -> list[Any]:
        kinds = zip(self.schema.sizes.tolist(), self.schema.slots.tolist(), strict=True)
        return [discrete[slot] if size else continuous[slot] for size, slot in kinds]
