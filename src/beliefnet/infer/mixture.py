"""A mixture answers by weighting each network by its weight times P(evidence | network)."""

from collections.abc import Callable, Sequence
from math import inf
from typing import TypeVar

import numpy as np

from beliefnet.core.engine import Assignment, Engine, Marginals, Normals
from beliefnet.core.errors import ImpossibleEvidenceError
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.infer.mixture_explain import best_summed
from beliefnet.infer.shares import shares

Answer = TypeVar("Answer")


class MixtureEngine:
    """Nested mixtures are laid flat: `owners` names the outer component of each engine."""

    def __init__(
        self, schema: Schema, engines: Sequence[Engine], weights: Floats, owners: Sequence[int]
    ) -> None:
        self.schema = schema
        self.engines = tuple(engines)
        self.log_weights = np.log(weights)
        self.owners = tuple(owners)

    def log_evidence(self, evidence: Evidence) -> float:
        return self._shares(self._each(lambda engine: engine.log_evidence(evidence)))[1]

    def marginals(self, evidence: Evidence, targets: Indexes) -> Marginals:
        return self._blend(self._each(lambda engine: engine.marginals(evidence, targets)))

    def estimated_marginals(
        self, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
    ) -> Marginals:
        # The weights are estimates too, so the errors come from the spread of repeated runs.
        repeats = min(_REPEATS, max(samples // 2, 2))
        counts = np.ceil(samples / repeats * np.exp(self.log_weights)).astype(int).clip(_FEWEST)
        runs = [
            self._blend(
                [
                    engine.estimated_marginals(evidence, targets, count, rng)
                    for engine, count in zip(self.engines, counts.tolist(), strict=True)
                ]
            )
            for _ in range(repeats)
        ]
        weights, log_total = shares(np.array([run.log_evidence for run in runs]))
        result = _weighted(runs, weights, float(log_total - np.log(repeats)))

        def error(estimates: Floats) -> Floats:
            variance = weights**2 @ (estimates - weights @ estimates) ** 2
            return np.sqrt(variance * repeats / (repeats - 1))

        means = {
            target: np.array(
                [run.normals[target].weights @ run.normals[target].means for run in runs]
            )
            for target in result.normals
            if all(target in run.normals for run in runs)
        }
        return result._replace(
            standard_errors=error(np.array([run.probabilities for run in runs])),
            mean_errors={target: float(error(values)) for target, values in means.items()},
        )

    def joint(self, evidence: Evidence, targets: Sequence[int]) -> tuple[Floats, float]:
        total, log_total = np.zeros(self.schema.sizes[list(targets)]), -inf
        for engine, log_weight in zip(self.engines, self.log_weights, strict=True):
            table, log_evidence = engine.joint(evidence, targets)
            (kept, added), log_sum = shares(np.array([log_total, log_weight + log_evidence]))
            total, log_total = kept * total + added * table, float(log_sum)
        return np.asarray(total), log_total

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int
    ) -> list[Assignment]:
        if over is not None:
            return best_summed(self, evidence, over, top)
        each = self._each(lambda engine: engine.explanations(evidence, None, top))
        found = [
            one._replace(log_joint=one.log_joint + float(log_weight), component=owner)
            for own, log_weight, owner in zip(each, self.log_weights, self.owners, strict=True)
            for one in own
        ]
        distinct: dict[object, Assignment] = {}
        for one in sorted(found, key=lambda one: -one.log_joint):
            distinct.setdefault((one.component, one.codes.tobytes()), one)
        return list(distinct.values())[:top]

    def draw(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Rows:
        weights, log_total = self._shares(self._each(lambda engine: engine.log_evidence(evidence)))
        if log_total == -inf:
            raise ImpossibleEvidenceError("The evidence is impossible in every component.")
        chosen = rng.choice(len(weights), count, p=weights)
        rows = Rows.blank(self.schema, count)
        for index in np.unique(chosen).tolist():
            own = np.flatnonzero(chosen == index)
            drawn = self.engines[index].draw(evidence, len(own), rng)
            rows.codes[:, own], rows.numbers[:, own] = drawn.codes, drawn.numbers
        return rows

    def row_log_likelihoods(self, rows: Rows) -> Floats:
        return self.row_memberships(rows)[1]

    def row_memberships(self, rows: Rows) -> tuple[Floats, Floats]:
        """Engines x rows probabilities, and each row's log-likelihood."""
        each = self._each(lambda engine: engine.row_log_likelihoods(rows))
        return shares(np.array(each) + self.log_weights.reshape(len(each), -1))

    def row_marginals(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        total = np.zeros((len(rows), max(self.schema[target].size, 1)))
        log_totals = np.full(len(rows), -inf)
        for engine, log_weight in zip(self.engines, self.log_weights, strict=True):
            marginals, log_likelihoods = engine.row_marginals(rows, target)
            (kept, added), log_totals = shares(np.array([log_totals, log_likelihoods + log_weight]))
            total = kept[:, None] * total + added[:, None] * marginals
        return total, log_totals

    def row_explanations(self, rows: Rows) -> tuple[Rows, Floats]:
        codes, numbers, best = rows.codes, rows.numbers, np.full(len(rows), -inf)
        for engine, log_weight in zip(self.engines, self.log_weights, strict=True):
            filled, log_joints = engine.row_explanations(rows)
            is_better = log_joints + log_weight > best
            codes = np.where(is_better, filled.codes, codes)
            numbers = np.where(is_better, filled.numbers, numbers)
            best = np.where(is_better, log_joints + log_weight, best)
        return Rows(codes, numbers, rows.weights, rows.start), best

    def _each(self, ask: Callable[[Engine], Answer]) -> list[Answer]:
        # One at a time: each engine may use all the threads and all the memory allowed.
        return [ask(engine) for engine in self.engines]

    def _shares(self, log_evidences: Sequence[float]) -> tuple[Floats, float]:
        weights, log_total = shares(self.log_weights + log_evidences)
        return weights, float(log_total)

    def _blend(self, parts: Sequence[Marginals]) -> Marginals:
        return _weighted(parts, *self._shares([part.log_evidence for part in parts]))


_REPEATS = 20
_FEWEST = 50  # samples from one network in one run


def _weighted(parts: Sequence[Marginals], weights: Floats, log_evidence: float) -> Marginals:
    kept = [(weight, part) for weight, part in zip(weights, parts, strict=True) if weight > 0]
    normals = {
        target: Normals(
            np.concatenate([weight * part.normals[target].weights for weight, part in kept]),
            np.concatenate([part.normals[target].means for _, part in kept]),
            np.concatenate([part.normals[target].variances for _, part in kept]),
        )
        for target in kept[0][1].normals
    }
    probabilities = np.sum([weight * part.probabilities for weight, part in kept], axis=0)
    return Marginals(log_evidence, probabilities, normals)
