"""Most probable assignments: the best of each case in a batch, and the best few of one case."""

import heapq
import itertools
from functools import cache, partial
from math import inf, log2
from typing import NamedTuple

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.progress import progress
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Flags, Floats, Indexes
from beliefnet.infer.dominance import Rivals
from beliefnet.infer.ordering import Order, search_order
from beliefnet.infer.plan import Plan, Question
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import Reduction, reduce
from beliefnet.infer.schedule import (
    MOST_WORK,
    Schedule,
    choose_order,
    messages_only,
    recycled,
    staged,
)
from beliefnet.infer.sums import CELLS_PER_HARD_CASE, easy_plans, hard_cases, sum_cases, widened
from beliefnet.kernels.programs import MAXIMISED

_SEARCH_AFTER = 1e7  # cells; below this, eliminating the sums first always wins
_SEARCH_GAIN = 1000  # times as costly as a bound, before it is worth searching
_SEARCH_WORK = MOST_WORK / 10  # a search cannot foresee its cost, so it gives up within seconds
_MOST_BOUNDS = 1_000_000
_PARENTS_AT_ONCE = 32
_RIVALS_AFTER = 2000  # bounds; a shorter search does not repay comparing its branches
_BOUND_AFTER, _BOUND_AFTER_PER_CELL = 2e6, 250  # cells of work: in all, and for each in the tables
_BOUND_BYTES_PER_CELL = 250
_BOUND_SHARE = 1  # of the work of plain elimination, which is lost if no proof is found
_BOUND_ROUNDS = (1, 8, 6, 8, 12, 16, 24, 32)
_FIRST_SLACK, _MOST_SLACK = 0.2, 20  # in log probability
_TIE = 1e-9  # rounding, for which `Regrets` leaves room
_SPARE_PER_ROUND = 10  # a part that costs more than so many times its rounds waits for more of them


class Maximum(NamedTuple):
    log: float
    codes: Codes  # of every variable; those that are summed out mean nothing


def best_of_each(product: Product, question: Question, codes: Codes) -> tuple[Codes, Floats]:
    """The codes with their maximised variables filled in, and the log of each maximum."""
    logs, best, is_hard = np.empty(codes.shape[1]), widened(product, codes), False
    for plan in easy_plans(product, _sums_first(product, question), question, codes, logs):
        plan.follow(best)
        is_hard |= plan.left_out > 0
    for case in hard_cases(logs) if is_hard else ():
        found = _hard_maxima(product.of_case(case), question, best[:, case], 1)
        logs[case], best[:, case] = found[0] if found else (-inf, best[:, case].clip(0))
    return best, logs


def best_few(product: Product, question: Question, codes: Codes, top: int) -> list[Maximum]:
    """Up to `top` possible assignments for one case (variables x 1), best first."""
    if top == 1:
        best, logs = best_of_each(product, question, codes)
        return [Maximum(log, best[:, 0])] if (log := logs.item()) > -inf else []
    every, order = widened(product, codes), _sums_first(product, question)
    (plan,) = easy_plans(product, order, question, codes, np.empty(1))
    if plan.left_out:
        return _hard_maxima(product, question, every[:, 0], top)
    return _ranked(plan, every, top)


def _sums_first(product: Product, question: Question) -> Indexes:
    order = product.order
    return order if question.is_all_maxima else staged(order, question.roles == MAXIMISED)


def _hard_maxima(product: Product, question: Question, codes: Codes, top: int) -> list[Maximum]:
    reduction = reduce(product, question, codes)
    if reduction is None:
        return []
    return [
        Maximum(log, reduction.original_codes(best[:, None])[:, 0])
        for log, best in _reduced_maxima(reduction, top)
    ]


def _reduced_maxima(reduction: Reduction, top: int) -> list[Maximum]:
    roles, terms = reduction.question.roles, reduction.product.graph.terms
    has_sums = (roles[terms["variable"]] != MAXIMISED).any()
    if top == 1 and not has_sums and (best := _near_bound(reduction)):
        return [best]
    order = choose_order(reduction, is_staged=True)
    free_cells = choose_order(reduction).cells if has_sums else order.cells
    if order.cells > max(_SEARCH_AFTER, _SEARCH_GAIN * free_cells):
        try:
            return _search(reduction, top, min(order.cells, _SEARCH_WORK))
        except LimitError:
            if order.cells > MOST_WORK:
                raise
    try:
        return _eliminated(reduction, order, top)
    except LimitError:
        if not has_sums or free_cells > MOST_WORK:
            raise
        return _search(reduction, top, _SEARCH_WORK)


def _near_bound(reduction: Reduction) -> Maximum | None:
    """Eliminate with only the cells that come near a bound. None if that does not pay.

    If the best of those assignments is as near to the bound, no other cell could have beaten it.
    """
    product, question, codes = reduction[:3]
    least = max(_BOUND_AFTER, _BOUND_AFTER_PER_CELL * len(product.tables))
    cells = _hasty_order(reduction, least).cells
    if cells <= least or _BOUND_BYTES_PER_CELL * len(product.tables) > memory_bytes.get():
        return None
    from beliefnet.infer.regrets import Regrets

    regrets, budget = Regrets(product), min(_BOUND_SHARE * cells, _SEARCH_WORK)
    bound = inf
    for rounds in _BOUND_ROUNDS:
        before, bound, slack = bound, regrets.tighten(rounds), _FIRST_SLACK
        budget -= rounds * regrets.cells_per_round
        while slack < _MOST_SLACK and (budget := budget - CELLS_PER_HARD_CASE) > 0:
            found = []
            if part := reduce(regrets.within(slack), question, codes[:, 0]):
                order = _hasty_order(part, CELLS_PER_HARD_CASE)
                if order.cells > min(
                    budget / 4, _SPARE_PER_ROUND * rounds * regrets.cells_per_round
                ):
                    break
                budget -= order.cells
                found = _eliminated(part, order, 1)
                if found and slack >= bound - found[0].log - _TIE:
                    return Maximum(found[0].log, part.original_codes(found[0].codes[:, None])[:, 0])
            slack = bound - found[0].log if found else 4 * slack
        if budget < 0 or before - bound < _FIRST_SLACK:  # a settled bound will do no better
            break
    return None


def _hasty_order(reduction: Reduction, enough: float) -> Order:
    """The structure's own if it takes at most `enough` cells; else that or one greedy run's."""
    product, question, codes = reduction[:3]
    variables = product.orders.quick.variables
    usual = Order(variables, Plan(product, variables, question, codes, np.empty(1)).cells)
    if usual.cells <= enough:
        return usual
    return min(usual, search_order(product.graph, share=0), key=lambda order: order.cells)


def _eliminated(reduction: Reduction, order: Order, top: int) -> list[Maximum]:
    def memory(plan: Plan) -> float:
        return (recycled if top == 1 else messages_only)(plan) + 2 * plan.message_cells

    schedule = Schedule(reduction, order, memory, is_staged=True)
    found: list[Maximum] = []
    for states in schedule:
        plan, codes = schedule.plan(states), schedule.codes(states)
        if top == 1:
            plan.recycle()
        plan.collect(is_large=True)
        if top > 1:
            found += _ranked(plan, codes, top)
        elif plan.logs[0] > -inf:
            plan.follow(codes)
            found.append(Maximum(plan.logs[0], codes[:, 0]))
        found = heapq.nlargest(top, found, key=lambda maximum: maximum.log)
    return found


def _ranked(plan: Plan, codes: Codes, top: int) -> list[Maximum]:
    """The best assignments, read off the messages of one pass.

    The messages say exactly what it costs to depart from the best state at any step. Each
    assignment is an earlier one with a departure at a step after that one's last, so each is
    reached once.
    """
    from beliefnet.kernels.drawing import descend

    sizes = plan.steps["size"]
    steps = np.repeat(np.arange(len(sizes)), sizes)
    starts = sizes.cumsum() - sizes
    values = np.empty(sizes.max())
    found: list[Maximum] = []
    waiting = [(-plan.logs[0], -1, -1)] if plan.logs[0] > -inf else []
    while waiting and len(found) < top:
        cost, earlier, departure = heapq.heappop(waiting)
        step, chosen = plan.step_count, codes.copy()
        if earlier >= 0:
            step, chosen[:, 0] = int(steps[departure]), found[earlier].codes
            chosen[plan.scope(step)[0]] = departure - starts[step]
        losses = np.full(len(steps), inf)
        descend(plan.program, plan.numbers, step, values, chosen, losses)
        for place in np.argsort(losses, kind="stable")[: top - len(found) - 1].tolist():
            if losses[place] < inf:
                heapq.heappush(waiting, (cost + losses[place], len(found), place))
        found.append(Maximum(-cost, chosen[:, 0]))
    return found


def _causes_first(product: Product) -> Indexes:
    """The variables as the factors bring them in, which is along a noisy node's chain."""
    sizes, factors, terms, _ = product.graph
    widths = factors["last"] - factors["first"]
    linked = terms["variable"][np.repeat(widths > 1, widths)]
    return np.unique(np.append(linked, np.arange(len(sizes))), return_index=True)[1].argsort()


def _branching(product: Product, is_chosen: Flags) -> list[int]:
    """Against the order of elimination, unless only causes first lets branches be compared."""
    orders = [
        order[is_chosen[order]].tolist() for order in (product.order[::-1], _causes_first(product))
    ]
    return max(orders, key=lambda order: Rivals(product, order, len(order) // 2).are_comparable)


def _with_tighter_order(reduction: Reduction, usual: Order) -> Product:
    """The usual order, or effects before their causes if that is cheap and gives a lower bound.

    There each maximum may depend on earlier variables only, which suits a noisy node's chain.
    """
    product, question, codes = reduction[:3]
    backward = _causes_first(product)[::-1].copy()

    def bound(order: Indexes) -> float:
        """NaN if it is costly."""
        (plan,) = easy_plans(product, order, question, codes, np.empty(1))
        return float(plan.logs[0])

    is_tighter = bound(backward) < bound(usual.variables)
    return product._replace(order=backward if is_tighter else usual.variables)


def _search(reduction: Reduction, top: int, most_work: float) -> list[Maximum]:
    """Best-first branch and bound, for when summing first would join too many maximised variables.

    Taking a maximum before a sum can only raise the result, so any order gives a bound.
    """
    product, question, codes = reduction[:3]
    sizes, is_maximised = product.graph.sizes, question.roles == MAXIMISED
    free = Plan(product, choose_order(reduction).variables, question, codes, np.empty(1))
    widest_bits = max(log2(free.step_cells.max() + 1), 8) if not free.left_out else 0
    stages = is_maximised.astype(np.int64)

    def order_of(part: Reduction) -> Order:
        """Sums come first as far as the cliques stay small, which keeps the bounds tight."""
        return search_order(part.product.graph, stages, widest_bits=widest_bits)

    product = _with_tighter_order(reduction, order_of(reduction))
    branching = _branching(product, is_maximised & (sizes > 1))
    if not branching:  # the evidence leaves no choice, so the answer is a plain sum
        (log,) = sum_cases(product, question, codes).logs
        return [Maximum(log, codes[:, 0])] if log > -inf else []

    found: list[Maximum] = []
    ticket = 0
    rivals = cache(partial(Rivals, product, branching))
    most_bounds = min(_MOST_BOUNDS, memory_bytes.get() / (300 + 2 * len(sizes)) + 1000)
    waiting = [(-inf, 0, ticket, Maximum(inf, codes[:, 0]))]
    with progress("Searching for the best explanation") as advance:
        while waiting and len(found) < top:
            if -waiting[0][1] == len(branching):
                found.append(heapq.heappop(waiting)[3])
                continue
            parents: dict[int, list[Codes]] = {}
            for _ in range(_PARENTS_AT_ONCE):
                if waiting and -waiting[0][1] < len(branching):
                    _, height, _, parent = heapq.heappop(waiting)
                    parents.setdefault(-height, []).append(parent.codes)
            children: list[tuple[int, Codes]] = []
            for depth, columns in parents.items():
                if ticket > _RIVALS_AFTER:
                    is_admitted = rivals(depth).admit(np.stack(columns, axis=1), top)
                    columns = list(itertools.compress(columns, is_admitted))
                for column, state in itertools.product(columns, range(sizes[branching[depth]])):
                    children.append((-depth - 1, column.copy()))
                    children[-1][1][branching[depth]] = state
            if not children:
                continue
            batch = np.stack([child for _, child in children], axis=1)
            sums = sum_cases(product, question, batch, order_of=order_of)
            most_work -= sums.work
            for bound, (height, child) in zip(sums.logs.tolist(), children, strict=True):
                ticket += 1
                if bound > -inf:  # rounded, so that among equals the deepest comes first
                    entry = (round(-bound, 10), height, ticket, Maximum(bound, child))
                    heapq.heappush(waiting, entry)
            advance(len(children))
            if most_work < 0 or ticket > most_bounds:
                raise LimitError(
                    f"The best explanation of {len(branching)} variables, with others summed out, "
                    f"was not proved within {ticket:,} bounds. Explain fewer variables with "
                    "`over`, or observe more."
                )
    return found
