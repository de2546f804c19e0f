"""Exact inference in a network of discrete variables."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

import numpy as np

from beliefnet.core.engine import Assignment, Marginals
from beliefnet.core.errors import ImpossibleEvidenceError
from beliefnet.core.moments import Statistics
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.infer.joints import joint_tables
from beliefnet.infer.likelihoods import Likelihood, RowLikelihoods
from beliefnet.infer.maxima import best_few, best_of_each
from beliefnet.infer.plan import Question
from beliefnet.infer.product import NetworkFactors, Product
from beliefnet.infer.row_spans import FEW_ROWS, Span, by_spans, map_spans, observed_logs
from beliefnet.infer.schedule import MOST_WORK, Cost
from beliefnet.infer.splitting import all_marginals, cost_of_marginals
from beliefnet.infer.sums import Sums, sum_cases, widened
from beliefnet.kernels.programs import KEPT, MAXIMISED, SUMMED
from beliefnet.local.leaves import Categorical
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table

Extra = Sequence[Likelihood]

_LEARNING_WORK = 2e6  # cells for one row, past which learning is better served by draws
_PREDICTED_AT_ONCE = 4096  # rows
_NEAR_ZERO = 2.0**-500


class DiscreteEngine:
    """A `core.engine.NetworkEngine`. `extra` likelihoods count as part of the evidence."""

    def __init__(self, schema: Schema, nodes: Sequence[Node]) -> None:
        self.schema = schema
        self._nodes = tuple(nodes)

    def log_evidence(self, evidence: Evidence, extra: Extra = ()) -> float:
        product, codes, scale = self._case(evidence, extra)
        return float(sum_cases(product, Question(self._summing), codes).logs[0] + scale)

    def marginals(self, evidence: Evidence, targets: Indexes, extra: Extra = ()) -> Marginals:
        product, codes, scale = self._case(evidence, extra)
        sums = all_marginals(product, self._asking(targets), codes)
        probabilities = sums.marginals[0]
        seen = (evidence.codes >= 0).nonzero()[0]
        probabilities[self._starts[seen] + evidence.codes[seen]] = 1
        return Marginals(float(sums.logs[0] + scale), probabilities, {})

    def estimated_marginals(
        self,
        evidence: Evidence,
        targets: Indexes,
        samples: int,
        rng: np.random.Generator,
        extra: Extra = (),
    ) -> Marginals:
        from beliefnet.infer.estimates import honest_errors, normalised, pooled

        width = int(self._starts[-1])
        means, logs = [], []
        for rows, log_weights in self.weighted_draws(evidence, samples, rng, extra):
            shares, log_mean = normalised(log_weights)
            states = rows.codes[targets] + self._starts[targets, None]
            means.append(np.bincount(states.ravel(), np.tile(shares, len(targets)), width))
            logs.append(log_mean)
        if not logs:
            return Marginals(-inf, np.zeros(width), {}, np.zeros(width))
        probabilities, errors, log_evidence = pooled(np.array(means), np.array(logs))
        errors = honest_errors(probabilities, errors, np.array(logs), samples)
        is_open = np.repeat(evidence.codes < 0, self.schema.sizes)
        return Marginals(log_evidence, probabilities, {}, errors * is_open)

    def weighted_draws(
        self, evidence: Evidence, count: int, rng: np.random.Generator, extra: Extra = ()
    ) -> Iterator[tuple[Rows, Floats]]:
        """Independent groups of draws with their log weights; see `infer.estimates.pooled`."""
        from beliefnet.infer.estimates import weighted_groups

        product, codes, scale = self._case(evidence, extra)
        for drawn, log_weights in weighted_groups(product, codes, count, rng):
            yield self._rows(drawn), log_weights + scale

    def joint(
        self, evidence: Evidence, targets: Sequence[int], extra: Extra = ()
    ) -> tuple[Floats, float]:
        if len(targets) != 1:
            (table,), log_evidence = self.joints(evidence, [targets], extra)
            return table, log_evidence
        product, codes, scale = self._case(evidence, extra)
        logs, marginals, _, _ = sum_cases(product, self._predicting(targets[0]), codes)
        if (seen := codes.item(targets[0])) >= 0:
            marginals[0, seen] = 1
        return marginals[0], logs.item() + scale

    def joints(
        self, evidence: Evidence, scopes: Sequence[Sequence[int]], extra: Extra = ()
    ) -> tuple[list[Floats], float]:
        """The posterior over each of one or more scopes, and the log evidence."""
        product, codes, scale = self._case(evidence, extra)
        tables, log_evidence = joint_tables(product, codes, scopes)
        return tables, log_evidence + scale

    def posteriors(self, evidence: Evidence, extra: Extra) -> Floats:
        """The posterior over each likelihood's variables, end to end."""
        product, codes, _ = self._case(evidence, extra)
        question = Question(self._summing, counted=len(product.floors) - len(extra))
        return sum_cases(product, question, codes).counts[-sum(one.logs.size for one in extra) :]

    def derivatives(self, evidence: Evidence, extra: Extra = ()) -> list[Floats]:
        """d log P(evidence) / d each cell of each node's last factor.

        A cell's posterior is the cell times its derivative, so zeros stand in as a number that is
        too small to change any sum.
        """
        product, codes, _ = self._case(evidence, extra)
        own = self._factors.product
        tables, floors = product.tables.copy(), product.floors.copy()
        cells = tables[: len(own.tables)]
        cells[cells == 0] = _NEAR_ZERO
        floors[: len(own.floors)] = np.minimum(own.floors, _NEAR_ZERO)
        nudged = product._replace(tables=tables, floors=floors)
        counts = sum_cases(nudged, Question(self._roles(KEPT), counted=0), codes).counts
        derivatives = counts[: len(cells)] / cells
        derivatives[derivatives < _NEAR_ZERO**0.75] = 0
        return self._factors.by_variable(derivatives)[: len(self.schema)]

    def cost(self, evidence: Evidence, targets: Indexes) -> Cost:
        """The work and the memory of `marginals`, with no message allocated."""
        product, codes, _ = self._case(evidence, ())
        return cost_of_marginals(product, self._asking(targets), codes)

    def explanations(
        self, evidence: Evidence, over: Sequence[int] | None, top: int, extra: Extra = ()
    ) -> list[Assignment]:
        product, codes, scale = self._case(evidence, extra)
        question = self._explaining_all
        if over is not None:
            question = Question(self._summing.copy())
            question.roles[list(over)] = MAXIMISED
        found = []
        for log, every in best_few(product, question, codes, top):
            best = every[: len(codes)]
            if over is not None:
                best = np.where(question.roles[: len(codes)] == MAXIMISED, best, evidence.codes)
            found.append(Assignment(best, evidence.numbers, float(log + scale)))
        return found

    def draw(
        self, evidence: Evidence, count: int, rng: np.random.Generator, extra: Extra = ()
    ) -> Rows:
        from beliefnet.infer.draws import draw_many

        product, codes, _ = self._case(evidence, extra)
        drawn = draw_many(product, codes, count, rng)
        if drawn is None:
            raise ImpossibleEvidenceError("The evidence is impossible in this model.")
        return self._rows(drawn)

    def row_log_likelihoods(self, rows: Rows, extra: RowLikelihoods | None = None) -> Floats:
        if extra is None and not rows.has_blanks:
            if self._has_graphs:
                return self._walked_log_likelihoods(rows.codes)
            if len(self._factors.families) == len(self.schema):
                return observed_logs(self._factors, rows.codes)
        return self._row_sums(rows, extra, Question(self._summing))[0].logs

    def row_marginals(
        self, rows: Rows, target: int, extra: RowLikelihoods | None = None
    ) -> tuple[Floats, Floats]:
        sums, _ = self._row_sums(rows, extra, self._predicting(target))
        return sums.marginals, sums.logs

    def row_predictions(self, rows: Rows, target: int) -> tuple[Floats, Floats]:
        """As `row_marginals`, but faster: the logs only mark impossible rows, by -inf."""
        if len(rows) < 8 * FEW_ROWS:
            return self.row_marginals(rows, target)
        from beliefnet.infer.relevance import Relevance

        relevance, question = Relevance(self._factors, target), self._predicting(target)

        def predict(span: slice) -> Sums:
            codes = widened(self._factors.product, rows.codes[:, span])
            product = relevance.of_rows(codes)
            return sum_cases(product, question, codes, np.ones(codes.shape[1]))

        most = len(rows) // _PREDICTED_AT_ONCE + 2
        logs, marginals, *_ = zip(*map_spans(predict, len(rows), 256, most), strict=True)
        return np.concatenate(marginals), np.concatenate(logs)

    def row_posteriors(self, rows: Rows, extra: RowLikelihoods) -> tuple[Floats, Floats]:
        """The posterior over each likelihood's variables, laid out like its logs, and each log."""
        question = Question(self._summing, counted=len(self._factors.families))
        sums, posteriors = self._row_sums(rows.reweighted(np.ones(len(rows))), extra, question)
        return posteriors, sums.logs

    def expected_statistics(self, rows: Rows) -> tuple[list[Statistics], Floats]:
        statistics, _, logs = self.expected_counts(rows)
        return list(statistics), logs

    def expected_counts(
        self, rows: Rows, extra: RowLikelihoods | None = None
    ) -> tuple[list[Floats], Floats, Floats]:
        """Each node's counts, `row_posteriors` times the weights, and each row's log-likelihood."""
        question = Question(self._roles(KEPT), counted=0)
        sums, posteriors = self._row_sums(rows, extra, question, _LEARNING_WORK)
        counts = self._factors.by_variable(sums.counts)
        statistics = []
        for index, node in enumerate(self._nodes):
            if isinstance(node, NoisyMax):
                chain = [counts[variable] for variable in self._factors.auxiliaries[index]]
                statistics.append(node.link_sums([*chain, counts[index]]))
            else:
                assert isinstance(node, PartitionedNode)
                statistics.append(node.leaf_sums(counts[index]))
        return statistics, posteriors, sums.logs

    def row_explanations(
        self, rows: Rows, extra: RowLikelihoods | None = None
    ) -> tuple[Rows, Floats]:
        question = self._explaining_all

        def explain(span: Span) -> tuple[Codes, Floats]:
            best, logs = best_of_each(span.product, question, span.codes)
            return best[: len(span.codes)], logs + span.scales

        codes, logs = zip(*by_spans(self._factors, rows, extra, explain), strict=True)
        return Rows(np.hstack(codes), rows.numbers, rows.weights, rows.start), np.hstack(logs)

    def row_draws(
        self, rows: Rows, rng: np.random.Generator, extra: RowLikelihoods | None = None
    ) -> Rows:
        from beliefnet.infer.draws import draw_each

        seed = int(rng.integers(1 << 62))

        def draw(span: Span) -> Codes:
            generator = np.random.default_rng([seed, span.start])
            drawn = draw_each(span.product, span.codes, generator, _LEARNING_WORK / 4)
            return drawn[: len(span.codes)]

        codes = np.hstack(by_spans(self._factors, rows, extra, draw))
        return Rows(codes, rows.numbers, rows.weights, rows.start)

    @cached_property
    def _factors(self) -> NetworkFactors:
        return NetworkFactors(self.schema, self._nodes)

    @cached_property
    def _starts(self) -> Indexes:
        return np.append(0, self.schema.sizes.cumsum())

    def _roles(self, role: int) -> Indexes:
        return np.full(len(self._factors.families), role)

    @cached_property
    def _summing(self) -> Indexes:
        return self._roles(SUMMED)

    def _asking(self, targets: Indexes) -> Question:
        if len(targets) == len(self.schema):
            return self._asking_all
        roles = self._summing.copy()
        roles[targets] = self._starts[targets]
        return Question(roles, self._asking_all.width)

    @cached_property
    def _asking_all(self) -> Question:
        roles = self._summing.copy()
        roles[: len(self.schema)] = self._starts[:-1]
        return Question(roles, int(self._starts[-1]))

    @cached_property
    def _explaining_all(self) -> Question:
        """A decision graph's auxiliaries follow from its parents, so their sum is their maximum."""
        roles = self._roles(MAXIMISED)
        for node, auxiliaries in zip(self._nodes, self._factors.auxiliaries, strict=True):
            if not isinstance(node, PartitionedNode):
                roles[auxiliaries] = SUMMED
        return Question(roles, is_all_maxima=SUMMED not in roles)

    def _predicting(self, target: int) -> Question:
        roles = self._summing.copy()
        roles[target] = 0
        return Question(roles, self.schema[target].size)

    @cached_property
    def _has_graphs(self) -> bool:
        """Whether all nodes have leaves, and some have no table until one is built."""
        is_partitioned = all(isinstance(node, PartitionedNode) for node in self._nodes)
        return is_partitioned and not all(isinstance(node, Table) for node in self._nodes)

    def _walked_log_likelihoods(self, codes: Codes) -> Floats:
        logs = np.zeros(codes.shape[1])
        with np.errstate(divide="ignore"):
            for node, own in zip(self._nodes, codes, strict=True):
                assert isinstance(node, PartitionedNode) and isinstance(node.leaves, Categorical)
                leaf = node.leaf_of(codes[self.schema.slots_of(node.parents)])
                logs += np.log(node.leaves.probabilities).take(leaf * node.variable.size + own)
        return logs

    def _case(self, evidence: Evidence, extra: Extra) -> tuple[Product, Codes, float]:
        """The product with all likelihoods (`extra` last), the codes as a column, a log scale."""
        product, codes = self._factors.product, np.ascontiguousarray(evidence.codes)[:, None]
        if not evidence.likelihoods and not extra:
            return product, codes, 0.0
        with np.errstate(divide="ignore"):
            every = [Likelihood((v,), np.log(row)) for v, row in evidence.likelihoods.items()]
        every += extra
        product, scales = product.times(RowLikelihoods.of(every, np.zeros(len(every), np.int64)))
        return product, codes, scales[0]

    def _rows(self, codes: Codes) -> Rows:
        count = codes.shape[1]
        return Rows(codes[: len(self.schema)], np.empty((0, count)), np.ones(count))

    def _row_sums(
        self,
        rows: Rows,
        extra: RowLikelihoods | None,
        question: Question,
        most_work: float = MOST_WORK,
    ) -> tuple[Sums, Floats]:
        """The sums with the network's own counts, and the counts of `extra`."""
        cells = len(self._factors.product.tables)

        def work(span: Span) -> Sums:
            weights = span.weights * (span.scales > -inf)
            sums = sum_cases(span.product, question, span.codes, weights, most_work)
            logs, marginals, counts = sums.logs + span.scales, sums.marginals, sums.counts
            marginals[logs == -inf] = 0
            if span.folding and question.counted == 0:
                counts = span.folding.unfold(span.codes, weights * (logs > -inf), counts)
            return Sums(logs, marginals, counts)

        logs, marginals, counts, _ = zip(*by_spans(self._factors, rows, extra, work), strict=True)
        own = sum((part[:cells] for part in counts[1:]), counts[0][:cells])
        posteriors = np.concatenate([part[cells:] for part in counts])
        return Sums(np.concatenate(logs), np.concatenate(marginals), own), posteriors
