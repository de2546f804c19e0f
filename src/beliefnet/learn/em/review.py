"""A second look at the arcs of columns with many blanks, on the cases that show them.

Completions follow the network that drew them. In such a column they drown the few real values,
so that a search on all completed cases keeps whatever arcs it has and finds no others.
"""

from dataclasses import replace

import numpy as np

from beliefnet.core.types import Structure
from beliefnet.learn.em.completion import complete
from beliefnet.learn.em.judge import Candidate, Judge
from beliefnet.learn.networks import restructured
from beliefnet.learn.problem import Problem, arc_matrix
from beliefnet.learn.search.structure import find_structure


def reviewed(judge: Judge, current: Candidate, seed: int) -> Candidate:
    """`current` with the changes to each thin variable's arcs that the observed data bear out."""
    for variable in np.flatnonzero(judge.is_thin).tolist():
        if judge.problem.must_stop():
            break
        network = current.network
        shown = judge.cases.derive(complete, network, 1, seed, variable)
        around = _around(judge.problem, network.structure, variable)
        structure = find_structure(around, shown, network.structure)
        current = judge.better(current, restructured(network, structure), shown)
    return current


def _around(problem: Problem, structure: Structure, variable: int) -> Problem:
    """The problem in which only the arcs into and out of `variable` may change."""
    arcs = arc_matrix(structure)
    frozen = np.ones_like(arcs)
    frozen[variable] = frozen[:, variable] = False
    most = problem.max_parents
    if problem.search == "tree":
        most = min(most, max(1, *map(len, structure)))
    return replace(
        problem,
        required=problem.required | (frozen & arcs),
        forbidden=problem.forbidden | (frozen & ~arcs),
        max_parents=most,
        search="greedy",
    )
