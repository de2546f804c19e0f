"""A chunk of rows as spans for the threads, each with the product that is left to plan for."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.progress import progress
from beliefnet.core.rows import Rows
from beliefnet.core.types import Codes, Flags, Floats, Indexes, for_kernel
from beliefnet.infer.likelihoods import RowLikelihoods
from beliefnet.infer.product import NetworkFactors, Product
from beliefnet.kernels.programs import Graph

Result = TypeVar("Result")

FEW_ROWS = 32  # fewer do not repay any preparation
_LEAST_ROWS = 256
_LEAST_CODES = 1 << 16
_MOST_SPANS = 16
_CODES_WORTH_A_THREAD = 1 << 17
_CODES_PER_CELL = 4  # a span has its own counts, which must be small beside its rows


class Span(NamedTuple):
    product: Product
    codes: Codes
    weights: Floats
    scales: Floats  # to add to each row's log
    start: int
    folding: "Folding | None"


def by_spans(
    factors: NetworkFactors,
    rows: Rows,
    extra: RowLikelihoods | None,
    work: Callable[[Span], Result],
) -> list[Result]:
    """`work` on spans that do not depend on the number of threads."""
    shared = factors.product
    folding = Folding.find(factors, rows) if extra is None and len(rows) >= FEW_ROWS else None
    most = min(max(rows.codes.size // (_CODES_PER_CELL * len(shared.tables) + 1), 2), _MOST_SPANS)
    least = max(_LEAST_CODES // (len(rows.codes) + 1), _LEAST_ROWS)

    def run(span: slice) -> Result:
        codes, weights = rows.codes[:, span].copy(), rows.weights[span].copy()
        product, scales = shared, np.zeros(1)
        if folding:
            product, scales = folding.fold(codes)
        elif extra is not None:
            product, scales = shared.times(extra.within(span), len(weights))
        return work(Span(product, codes, weights, scales, rows.start + span.start, folding))

    return map_spans(run, len(rows), least, most)


def map_spans(run: Callable[[slice], Result], count: int, least: int, most: int) -> list[Result]:
    """`run` on an even number of equal spans, or on one; about `least` rows or more in each."""
    number = min(count // least, most) // 2 * 2 or 1

    def run_and_report(span: slice) -> Result:
        result = run(span)
        advance(span.stop - span.start)
        return result

    with progress("Rows", count) as advance:
        parts = spans(count, -(-count // number)) if count else [slice(0, 0)]
        return parallel_map(run_and_report, parts)


def observed_logs(factors: NetworkFactors, codes: Codes) -> Floats:
    """The log probability of each row, where all variables of the factors are observed."""
    graph, tables = factors.product.graph, factors.logs
    lines = np.zeros(len(codes), np.int64)

    def run(span: slice) -> Floats:
        logs = np.zeros((1, span.stop - span.start))
        _exchange(graph, lines, for_kernel(codes[:, span]), tables, logs, is_inward=True)
        return logs[0]

    least = _CODES_WORTH_A_THREAD // (len(codes) + 1) + _LEAST_ROWS
    return np.concatenate(map_spans(run, codes.shape[1], least, codes.shape[1]))


class Folding:
    """Factors whose variables are observed in all rows, but perhaps for one that is hidden in all.

    They need no plan: they add up to one number, or to one likelihood of the hidden variable, for
    each row.
    """

    def __init__(self, factors: NetworkFactors, is_folded: Flags, hidden: Indexes) -> None:
        self._logs = factors.logs
        self._folded = factors.product.only(np.flatnonzero(is_folded)).graph
        order = factors.product.trimmed_order(~is_folded)
        self._rest = factors.product.only(np.flatnonzero(~is_folded))._replace(order=order)
        self._hidden = hidden
        self._sizes = self._folded.sizes[hidden]
        self._lines = np.zeros_like(self._folded.sizes)
        self._lines[hidden] = 1 + self._sizes.cumsum() - self._sizes

    @classmethod
    def find(cls, factors: NetworkFactors, rows: Rows) -> "Folding | None":
        sizes, records, terms, _ = factors.product.graph
        if not len(sizes):
            return None
        blanks = np.ones(len(sizes), dtype=np.int64)
        blanks[: len(rows.codes)] = rows.layout(_blank_kinds)
        variables, firsts = terms["variable"], records["first"]
        totals = np.add.reduceat(blanks[variables], firsts)
        is_folded = (totals <= 1) & (blanks[records["child"]] == 0)
        only = np.add.reduceat(blanks[variables] * variables, firsts)
        children = np.bincount(only[is_folded & (totals == 1)], minlength=len(sizes))
        is_hub = children >= 4  # fewer cost less in a plan than their likelihood would
        is_folded[totals == 1] &= is_hub[only[totals == 1]]
        return cls(factors, is_folded, np.flatnonzero(is_hub)) if is_folded.any() else None

    def fold(self, codes: Codes) -> tuple[Product, Floats]:
        """The other factors times the hidden variables' likelihoods, and each row's log scale."""
        count, hubs = codes.shape[1], len(self._hidden)
        logs = np.zeros((1 + self._sizes.sum(), count))
        _exchange(self._folded, self._lines, codes, self._logs, logs, is_inward=True)
        if not hubs:
            return self._rest, logs[0]
        likelihoods = RowLikelihoods(
            np.repeat(np.arange(count), hubs),
            np.arange(count * hubs + 1),
            np.tile(self._hidden, count),
            np.append(0, np.tile(self._sizes, count).cumsum()),
            logs[1:].T.ravel(),
        )
        product, scales = self._rest.times(likelihoods, count)
        return product, scales + logs[0]

    def unfold(self, codes: Codes, weights: Floats, counts: Floats) -> Floats:
        """The network's counts, from those of the product that `fold` gave."""
        own, posteriors = np.split(counts, [len(self._logs)])
        by_row = np.empty((1 + self._sizes.sum(), len(weights)))
        by_row[0], by_row[1:] = weights, posteriors.reshape(len(weights), -1).T
        _exchange(self._folded, self._lines, codes, own, by_row, is_inward=False)
        return own


def _exchange(
    graph: Graph, lines: Indexes, codes: Codes, tables: Floats, by_row: Floats, is_inward: bool
) -> None:
    from beliefnet.kernels.lanes import exchange

    exchange(graph, lines, codes, np.empty(codes.shape[1], np.int64), tables, by_row, is_inward)


def _blank_kinds(rows: Rows) -> Indexes:
    """For each variable: 0 if it is never blank, 1 if always, 2 if sometimes."""
    return np.where(rows.codes.max(axis=1) < 0, 1, 2 * (rows.codes.min(axis=1) < 0))
