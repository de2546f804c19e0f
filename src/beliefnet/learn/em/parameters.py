"""EM for the numbers of one network."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from beliefnet.data.cases import Cases
from beliefnet.learn.em.expectation import Expected, expected_statistics
from beliefnet.learn.em.loop import Run, Stopping, continue_em
from beliefnet.learn.em.starts import allowing_every_case
from beliefnet.learn.estimate import LeafPrior, estimate, log_prior
from beliefnet.learn.networks import estimable, with_nodes
from beliefnet.local.leaves import Categorical, Leaves, Linear
from beliefnet.models.network import Network

NetworkRun: TypeAlias = Run[Network, Expected]

_STEEPEST_FALL = 0.25  # momentum keeps at least this share of a probability


def fit_by_em(
    start: Network, priors: Sequence[LeafPrior], cases: Cases, stopping: Stopping, seed: int
) -> NetworkRun:
    """Raise the log-likelihood of the real and the imaginary cases, from the numbers of `start`."""

    def expect(network: Network) -> tuple[Expected, float]:
        expected = expected_statistics(network, cases, seed)
        imaginary = sum(map(log_prior, estimable(network), expected.statistics, priors))
        return expected, expected.log_likelihood + imaginary

    def maximize(network: Network, expected: Expected) -> Network:
        return with_nodes(network, map(estimate, estimable(network), expected.statistics, priors))

    run = Run(start, *expect(start))
    if run.statistics.impossible:
        start = allowing_every_case(start, priors, cases, seed)
        run = Run(start, *expect(start))
    return continue_em(run, expect, maximize, stopping, extrapolate)


def extrapolate(earlier: Network, later: Network, share: float) -> Network:
    """The network that is `share` of the way from `earlier` to `later` beyond `later`."""
    pairs = zip(estimable(earlier), estimable(later), strict=True)
    return with_nodes(
        later, (new.with_leaves(leaves_beyond(old.leaves, new.leaves, share)) for old, new in pairs)
    )


def leaves_beyond(earlier: Leaves, later: Leaves, share: float) -> Leaves:
    if isinstance(later, Categorical):
        assert isinstance(earlier, Categorical)
        old, new = earlier.probabilities, later.probabilities
        rows = np.maximum(new + share * (new - old), _STEEPEST_FALL * new)
        return Categorical(rows / rows.sum(1, keepdims=True))
    assert isinstance(earlier, Linear)
    return Linear(
        later.intercepts + share * (later.intercepts - earlier.intercepts),
        later.slopes + share * (later.slopes - earlier.slopes),
        np.maximum(later.sds + share * (later.sds - earlier.sds), _STEEPEST_FALL * later.sds),
    )
