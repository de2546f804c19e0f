"""The estimate and the scores of linear Gaussian leaves, for all the leaves given at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.learn.gaussian.regression import COLLINEAR, eliminate, regress
from beliefnet.local.leaves import LOG_TWO_PI, Linear
from beliefnet.local.partitioned import PartitionedNode

_LEAST_ESS = 1e-6  # a marginal likelihood needs a proper prior


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """Imaginary cases of (*regressors, child) for each leaf."""

    regions: Moments  # weighted by the prior probability of each leaf, which is never 0
    scales: Floats  # a positive variance for each value: the unit of what counts as constant
    ess: float
    informed: bool  # whether the child's moments are an expert's, and not just its column's

    def __getitem__(self, leaves: slice | Indexes | Flags) -> "LinearPrior":
        return replace(self, regions=self.regions[leaves])

    def merged(self, groups: Indexes | None = None, count: int = 1) -> "LinearPrior":
        return replace(self, regions=self.regions.merged(groups, count))

    def select(self, columns: Sequence[int] | Indexes) -> "LinearPrior":
        return replace(self, regions=self.regions.select(columns), scales=self.scales[[*columns]])

    def cases(self, weights: Floats) -> Moments:
        return self.regions * (weights / self.regions.weights)


def linear_statistics(rows: Rows, schema: Schema, node: PartitionedNode) -> Moments:
    """Of rows in which the node's family is observed."""
    values = rows.numbers[schema.slots_of((*node.regressors, node.name))]
    leaf = node.leaf_of(rows.codes[schema.slots_of(node.parents)])
    return Moments.of_rows(values, rows.weights, leaf, node.leaf_count)


def estimate_linear(statistics: Moments, prior: LinearPrior) -> Linear:
    """Maximum likelihood on the real and the imaginary cases together."""
    pooled = statistics + _imaginary(statistics, prior)
    slopes, squares = regress(pooled.scatters, _floors(pooled, prior))
    intercepts = pooled.means[:, -1] - (slopes * pooled.means[:, :-1]).sum(1)
    return Linear(intercepts, slopes, np.sqrt(squares / pooled.weights))


def log_prior(leaves: Linear, statistics: Moments, prior: LinearPrior) -> float:
    """The log-likelihood of the imaginary cases, with the child in units of its scale."""
    imaginary = _imaginary(statistics, prior)
    units = 0.5 * np.log(prior.scales[-1]) * imaginary.weights
    return float((leaves.log_likelihoods(imaginary) + units).sum())


def bic_scores(statistics: Moments, prior: LinearPrior, total: float) -> Floats:
    """Log-likelihood at the estimate with no prior, less half of log(total) a parameter."""
    pooled = statistics + prior.cases(_guard(statistics) * _too_few(statistics))
    squares = eliminate(pooled.scatters, _floors(pooled, prior))[0][:, -1]
    fit = -0.5 * statistics.weights * (LOG_TWO_PI + np.log(squares / pooled.weights) + 1)
    return fit - 0.5 * (statistics.width + 1) * np.log(max(total, 1.0))


def bge_scores(statistics: Moments, prior: LinearPrior) -> Floats:
    """log p(child's cases | regressors' cases) under a normal-Wishart prior."""
    before, freedom = normal_wishart(prior)
    after = statistics + before
    old, new = (np.log(eliminate(m.scatters, _floors(m, prior))[0]) for m in (before, after))
    degrees = freedom + statistics.width
    return (
        bge_constants(statistics.weights, before.weights, degrees)
        + 0.5 * (degrees * old[:, -1] + old[:, :-1].sum(1))
        - 0.5 * ((degrees + statistics.weights) * new[:, -1] + new[:, :-1].sum(1))
    )


def normal_wishart(prior: LinearPrior) -> tuple[Moments, Floats]:
    """The prior whose predictions have the regions' moments, and its degrees of freedom.

    In the terms of Kuipers, Moffa and Heckerman (2014): (alpha_mu, nu, T), and alpha_w - n.
    """
    regions = prior.regions
    weights = max(prior.ess, _LEAST_ESS) * regions.weights
    spread_weights = np.maximum(weights, 1.0)
    factors = spread_weights * weights / (weights + 1) / regions.weights
    scatters = regions.scatters * factors[:, None, None]
    return Moments(weights, regions.means, scatters), spread_weights + 1


def bge_constants(cases: Floats, imaginary: Floats, degrees: Floats) -> Floats:
    """The terms of BGe that depend on the family through its size alone."""
    from scipy.special import gammaln

    gammas = gammaln((cases + degrees) / 2) - gammaln(degrees / 2)
    return gammas - 0.5 * (cases * np.log(np.pi) + np.log1p(cases / imaginary))


def _imaginary(statistics: Moments, prior: LinearPrior) -> Moments:
    if prior.ess == 0:
        return prior.cases(_guard(statistics) * _too_few(statistics))
    if not prior.informed:
        return prior.cases(_guard(statistics))
    stated = prior.ess * prior.regions.weights
    return prior.cases(np.maximum(stated, _guard(statistics)))


def _guard(statistics: Moments) -> Floats:
    """One imaginary case for a small leaf, fading so that it cannot blur a large, sharp one."""
    least = statistics.width + 1
    return least / np.maximum(statistics.weights, least)


def _too_few(statistics: Moments) -> Flags:
    """Where a line could pass through every case."""
    return statistics.weights < statistics.width + 0.5


def _floors(moments: Moments, prior: LinearPrior) -> Floats:
    own = np.einsum("lii->li", moments.scatters)
    usual = moments.weights[:, None] * prior.scales
    return COLLINEAR * np.where(own > COLLINEAR**2 * usual, own, usual)
