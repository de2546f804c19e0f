"""The estimate and the scores of linear Gaussian leaves, for all the leaves given at once."""

from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.local.leaves import Linear
from beliefnet.local.partitioned import PartitionedNode

if TYPE_CHECKING:
    from beliefnet.kernels.gaussian_scores import Cells

_COLLINEAR = 1e-12  # a smaller unexplained share of a column's variance counts as none
_AMPLE_CASES = 5  # for each parameter of a leaf


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """Imaginary cases of (*regressors, child) for each leaf."""

    regions: Moments  # weighted by the prior probability of each leaf, which is never 0
    scales: Floats  # a positive variance for each value: the unit of what counts as constant
    ess: float
    informed: bool  # whether the child's moments are an expert's, and not just its column's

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
    slopes, squares = _regress(pooled.scatters, _floors(pooled, prior))
    intercepts = pooled.means[:, -1] - (slopes * pooled.means[:, :-1]).sum(1)
    variances = squares / pooled.weights
    if prior.ess and not prior.informed:
        # Tied values must not make a spike: n cases resolve about 1 / n of the column's spread.
        resolution = prior.scales[-1] / np.maximum(statistics.weights, 2.0) ** 2
        variances += np.maximum(resolution - pooled.covariances[:, -1, -1], 0.0)
    return Linear(intercepts, slopes, np.sqrt(variances))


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
    if prior.ess == 0:
        is_exact_fit = statistics.weights < statistics.width + 0.5
        return prior.cases(_guard(statistics) * is_exact_fit)
    if not prior.informed:
        return prior.cases(_guard(statistics))
    stated = prior.ess * prior.regions.weights
    return prior.cases(np.maximum(stated, _guard(statistics)))


def _guard(statistics: Moments) -> Floats:
    """One imaginary case for a small leaf, fading so that it cannot blur a large, sharp one."""
    per_parameter = np.maximum(statistics.weights / (statistics.width + 1), 1.0)
    return 1 / (per_parameter * (1 + (per_parameter / _AMPLE_CASES) ** 4))


def _floors(moments: Moments, prior: LinearPrior) -> Floats:
    own = np.einsum("lii->li", moments.scatters)
    return _COLLINEAR * np.maximum(own, moments.weights[:, None] * prior.scales)


def _regress(scatters: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The slopes of the last column on the others, and its residual sum of squares.

    A column that those before it explain to within its floor gets the slope 0.
    """
    work = scatters.copy()
    for column in range(floors.shape[1] - 1):
        pivots, floor = work[:, column, column], floors[:, column]
        line = work[:, column] * ((pivots > floor) / np.maximum(pivots, floor))[:, None]
        work -= work[:, :, column, None] * line[:, None]
        work[:, column] = line
    return work[:, :-1, -1].copy(), np.maximum(work[:, -1, -1], floors[:, -1])
