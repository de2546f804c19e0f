"""BGe and BIC of linear Gaussian families, from scatter matrices."""

from math import lgamma, log, log1p, pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]


class Cells(NamedTuple):
    """Groups of cases. For BGe, `scatters` include the prior; for BIC, its arrays are empty.

    A variable that regression leaves with less than its floor counts as wholly explained.
    """

    cases: Floats
    scatters: Floats
    floors: Floats
    prior_cases: Floats  # alpha_mu
    prior_freedom: Floats  # alpha_w - n
    prior_scatters: Floats  # T
    prior_floors: Floats
    variances: Floats  # by variable: what BIC assumes in a cell with too few cases
    penalty: float  # of BIC, for each parameter


@kernel(borrows=True)
def score_leaves(cells: Cells, columns: Indexes, work: Floats, scores: Floats) -> None:
    """In each cell, of the last variable given all the others; `columns` counts from 0."""
    count = len(columns)
    for cell in range(len(scores)):
        _score(cells, cell, columns, count - 1, count, work, scores[cell:])


@kernel(borrows=True)
def score_neighbours(
    cells: Cells,
    children: Indexes,
    parents: Indexes,
    wanted: NDArray[np.bool_],
    columns: Indexes,
    work: Floats,
    scores: Floats,
) -> None:
    """Summed over the cells, and laid out as in `FamilyScore`; `scores` must start at -inf."""
    sums = work[0, -1]
    for family in range(len(children)):
        child, size = children[family], 0
        for parent in parents[family]:
            if parent >= 0:
                columns[size] = parent
                size += 1
        columns[size] = child
        for place in range(size + 1):
            scores[family, columns[place]] = 0.0
        count = size + 1
        for variable in range(wanted.shape[1]):
            columns[count] = variable
            count += wanted[family, variable] & (scores[family, variable] != 0)
        for place in range(count - size):
            sums[place] = 0.0
        for cell in range(len(cells.cases)):
            _score(cells, cell, columns, size, count, work, sums)
        for place in range(size, count):
            scores[family, columns[place]] = sums[place - size]
        if size == 0:
            continue
        # The other parents stay in front of the child as each in turn is left out.
        left_out, columns[size - 1] = columns[size - 1], child
        for place in range(size - 1, -1, -1):
            if place < size - 1:
                left_out, columns[place] = columns[place], left_out
            for cell in range(len(cells.cases) if wanted[family, left_out] else 0):
                _score(cells, cell, columns, size - 1, size, work, scores[family, left_out:])


@kernel(borrows=True, inner=True)
def _score(
    cells: Cells, cell: int, columns: Indexes, size: int, count: int, work: Floats, sums: Floats
) -> None:
    """`columns` holds `size` parents, the child, and candidates up to `count`.

    Adds the family's score to `sums[0]`, and to the next ones its score with each candidate.
    """
    cases, child, is_bic = cells.cases[cell], columns[size], len(cells.prior_cases) == 0
    if cases == 0:
        for place in range(count - size if is_bic else 0):
            sums[place] -= cells.penalty * (size + 2 + min(place, 1))
        return
    _regress(cells.scatters[cell], cells.floors[cell], columns, size, count, work[0])
    pivots, squares = work[0, -3], work[0, -2]
    if is_bic:
        for place in range(size, count):
            parents = size + (place > size)
            variance = squares[place] / cases if cases > parents + 1.5 else cells.variances[child]
            sums[place - size] -= 0.5 * cases * (log(2 * pi * variance) + 1)
            sums[place - size] -= cells.penalty * (parents + 2)
        return
    _regress(cells.prior_scatters[cell], cells.prior_floors[cell], columns, size, count, work[1])
    prior_pivots, prior_squares = work[1, -3], work[1, -2]
    shared = -0.5 * (cases * log(pi) + log1p(cases / cells.prior_cases[cell]))
    for place in range(size):
        shared -= 0.5 * log(pivots[place] / prior_pivots[place])
    degrees = gammas = 0.0
    own_prior_log = log(prior_squares[size])
    for place in range(size, count):
        if place <= size + 1:
            degrees = cells.prior_freedom[cell] + place + 1
            gammas = lgamma(0.5 * (cases + degrees)) - lgamma(0.5 * degrees)
        is_same = prior_squares[place] == prior_squares[size]
        twice = degrees * (own_prior_log if is_same else log(prior_squares[place]))
        twice -= (degrees + cases) * log(squares[place])
        if place > size:
            twice -= log(pivots[place] / prior_pivots[place])
        sums[place - size] += shared + gammas + 0.5 * twice


@kernel(borrows=True, inner=True)
def _regress(
    scatter: Floats, floors: Floats, columns: Indexes, size: int, count: int, lines: Floats
) -> None:
    """Gaussian elimination of the parents, which ends with two lines filled.

    `lines[-3]` has what is left of each variable given the parents before it, and `lines[-2]`
    what is left of the child given the parents and each candidate.
    """
    pivots, squares = lines[-3], lines[-2]
    for place in range(count):
        pivots[place] = scatter[columns[place], columns[place]]
    for step in range(size + 1):
        line, source, rest = lines[step, step:count], scatter[columns[step]], columns[step:count]
        for place in range(len(line)):
            line[place] = source[np.uint64(rest[place])]
        for earlier in range(step):
            other = lines[earlier, step:count]
            ratio = other[0] * squares[earlier]
            for place in range(len(line) if ratio else 0):
                line[place] -= ratio * other[place]
        floor = floors[columns[step]]
        pivots[step] = max(line[0], floor)
        if step < size:
            squares[step] = inverse = 1 / line[0] if line[0] > floor else 0.0
            later = pivots[step:count]
            for place in range(1, len(line)):
                later[place] -= inverse * line[place] * line[place]
    squares[size], least = pivots[size], floors[columns[size]]
    for place in range(size + 1, count):
        floor, cross = floors[columns[place]], lines[size, place]
        explained = cross * cross / pivots[place] if pivots[place] > floor else 0.0
        pivots[place] = max(pivots[place], floor)
        squares[place] = max(squares[size] - explained, least)
