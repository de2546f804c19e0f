"""Arcs and numbers from cases: a search and a fit, or structural EM where values are missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan, prod
from typing import cast

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.progress import progress
from beliefnet.core.types import Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.classifier.arcs import around_target, wants_classifier
from beliefnet.learn.em.completion import complete
from beliefnet.learn.em.hidden import RESTARTS, best_start, hidden_flags
from beliefnet.learn.em.judge import Candidate, Judge
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.review import reviewed, thin_variables
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.estimate import Estimable, LeafPrior, estimate, leaf_priors, statistics
from beliefnet.learn.networks import (
    about_learned,
    estimable,
    fit_structure,
    network_of,
    nodes_for,
    restructured,
    smoothing_prior,
    with_nodes,
)
from beliefnet.learn.problem import Problem, arc_matrix, structure_of
from beliefnet.learn.search.structure import find_structure
from beliefnet.local.table import Table
from beliefnet.models.about import Training
from beliefnet.models.network import Network

_MOST_ROUNDS = 12
_BLIND_ROUNDS = 3  # where rows are too hard for a score
_SMALL_GAIN = 1e-3  # nats a case: a round that gains less counts as idle
_IDLE_ROUNDS = 2
_COMPLETED_CASES = 20_000  # smaller tables are completed several times over
_MOST_COPIES = 8
_FINAL_GAIN = 1e-6  # nats a case
_MOST_HIDDEN_ROWS = 1_000  # in the table of a child that a hidden variable starts with


def learn_network(problem: Problem, cases: Cases) -> Network:
    if cases.blank_weights.any() or problem.prior.kept:  # a noisy node hides its causes' effects
        return _structural_em(problem, cases)
    if problem.local != "table":
        return _grown(problem, cases)[0]
    network = fit_structure(problem, find_structure(problem, cases), cases)
    if wants_classifier(problem) and (fixed := around_target(problem, network, cases)):
        return fit_structure(problem, find_structure(fixed, cases), cases)
    return network


def _structural_em(problem: Problem, cases: Cases) -> Network:
    judge = Judge(problem, cases)
    current = _first_candidate(judge)
    try:
        with progress("Learning from incomplete cases") as advance:
            for current in _improvements(judge, current):  # noqa: B007, B020
                advance(1)
    except KeyboardInterrupt:
        problem.stops.append("interrupted")
    run = current.run
    if not problem.must_stop():
        stopping = Stopping(_FINAL_GAIN * cases.total, deadline=problem.deadline)
        run = judge.refit(*_smoothed(problem, current, cases), stopping)
    converged = run.converged and not problem.stopped_early
    training = replace(run, iterations=judge.iterations, converged=converged).training()
    return network_of(cases.schema, estimable(run.model), about_learned(problem, cases, training))


def _smoothed(
    problem: Problem, current: Candidate, cases: Cases
) -> tuple[Network, Sequence[LeafPrior]]:
    """The start and the priors of the last fit. Default priors rest on real values alone."""
    network, priors = current.network, list(current.priors)
    if not problem.is_prior_default:
        return network, priors
    tables = {child: node for child, node in enumerate(network.nodes) if isinstance(node, Table)}
    available = cases.sum(statistics, cases.schema, [*tables.values()])
    nodes, expected = list(estimable(network)), current.run.statistics.statistics
    for (child, node), found in zip(tables.items(), available, strict=True):
        if isinstance(found, np.ndarray) and found.any():
            before, priors[child] = priors[child], smoothing_prior(node, found, priors[child])
            if before is not priors[child]:
                # The cases that EM made up follow the old prior, and would be slow to let go of it.
                is_thin = found.sum() < 0.5 * cases.total
                nodes[child] = estimate(node, found if is_thin else expected[child], priors[child])
    return with_nodes(network, nodes), priors


def _improvements(judge: Judge, current: Candidate) -> Iterator[Candidate]:
    """The best network so far, after each round of completing the cases and searching them."""
    problem, cases = judge.problem, judge.cases
    for variable in _unattached(problem, cases):
        if not problem.must_stop():
            current = _attached(judge, current, variable)
            yield current
    thin, idle = thin_variables(cases), 0
    for number in range(_MOST_ROUNDS):
        if problem.must_stop():
            return
        before = current
        searched = replace(problem, seed=problem.seed + number)
        current = _searched(judge, current, searched, is_first=number == 0)
        yield current
        current = reviewed(judge, current, thin, searched.seed)
        yield current
        idle = idle + 1 if current.score - before.score < _SMALL_GAIN * cases.total else 0
        if idle == _IDLE_ROUNDS or (isnan(current.score) and number + 1 >= _BLIND_ROUNDS):
            break
    if wants_classifier(problem) and (fixed := around_target(problem, current.network, cases)):
        completed = _completed(judge, current, problem.seed)
        nodes = restructured(current.network, find_structure(fixed, completed))
        yield judge.changed(current, nodes, completed)
    if problem.local != "table" and not problem.must_stop():
        completed = _completed(judge, current, problem.seed)
        yield judge.candidate(*_grown(problem, completed, current.network.structure))


def _searched(judge: Judge, current: Candidate, problem: Problem, is_first: bool) -> Candidate:
    completed = _completed(judge, current, problem.seed)
    start = current.network.structure
    is_fresh = is_first and not hidden_flags(judge.cases).any()
    structure = find_structure(problem, completed, None if is_fresh else start)
    return judge.better(current, restructured(current.network, structure), completed)


def _completed(judge: Judge, current: Candidate, seed: int) -> Cases:
    copies = np.clip(_COMPLETED_CASES // max(judge.cases.total, 1.0), 1, _MOST_COPIES)
    return judge.cases.derive(complete, current.network, float(copies), seed)


def _first_candidate(judge: Judge) -> Candidate:
    """The expert's and the required arcs."""
    problem = judge.problem
    return _started(judge, nodes_for(problem, structure_of(problem.expected)))


def _started(judge: Judge, nodes: list[Estimable]) -> Candidate:
    problem, cases = judge.problem, judge.cases
    priors = leaf_priors(problem.prior, nodes)
    network = network_of(cases.schema, first_estimates(nodes, priors, cases))
    restarts = max(round(RESTARTS * problem.effort), 1)
    if winner := best_start(network, priors, cases, restarts, problem.deadline, problem.seed):
        judge.note(winner)
        network = winner.model
    return judge.candidate(network, priors)


def _unattached(problem: Problem, cases: Cases) -> list[int]:
    """The discrete hidden variables to which the expert gave no children."""
    has_children = arc_matrix(problem.prior.structure).any(1)
    return np.flatnonzero(hidden_flags(cases) & ~has_children & (cases.schema.sizes > 1)).tolist()


def _attached(judge: Judge, current: Candidate, hidden: int) -> Candidate:
    """With `hidden` as a parent of every column that it helps to explain."""
    problem, network = judge.problem, current.network
    structure = _with_common_cause(problem, network.structure, hidden, judge.cases)
    current = _started(judge, restructured(network, structure))
    pruning = replace(problem, forbidden=~arc_matrix(structure), search="greedy")
    return _searched(judge, current, pruning, is_first=False)


def _with_common_cause(
    problem: Problem, structure: Structure, cause: int, cases: Cases
) -> Structure:
    sizes = np.maximum(problem.schema.sizes, 1)
    arcs = arc_matrix(structure)
    ancestors = reachable(structure, [cause])
    for child in np.flatnonzero(problem.allowed[cause] & ~hidden_flags(cases)).tolist():
        parents = structure[child]
        has_room = len(parents) < problem.max_parents and child not in problem.prior.kept
        rows = prod(sizes[[*parents, cause]].tolist())
        if has_room and child not in ancestors and (not parents or rows <= _MOST_HIDDEN_ROWS):
            arcs[cause, child] = True
    return structure_of(arcs)


def _grown(
    problem: Problem, cases: Cases, start: Structure | None = None
) -> tuple[Network, list[LeafPrior]]:
    """Decision trees or graphs fitted to complete cases, and the priors of their leaves."""
    from beliefnet.learn.graphs.grow import grow_nodes

    grown = grow_nodes(problem, cases, start)
    nodes = [cast(Estimable, node) for node in grown.nodes]
    priors = [
        leaf_priors(problem.prior, [node])[0] if prior is None else prior
        for node, prior in zip(nodes, grown.priors, strict=True)
    ]
    return network_of(cases.schema, nodes, about_learned(problem, cases, Training())), priors
