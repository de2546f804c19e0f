"""The search over all children's graphs, in rounds that each read the cases once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import progress
from beliefnet.core.types import Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.graphs.arcs import Arcs
from beliefnet.learn.graphs.draft import Leaf
from beliefnet.learn.graphs.features import check_tally
from beliefnet.learn.graphs.operators import MOST_LEAVES, Grower
from beliefnet.learn.graphs.scores import LinearScore
from beliefnet.learn.graphs.tally import Request, tally
from beliefnet.learn.problem import Problem

_MOST_MERGE_PHASES = 2
_CELLS_IN_A_PASS = 20_000_000
_ARC_SHARE = 0.5  # of the round's best gain; a lesser split that needs a new arc waits its turn


class Remainder(NamedTuple):
    """A new leaf whose tally is its parent's less its siblings', so its rows are not read."""

    leaf: Leaf
    parent_table: Floats
    siblings: list[Leaf]


def grow_graphs(problem: Problem, cases: Cases, growers: Sequence[Grower], arcs: Arcs) -> None:
    """Split until no split pays; for graphs, merge until no merge pays, and go round again."""
    with progress("Growing decision graphs") as advance:
        for _ in range(_MOST_MERGE_PHASES):
            remainders: list[Remainder] = []
            while True:
                _score_open_leaves(cases, growers, arcs, remainders)
                waiting = [
                    (leaf.split.gain, index, number)
                    for index, grower in enumerate(growers)
                    for number, leaf in grower.draft.leaves.items()
                    if leaf.split is not None
                ]
                if not waiting or problem.must_stop():
                    break
                remainders = _split_leaves(growers, arcs, waiting)
                advance(1)
            if problem.local != "graph" or problem.must_stop():
                return
            if not any([grower.merge_leaves() for grower in growers]):  # noqa: C419 (all must run)
                return


def _split_leaves(
    growers: Sequence[Grower], arcs: Arcs, waiting: list[tuple[float, int, int]]
) -> list[Remainder]:
    waiting.sort(key=lambda entry: -round(entry[0], 6))
    remainders = []
    for gain, index, number in waiting:
        grower = growers[index]
        leaf = grower.draft.leaves[number]
        assert leaf.split is not None and leaf.table is not None
        parent = int(grower.problem.schema.discrete[leaf.split.slot])
        if gain < _ARC_SHARE * waiting[0][0] and not arcs.present[parent, grower.child]:
            continue
        if len(grower.draft.leaves) >= MOST_LEAVES:
            leaf.split = leaf.table = None
        elif arcs.add(parent, grower.child):
            parts = [grower.draft.leaves[own] for own in grower.apply_split(number)]
            parts.sort(key=lambda part: float(grower.score.weights(part.sums)))
            parts[-1].table = np.zeros(0)  # not to be tallied
            remainders.append(Remainder(parts[-1], leaf.table, parts[:-1]))
        else:
            leaf.is_open = True
    return remainders


def _score_open_leaves(
    cases: Cases, growers: Sequence[Grower], arcs: Arcs, remainders: list[Remainder]
) -> None:
    """Tally in passes of bounded size, and keep only the tallies of leaves that will be split."""
    owed = {id(sibling): one for one in remainders for sibling in one.siblings}
    for batch in _batches(cases, growers):
        requests = [_request(grower, numbers) for grower, numbers in batch]
        for (grower, numbers), tables in zip(batch, _tallies(cases, requests), strict=True):
            costs = arcs.costs(grower.child)
            for number, table in zip(numbers, tables, strict=True):
                leaf = grower.draft.leaves[number]
                if id(leaf) in owed:
                    owed[id(leaf)].parent_table[...] -= table
                leaf.table = table.copy()
                _score(grower, leaf, costs)
    for one in remainders:
        one.leaf.table = one.parent_table
    for grower in growers:
        if leaves := [leaf for leaf in grower.draft.leaves.values() if leaf.is_open]:
            costs = arcs.costs(grower.child)
            for leaf in leaves:
                _score(grower, leaf, costs)


def _score(grower: Grower, leaf: Leaf, costs: Floats) -> None:
    assert leaf.table is not None
    leaf.sums, leaf.is_open = leaf.table[-1].copy(), False
    can_split = len(leaf.table) > 1 and grower.score.weights(leaf.sums) > 0
    leaf.split = grower.best_split(leaf, costs) if can_split else None
    if leaf.split is None:
        leaf.table = None


def _batches(cases: Cases, growers: Sequence[Grower]) -> Iterator[list[tuple[Grower, list[int]]]]:
    schema = cases.schema
    batch: list[tuple[Grower, list[int]]] = []
    cells = 0
    for grower in growers:
        leaves = grower.draft.leaves
        numbers = [n for n, leaf in leaves.items() if leaf.is_open and leaf.table is None]
        terms = schema[grower.child].size or (len(grower.regressors) + 2) ** 2
        check_tally(terms, int(schema.state_starts[-1]))
        each = terms * (int(schema.state_starts[-1]) + 1)
        step = max(_CELLS_IN_A_PASS // each, 1)
        for start in range(0, len(numbers), step):
            batch.append((grower, numbers[start : start + step]))
            cells += each * len(batch[-1][1])
            if cells >= _CELLS_IN_A_PASS:
                yield batch
                batch, cells = [], 0
    if batch:
        yield batch


def _request(grower: Grower, numbers: list[int]) -> Request:
    score = grower.score
    origin = score.overall.regions.means[0] if isinstance(score, LinearScore) else np.zeros(0)
    return Request(grower.child, grower.regressors, origin, grower.draft.branching, numbers)


def _tallies(cases: Cases, requests: list[Request]) -> list[Floats]:
    rows = cases.resident
    if rows is None:
        return cases.sum(tally, cases.schema, requests)
    tally(rows, cases.schema, [])  # lays the rows out before the threads need them
    return parallel_map(lambda request: tally(rows, cases.schema, [request])[0], requests)
