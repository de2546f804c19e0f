"""The ordinary fit: a node's numbers from its statistics and its prior, for either kind of leaf."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Structure
from beliefnet.core.variable import Schema
from beliefnet.learn.gaussian import leaf as gaussian
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.leaves import Categorical, Linear
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table

LeafPrior: TypeAlias = Floats | gaussian.LinearPrior
"""Imaginary cases of one node: counts, leaves x states, or their Gaussian counterpart."""

Partitioned = TypeVar("Partitioned", bound=PartitionedNode)

_TINY = 1e-300  # keeps a logarithm finite where a probability has underflowed


def bare_node(schema: Schema, child: int, parents: Sequence[int]) -> PartitionedNode:
    """A bound table or Gaussian with no numbers."""
    variable = schema[child]
    discrete = [schema.names[parent] for parent in parents if schema.sizes[parent]]
    if variable.is_continuous:
        slopes = {schema.names[parent]: 0.0 for parent in parents if not schema.sizes[parent]}
        return Gaussian(variable.name, None, None, slopes, discrete).bind(schema)
    return Table(variable.name, variable.labels, None, discrete).bind(schema)


def bare_nodes(schema: Schema, structure: Structure) -> list[PartitionedNode]:
    return [bare_node(schema, child, parents) for child, parents in enumerate(structure)]


def statistics(rows: Rows, schema: Schema, nodes: Sequence[PartitionedNode]) -> list[Statistics]:
    """Of rows with no blanks."""
    return [_node_statistics(rows, schema, node) for node in nodes]


def estimate(node: Partitioned, found: Statistics, prior: LeafPrior) -> Partitioned:
    """The real and the imaginary cases pooled. A leaf with neither keeps its numbers."""
    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return node.with_leaves(gaussian.estimate_linear(found, prior))
    assert not isinstance(found, Moments)
    pooled = found + prior
    totals = pooled.sum(1, keepdims=True)
    if not totals.all():
        pooled = np.where(totals > 0, pooled, probabilities(node))
        totals[totals == 0] = 1.0
    pooled /= totals
    return node.with_leaves(Categorical(pooled))


def log_likelihood(node: PartitionedNode, found: Statistics) -> float:
    """Of the cases behind `found`, as if they were complete."""
    if isinstance(found, Moments):
        return float(_linear(node).log_likelihoods(found).sum())
    used = found > 0
    return float(found[used] @ np.log(np.maximum(probabilities(node)[used], _TINY)))


def log_prior(node: PartitionedNode, found: Statistics, prior: LeafPrior) -> float:
    """The log-likelihood of the imaginary cases: the prior's term in EM's objective."""
    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return gaussian.log_prior(_linear(node), found, prior)
    return log_likelihood(node, prior)


def log_marginal(found: Statistics, prior: LeafPrior) -> float:
    """The log probability of complete cases, averaged over the prior: BDe or BGe."""
    from scipy.special import gammaln

    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return float(gaussian.bge_scores(found, prior).sum())
    assert not isinstance(found, Moments)
    reached = found.any(1)
    counts, imaginary = found[reached], np.maximum(prior[reached], _TINY)
    cells = gammaln(counts + imaginary) - gammaln(imaginary)
    leaves = gammaln(imaginary.sum(1)) - gammaln(imaginary.sum(1) + counts.sum(1))
    return float(cells.sum() + leaves.sum())


def probabilities(node: PartitionedNode) -> Floats:
    """Leaves x states, of a discrete node."""
    leaves = node.leaves
    assert isinstance(leaves, Categorical)
    return leaves.probabilities


def _linear(node: PartitionedNode) -> Linear:
    leaves = node.leaves
    assert isinstance(leaves, Linear)
    return leaves


def _node_statistics(rows: Rows, schema: Schema, node: PartitionedNode) -> Statistics:
    if node.variable.is_continuous:
        return gaussian.linear_statistics(rows, schema, node)
    size = node.variable.size
    leaf = node.leaf_of(rows.codes[schema.slots_of(node.parents)])
    cells = leaf * size + rows.codes[schema.slots[schema.positions[node.name]]]
    counts = np.bincount(cells, rows.weights, node.leaf_count * size)
    return counts.astype(np.float64, copy=False).reshape(-1, size)
