"""The distributions in the leaves of a partition, and their sufficient statistics."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.types import Codes, Floats, Indexes

LOG_TWO_PI = float(np.log(2 * np.pi))
POINT_TOLERANCE = 1e-12
"""A value is on a point mass if it misses by at most this share of the terms that give it."""


@dataclass(frozen=True, eq=False)
class Categorical:
    """Statistics: counts, leaves x states."""

    probabilities: Floats  # leaves x states

    @property
    def parameter_count(self) -> int:
        leaves, states = self.probabilities.shape
        return int(leaves * (states - 1))


@dataclass(frozen=True, eq=False)
class Linear:
    """Normal around `intercept + slopes . regressors`.

    Statistics: the `Moments` of (*regressors, child) in each leaf; `values` are laid out alike,
    one line a variable. With an sd of zero, a leaf gives its point probability 1.
    """

    intercepts: Floats  # leaves
    slopes: Floats  # leaves x regressors
    sds: Floats  # leaves

    @property
    def parameter_count(self) -> int:
        return int(np.size(self.slopes) + 2 * len(self.sds))

    def centres(self, regressors: Floats, leaf: Indexes) -> Floats:
        """The mean of the child in each row."""
        result = self.intercepts[leaf]
        for slopes, line in zip(self.slopes.T, regressors, strict=True):
            result += slopes[leaf] * line
        return result

    def log_densities(self, values: Floats, leaf: Indexes) -> Floats:
        """Of each row in its own leaf."""
        errors = values[-1] - self.centres(values[:-1], leaf)
        sds = np.where(self.sds > 0, self.sds, 1.0)
        with np.errstate(over="ignore"):
            result = -0.5 * (errors / sds[leaf]) ** 2 - (np.log(sds) + 0.5 * LOG_TWO_PI)[leaf]
        if self.sds.all():
            return result
        terms = abs(values[-1]) + abs(self.slopes[leaf].T * values[:-1]).sum(0)
        points = np.where(abs(errors) <= POINT_TOLERANCE * terms, 0.0, -np.inf)
        return np.where(self.sds[leaf] > 0, result, points)

    def _squared_errors(self, statistics: Moments) -> Floats:
        """The weighted sum of squared errors over each leaf's cases."""
        row = np.hstack([-self.slopes, np.ones((len(self.sds), 1))])
        bias = (row * statistics.means).sum(1) - self.intercepts
        spread = np.einsum("li,lij,lj->l", row, statistics.scatters, row)
        return np.maximum(spread, 0.0) + statistics.weights * bias**2

    def log_likelihoods(self, statistics: Moments) -> Floats:
        """Of each leaf's cases, which are taken to lie on the point where its sd is zero."""
        variances = np.where(self.sds > 0, self.sds, 1.0) ** 2
        deviance = statistics.weights * (LOG_TWO_PI + np.log(variances))
        deviance += self._squared_errors(statistics) / variances
        return np.where(self.sds > 0, -0.5 * deviance, 0.0)


Leaves: TypeAlias = Categorical | Linear


def cell_of(sizes: Iterable[int], codes: Codes) -> Indexes:
    """Each row's place in a table over variables x rows `codes`, the last variable fastest."""
    cell = np.zeros(codes.shape[1], dtype=np.int64)
    for size, line in zip(sizes, codes, strict=True):
        cell *= size
        cell += line
    return cell
