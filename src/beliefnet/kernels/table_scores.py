"""Log-likelihoods and Dirichlet marginal likelihoods of many tables of counts.

Both are sums of factor x f(argument) over the non-empty cells. Gathering those terms first lets
one vector loop evaluate f, with a logarithm of our own: the library's does not vectorise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.counting import Counts

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]

_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LOG_TWO = math.log(2)
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


@kernel(inner=True, borrows=True)
def _log(x: float) -> float:
    """Of a positive, normal number: 2 artanh((m - 1) / (m + 1)) of its mantissa m, near 1."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 / 19
    for odd in range(17, 0, -2):
        series = series * square + 2 / odd
    return exponent * _LOG_TWO + ratio * series


@kernel(inner=True, borrows=True)
def _evaluate(arguments: Numbers, factors: Numbers, count: int | np.int64, is_gamma: bool) -> None:
    """Multiply each factor by the log, or the log-gamma, of its argument."""
    if not is_gamma:
        for term in range(count):
            factors[term] *= _log(arguments[term])
        return
    for term in range(count):
        x = arguments[term]
        z = x + 8  # large enough for Stirling's series
        ends = x * (x + 7)
        rising = ends * (ends + 6) * (ends + 10) * (ends + 12)  # x (x + 1) ... (x + 7)
        inverse = 1 / z
        s = inverse * inverse
        tail = 1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360)))
        tail = inverse * (1 / 12 - s * (1 / 360 - s * tail))
        factors[term] *= (z - 0.5) * _log(z) - z + _LOG_ROOT_TAU + tail - _log(rising)


@kernel(borrows=True)
def score_tables(
    counts: Counts,
    unit: float,
    states: Integers,
    table_priors: Numbers,
    cell_priors: Numbers,
    arguments: Numbers,
    factors: Numbers,
    ends: Integers,
    scores: Numbers,
) -> None:
    """Score each table t, of a child with `states[t]` states; its counts are multiples of `unit`.

    Prior counts are `cell_priors`, laid out like the counts, or else `table_priors[t]` in every
    cell. With both empty the score is the maximum log-likelihood. `arguments`, `factors` (four
    places for each cell) and `ends` are scratch space.
    """
    by_cell, by_table = len(cell_priors) > 0, len(table_priors) > 0
    term = np.uint64(0)
    for table in range(len(states)):
        size = states[table]
        prior = table_priors[table] if by_table else 0.0
        filled_cells = filled_rows = 0
        total = row_prior = 0.0
        for cell in range(counts.starts[table], counts.starts[table + 1]):
            count = counts.cells[np.uint64(cell)] * unit
            is_filled = count > 0
            if by_cell:
                prior = cell_priors[cell]
                row_prior += prior
                arguments[term], factors[term] = prior, -1.0
                term += np.uint64(is_filled)
            arguments[term] = prior + count
            factors[term] = 1.0 if by_cell or by_table else count
            term += np.uint64(is_filled)
            filled_cells += is_filled
            total += count
            if not counts.row_ends[np.uint64(cell)]:
                continue
            if by_cell:
                arguments[term], factors[term] = row_prior, 1.0
                term += np.uint64(total > 0)
            arguments[term] = total + (row_prior if by_cell else prior * size)
            factors[term] = -1.0 if by_cell or by_table else -total
            term += np.uint64(total > 0)
            filled_rows += total > 0
            total = row_prior = 0.0
        if by_table:
            arguments[term], factors[term] = prior, -filled_cells
            term += np.uint64(1)
            arguments[term], factors[term] = prior * size, filled_rows
            term += np.uint64(1)
        ends[table] = term
    _evaluate(arguments, factors, np.int64(term), by_cell or by_table)
    start = 0
    for table in range(len(states)):
        total = 0.0
        for factor in factors[start : ends[table]]:
            total += factor
        scores[table], start = total, ends[table]
