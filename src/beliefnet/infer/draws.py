"""Exact samples given evidence: sum inward, draw outward, then draw the barren variables."""

from math import inf

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.types import BLANK, Codes, Flags, Floats
from beliefnet.infer.plan import Plan, Question
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import Reduction, reduce
from beliefnet.infer.schedule import MOST_WORK, Schedule, choose_order, messages_only
from beliefnet.infer.sums import easy_plans, hard_cases, widened
from beliefnet.kernels.drawing import draw_blanks, draw_steps
from beliefnet.kernels.programs import SUMMED

_CELLS_AT_ONCE = 1 << 16
_CELLS_SUMMED_FOR_A_DRAW = 32
_FIRST_BUCKET = 256.0  # cells, in the split buckets that start an approximate draw
_GIBBS_ROUNDS = 12


def plain_question(product: Product) -> Question:
    """Sum everything, and ask for nothing but the sum."""
    return Question(np.full(len(product.graph.sizes), SUMMED))


def draw_many(product: Product, codes: Codes, count: int, rng: np.random.Generator) -> Codes | None:
    """Variables x `count` for one case (variables x 1); None if it is impossible."""
    question, every = plain_question(product), widened(product, codes)
    (plan,) = easy_plans(product, product.order, question, codes, np.empty(1))
    if not plan.left_out:
        return _copies(plan, every, count, rng, product) if plan.logs[0] > -inf else None
    reduction = reduce(product, question, every[:, 0])
    return reduction and _draw_hard(product, reduction, count, rng, MOST_WORK)


def draw_each(product: Product, codes: Codes, rng: np.random.Generator, most_work: float) -> Codes:
    """One draw for each case; approximate where that would take more than `most_work`."""
    question, drawn = plain_question(product), widened(product, codes)
    is_left = np.zeros(codes.shape[1], dtype=np.bool_)
    for case in hard_cases(_draw_easy(product, drawn, rng)):
        own = product.of_case(case)
        reduction = reduce(own, question, drawn[:, case])
        try:
            column = reduction and _draw_hard(own, reduction, 1, rng, most_work)
        except LimitError:
            is_left[case], column = True, None
        if column is not None:
            drawn[:, case] = column[:, 0]
    if is_left.any():
        _draw_by_gibbs(product, drawn, (drawn < 0) & is_left, rng)
    draw_barren(product, rng.random(drawn.shape), drawn)
    return drawn


def _draw_easy(
    product: Product, codes: Codes, rng: np.random.Generator, widest: float = inf
) -> Floats:
    """Fill in the cheap cases' blanks, except barren ones. Returns logs, NaN for the others."""
    logs, uniforms = np.empty(codes.shape[1]), rng.random(codes.shape)
    for plan in easy_plans(product, product.order, plain_question(product), codes, logs, widest):
        draw_planned(plan, range(plan.step_count), 1, uniforms, codes, np.zeros(len(logs)))
    return logs


def _draw_by_gibbs(
    product: Product, codes: Codes, is_open: Flags, rng: np.random.Generator
) -> None:
    """Start from split buckets, then redraw random blocks of blanks exactly, given the rest."""
    _draw_easy(product, codes, rng, _FIRST_BUCKET)
    shares = np.full(codes.shape[1], 0.5)
    for _ in range(_GIBBS_ROUNDS):
        trial = np.where(is_open & (rng.random(codes.shape) < shares), np.int16(BLANK), codes)
        is_hard = np.isnan(_draw_easy(product, trial, rng))
        np.copyto(codes, trial, where=~is_hard)
        shares[is_hard] *= 0.6


def draw_planned(
    plan: Plan, steps: range, copies: int, uniforms: Floats, codes: Codes, log_weights: Floats
) -> None:
    values = np.empty(plan.product.graph.sizes.max(initial=0))
    draw_steps(
        plan.program, plan.numbers, steps.start, steps.stop, copies,
        uniforms, values, codes, log_weights,
    )  # fmt: skip


def draw_barren(product: Product, uniforms: Floats, codes: Codes) -> None:
    starts, picks = np.empty((2, codes.shape[1]), dtype=np.int64)
    sums = np.empty(min(len(product.tables), _CELLS_SUMMED_FOR_A_DRAW * len(starts)))
    draw_blanks(product.graph, product.tables, uniforms, codes, starts, picks, sums)


def _draw_hard(
    product: Product, reduction: Reduction, count: int, rng: np.random.Generator, most_work: float
) -> Codes | None:
    schedule = Schedule(
        reduction, choose_order(reduction, most_work=most_work), messages_only, most_work
    )

    def collected(states: tuple[int, ...]) -> Plan:
        plan = schedule.plan(states)
        plan.collect(is_large=True)
        return plan

    if not len(schedule.cutset):
        plan = collected(())
        is_possible = plan.logs[0] > -inf
        return (
            _copies(plan, reduction.codes, count, rng, product, reduction) if is_possible else None
        )
    runs = {states: collected(states).logs[0] for states in schedule}
    logs = np.array([*runs.values()])
    if logs.max() == -inf:
        return None
    shares = np.exp(logs - logs.max())
    choices = rng.choice(len(runs), count, p=shares / shares.sum())
    drawn = np.empty((len(reduction.codes), count), dtype=np.int16)
    for run, states in enumerate(runs):
        if len(columns := np.flatnonzero(choices == run)):
            codes = schedule.codes(states)
            drawn[:, columns] = _copies(
                collected(states), codes, len(columns), rng, product, reduction
            )
    return drawn


def _copies(
    plan: Plan,
    codes: Codes,
    count: int,
    rng: np.random.Generator,
    product: Product,
    reduction: Reduction | None = None,
) -> Codes:
    """Draws from the plan of one case, which is that of `product` or of its `reduction`."""
    drawn = np.empty((len(codes), count), dtype=np.int16)
    seed = int(rng.integers(1 << 62))

    def fill(span: slice) -> None:
        copies = span.stop - span.start
        part = np.repeat(codes, copies, axis=1)
        uniforms = np.random.default_rng([seed, span.start]).random(part.shape)
        if plan.step_count > 1:
            draw_planned(plan, range(plan.step_count), copies, uniforms, part, np.zeros(copies))
        part = reduction.original_codes(part) if reduction else part
        draw_barren(product, uniforms, part)
        drawn[:, span] = part

    parallel_map(fill, spans(count, max(_CELLS_AT_ONCE // (len(codes) + 1), 64)))
    return drawn
