"""Many posteriors in several passes, where one pass would need far larger cliques.

A target with no evidence below it marries its parents, which matters to no other target. Asking
for such targets one by one keeps those marriages apart.
"""

from contextlib import suppress
from math import inf

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.graph import reachable
from beliefnet.core.progress import progress
from beliefnet.core.types import Codes
from beliefnet.infer.plan import Plan, Question
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import reduce
from beliefnet.infer.schedule import MOST_WORK, Cost, choose_order, with_beliefs
from beliefnet.infer.sums import CELLS_PER_HARD_CASE, Sums, sum_cases, widened
from beliefnet.kernels.programs import SUMMED

_ONE_PASS = 1e7  # cells that are not worth splitting


def all_marginals(product: Product, question: Question, codes: Codes) -> Sums:
    """The sums of one case (variables x 1), in one pass or in several."""
    with suppress(LimitError):
        return sum_cases(product, question, codes, most_work=_ONE_PASS)
    passes = _cheaper_passes(product, question, codes)
    marginals = np.zeros((1, question.width))
    with progress("Posteriors", len(passes)) as advance:
        for asked in passes:
            sums = sum_cases(product, asked, codes)
            marginals += sums.marginals
            advance(1)
    return sums._replace(marginals=marginals)


def cost_of_marginals(product: Product, question: Question, codes: Codes) -> Cost:
    """The work of the passes that `all_marginals` would make, and the memory of the largest."""
    whole = _cost_of(product, question, codes)
    if whole.cells <= _ONE_PASS:
        return whole
    costs = [_cost_of(product, asked, codes) for asked in _cheaper_passes(product, question, codes)]
    return Cost(sum(cost.cells for cost in costs), max(cost.bytes for cost in costs))


def _cost_of(product: Product, question: Question, codes: Codes) -> Cost:
    """The work and the memory of one pass, with no message allocated."""
    reduction = reduce(product, question, widened(product, codes[:, 0]))
    if reduction is None:
        return Cost(0, 0)
    order = choose_order(reduction)
    plan = Plan(
        reduction.product, order.variables, reduction.question, reduction.codes, np.empty(1)
    )
    return Cost(order.cells, inf if plan.left_out else with_beliefs(plan))


def _cheaper_passes(product: Product, question: Question, codes: Codes) -> list[Question]:
    """Questions that share out the targets, or `question` alone if they cost more."""
    _, factors, terms, _ = product.graph
    variables = terms["variable"].tolist()
    parents: list[list[int]] = [[] for _ in question.roles]
    informed = np.flatnonzero(codes[:, 0] >= 0).tolist()
    for first, last, _, child in factors.tolist():
        if child >= 0:
            parents[child] = variables[first : last - 1]
        else:
            informed += variables[first:last]

    is_open = question.roles >= 0
    always = list(reachable(parents, informed))
    is_barren = np.ones(len(parents), dtype=np.bool_)
    is_barren[always] = False
    budget = min(_cost_of(product, question, codes).cells, MOST_WORK)
    passes = []
    for target in factors["child"][::-1].tolist():
        if target >= 0 and is_open[target] and is_barren[target]:
            is_asked = np.zeros_like(is_open)
            is_asked[[*always, *reachable(parents, [target])]] = True
            is_asked &= is_open
            is_open &= ~is_asked
            passes.append(question._replace(roles=np.where(is_asked, question.roles, SUMMED)))
            budget -= _cost_of(product, passes[-1], codes).cells + CELLS_PER_HARD_CASE
            if budget < 0:
                return [question]
    return passes or [question]
