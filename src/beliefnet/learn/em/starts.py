"""Where EM starts: from the cases that are available, and with no case ruled out."""

from collections.abc import Sequence

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.types import Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.em.expectation import expected_statistics
from beliefnet.learn.estimate import (
    Estimable,
    LeafPrior,
    bare_node,
    estimate,
    probabilities,
    statistics,
)
from beliefnet.learn.gaussian.leaf import LinearPrior
from beliefnet.learn.networks import estimable, with_nodes
from beliefnet.local.leaves import Categorical, Linear
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.models.network import Network

_BACKING = 0.1  # cases that follow the column's own frequencies, in each row of a first estimate
_ALMOST_ZERO = 1e-12
_CONTRADICTED = 1e-8  # an expected count that an almost-zero reaches only if a case needs it


def first_estimates(
    nodes: Sequence[Estimable], priors: Sequence[LeafPrior], cases: Cases
) -> list[Estimable]:
    """The nodes, with numbers from the available cases for those that have none."""
    schema, started = cases.schema, list(nodes)
    lacking = {
        child: node
        for child, node in enumerate(nodes)
        if isinstance(node, PartitionedNode) and not node.has_numbers
    }
    if not lacking:
        return started
    lone = [bare_node(schema, child, ()) for child in lacking]
    found = cases.sum(statistics, schema, [*lacking.values(), *lone])
    for (child, node), own, column in zip(lacking.items(), found, found[len(lone) :], strict=False):
        prior = priors[child]
        if not isinstance(prior, LinearPrior) and not isinstance(column, Moments):
            prior = prior + _BACKING * (column + 1) / (column + 1).sum()
        started[child] = estimate(node, own, prior)
    return started


def allowing_every_case(
    network: Network, priors: Sequence[LeafPrior], cases: Cases, seed: int
) -> Network:
    """One EM step that lifts the zeros which some case contradicts, and only those."""
    nodes = estimable(network)
    lifted = with_nodes(network, map(without_zeros, nodes, priors))
    found = expected_statistics(lifted, cases, seed).statistics
    return with_nodes(network, map(estimate_allowing, nodes, found, priors))


def estimate_allowing(node: Estimable, found: Statistics, prior: LeafPrior) -> Estimable:
    """From statistics expected `without_zeros`. The zeros that no case needed lifted stay."""
    if not isinstance(found, Moments):
        found = found * ((probabilities(node) > 0) | (found > _CONTRADICTED))
    return estimate(node, found, prior)


def without_zeros(node: Estimable, prior: LeafPrior) -> Estimable:
    """The node with what it ruled out made very unlikely."""
    leaves = node.leaves
    if isinstance(leaves, Linear):
        assert isinstance(prior, LinearPrior)
        sds = np.maximum(leaves.sds, np.sqrt(_ALMOST_ZERO * prior.scales[-1]))
        return node.with_leaves(Linear(leaves.intercepts, leaves.slopes, sds))
    rows: Floats = np.maximum(leaves.probabilities, _ALMOST_ZERO)
    if isinstance(node, NoisyMax):  # a cause's state with no effect keeps none: the leak explains
        is_off = leaves.probabilities[:, -1 if node.descending else 0] == 1
        is_off[0] = False
        rows[is_off] = leaves.probabilities[is_off]
    return node.with_leaves(Categorical(rows))
