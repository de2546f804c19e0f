"""BGe and BIC of linear Gaussian families, from scatter matrices."""

from math import lgamma, log, log1p, pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]

# Working space is 2 x (family size + SPARE_LINES) x variables.
SPARE_LINES = 5
_PIVOTS, _SQUARES, _INVERSES, _PATH, _SUMS = range(-SPARE_LINES, 0)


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
    size, sums = len(columns) - 1, work[0, _SUMS]
    for cell in range(len(scores)):
        sums[size] = 0.0
        _score(cells, cell, columns, size, size, size + 1, work)
        scores[cell] = sums[size]


@kernel(borrows=True)
def score_families(
    cells: Cells, starts: Indexes, widths: Indexes, columns: Indexes, work: Floats, scores: Floats
) -> None:
    """Like `score_leaves` on only the last `widths` variables, summed from each of `starts`."""
    sums = work[0, _SUMS]
    for family in range(len(scores)):
        size = widths[family] - 1
        own = columns[len(columns) - size - 1 :]
        sums[size] = 0.0
        for cell in range(starts[family], starts[family + 1]):
            _score(cells, cell, own, size, size, size + 1, work)
        scores[family] = sums[size]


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
    sums = work[0, _SUMS]
    for family in range(len(children)):
        size: int = np.int64(0)  # type: ignore[assignment]  # a literal would compile a copy
        for parent in parents[family]:
            columns[size] = parent
            size += parent >= 0
        columns[size] = children[family]
        first = size
        for place in range(size, -1, -1):
            scores[family, columns[place]] = 0.0
            if wanted[family, columns[place]]:
                first = place
        count = size + 1
        for variable in range(wanted.shape[1]):
            columns[count] = variable
            count += wanted[family, variable] & (scores[family, variable] != 0)
        for place in range(count):
            sums[place] = 0.0
        for cell in range(len(cells.cases)):
            _score(cells, cell, columns, first, size, count, work)
        for place in range(count):
            scores[family, columns[place]] = sums[place]


@kernel(borrows=True, inner=True)
def _score(
    cells: Cells, cell: int, columns: Indexes, first: int, size: int, count: int, work: Floats
) -> None:
    """`columns` holds `size` parents, the child, and candidates up to `count`.

    From place `first` on, the sums gain the score without each parent, as it is, and with each
    candidate.
    """
    cases, is_bic = cells.cases[cell], len(cells.prior_cases) == 0
    pivots, squares, sums = work[0, _PIVOTS], work[0, _SQUARES], work[0, _SUMS]
    if cases > 0:
        _regress(cells.scatters[cell], cells.floors[cell], columns, first, size, count, work[0])
    for place in range(first, count if is_bic else 0):
        parents = size + (place > size) - (place < size)
        variance = cells.variances[columns[size]]
        if cases > parents + 1.5:
            variance = squares[place] / cases
        sums[place] -= 0.5 * cases * (log(2 * pi * variance) + 1) + cells.penalty * (parents + 2)
    if is_bic or cases == 0:
        return
    prior, floors = cells.prior_scatters[cell], cells.prior_floors[cell]
    _regress(prior, floors, columns, first, size, count, work[1])
    prior_pivots, prior_squares = work[1, _PIVOTS], work[1, _SQUARES]
    shared = -0.5 * (cases * log(pi) + log1p(cases / cells.prior_cases[cell]))
    for place in range(size):
        shared -= 0.5 * log(work[0, place, place] / work[1, place, place])
    degrees = gammas = 0.0
    own_prior_log = log(prior_squares[size])
    for place in range(first, count):
        change = (place > size) - (place < size)
        if place in (first, size, size + 1):
            degrees = cells.prior_freedom[cell] + size + 1 + change
            gammas = lgamma(0.5 * (cases + degrees)) - lgamma(0.5 * degrees)
        is_same = prior_squares[place] == prior_squares[size]
        twice = degrees * (own_prior_log if is_same else log(prior_squares[place]))
        twice -= (degrees + cases) * log(squares[place])
        twice -= change * log(pivots[place] / prior_pivots[place])
        sums[place] += shared + gammas + 0.5 * twice


@kernel(borrows=True, inner=True)
def _regress(
    scatter: Floats,
    floors: Floats,
    columns: Indexes,
    first: int,
    size: int,
    count: int,
    lines: Floats,
) -> None:
    """Gaussian elimination of the parents, with each step's pivot left on the diagonal.

    The pivots' line gets what is left of each variable given the (other) parents. The squares'
    line gets what is left of the child without each parent, as it is, and with each candidate.
    """
    pivots, squares, inverses, path = (
        lines[_PIVOTS],
        lines[_SQUARES],
        lines[_INVERSES],
        lines[_PATH],
    )
    for place in range(count):
        pivots[place] = scatter[columns[place], columns[place]]
    for step in range(size + 1):
        line, source, rest = lines[step, step:count], scatter[columns[step]], columns[step:count]
        for place in range(len(line)):
            line[place] = source[np.uint64(rest[place])]
        for earlier in range(step):
            other = lines[earlier, step:count]
            ratio = other[0] * inverses[earlier]
            for place in range(len(line) if ratio else 0):
                line[place] -= ratio * other[place]
        floor = floors[columns[step]]
        inverses[step] = inverse = 1 / line[0] if line[0] > floor else 0.0
        line[0] = max(line[0], floor)
        later = pivots[step:count]
        for place in range(1, len(line) if step < size else 0):
            later[place] -= inverse * line[place] * line[place]
    pivots[size] = squares[size] = lines[size, size]
    for place in range(size + 1, count):
        floor, cross = floors[columns[place]], lines[size, place]
        explained = cross * cross / pivots[place] if pivots[place] > floor else 0.0
        pivots[place] = max(pivots[place], floor)
        squares[place] = max(squares[size] - explained, floors[columns[size]])
    for place in range(first, size):  # one column of the triangle's inverse
        precision = slope = 0.0
        for step in range(place, size):
            entry = 1.0 if step == place else 0.0
            for earlier in range(place, step):
                entry -= lines[earlier, step] * path[earlier]
            path[step] = entry * inverses[step]
            precision += entry * entry / lines[step, step]
            slope += path[step] * lines[step, size]
        pivots[place], squares[place] = 1 / precision, squares[size] + slope * slope / precision
