"""Structural EM for variables that no column holds."""

from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.types import Flags
from beliefnet.data.cases import Cases
from beliefnet.learn.dynamic.arcs import Problems, Slices, learn_slices
from beliefnet.learn.dynamic.em import SequenceEM, slices_of
from beliefnet.learn.dynamic.table import SequenceTable
from beliefnet.learn.em.hidden import RESTARTS
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.estimate import Estimable, LeafPrior, leaf_priors
from beliefnet.learn.networks import nodes_for
from beliefnet.learn.problem import Problem, structure_of

_MOST_ROUNDS = 8
_ROUND = Stopping(1e-4, 50)  # nats a step


class _Candidate(NamedTuple):
    slices: Slices
    score: float


def learn_with_hidden(problems: Problems, table: SequenceTable) -> Slices:
    """Drawn paths only propose arcs: they stay if the observed steps' BIC rises after a refit."""
    problem, rng = problems.later, np.random.default_rng(problems.later.seed)
    start = _first_slices(problems, table)
    em = SequenceEM(table.schema, table.steps, start.priors)
    restarts = max(round(RESTARTS * problem.effort), 1)
    if winner := em.best_start(
        start.nodes, table.never_seen, restarts, problem.deadline, problem.seed
    ):
        start = start._replace(nodes=winner.model)
        if winner.stopped_early:
            problem.stops.append("stopped")
    if problem.must_stop():
        return start
    best = _judged(problem, table, start)
    for _ in range(_MOST_ROUNDS):
        if problem.must_stop():
            break
        drawn = em.engine(best.slices.nodes).completion(table.steps, rng)
        proposal = _judged(problem, table, learn_slices(problems, table._replace(steps=drawn)))
        is_same = _arcs(proposal.slices) == _arcs(best.slices)
        if proposal.score <= best.score:
            break
        best = proposal
        if is_same:
            break
    return best.slices


def _arcs(slices: Slices) -> list[tuple[str, set[str]]]:
    return [(node.name, set(node.all_parents)) for node in slices.nodes]


def _judged(problem: Problem, table: SequenceTable, slices: Slices) -> _Candidate:
    stopping = replace(_ROUND.times(len(table.steps)), deadline=problem.deadline)
    run = SequenceEM(table.schema, table.steps, slices.priors).fit(slices.nodes, stopping)
    if run.stopped_early:
        problem.stops.append("stopped")
    first, later = slices_of(table.schema, run.model)
    only_first = sum(node.parameter_count for node in first if node not in later)
    penalty = only_first * log(len(table.steps.starts))
    penalty += sum(node.parameter_count for node in later) * log(len(table.steps))
    score = run.statistics.log_likelihood - penalty / 2 + slices.log_structure_prior
    return _Candidate(slices._replace(nodes=run.model), score)


def _first_slices(problems: Problems, table: SequenceTable) -> Slices:
    count, problem = len(table.schema), problems.later
    arcs = _with_hidden_chains(problem, np.isin(table.schema.names, table.never_seen))
    first, first_priors = _started(
        problems.first, arcs[:count, :count], table.singles(np.arange(len(table.steps)))
    )
    later, later_priors = _started(problem, arcs, table.pairs(table.later))
    untied = np.flatnonzero(arcs[count:, :count].any(axis=0)).tolist()
    return Slices(
        (*first, *(later[position] for position in untied)),
        [*first_priors, *(later_priors[position] for position in untied)],
        problem.log_structure_prior(structure_of(arcs)),
    )


def _started(
    problem: Problem, arcs: Flags, cases: Cases
) -> tuple[list[Estimable], list[LeafPrior]]:
    nodes = nodes_for(problem, structure_of(arcs))
    priors = leaf_priors(problem.prior, nodes)
    return first_estimates(nodes, priors, cases), priors


def _with_hidden_chains(problem: Problem, is_hidden: Flags) -> Flags:
    """The expected arcs; a hidden variable without children becomes a chain behind each column."""
    arcs, count = problem.expected.copy(), len(is_hidden)
    for hidden in np.flatnonzero(is_hidden).tolist():
        if arcs[hidden].any() or arcs[count + hidden].any():
            continue
        ancestors = reachable(structure_of(arcs), [hidden])
        links = [(hidden, c) for c in range(count) if not is_hidden[c] and c not in ancestors]
        for parent, child in [(count + hidden, hidden), *links]:
            has_room = (
                arcs[:, child].sum() < problem.max_parents and child not in problem.prior.kept
            )
            arcs[parent, child] |= problem.allowed[parent, child] and has_room
    return arcs
