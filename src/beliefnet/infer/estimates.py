"""Weighted draws where exact inference is too costly.

The proposal is exact inference with its largest buckets split (mini-buckets), so it already knows
of the evidence and of most zeros. Draws are resampled whenever their weights grow uneven.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import inf, log, sqrt

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import progress, warn
from beliefnet.core.settings import memory_bytes, thread_count
from beliefnet.core.types import Codes, Floats
from beliefnet.infer.draws import draw_planned, plain_question
from beliefnet.infer.plan import Plan
from beliefnet.infer.product import Product
from beliefnet.infer.reduction import Reduction, reduce
from beliefnet.infer.schedule import choose_order
from beliefnet.infer.sums import widened
from beliefnet.kernels.drawing import draw_blanks

GROUPS = 50
_GROUP_CELLS = 1 << 22
_FEWEST_EFFECTIVE_GROUPS = 10
_PROPOSAL_CELLS = 3e7
_DRAWS_FOR_ONE = 32


class Proposal:
    """Mini-bucket messages for one reduced case, valid until the thread plans again."""

    def __init__(self, reduction: Reduction, most_cells: float) -> None:
        product, question, self._codes = reduction[:3]
        order = choose_order(reduction).variables
        most_cells = min(most_cells, memory_bytes.get() / 8)
        widest = most_cells
        while True:
            plan = Plan(product, order, question, self._codes, np.empty(1), widest=widest)
            if plan.cells <= most_cells or widest < 2:
                break
            widest /= 4
        plan.collect(is_large=True)
        self._plan = plan
        self.log_bound = float(plan.logs[0])
        variables = plan.program.terms["variable"][plan.steps["axes"][1:]]
        is_first = np.append(True, variables[1:] != variables[:-1])
        splits = np.flatnonzero(is_first[:-1] & ~is_first[1:]) + 1
        self._stops = [plan.step_count, *splits[::-1].tolist(), 0]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """Draws, and log weights whose exponentials have the sum sought as their expected mean."""
        codes = np.repeat(self._codes, count, axis=1)
        uniforms = rng.random(codes.shape)
        logs = np.full(count, self.log_bound)
        for last, first in pairwise(self._stops):
            draw_planned(self._plan, range(first, last), count, uniforms, codes, logs)
            if first and logs.max() > -inf:
                shares, log_mean = normalised(logs)
                if shares @ shares > 2 / count:
                    codes = codes.take(_resampled(shares, count, rng), axis=1)
                    logs[:] = log_mean
        return codes, logs


def weighted_groups(
    product: Product, codes: Codes, count: int, rng: np.random.Generator
) -> Iterator[tuple[Codes, Floats]]:
    """Independent groups of about `count` draws in all; none if the evidence proves impossible."""
    reduction = reduce(product, plain_question(product), widened(product, codes[:, 0]))
    if reduction is None:
        return
    proposal = Proposal(reduction, _PROPOSAL_CELLS)
    if proposal.log_bound == -inf:
        return
    groups = min(count, max(GROUPS, count * len(reduction.codes) // _GROUP_CELLS))

    def group(generator: np.random.Generator) -> tuple[Codes, Floats]:
        drawn, logs = proposal.draw(-(-count // groups), generator)
        drawn = reduction.original_codes(drawn)
        draw_blanks(product.graph, product.tables, generator.random(drawn.shape), drawn)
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


def approximate_draw(reduction: Reduction, rng: np.random.Generator) -> Codes:
    """One draw, picked by weight from a few."""
    codes, logs = Proposal(reduction, 64.0 * len(reduction.codes)).draw(_DRAWS_FOR_ONE, rng)
    return codes[:, _resampled(normalised(logs)[0], 1, rng)]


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
    effective = 1 / (shares @ shares)
    if effective < min(_FEWEST_EFFECTIVE_GROUPS, len(shares) / 2):
        warn(
            "A few samples outweigh all others, so the estimates and their standard errors are "
            "rough. Ask for more samples, or raise memory_limit."
        )
    mean = shares @ means
    # The jackknife: how far the estimate moves when each group is left out.
    moves = (means - mean) * (shares / np.maximum(1 - shares, 1e-12))[:, None]
    errors = np.sqrt((moves**2).sum(axis=0)) * sqrt(1 - 1 / len(shares))
    return mean, errors, log_evidence


def _resampled(shares: Floats, count: int, rng: np.random.Generator) -> Codes:
    totals = shares.cumsum()
    points = (rng.random() + np.arange(count)) / count * totals[-1]
    return np.searchsorted(totals, points, side="right").clip(max=np.flatnonzero(shares)[-1])
