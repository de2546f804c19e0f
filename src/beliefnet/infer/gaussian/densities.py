"""Observed continuous values as likelihoods of the discrete variables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.gaussian.pieces import Pieces
from beliefnet.infer.likelihoods import Likelihood, RowLikelihoods, unpack

_LOG_POINT = 200.0  # stands for the infinite density of a point mass


class Densities(NamedTuple):
    """A row's density is exp(its constant) times its tables."""

    constants: Floats
    tables: RowLikelihoods
    points: Floats  # by row: how many of its values lie on point masses

    @classmethod
    def of(cls, pieces: Pieces, posteriors: Callable[[RowLikelihoods], Floats]) -> "Densities":
        """`posteriors` is called only where point masses compete with densities."""
        count = len(pieces.rows)
        logs, points = pieces.log_densities()
        starts = pieces.cell_starts[count:] - count
        tables = RowLikelihoods(pieces.row_of[count:], *pieces.all_scopes(), starts, logs[count:])
        densities = cls(logs[:count], tables, points[:count])
        if points[count:].any():
            return densities._preferring_points(points[count:], posteriors)
        return densities

    @property
    def extra(self) -> RowLikelihoods | None:
        return self.tables if len(self.tables.rows) else None

    def _preferring_points(
        self, points: Floats, posteriors: Callable[[RowLikelihoods], Floats]
    ) -> "Densities":
        """Keep the possible states that put the most values on point masses.

        A value that has positive probability in one state and only a density in another rules out
        the second. The likelihood then counts the probability of each point.
        """
        tables = self.tables
        starts, lengths = tables.table_starts[:-1], np.diff(tables.table_starts)
        ranking = np.where(tables.logs > -np.inf, _LOG_POINT * points, -np.inf)
        shares = posteriors(tables._replace(logs=ranking))
        is_kept = shares > np.exp(-_LOG_POINT / 2)
        fewest = np.minimum.reduceat(np.where(is_kept, points, points.max()), starts)
        beyond = points - fewest.repeat(lengths)
        # Where tables trade points with each other, each row still has one highest total.
        totals = np.bincount(tables.rows.repeat(lengths), shares * beyond, len(self.constants))
        logs = np.where(beyond < 0, -np.inf, tables.logs + _LOG_POINT * beyond)
        totals = totals.round()
        points = self.points + totals + np.bincount(tables.rows, fewest, len(totals))
        return Densities(self.constants - _LOG_POINT * totals, tables._replace(logs=logs), points)


def listed(tables: RowLikelihoods, sizes: Indexes) -> list[Likelihood]:
    """The tables of a single row, as the calls on one case take them."""
    starts, variables = tables.scope_starts.tolist(), tables.variables.tolist()
    scopes = [tuple(variables[starts[at] : starts[at + 1]]) for at in range(len(tables.rows))]
    shapes = (tuple(sizes[list(scope)]) for scope in scopes)
    return list(map(Likelihood, scopes, unpack(tables.logs, shapes, tables.table_starts)))
