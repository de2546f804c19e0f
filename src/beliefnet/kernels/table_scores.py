"""Log-likelihoods and Dirichlet marginal likelihoods of many tables of counts.

Both are a sum of factor x f(argument) over the non-empty cells, less one over the rows (see
`terms`). Gathering the arguments first lets one vector loop evaluate f, with a logarithm of our
own: the library's does not vectorise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.counting import Counts

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]

_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
AT_ONCE = 1024  # arguments that are gathered before they are evaluated
_FEW = 32  # whole counts below this are looked up
_LOOKUPS = AT_ONCE // _FEW  # for so many priors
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


@kernel(inner=True, borrows=True)
def _lookup(prior: float, is_gamma: bool, scratch: Numbers) -> int:
    """Where line 2 holds what each small count adds to a term. Line 3 holds the arguments."""
    start = (np.float64(prior).view(np.int64) * 0x2545F4914F6CDD1D >> 40) % _LOOKUPS * _FEW
    arguments, terms = scratch[3, start : start + _FEW], scratch[2, start : start + _FEW]
    if arguments[0] != prior:
        for count in range(_FEW):
            arguments[count], terms[count] = prior + count, 1.0 if is_gamma else count
        _evaluate(arguments, terms, np.int64(_FEW), is_gamma)
        for count in range(_FEW - 1, -1, -1):
            terms[count] -= terms[0]
    return int(start)


@kernel(inner=True, borrows=True)
def _pool_rows(cells: Integers, row_ends: NDArray[np.bool_], priors: Numbers) -> np.int64:
    """Put the sums of the rows in front, of `priors` too unless it is empty; returns how many."""
    row, prior = np.uint64(0), 0.0
    for cell in range(len(priors)):
        priors[row] = prior = prior + priors[cell]
        row += np.uint64(row_ends[cell])
        prior = 0.0 if row_ends[cell] else prior
    row, total = np.uint64(0), 0
    for cell in range(len(cells)):
        cells[row] = total = total + cells[cell]
        row += np.uint64(row_ends[cell])
        total &= np.int64(row_ends[cell]) - 1
    return np.int64(row)


@kernel(borrows=True)
def score_tables(
    counts: Counts,
    unit: float,
    states: Integers,
    table_priors: Numbers,
    cell_priors: Numbers,
    cell_terms: Integers,
    row_terms: Integers,
    scratch: Numbers,
    values: Numbers,
) -> None:
    """Work out the terms that are not 0 of each table t, whose child has `states[t]` states.

    Counts are multiples of `unit`. Prior counts are `cell_priors`, laid out like the counts, or
    else `table_priors[t]` in every cell. With both empty a term is the sum of n log n. The counts
    and `cell_priors` are used up. `scratch` is 5 x (4 x the largest table + AT_ONCE + 4).
    """
    by_cell, by_table = len(cell_priors) > 0, len(table_priors) > 0
    arguments, factors, looked_up, ends = scratch[0], scratch[1], scratch[2], scratch[4]
    for line in range(0, AT_ONCE, _FEW):
        scratch[3, line] = -1.0
    shift, few = 0, 0  # a count is small and whole if it has no bits but those of `few`
    if 2.0**-56 <= unit <= 1 and not by_cell:
        shift = int(1023 - (np.float64(unit).view(np.int64) >> 52))
        few = _FEW - 1 << shift
    filled, waiting = np.uint64(0), 0
    for table in range(len(states)):
        start, end = counts.starts[table], counts.starts[table + 1]
        cells, priors = counts.cells[start:end], cell_priors[start:end]
        prior = table_priors[table] if by_table else 0.0
        for side in range(2):
            term, length = row_terms[table] if side else cell_terms[table], np.int64(len(cells))
            if term == 0:
                continue
            if side:
                length = _pool_rows(cells, counts.row_ends[start:end], priors)
                prior *= states[table]
            first, line, total = filled, _lookup(prior, by_table, scratch), 0.0
            for cell in range(length if by_cell else 0):
                arguments[filled], factors[filled] = priors[cell], -1.0
                filled += np.uint64(cells[cell] > 0)
            for cell in range(length):
                count, is_other = cells[cell] * unit, cells[cell] & ~few != 0
                total += looked_up[np.uint64(line + (cells[cell] >> shift & is_other - 1))]
                arguments[filled] = count + (priors[cell] if by_cell else prior)
                factors[filled] = 1.0 if by_cell or by_table else count
                filled += np.uint64(is_other)
            arguments[filled], factors[filled] = prior, -np.float64(filled - first)
            filled += np.uint64(by_table)
            values[term], ends[2 * (table - waiting) + side] = total, filled
        if filled + 2 * (table - waiting) < AT_ONCE and table + 1 < len(states):
            continue
        _evaluate(arguments, factors, np.int64(filled), by_cell or by_table)
        start = 0
        for done in range(waiting, table + 1):
            for side in range(2):
                term = row_terms[done] if side else cell_terms[done]
                if term:
                    end, total = np.int64(ends[2 * (done - waiting) + side]), values[term]
                    for factor in factors[start:end]:
                        total += factor
                    values[term], start = total, end
        filled, waiting = np.uint64(0), table + 1
