"""What a leaf gains by being cut into parts, under each score.

A leaf is a row of `sums` (see `tally`) and a row of `priors`. Both add up over its parts.
"""

from dataclasses import dataclass, replace

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.types import Floats, Indexes
from beliefnet.kernels.count_leaves import dirichlet_scores
from beliefnet.kernels.trees import LOOSE_COST, LOOSE_WEIGHT, firm_scales, shrink
from beliefnet.learn.gaussian.leaf import LinearPrior, bge_scores, bic_scores, estimate_linear
from beliefnet.learn.graphs.tally import NOTHING

_LEAF_WORTH = 0.4  # nats that a merge may be expected to lose


class LeafScore:
    """BDe: the priors are the counts of a leaf's region."""

    follows_regions = True

    def weights(self, sums: Floats) -> Floats:
        return sums.sum(-1)

    def points(self, sums: Floats, priors: Floats) -> Floats:
        """Coordinates in which leaves that might merge lie close."""
        pooled = _cleaned(sums) + priors + NOTHING
        return np.sqrt(pooled / pooled.sum(1, keepdims=True))

    def scores(self, sums: Floats, priors: Floats) -> Floats:
        result = np.empty(len(sums))
        dirichlet_scores(_cleaned(sums), np.ascontiguousarray(priors), result)
        return result

    def gains(self, sums: Floats, priors: Floats, starts: Indexes) -> Floats:
        """For each group of parts, from `starts`: their scores less the score of their union."""
        wholes = self.scores(np.add.reduceat(sums, starts), np.add.reduceat(priors, starts))
        return np.add.reduceat(self.scores(sums, priors), starts) - wholes

    def merge_gains(self, sums: Floats, priors: Floats) -> Floats:
        """Of joining each even row with the next."""
        return -self.gains(sums, priors, np.arange(0, len(sums), 2))

    def part_prior(self, whole: Floats, sums: Floats, prior: Floats) -> Floats:
        """The prior that a part keeps; `whole` is the union's sums and priors together."""
        return prior


class K2Score(LeafScore):
    def scores(self, sums: Floats, priors: Floats) -> Floats:
        return super().scores(sums, np.ones(sums.shape))


@dataclass(frozen=True)
class BicScore(LeafScore):
    total: float

    def scores(self, sums: Floats, priors: Floats) -> Floats:
        from scipy.special import xlogy

        counts = _cleaned(sums)
        weights = counts.sum(1)
        cost = 0.5 * (counts.shape[1] - 1) * np.log(max(self.total, 1.0))
        return xlogy(counts, counts).sum(1) - xlogy(weights, weights) - cost * (weights > 0)


class ShrunkScore(LeafScore):
    """Parts and union share a prior centred on the union's estimate, as in `kernels.trees`."""

    follows_regions = False

    def gains(self, sums: Floats, priors: Floats, starts: Indexes) -> Floats:
        wholes = np.add.reduceat(sums, starts)
        estimates = _cleaned(wholes) + np.add.reduceat(priors, starts)
        lengths, firm = np.diff(starts, append=len(sums)), np.empty(len(starts))
        firm_scales(estimates, firm)

        def under(scales: Floats) -> Floats:
            shared = estimates * scales[:, None]
            parts = self.scores(sums, np.repeat(shared, lengths, axis=0))
            return np.add.reduceat(parts, starts) - self.scores(wholes, shared)

        return np.maximum(under(firm), under(LOOSE_WEIGHT / estimates.sum(1)) - LOOSE_COST)

    def merge_gains(self, sums: Floats, priors: Floats) -> Floats:
        """By the estimates, not the counts alone, so that what ancestors taught is not lost."""
        pooled = _cleaned(sums) + priors
        joined = np.repeat(pooled[::2] + pooled[1::2], 2, axis=0)
        own, shared = (rows / rows.sum(1, keepdims=True) for rows in (pooled, joined))
        losses = sums.sum(1) * (own * np.log(own / shared)).sum(1)
        return _LEAF_WORTH - losses[::2] - losses[1::2]

    def part_prior(self, whole: Floats, sums: Floats, prior: Floats) -> Floats:
        result = np.maximum(whole, 1e-12)
        shrink(_cleaned(sums), result)
        return result


@dataclass(frozen=True)
class LinearScore(LeafScore):
    """BGe, or BIC if `total` is given. A leaf's prior is one number: its region's probability."""

    overall: LinearPrior
    total: float | None

    def weights(self, sums: Floats) -> Floats:
        return sums[..., 0]

    def points(self, sums: Floats, priors: Floats) -> Floats:
        leaves = estimate_linear(self.moments(sums), self._prior(priors))
        units, centre = np.sqrt(self.overall.scales), self.overall.regions.means[0]
        at_centre = leaves.intercepts + leaves.slopes @ centre[:-1] - centre[-1]
        return np.column_stack([at_centre, leaves.slopes * units[:-1], leaves.sds]) / units[-1]

    def moments(self, sums: Floats) -> Moments:
        width = self.overall.regions.width
        sums = sums * (sums[:, :1] > NOTHING * sums[:, 0].max())
        products = sums[:, 1 + width :].reshape(-1, width, width)
        origin = self.overall.regions.means
        return Moments.from_sums(sums[:, 0], sums[:, 1 : 1 + width], products, origin)

    def scores(self, sums: Floats, priors: Floats) -> Floats:
        if self.total is None:
            return bge_scores(self.moments(sums), self._prior(priors))
        return bic_scores(self.moments(sums), self._prior(priors), self.total)

    def _prior(self, shares: Floats) -> LinearPrior:
        everywhere = self.overall.regions[np.zeros(len(shares), dtype=np.int64)]
        return replace(self.overall, regions=everywhere * np.maximum(shares[:, 0], 1e-12))


def _cleaned(counts: Floats) -> Floats:
    """Without what rounding leaves where a count was subtracted from itself."""
    return np.ascontiguousarray(np.where(counts > NOTHING, counts, 0.0))
