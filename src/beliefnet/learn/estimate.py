"""The ordinary fit: a node's numbers from its statistics and its prior, for either kind of leaf."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.kernels.count_leaves import counts_log_likelihood, dirichlet_scores, pooled_shares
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


def bare_node(schema: Schema, child: int, parents: Sequence[int]) -> PartitionedNode:
    """A bound table or Gaussian with no numbers."""
    variables = schema.variables
    variable, own = variables[child], tuple([variables[parent] for parent in parents])
    discrete = tuple([parent for parent in own if parent.states])
    if not variable.states:
        return Gaussian.bare(variable, discrete, [one.name for one in own if not one.states])
    if len(discrete) < len(own):
        name = next(parent.name for parent in own if not parent.states)
        raise InputError(
            f"{name!r} is continuous, but the table of {variable.name!r} needs states."
        )
    return Table.bare(variable, own)


def bare_nodes(schema: Schema, structure: Sequence[Sequence[int]]) -> list[PartitionedNode]:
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
    shares = np.empty(found.shape)
    if pooled_shares(*_alike(found, prior), shares):
        shares = np.where(np.isnan(shares), probabilities(node), shares)
    return cast(Kind, node.with_leaves(Categorical(shares)))


def log_likelihood(node: Estimable, found: Statistics) -> float:
    """Of the cases behind `found`, as if they were complete."""
    if isinstance(found, Moments):
        return float(_linear(node).log_likelihoods(found).sum())
    return counts_log_likelihood(*_alike(found, probabilities(node)))


def log_prior(node: Estimable, found: Statistics, prior: LeafPrior) -> float:
    """The log-likelihood of the imaginary cases: the prior's term in EM's objective."""
    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return gaussian.log_prior(_linear(node), found, prior)
    return log_likelihood(node, prior)


def log_marginal(found: Statistics, prior: LeafPrior) -> float:
    """The log probability of complete cases, averaged over the prior: BDe or BGe."""
    if isinstance(prior, gaussian.LinearPrior):
        assert isinstance(found, Moments)
        return float(gaussian.bge_scores(found, prior).sum())
    assert not isinstance(found, Moments)
    dirichlet_scores(*_alike(found, prior), scores := np.empty(len(found)))
    return float(scores.sum())


def probabilities(node: Estimable) -> Floats:
    """Leaves x states, of a discrete node."""
    leaves = node.leaves
    assert isinstance(leaves, Categorical)
    return leaves.probabilities


def _alike(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Two arrays of leaves x states, as a kernel takes them."""
    assert one.shape == other.shape
    return np.ascontiguousarray(one, np.float64), np.ascontiguousarray(other, np.float64)


def _linear(node: Estimable) -> Linear:
    leaves = node.leaves
    assert isinstance(leaves, Linear)
    return leaves


def _leaf_statistics(rows: Rows, schema: Schema, node: PartitionedNode) -> Statistics:
    parents, weights = rows.codes.take(schema.slots_of(node.parents), axis=0), rows.weights
    is_continuous = node.variable.is_continuous
    lines = schema.slots_of((*node.regressors, node.name))
    own: Any = (rows.numbers if is_continuous else rows.codes).take(lines, axis=0)
    if rows.has_blanks:
        is_shown = (parents >= 0).all(0) & (~np.isnan(own) if is_continuous else own >= 0).all(0)
        parents, own, weights = parents[:, is_shown], own[:, is_shown], weights[is_shown]
    if is_continuous:
        return Moments.of_rows(own, weights, node.leaf_of(parents), node.leaf_count)
    size = node.variable.size
    counts = np.bincount(node.leaf_of(parents) * size + own[0], weights, node.leaf_count * size)
    return counts.astype(np.float64, copy=False).reshape(-1, size)


def _family(schema: Schema, node: PartitionedNode) -> list[int]:
    return [*map(schema.positions.__getitem__, (*node.parents, node.variable.name))]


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
