"""The estimate and the scores of linear Gaussian leaves, for all the leaves given at once."""

from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.types import Floats
from beliefnet.kernels.linear_leaves import COLLINEAR, imaginary_factors, regress
from beliefnet.local.leaves import Linear

if TYPE_CHECKING:
    from beliefnet.kernels.gaussian_scores import Cells


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """Imaginary cases of (*regressors, child) for each leaf."""

    regions: Moments  # weighted by the prior probability of each leaf, which is never 0
    scales: Floats  # a positive variance for each value: the unit of what counts as constant
    ess: float
    informed: bool  # whether the child's moments are an expert's, and not just its column's

    def cases(self, weights: Floats) -> Moments:
        return self.regions * (weights / self.regions.weights)


def estimate_linear(statistics: Moments, prior: LinearPrior) -> Linear:
    """Maximum likelihood on the real and the imaginary cases together."""
    pooled = statistics + _imaginary(statistics, prior)
    # Tied values must not make a spike: n cases resolve about 1 / n of the column's spread.
    spread = prior.scales[-1] if prior.ess and not prior.informed else 0.0
    resolutions = spread / np.square(np.maximum(statistics.weights, 2.0))
    lines, floors = np.empty((pooled.width + 1, len(pooled))), np.empty(pooled.width)
    regress(pooled.weights, pooled.means, pooled.scatters, prior.scales, resolutions, floors, lines)
    return Linear(lines[0], lines[2:].T.copy(), lines[1])


def log_prior(leaves: Linear, statistics: Moments, prior: LinearPrior) -> float:
    """The log-likelihood of the imaginary cases, with the child in units of its scale."""
    imaginary = _imaginary(statistics, prior)
    units = 0.5 * np.log(prior.scales[-1]) * imaginary.weights
    return float((leaves.log_likelihoods(imaginary) + units).sum())


def bic_scores(statistics: Moments, prior: LinearPrior, total: float) -> Floats:
    """The highest log-likelihood, less half of log(total) a parameter.

    A leaf whose line could pass through every case is given its column's variance instead.
    """
    return leaf_scores(bic_cells(statistics, prior, total))


def bge_scores(statistics: Moments, prior: LinearPrior) -> Floats:
    """log p(child's cases | regressors' cases) under a normal-Wishart prior."""
    return leaf_scores(bge_cells(statistics, prior))


def bic_cells(statistics: Moments, prior: LinearPrior, total: float) -> "Cells":
    return _cells(statistics, statistics, statistics[:0], np.empty(0), prior, total)


def bge_cells(statistics: Moments, prior: LinearPrior) -> "Cells":
    before, freedom = normal_wishart(prior)
    return _cells(statistics, statistics + before, before, freedom, prior, 1.0)


def normal_wishart(prior: LinearPrior) -> tuple[Moments, Floats]:
    """The prior whose predictions have the regions' moments, and its degrees of freedom.

    In the terms of Kuipers, Moffa and Heckerman (2014): (alpha_mu, nu, T), and alpha_w - n.
    """
    # Less than one imaginary case would assert a tiny variance, and so punish every split.
    weights = np.maximum(prior.ess * prior.regions.weights, 1.0)
    cases = prior.cases(weights)
    scatters = cases.scatters * (weights / (weights + 1))[:, None, None]
    return Moments(weights, cases.means, scatters), weights + 1


def _cells(
    cases: Moments,
    after: Moments,
    before: Moments,
    freedom: Floats,
    prior: LinearPrior,
    total: float,
) -> "Cells":
    from beliefnet.kernels.gaussian_scores import Cells

    arrays = [
        *(cases.weights, after.scatters, _floors(after, prior)),
        *(before.weights, freedom, before.scatters, _floors(before, prior), prior.scales),
    ]
    return Cells._make([*map(np.ascontiguousarray, arrays), 0.5 * log(max(total, 1.0))])


def leaf_scores(cells: "Cells") -> Floats:
    from beliefnet.kernels.gaussian_scores import SPARE_LINES, score_leaves

    width, scores = len(cells.variances), np.zeros(len(cells.cases))
    score_leaves(cells, np.arange(width), np.empty((2, width + SPARE_LINES, width)), scores)
    return scores


def _imaginary(statistics: Moments, prior: LinearPrior) -> Moments:
    assert len(statistics) == len(prior.regions)
    cases, regions = map(np.ascontiguousarray, (statistics.weights, prior.regions.weights))
    factors = np.empty(len(cases))
    imaginary_factors(cases, statistics.width, regions, float(prior.ess), prior.informed, factors)
    return prior.regions * factors


def _floors(moments: Moments, prior: LinearPrior) -> Floats:
    own = moments.scatters.diagonal(axis1=1, axis2=2)
    return COLLINEAR * np.maximum(own, moments.weights[:, None] * prior.scales)
