"""Weighted draws where exact inference is too costly.

The proposal is exact inference with its largest buckets split (mini-buckets), so it already knows
of the evidence and of most zeros. Loopy propagation tells each part of a bucket what the others
believe of its variable. Draws are resampled whenever their weights grow uneven.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import inf, log, sqrt

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import progress, warn
from beliefnet.core.settings import memory_bytes, thread_count
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.infer.draws import draw_barren, draw_planned, plain_question
from beliefnet.infer.plan import LEAST_TILT, Plan
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import Reduction, reduce
from beliefnet.infer.schedule import choose_order
from beliefnet.infer.sums import widened

_GROUPS = 50
_GROUP_CELLS = 1 << 22
_FEWEST_EFFECTIVE_GROUPS = 10
_PROPOSAL_CELLS = 1e7
_ROUNDS = 12
_DAMPING = 0.3


class Proposal:
    """Mini-bucket messages for one reduced case."""

    def __init__(self, reduction: Reduction) -> None:
        product, question, self._codes = reduction[:3]
        order = choose_order(reduction, most_work=10 * _PROPOSAL_CELLS).variables
        most_cells = min(_PROPOSAL_CELLS, memory_bytes.get() / 16)
        widest = most_cells
        while True:
            plan = Plan(product, order, question, self._codes, np.empty(1), widest=widest)
            if plan.cells <= most_cells or widest < 2:
                break
            widest /= 4
        variables = plan.program.terms["variable"][plan.steps["axes"][1:]]
        is_first = np.diff(variables, prepend=-1) != 0
        is_split = ~is_first | (np.diff(variables, append=-1) == 0)
        if is_split.any():
            _reconcile(plan, np.flatnonzero(is_split) + 1, variables[is_split])
        else:
            plan.collect(is_large=True)
        plan.detach()
        self._plan = plan
        self.log_guess = float(plan.logs[0])
        splits = np.flatnonzero(is_first & is_split) + 1
        self._stops = [plan.step_count, *splits[::-1].tolist(), 0]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """Draws, and log weights whose exponentials have the sum sought as their expected mean."""
        codes = np.repeat(self._codes, count, axis=1)
        uniforms = rng.random(codes.shape)
        logs = np.full(count, self.log_guess)
        for last, first in pairwise(self._stops):
            draw_planned(self._plan, range(first, last), count, uniforms, codes, logs)
            if first and logs.max() > -inf:
                shares, log_mean = normalised(logs)
                if shares @ shares > 2 / count:
                    codes = codes.take(_resampled(shares, count, rng), axis=1)
                    logs[:] = log_mean
        return codes, logs


def _reconcile(plan: Plan, steps: Indexes, variables: Indexes) -> None:
    """Collect, with each part of a split bucket tilted by the other parts' views of its variable.

    The tilts shape only the messages. Draws are weighed against those, so they stay unbiased.
    """
    inputs, sizes = plan.steps["inputs"].copy(), plan.steps["size"][steps]
    starts = plan.tilt(steps)
    tilts, firsts = plan.product.tables[starts[0] :], starts - starts[0]
    states = np.arange(len(tilts)) - np.repeat(firsts, sizes)
    _, groups = np.unique(np.repeat(variables, sizes) * sizes.max() + states, return_inverse=True)
    plan.collect(is_large=True)
    for _ in range(_ROUNDS):
        if plan.logs[0] == -inf:
            break
        counts = np.zeros(len(plan.product.tables))
        plan.distribute(np.ones(1), np.empty((1, 0)), counts, is_large=True)
        views = np.log(counts[starts[0] :] / tilts + LEAST_TILT**2)
        others = np.bincount(groups, views)[groups] - views
        others = np.exp(others - np.repeat(np.maximum.reduceat(others, firsts), sizes))
        tilts[:] = np.maximum(_DAMPING * tilts + (1 - _DAMPING) * others, LEAST_TILT)
        plan.logs[0] = 0
        plan.collect(is_large=True)
    plan.steps["inputs"] = inputs


def weighted_groups(
    product: Product, codes: Codes, count: int, rng: np.random.Generator
) -> Iterator[tuple[Codes, Floats]]:
    """Independent groups of about `count` draws in all; none if the evidence proves impossible."""
    reduction = reduce(product, plain_question(product), widened(product, codes[:, 0]))
    if reduction is None:
        return
    proposal = Proposal(reduction)
    if proposal.log_guess == -inf:
        return
    groups = min(count, max(_GROUPS, count * len(reduction.codes) // _GROUP_CELLS))

    def group(generator: np.random.Generator) -> tuple[Codes, Floats]:
        drawn, logs = proposal.draw(-(-count // groups), generator)
        drawn = reduction.original_codes(drawn)
        draw_barren(product, generator.random(drawn.shape), drawn)
        return drawn, logs

    generators, is_reached = rng.spawn(groups), False
    with progress("Sampling", groups) as advance:
        for first in range(0, groups, thread_count.get()):
            for drawn, logs in parallel_map(group, generators[first : first + thread_count.get()]):
                is_reached |= logs.max() > -inf
                yield drawn, logs
                advance(1)
    if not is_reached:
        raise LimitError(
            f"None of {count:,} samples agrees with the evidence, which may be impossible. "
            "Ask for more samples, or raise memory_limit."
        )


def normalised(logs: Floats) -> tuple[Floats, float]:
    """Weights as shares of their sum (even ones if that is 0), and the log of their mean."""
    top = logs.max()
    if top == -inf:
        return np.full(len(logs), 1 / len(logs)), -inf
    weights = np.exp(logs - top)
    return weights / weights.sum(), top + log(weights.mean())


def pooled(means: Floats, log_weights: Floats) -> tuple[Floats, Floats, float]:
    """Means, their standard errors and the log evidence, from groups x means and their weights."""
    shares, log_evidence = normalised(log_weights)
    if _is_rough(shares):
        warn(
            "A few samples outweigh all others, so the estimates and their standard errors are "
            "rough. Ask for more samples, or raise memory_limit."
        )
    mean = shares @ means
    # The jackknife: how far the estimate moves when each group is left out.
    moves = (means - mean) * (shares / np.maximum(1 - shares, 1e-12))[:, None]
    errors = np.sqrt((moves**2).sum(axis=0)) * sqrt(1 - 1 / len(shares))
    return mean, errors, log_evidence


def honest_errors(probabilities: Floats, errors: Floats, log_weights: Floats, count: int) -> Floats:
    """Standard errors of `pooled` probabilities, allowing for states that the draws missed.

    Where a few groups outweigh the rest, their agreement says little, and each counts as one draw.
    """
    shares, _ = normalised(log_weights)
    if _is_rough(shares):
        effective = 1 / (shares @ shares)
        shrunk = (probabilities * effective + 1) / (effective + 2)
        return np.maximum(errors, np.sqrt(shrunk * (1 - shrunk) / (effective + 3)))
    spread = probabilities @ (1 - probabilities)
    return np.maximum(errors, max(1 / count, errors @ errors / spread if spread > 1e-9 else 0))


def _is_rough(shares: Floats) -> bool:
    return bool(1 / (shares @ shares) < min(_FEWEST_EFFECTIVE_GROUPS, len(shares) / 2))


def _resampled(shares: Floats, count: int, rng: np.random.Generator) -> Indexes:
    totals = shares.cumsum()
    points = (rng.random() + np.arange(count)) / count * totals[-1]
    return np.searchsorted(totals, points, side="right").clip(max=np.flatnonzero(shares)[-1])
