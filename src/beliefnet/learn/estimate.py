"""The ordinary fit: a node's numbers from its statistics and its prior, for either kind of leaf."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar, cast

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Structure
from beliefnet.core.variable import Schema
from beliefnet.learn.counting import count_families
from beliefnet.learn.gaussian import leaf as gaussian
from beliefnet.learn.prior import Prior
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.leaves import Categorical, Linear
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table

LeafPrior: TypeAlias = Floats | gaussian.LinearPrior
"""Imaginary cases of one node: counts, leaves x states, or their Gaussian counterpart."""

Estimable: TypeAlias = PartitionedNode | NoisyMax
"""A node whose numbers are its `leaves`."""

Kind = TypeVar("Kind", bound=Estimable)

_TINY = 1e-300  # keeps a logarithm finite where a probability has underflowed


def bare_node(schema: Schema, child: int, parents: Sequence[int]) -> PartitionedNode:
    """A bound table or Gaussian with no numbers."""
    variable = schema[child]
    if not variable.is_continuous:
        return Table.bare(variable, tuple(schema[parent] for parent in parents))
    discrete = [schema.names[parent] for parent in parents if schema.sizes[parent]]
    slopes = {schema.names[parent]: 0.0 for parent in parents if not schema.sizes[parent]}
    return Gaussian(variable.name, None, None, slopes, discrete).bind(schema)


def bare_nodes(schema: Schema, structure: Structure) -> list[PartitionedNode]:
    return [bare_node(schema, child, parents) for child, parents in enumerate(structure)]


def statistics(rows: Rows, schema: Schema, nodes: Sequence[PartitionedNode]) -> list[Statistics]:
    """For each node, of the rows in which its whole family is observed."""
    families = [_family(schema, node) for node in nodes if isinstance(node, Table)]
    tables = iter(count_families(rows, schema, families) if families else ())
    return [
        next(tables).reshape(-1, node.variable.size)
        if isinstance(node, Table)
        else _leaf_statistics(rows, schema, node)
        for node in nodes
    ]


def leaf_priors(prior: Prior, nodes: Sequence[Estimable]) -> list[LeafPrior]:
    families = [_family(prior.schema, node) for node in nodes if isinstance(node, Table)]
    tables = iter(prior.family_counts(families))
    return [
        next(tables).reshape(-1, node.variable.size)
        if isinstance(node, Table)
        else _leaf_prior(prior, node)
        for node in nodes
    ]


def estimate(node: Kind, found: Statistics, prior: LeafPrior) -> Kind:
    """The real and the imaginary cases pooled. A leaf with neither keeps its numbers."""
    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return cast(Kind, node.with_leaves(gaussian.estimate_linear(found, prior)))
    assert not isinstance(found, Moments)
    pooled = found + prior
    totals = pooled.sum(1, keepdims=True)
    if not totals.all():
        pooled = np.where(totals > 0, pooled, probabilities(node))
        totals[totals == 0] = 1.0
    pooled /= totals
    return cast(Kind, node.with_leaves(Categorical(pooled)))


def log_likelihood(node: Estimable, found: Statistics) -> float:
    """Of the cases behind `found`, as if they were complete."""
    if isinstance(found, Moments):
        return float(_linear(node).log_likelihoods(found).sum())
    used = found > 0
    return float(found[used] @ np.log(np.maximum(probabilities(node)[used], _TINY)))


def log_prior(node: Estimable, found: Statistics, prior: LeafPrior) -> float:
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


def probabilities(node: Estimable) -> Floats:
    """Leaves x states, of a discrete node."""
    leaves = node.leaves
    assert isinstance(leaves, Categorical)
    return leaves.probabilities


def _linear(node: Estimable) -> Linear:
    leaves = node.leaves
    assert isinstance(leaves, Linear)
    return leaves


def _leaf_statistics(rows: Rows, schema: Schema, node: PartitionedNode) -> Statistics:
    parents = rows.codes[schema.slots_of(node.parents)]
    if node.variable.is_continuous:
        values = rows.numbers[schema.slots_of((*node.regressors, node.name))]
        shown = np.asarray((parents >= 0).all(0) & ~np.isnan(values).any(0))
        return gaussian.linear_statistics(rows if shown.all() else rows.take(shown), schema, node)
    size, own = node.variable.size, rows.codes[schema.slots_of([node.name])[0]]
    weights = rows.weights * ((parents >= 0).all(0) & (own >= 0))
    cells = node.leaf_of(np.maximum(parents, 0)) * size + np.maximum(own, 0)
    counts = np.bincount(cells, weights, node.leaf_count * size)
    return counts.astype(np.float64, copy=False).reshape(-1, size)


def _family(schema: Schema, node: PartitionedNode) -> list[int]:
    return [schema.positions[name] for name in (*node.parents, node.name)]


def _leaf_prior(prior: Prior, node: Estimable) -> LeafPrior:
    if isinstance(node, NoisyMax):  # the leak acts in every case, a cause's row in its share
        causes = prior.family_counts([[prior.schema.positions[name]] for name in node.parents])
        shares = np.concatenate([[1.0], *(c / (c.sum() or 1.0) for c in causes)])
        return prior.ess * shares[:, None] * probabilities(node)
    if node.variable.is_continuous:
        assert prior.gaussian is not None
        return prior.gaussian.of_node(node)
    from beliefnet.learn.graphs.regions import leaf_counts

    assert isinstance(node, DecisionGraph)
    return leaf_counts(prior, node)
