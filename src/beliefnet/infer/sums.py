"""Probabilities of evidence and posteriors, for a batch of cases."""

from collections.abc import Callable, Iterator
from math import exp, inf
from typing import NamedTuple

import numpy as np

from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import BLANK, Codes, Floats, Indexes
from beliefnet.infer.ordering import Order
from beliefnet.infer.plan import NO_FACTOR, Plan, Question
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import Reduction, reduce
from beliefnet.infer.schedule import MOST_WORK, Schedule, choose_order, recycled, with_beliefs

CELLS_PER_HARD_CASE = 300_000  # what reducing and ordering a case costs
_NOTHING = np.empty(0)
_ONE = np.ones(1)


class Sums(NamedTuple):
    logs: Floats  # of each case's sum
    marginals: Floats  # cases x states; zeros for observed variables and impossible cases
    counts: Floats  # the counted factors' posteriors, weighted and added over the cases
    work: float = 0.0  # in cells


def easy_plans(
    product: Product,
    order: Indexes,
    question: Question,
    codes: Codes,
    logs: Floats,
    widest: float = inf,
) -> Iterator[Plan]:
    """Collected plans for the cases that are too cheap to repay an order of their own."""
    most_cells = 100_000.0 + 100 * len(product.graph.sizes) + question.patience
    most_cells = MOST_WORK if widest < inf else min(most_cells, memory_bytes.get() / 18)
    first = 0
    while first < len(logs):
        plan = Plan(product, order, question, codes, logs, first, most_cells, widest)
        plan.collect()
        yield plan
        first = plan.last


def hard_cases(logs: Floats) -> list[int]:
    return np.isnan(logs).nonzero()[0].tolist()


def widened(product: Product, codes: Codes) -> Codes:
    """A copy of the codes, with blanks for the auxiliary variables."""
    if len(codes) == len(product.graph.sizes):
        return codes.copy()
    every = np.full((len(product.graph.sizes), *codes.shape[1:]), BLANK, dtype=np.int16)
    every[: len(codes)] = codes
    return every


def sum_cases(
    product: Product,
    question: Question,
    codes: Codes,
    weights: Floats = _ONE,
    most_work: float = MOST_WORK,
    order_of: Callable[[Reduction], Order] | None = None,
) -> Sums:
    """Where some roles are maxima, the logs are upper bounds on the maxima of the sums."""
    sums = _empty_sums(product, question, codes.shape[1])
    is_hard, work = False, 0.0
    for plan in easy_plans(product, product.order, question, codes, sums.logs):
        work += plan.work
        is_hard |= plan.left_out > 0
        if question.goes_outward:
            plan.distribute(weights, sums.marginals, sums.counts)
    for case in hard_cases(sums.logs) if is_hard else ():
        reduction = reduce(product.of_case(case), question, widened(product, codes[:, case]))
        if reduction is None:
            sums.logs[case] = -inf
            continue
        memory = with_beliefs if question.goes_outward else recycled
        order = order_of(reduction) if order_of else choose_order(reduction, most_work=most_work)
        schedule = Schedule(reduction, order, memory, most_work)
        work += order.cells + CELLS_PER_HARD_CASE
        (sums.logs[case],), (marginals,), counts, _ = _sum_runs(schedule)
        if sums.logs[case] > -inf and question.width:
            reduction.write_marginals(marginals, question.roles, sums.marginals[case])
        if len(counts):
            sums.counts[reduction.cells] += weights[case] * counts
    return Sums(sums.logs, sums.marginals, sums.counts, work)


def _empty_sums(product: Product, question: Question, cases: int) -> Sums:
    counts = _NOTHING if question.counted == NO_FACTOR else np.zeros(len(product.tables))
    return Sums(np.empty(cases), np.zeros((cases, question.width)), counts)


def _sum_runs(schedule: Schedule) -> Sums:
    """The runs' posteriors, each weighted by its share of the sum."""
    product, question = schedule.reduction[:2]
    total = None
    for states in schedule:
        plan = schedule.plan(states)
        run = _empty_sums(product, question, 1)._replace(logs=plan.logs)
        if not question.goes_outward:
            plan.recycle()
        plan.collect(is_large=True)
        if question.goes_outward:
            plan.distribute(_ONE, run.marginals, run.counts, is_large=True)
        for slot, state in zip(question.roles[schedule.cutset], states, strict=True):
            if slot >= 0 and run.logs[0] > -inf:
                run.marginals[0, slot + state] = 1
        total = run if total is None else _merged(total, run)
    assert total is not None
    return total


def _merged(one: Sums, other: Sums) -> Sums:
    if other.logs[0] == -inf:
        return one
    logs = np.logaddexp(one.logs, other.logs)
    share, other_share = exp(one.logs[0] - logs[0]), exp(other.logs[0] - logs[0])
    return Sums(
        logs,
        share * one.marginals + other_share * other.marginals,
        share * one.counts + other_share * other.counts,
    )
