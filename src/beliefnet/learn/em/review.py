"""A second look at the arcs of columns with many blanks, on the cases that show them.

Completions follow the network that drew them. In such a column they drown the few real values,
so that a search on all completed cases keeps whatever arcs it has and finds no others.
"""

from dataclasses import replace
from math import log, prod

import numpy as np

from beliefnet.core.graph import children_of, reachable
from beliefnet.core.types import Structure
from beliefnet.learn.counting import count_families
from beliefnet.learn.em.completion import complete
from beliefnet.learn.em.judge import Candidate, Judge
from beliefnet.learn.networks import restructured
from beliefnet.learn.problem import Problem, arc_matrix
from beliefnet.learn.search.structure import find_structure
from beliefnet.learn.smoothing import dependence

_MOST_GROWTHS = 4
_COUNTED_ROWS = 20_000
_FEW_VARIABLES = 60  # with more, a new parent is sought only two arcs away
_LARGEST_TABLE = 20_000  # cells


def reviewed(judge: Judge, current: Candidate, seed: int) -> Candidate:
    """`current` with the changes to each thin variable's arcs that the observed data bear out."""
    if judge.is_thin.any() and judge.problem.search != "tree":
        for _ in range(_MOST_GROWTHS):
            before, current = current, _grown(judge, current, seed)
            if current is before:
                break
    for variable in np.flatnonzero(judge.is_thin).tolist():
        if judge.problem.must_stop():
            break
        network = current.network
        shown = judge.cases.derive(complete, network, 1, seed, variable)
        around = _around(judge.problem, network.structure, variable)
        structure = find_structure(around, shown, network.structure)
        current = judge.better(current, restructured(network, structure), shown)
    return current


def _grown(judge: Judge, current: Candidate, seed: int) -> Candidate:
    """With the new parents that wholly observed families suggest, or the strongest few of them.

    An effect that needs several thin columns at once shows nowhere else.
    """
    problem, network = judge.problem, current.network
    arcs = _suggested_arcs(judge, network.structure, seed)
    while arcs and not problem.must_stop():
        parents = [list(own) for own in network.structure]
        for parent, child in arcs:
            if child not in reachable(parents, [parent]):
                parents[child].append(parent)
        structure = tuple(tuple(sorted(own)) for own in parents)
        completed = judge.cases.derive(complete, network, 1, seed)
        best = judge.better(current, restructured(network, structure), completed)
        if best is not current:
            return best
        arcs = arcs[: len(arcs) // 3]
    return current


def _suggested_arcs(judge: Judge, structure: Structure, seed: int) -> list[tuple[int, int]]:
    """For each discrete child at most one, the strongest first."""
    problem, schema = judge.problem, judge.cases.schema
    rows, children = judge.cases.sample(_COUNTED_ROWS, seed), children_of(structure)
    neighbours = [{*own, *children[variable]} for variable, own in enumerate(structure)]
    gains = {}
    for child in schema.discrete.tolist():
        own = structure[child]
        if len(own) >= problem.max_parents or child in problem.prior.kept:
            continue
        near = set().union(*(neighbours[other] for other in neighbours[child]))
        cells, below = prod(schema.sizes[[*own, child]].tolist()), reachable(children, [child])
        candidates = [
            parent
            for parent in (range(len(schema)) if len(schema) <= _FEW_VARIABLES else sorted(near))
            if problem.allowed[parent, child] and parent not in own and parent not in below
            if cells * int(schema.sizes[parent]) <= _LARGEST_TABLE
            if judge.is_thin[[*own, parent, child]].sum() > 1
        ]
        tables = count_families(rows, schema, [(*own, parent, child) for parent in candidates])
        gain, parent = max(zip(map(dependence, tables), candidates, strict=True), default=(0, 0))
        if gain > log(len(schema)):
            gains[parent, child] = gain
    return sorted(gains, key=lambda arc: -gains[arc])


def _around(problem: Problem, structure: Structure, variable: int) -> Problem:
    """The problem in which only the arcs into and out of `variable` may change."""
    arcs = arc_matrix(structure)
    frozen = np.ones_like(arcs)
    frozen[variable] = frozen[:, variable] = False
    is_tree = problem.search == "tree"
    if is_tree:  # a variable that has its one free parent takes no other
        frozen[variable] = (frozen & arcs & ~problem.required).any(0)
    return replace(
        problem,
        required=problem.required | (frozen & arcs),
        forbidden=problem.forbidden | (frozen & ~arcs),
        search="tree" if is_tree else "greedy",
    )
