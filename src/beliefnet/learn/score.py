"""The score of given arcs, and what single arcs add to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import log
from typing import Any, Unpack

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.settings import settings
from beliefnet.core.types import Floats, Structure
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.data.column import Column
from beliefnet.data.reading import read_cases
from beliefnet.kernels.count_leaves import best_log_likelihood
from beliefnet.learn.arcs import Arcs, check_not_left_out
from beliefnet.learn.em.judge import Judge
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.estimate import (
    LeafPrior,
    bare_node,
    leaf_priors,
    log_marginal,
    statistics,
)
from beliefnet.learn.expert import declared_columns, needing_states
from beliefnet.learn.gaussian.leaf import LinearPrior, bic_scores
from beliefnet.learn.options import ReadingOptions, amount, check_names, column_options
from beliefnet.learn.posing import checked_expert, chosen_score
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families
from beliefnet.learn.scores.network import NetworkScore
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.sketch import OpenVariable
from beliefnet.models.network import Network

_CLOSELY = Stopping(1e-7)


def score(
    model: Any,
    cases: Any,
    score: str = "auto",
    prior: Any = None,
    ess: float | None = None,
    *,
    threads: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> float:
    """The log score of a network's arcs, or of `(parent, child)` pairs, with no structure prior.

    `score` is "bde" (with the probabilities of `prior`), "bdeu", "k2", "bic", or "auto" for the
    one that `learn` would use. With pairs, columns in no pair count as lone variables. With blanks,
    it is the score of the observed data after EM: BIC, or else the Cheeseman-Stutz estimate.
    """
    check_names(reading, [*ReadingOptions.__annotations__, "score", "prior", "ess", "threads"])
    given = model if isinstance(model, Network) else Arcs(model)
    expert, ess = checked_expert(prior), amount(ess, "ess")
    with settings(threads):
        coded = _read(cases, given, expert, reading)
        schema, imagined = coded.schema, Prior.for_cases(coded, expert, ess)
        kind, blank = chosen_score(score, imagined), coded.blank_weights
        if isinstance(given, Arcs):
            nodes = given.nodes(schema)
        else:
            nodes = [_scored_node(given, schema, child) for child in range(len(schema))]
        is_counted = (blank < coded.total) & _is_open(given)
        is_counted[[schema.positions[name] for name in given.variables]] = True
        if not blank[is_counted].any():
            return float(node_scores(kind, imagined, coded, [*compress(nodes, is_counted)]).sum())
        if kind == "bic":  # which is of the likeliest numbers, whatever the prior
            imagined = Prior.for_cases(coded, None, 0.0)
        others = node_scores(kind, imagined, coded, [*compress(nodes, ~is_counted)])
        judge = Judge(replace(Problem.unruled(imagined), score=kind), coded)
        return judge.started(nodes, _CLOSELY).score - float(others.sum())


def node_scores(kind: str, given: Prior, cases: Cases, nodes: Sequence[PartitionedNode]) -> Floats:
    """Of bound nodes with any partition, each on the rows in which its family is observed."""
    prior, total = given, cases.total
    if kind != "bde" and given.expert is not None:
        prior = Prior(given.schema, None, given.ess)
        prior.gaussian = given.gaussian
    found = cases.sum(statistics, cases.schema, nodes)
    # BIC and K2 weigh no prior's counts.
    needy = [kind in ("bde", "bdeu") or node.variable.is_continuous for node in nodes]
    priors = iter(leaf_priors(prior, [*compress(nodes, needy)]))
    own = (next(priors) if needs_prior else None for needs_prior in needy)
    return np.array([_node_score(kind, *pair, total) for pair in zip(found, own, strict=True)])


def arc_gains(
    problem: Problem, cases: Cases, structure: Structure, arcs: Sequence[tuple[int, int]]
) -> Floats:
    """The log score with each `(parent, child)` less that without it, other parents as they are.

    Rules, cycles and the structure prior play no part. Where cells are blank, both scores count
    the rows in which the larger family is observed. An arc into a table that is too large for a
    search gains -inf, and one into a family that the search leaves alone gains 0.
    """
    gains = np.zeros(len(arcs))
    if not cases.blank_weights.any():
        parents, children = np.array(arcs, dtype=np.int64).reshape(-1, 2).T
        wanted = np.eye(len(structure), dtype=np.bool_)
        wanted[children, parents] = True
        families = Families.of(range(len(structure)), structure)
        found = NetworkScore(problem, cases).neighbours(families, wanted)
        signs = [-1 if parent in structure[child] else 1 for parent, child in arcs]
        return (found[children, parents] - found[children, children]) * signs
    for number, (parent, child) in enumerate(arcs):
        if child not in problem.prior.kept:
            others = [other for other in structure[child] if other != parent]
            shown = cases.derive(_observed, cases.schema, [*others, parent, child])
            pair = [bare_node(cases.schema, child, own) for own in (others, [*others, parent])]
            gains[number] = np.diff(node_scores(problem.score, problem.prior, shown, pair))[0]
    return gains


def _node_score(kind: str, found: Statistics, prior: LeafPrior | None, total: float) -> float:
    if isinstance(found, Moments):
        assert isinstance(prior, LinearPrior)
        is_bic = kind == "bic"
        return (
            float(bic_scores(found, prior, total).sum()) if is_bic else log_marginal(found, prior)
        )
    if kind == "bic":
        return best_log_likelihood(found) - 0.5 * log(max(total, 1)) * (found.size - len(found))
    return log_marginal(found, np.ones_like(found) if prior is None else prior)


def _observed(rows: Rows, schema: Schema, family: list[int]) -> Rows:
    slots, is_discrete = schema.slots[family], schema.sizes[family] > 0
    is_shown = (rows.codes[slots[is_discrete]] >= 0).all(0)
    is_shown &= ~np.isnan(rows.numbers[slots[~is_discrete]]).any(0)
    return rows.reweighted(rows.weights * is_shown)


def _is_open(given: Network | Arcs) -> bool:
    return isinstance(given, Arcs) or any(isinstance(one, OpenVariable) for one in given.schema)


def _read(
    source: Any, given: Network | Arcs, expert: Network | None, reading: Mapping[str, Any]
) -> Cases:
    """A variable has the expert's states, then the network's, then any others in the cases."""
    networks = [network for network in (expert, given) if isinstance(network, Network)]
    declared: dict[str, Column] = {}
    for column in (column for network in networks for column in declared_columns(network)):
        first = declared.setdefault(column.name, column)
        if first.kind == column.kind == "discrete":
            states = tuple(dict.fromkeys(first.states + column.states))
            declared[column.name] = replace(column, states=states)

    def needs_states(discrete: Sequence[str], measured: Sequence[str]) -> set[str]:
        needed = {name for net in networks for name in needing_states(net, discrete)}
        own = given.needing_states(discrete, measured) if isinstance(given, Arcs) else ()
        return needed.intersection(measured).union(own)

    is_closed = not _is_open(given) and not any(map(_is_open, networks))
    options = column_options(reading)
    cases = read_cases(
        source,
        options,
        [*declared.values()],
        needs_states,
        only_declared=is_closed,
        has_arcs=True,
        named=given.variables + (expert.variables if expert else ()),
    )
    check_not_left_out(given.variables, cases)
    for name in given.variables:
        if name not in cases.schema.positions:
            raise unknown_name("column", name, cases.schema.names)
    return cases


def _scored_node(given: Network, schema: Schema, child: int) -> PartitionedNode:
    variable = schema[child]
    if variable.name not in given.schema.positions:
        return bare_node(schema, child, ())
    node = given.node(variable.name)
    parents = [schema.positions[name] for name in node.all_parents]
    if isinstance(node, DecisionGraph):
        for name in (*node.all_parents, node.name):
            if schema.named(name) != given.schema.named(name):
                raise InputError(
                    f"The cases or the prior give {name!r} other states than the decision graph "
                    f"of {node.name!r} has. Fit the network to the cases first."
                )
        return node
    return bare_node(schema, child, parents)
