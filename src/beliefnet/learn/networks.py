"""Networks from bound nodes: putting them together, and fitting them to complete cases."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from beliefnet.core.moments import Statistics
from beliefnet.core.types import Structure
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.learn.estimate import (
    Estimable,
    LeafPrior,
    bare_node,
    bare_nodes,
    estimate,
    leaf_priors,
    statistics,
)
from beliefnet.learn.problem import Problem
from beliefnet.learn.smoothing import backoff_levels, backoff_prior
from beliefnet.local.table import Table
from beliefnet.models.about import About, Training
from beliefnet.models.network import Network


def fit_structure(problem: Problem, structure: Structure, cases: Cases) -> Network:
    """The network with these arcs, fitted to cases with no blanks."""
    nodes = bare_nodes(cases.schema, structure)
    found = cases.sum(statistics, cases.schema, nodes)
    priors = leaf_priors(problem.prior, nodes)
    if problem.is_prior_default:
        priors = list(map(smoothing_prior, nodes, found, priors))
    about = about_learned(problem, cases, Training())
    return network_of(cases.schema, map(estimate, nodes, found, priors), about)


def smoothing_prior(node: Estimable, found: Statistics, prior: LeafPrior) -> LeafPrior:
    """For a table with parents, the prior that its own cases suggest in place of a uniform one."""
    if not (isinstance(node, Table) and node.parents and isinstance(found, np.ndarray)):
        return prior
    counts = found.reshape(*node.parent_sizes, -1)
    return backoff_prior(counts, backoff_levels(counts)).reshape(found.shape)


def about_learned(problem: Problem, cases: Cases, training: Training) -> About:
    """What a learned network records. It keeps the expert's titles, notes and layout."""
    prior = problem.prior
    training = replace(
        training,
        search=problem.search,
        score=problem.score,
        ess=prior.ess,
        stopped_early=problem.stopped_early,
    )
    about = About() if prior.expert is None else prior.expert.about
    seen = cases.total + prior.ess
    return replace(about, columns=cases.columns, cases_seen=seen, training=training)


def nodes_for(problem: Problem, structure: Structure) -> list[Estimable]:
    """Nodes with no numbers, apart from the expert's short forms that the search leaves alone."""
    schema, kept = problem.schema, problem.prior.kept
    return [
        cast(Estimable, kept[child].bind(schema))
        if child in kept
        else bare_node(schema, child, parents)
        for child, parents in enumerate(structure)
    ]


def restructured(network: Network, structure: Structure) -> list[Estimable]:
    """The network's own nodes where the parents are the same, and else nodes with no numbers."""
    families = zip(estimable(network), network.structure, structure, strict=True)
    return [
        node if set(old) == set(new) else bare_node(network.schema, child, new)
        for child, (node, old, new) in enumerate(families)
    ]


def network_of(schema: Schema, nodes: Iterable[Estimable], about: About | None = None) -> Network:
    """From bound nodes in the order of `schema`, which are trusted."""
    listed, position = tuple(nodes), schema.positions.__getitem__
    structure = tuple(tuple(map(position, node.all_parents)) for node in listed)
    return Network.of_bound(schema, listed, structure, about)


def with_nodes(network: Network, nodes: Iterable[Estimable]) -> Network:
    """The same arcs with other numbers."""
    return Network.of_bound(network.schema, tuple(nodes), network.structure, network.about)


def estimable(network: Network) -> Sequence[Estimable]:
    """The nodes of a network that holds no sketches."""
    return cast(Sequence[Estimable], network.nodes)
