"""Least squares on many scatter matrices at once, finite on collinear and constant columns."""

import numpy as np

from beliefnet.core.types import Floats

COLLINEAR = 1e-12
"""A column whose unexplained share of variance is below this counts as wholly explained."""


def eliminate(scatters: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """Regress each column on those before it; a column left with less than its floor is unused.

    Gives each column's residual sum of squares, at least its floor, and the triangular factors.
    """
    work = scatters.copy()
    pivots = np.empty(floors.shape)
    for column in range(floors.shape[1]):
        rest = slice(column + 1, None)
        pivots[:, column] = pivot = np.maximum(work[:, column, column], floors[:, column])
        ratios = work[:, column, rest] * ((pivot > floors[:, column]) / pivot)[:, None]
        work[:, rest, rest] -= ratios[:, :, None] * work[:, None, column, rest]
        work[:, column, rest] = ratios
    return pivots, work


def regress(scatters: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The slopes of the last column on the others, and its residual sum of squares."""
    pivots, factors = eliminate(scatters, floors)
    slopes = factors[:, :-1, -1].copy()
    for column in range(slopes.shape[1] - 1, 0, -1):
        slopes[:, :column] -= factors[:, :column, column] * slopes[:, column, None]
    return slopes, pivots[:, -1]
