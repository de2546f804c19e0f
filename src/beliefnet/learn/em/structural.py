"""Arcs and numbers from cases: a search and a fit, or structural EM where values are missing."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import cast

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.progress import progress
from beliefnet.core.types import Flags, Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.classifier.arcs import around_target, wants_classifier
from beliefnet.learn.em.completion import complete, seen_together
from beliefnet.learn.em.hidden import hidden_flags
from beliefnet.learn.em.judge import Candidate, Judge
from beliefnet.learn.em.loop import TOLERANCE, Stopping
from beliefnet.learn.em.parameters import NetworkRun
from beliefnet.learn.em.review import reviewed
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
)
from beliefnet.learn.problem import Problem, arc_matrix, structure_of
from beliefnet.learn.search.structure import find_structure
from beliefnet.local.table import Table
from beliefnet.models.about import Training
from beliefnet.models.network import Network

_MOST_ROUNDS = 13
_SMALL_GAIN = 1e-3  # nats a case: the search ends with a round that gains less
_COMPLETED_CASES = 20_000  # smaller tables are completed several times over
_USUAL_BLANKS = 0.2  # of the cells
_MOST_COPIES = 12
_RARE_SHARE = 0.7  # of the cases that would show two columns if their blanks were independent
_FINAL_GAIN = 1e-4  # nats a parameter; its sampling error alone is worth half a nat
_MOST_HIDDEN_ROWS = 1_000  # in the table of a child that a hidden variable starts with


def learn_network(problem: Problem, cases: Cases) -> Network:
    if _needs_em(problem, cases):
        return _structural_em(problem, cases)
    if problem.local != "table":
        return _grown(problem, cases)[0]
    network = fit_structure(problem, find_structure(problem, cases), cases)
    if wants_classifier(problem) and (fixed := around_target(problem, network, cases)):
        return fit_structure(problem, _others_searched(fixed, cases, network), cases)
    return network


def learn_structure(problem: Problem, cases: Cases) -> Structure:
    """The arcs of `learn_network`, with no fit where finding them needs none."""
    if _needs_em(problem, cases) or problem.local != "table" or wants_classifier(problem):
        return learn_network(problem, cases).structure
    return find_structure(problem, cases)


def _needs_em(problem: Problem, cases: Cases) -> bool:
    """A noisy node hides its causes' effects, as blanks hide values."""
    return bool(cases.blank_weights.any() or problem.prior.kept)


def _structural_em(problem: Problem, cases: Cases) -> Network:
    judge = Judge(problem, cases)
    best = judge.started(nodes_for(problem, structure_of(problem.expected)))
    run = replace(best.run, converged=False)
    try:
        with progress("Learning from incomplete cases") as advance:
            for better in _improvements(judge, best):
                best, run = better, replace(better.run, converged=False)
                advance(1)
        if not problem.must_stop():
            run = _finished(judge, best)
    except KeyboardInterrupt:
        problem.stops.append("interrupted")
    about = about_learned(problem, cases, run.training(iterations=judge.iterations))
    return network_of(cases.schema, estimable(run.model), about)


def _improvements(judge: Judge, current: Candidate) -> Iterator[Candidate]:
    """The best network so far, after each round of completing the cases and searching them.

    Quick rounds, one descent and a review, alternate with full searches. The first makes the
    completions worth searching, and a later one tells whether they have settled.
    """
    problem, cases = judge.problem, judge.cases
    for variable in _unattached(problem, cases):
        if not problem.must_stop():
            current = _attached(judge, current, variable)
            yield current
    has_hidden = hidden_flags(cases).any()
    if not has_hidden and not any(problem.prior.structure):
        current = _bridged(judge, current)
        yield current
    for number in range(_MOST_ROUNDS):
        if problem.must_stop():
            return
        before, is_quick = current.score, number % 2 == 0
        effort = 0.0 if is_quick else problem.effort
        searched = replace(problem, seed=problem.seed + number, effort=effort)
        current = _searched(judge, current, searched, is_fresh=number == 0 and not has_hidden)
        yield current
        if is_quick:
            current = reviewed(judge, current, searched.seed)
            yield current
        if number and not current.score - before > _SMALL_GAIN * cases.total:
            break
    if problem.local != "table" and not problem.must_stop():
        completed = _completed(judge, current, problem.seed)
        yield judge.candidate(*_grown(problem, completed, current.network.structure))


def _bridged(judge: Judge, current: Candidate) -> Candidate:
    """A tree to draw the first completions from, if columns avoid each other as on two forms.

    Drawn with no arcs, each would follow the other columns in its own rows only. That looks like a
    link between them, which later completions would confirm.
    """
    problem, cases, thin = judge.problem, judge.cases, np.flatnonzero(judge.is_thin)
    if len(thin) < 2 or problem.must_stop():
        return current
    together = cases.sum(seen_together, cases.schema, thin)
    by_chance = np.outer(together.diagonal(), together.diagonal()) / cases.total
    if not (together < _RARE_SHARE * by_chance).any():
        return current
    return _searched(judge, current, replace(problem, search="tree"), is_fresh=True)


def _finished(judge: Judge, best: Candidate) -> NetworkRun:
    """The arcs around a target tuned, default priors smoothed, and EM run to convergence."""
    problem, cases = judge.problem, judge.cases
    nodes, priors = list(estimable(best.network)), list(best.priors)
    is_tunable = wants_classifier(problem) and not hidden_flags(cases).any()
    if is_tunable and (fixed := around_target(problem, best.network, cases)):
        structure = _others_searched(fixed, _completed(judge, best, problem.seed), best.network)
        nodes = restructured(best.network, structure)
        priors = leaf_priors(problem.prior, nodes)
    if problem.is_prior_default:
        tables = {child: node for child, node in enumerate(nodes) if isinstance(node, Table)}
        available = cases.sum(statistics, cases.schema, [*tables.values()])
        for (child, node), found in zip(tables.items(), available, strict=True):
            if isinstance(found, np.ndarray) and found.any():  # real values alone shape a prior
                priors[child] = smoothing_prior(node, found, priors[child])
                # Where many values are made up, EM is slow to let go of the earlier prior.
                if not node.has_numbers or judge.is_thin[child]:
                    nodes[child] = estimate(node, found, priors[child])
    start = network_of(cases.schema, first_estimates(nodes, priors, cases))
    gain = max(_FINAL_GAIN * min(start.parameter_count, cases.total), TOLERANCE * cases.total)
    return judge.refit(start, priors, Stopping(gain, deadline=problem.deadline))


def _others_searched(fixed: Problem, cases: Cases, network: Network) -> Structure:
    """The fixed arcs, with the best for the other variables, starting from those of `network`."""
    parents = [list(own) for own in structure_of(fixed.required)]
    for child, own in enumerate(network.structure):
        for parent in own:
            is_new = fixed.allowed[parent, child] and parent not in parents[child]
            if is_new and child not in reachable(parents, [parent]):
                parents[child].append(parent)
    start = tuple(tuple(sorted(own)) for own in parents)
    return find_structure(replace(fixed, effort=0.0), cases, start)


def _searched(judge: Judge, current: Candidate, problem: Problem, is_fresh: bool) -> Candidate:
    completed = _completed(judge, current, problem.seed)
    start = current.network.structure
    structure = find_structure(problem, completed, None if is_fresh else start)
    structure = _hidden_as_causes(problem, structure, hidden_flags(judge.cases))
    nodes = restructured(current.network, structure)
    if problem.search == "tree" and ((arc_matrix(start) & ~problem.required).sum(0) > 1).any():
        return judge.changed(current, nodes, completed)  # what is no tree cannot stay
    return judge.better(current, nodes, completed)


def _hidden_as_causes(problem: Problem, structure: Structure, is_hidden: Flags) -> Structure:
    """Arcs from a column into a hidden variable turned round, where that changes no dependence."""
    parents = [set(own) for own in structure]
    for hidden in np.flatnonzero(is_hidden).tolist():
        for column in sorted(parents[hidden], key=lambda parent: -len(parents[parent])):
            may_turn = problem.allowed[hidden, column] and not problem.expected[column, hidden]
            if may_turn and not is_hidden[column] and parents[column] == parents[hidden] - {column}:
                parents[hidden].remove(column)
                parents[column].add(hidden)
    return tuple(tuple(sorted(own)) for own in parents)


def _completed(judge: Judge, current: Candidate, seed: int) -> Cases:
    """The more of a table is made up, the more copies keep the noise of the draws out."""
    cases = judge.cases
    wanted = _COMPLETED_CASES * max(cases.blank_weights.mean() / cases.total / _USUAL_BLANKS, 1)
    copies = np.clip(round(wanted / cases.total), 1, _MOST_COPIES)
    return cases.derive(complete, current.network, float(copies), seed)


def _unattached(problem: Problem, cases: Cases) -> list[int]:
    """The discrete hidden variables to which the expert gave no children."""
    has_children = arc_matrix(problem.prior.structure).any(1)
    return np.flatnonzero(hidden_flags(cases) & ~has_children & (cases.schema.sizes > 1)).tolist()


def _attached(judge: Judge, current: Candidate, hidden: int) -> Candidate:
    """With `hidden` as a parent of every column that it helps to explain."""
    problem, network = judge.problem, current.network
    structure = _with_common_cause(problem, network.structure, hidden, judge.cases)
    current = judge.started(restructured(network, structure))
    pruning = replace(problem, forbidden=~arc_matrix(structure), search="greedy")
    return _searched(judge, current, pruning, is_fresh=False)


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
