"""The nodes of both slices from steps, by the ordinary search on steps and pairs of steps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beliefnet.data.cases import Cases
from beliefnet.learn.dynamic.em import Nodes
from beliefnet.learn.dynamic.table import SequenceTable
from beliefnet.learn.em.structural import learn_network
from beliefnet.learn.estimate import (
    Estimable,
    LeafPrior,
    estimate,
    leaf_priors,
    log_marginal,
    statistics,
)
from beliefnet.learn.networks import estimable, smoothing_prior
from beliefnet.learn.problem import Problem
from beliefnet.local.partitioned import PartitionedNode

_EVIDENCE_TO_UNTIE = 3.0  # nats: odds of 20 to 1


class Problems(NamedTuple):
    first: Problem
    later: Problem  # over a step's variables, then the step before's


class Slices(NamedTuple):
    nodes: Nodes
    priors: list[LeafPrior]
    log_structure_prior: float


def learn_slices(problems: Problems, table: SequenceTable) -> Slices:
    """A node without earlier parents serves the first slice too, unless the first steps differ."""
    count = len(table.schema)
    pairs, firsts = table.pairs(table.later), table.singles(table.steps.starts)
    problem = problems.later
    if table.has_blanks:  # arcs inside the earlier slice help to fill its blanks, and are dropped
        forbidden = problem.forbidden.copy()
        forbidden[count:, count:] = np.eye(count, dtype=np.bool_)
        problem = replace(problem, forbidden=forbidden)
    later = learn_network(problem, pairs)
    ranks = np.argsort(later.order)[:count]
    backward = ranks[:, None] > ranks  # with a tied node, such an arc could close a cycle
    opening = replace(problems.first, forbidden=problems.first.forbidden | backward)
    first = learn_network(opening, firsts)
    nodes, later_nodes = list(estimable(first)), estimable(later)[:count]
    priors = [_prior(opening, node, firsts) for node in nodes]
    for position, node in enumerate(later_nodes):
        prior = _prior(problem, node, pairs)
        is_inside = all(parent < count for parent in later.structure[position])
        rival = nodes[position], priors[position]
        if is_inside and (tied := _tied(node, prior, *rival, firsts, pairs)):
            nodes[position], priors[position] = tied, prior
        else:
            nodes.append(node)
            priors.append(prior)
    structure = later.structure[:count] + ((),) * count
    return Slices(tuple(nodes), priors, problems.later.log_structure_prior(structure))


def _prior(problem: Problem, node: Estimable, cases: Cases) -> LeafPrior:
    (prior,) = leaf_priors(problem.prior, [node])
    if not (problem.is_prior_default and isinstance(node, PartitionedNode)):
        return prior
    (found,) = cases.sum(statistics, cases.schema, [node])
    is_available = not isinstance(found, np.ndarray) or found.any()
    return smoothing_prior(node, found, prior) if is_available else prior


def _tied(
    node: Estimable,
    prior: LeafPrior,
    rival: Estimable,
    rival_prior: LeafPrior,
    firsts: Cases,
    pairs: Cases,
) -> Estimable | None:
    """The node for all steps, unless `rival` explains the first ones better."""
    if not (isinstance(node, PartitionedNode) and isinstance(rival, PartitionedNode)):
        return node
    (later,) = pairs.sum(statistics, pairs.schema, [node])
    own, rivals = firsts.sum(statistics, firsts.schema, [node, rival])
    pooled = later + own  # type: ignore[operator]
    apart = log_marginal(later, prior) + log_marginal(rivals, rival_prior)
    if log_marginal(pooled, prior) < apart - _EVIDENCE_TO_UNTIE:
        return None
    return estimate(node, pooled, prior)
