"""Splitting each row's continuous nodes into pieces that are independent given discrete states.

Nodes are numbered with parents first. Piece `row` holds the nodes of that row which depend on no
blank discrete variable. Each later piece has a scope: the blank discrete parents of its nodes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int16]

ROW, FIRST_NODE, END_NODE, FIRST_SCOPE, END_SCOPE, HIDDEN_COUNT = range(6)
PIECE_FIELDS = 6
WORK_LINES = 6


class Arcs(NamedTuple):
    """The parents and children of the continuous nodes, each list laid end to end."""

    slots: Indexes  # each node's line in `Rows.numbers`
    regressor_starts: Indexes
    regressors: Indexes
    child_starts: Indexes
    children: Indexes
    parent_starts: Indexes
    parents: Indexes  # discrete, as lines of `Rows.codes`
    sizes: Indexes  # of all discrete variables


@kernel(borrows=True)
def find_pieces(
    arcs: Arcs,
    codes: Codes,
    numbers: Floats,
    all_wanted: Flags,
    wanted_only: bool,
    pieces: Indexes,
    cells: Floats,
    nodes: Indexes,
    scopes: Indexes,
    work: Indexes,
) -> int:
    """Fill `pieces`, the `cells` of their tables, and the lists they point to; return how many.

    A blank node is left out unless it leads to an observed or a `wanted` one. `wanted_only` also
    leaves out pieces with no wanted node. `all_wanted` has a line for each row, or one for all.
    """
    row_count = numbers.shape[1]
    roots, piece_of, marks = work[0], work[1], work[2]
    count, node_end, scope_end, first = row_count, 0, 0, row_count
    for row in range(row_count):
        previous, first = first, count
        wanted = all_wanted[row % len(all_wanted)]
        if row >= len(all_wanted) and _repeats_blanks(arcs, codes, numbers, row):
            for field in range(PIECE_FIELDS):
                pieces[row, field] = pieces[row - 1, field]
            for piece in range(previous, first):
                for field in range(PIECE_FIELDS):
                    pieces[count, field] = pieces[piece, field]
                count += 1
        else:
            _join_nodes(arcs, numbers, row, wanted, roots)
            count = _number_pieces(arcs, codes, numbers, row, wanted, wanted_only, first, work)
            node_end = _list_nodes(
                arcs, numbers, row, first, count, piece_of, pieces, nodes, node_end
            )
        pieces[row, ROW], cells[row] = row, 1.0
        pieces[row, FIRST_SCOPE] = pieces[row, END_SCOPE] = 0
        for piece in range(first, count):
            pieces[piece, ROW], pieces[piece, FIRST_SCOPE], cells[piece] = row, scope_end, 1.0
            for at in range(pieces[piece, FIRST_NODE], pieces[piece, END_NODE]):
                for arc in range(arcs.parent_starts[nodes[at]], arcs.parent_starts[nodes[at] + 1]):
                    parent = arcs.parents[arc]
                    if codes[parent, row] < 0 and marks[parent] != piece:
                        marks[parent], scopes[scope_end] = piece, parent
                        cells[piece] *= arcs.sizes[parent]
                        scope_end += 1
            pieces[piece, END_SCOPE] = scope_end
    return count


@kernel(borrows=True, inner=True)
def _repeats_blanks(arcs: Arcs, codes: Codes, numbers: Floats, row: int) -> bool:
    for slot in range(len(numbers)):
        if np.isnan(numbers[slot, row]) != np.isnan(numbers[slot, row - 1]):
            return False
    for parent in arcs.parents:  # noqa: SIM110 (kernels have no generators)
        if (codes[parent, row] < 0) != (codes[parent, row - 1] < 0):
            return False
    return True


@kernel(borrows=True, inner=True)
def _join_nodes(arcs: Arcs, numbers: Floats, row: int, wanted: Flags, roots: Indexes) -> None:
    """Give nodes that share a blank value the same root, and -1 to nodes that are left out."""
    for node in range(len(wanted)):
        roots[node] = node if wanted[node] or not np.isnan(numbers[arcs.slots[node], row]) else -1
    for node in range(len(wanted) - 1, -1, -1):
        if roots[node] < 0:
            continue
        for arc in range(arcs.regressor_starts[node], arcs.regressor_starts[node + 1]):
            one, other = node, arcs.regressors[arc]
            if not np.isnan(numbers[arcs.slots[other], row]):
                continue
            if roots[other] < 0:
                roots[other] = other
            while roots[one] != roots[other]:  # Rem's union: links always point to later nodes
                if roots[one] > roots[other]:
                    one, other = other, one
                above, roots[one] = roots[one], roots[other]
                one = above
    for node in range(len(wanted) - 1, -1, -1):
        if roots[node] >= 0:
            roots[node] = roots[roots[node]]


@kernel(borrows=True, inner=True)
def _number_pieces(
    arcs: Arcs,
    codes: Codes,
    numbers: Floats,
    row: int,
    wanted: Flags,
    wanted_only: bool,
    first: int,
    work: Indexes,
) -> int:
    """Give each node its piece. Pieces whose scope is one and the same variable become one."""
    roots, piece_of, lone_parents, kept, piece_of_parent = (
        work[0],
        work[1],
        work[3],
        work[4],
        work[5],
    )
    none, several = -1, -2
    for node in range(len(wanted)):
        lone_parents[node], kept[node] = none, not wanted_only
    for node in range(len(wanted)):
        root = roots[node]
        if root < 0:
            continue
        if wanted[node] and np.isnan(numbers[arcs.slots[node], row]):
            kept[root] = True
        for arc in range(arcs.parent_starts[node], arcs.parent_starts[node + 1]):
            parent = arcs.parents[arc]
            if codes[parent, row] < 0 and lone_parents[root] != parent:
                lone_parents[root] = parent if lone_parents[root] == none else several
    count = first
    for node in range(len(wanted) - 1, -1, -1):
        root, parent = roots[node], lone_parents[node]
        if root < 0 or not kept[root]:
            piece_of[node] = -1
        elif root != node:
            piece_of[node] = piece_of[root]
        elif parent == none:
            piece_of[node] = row
        elif parent != several and piece_of_parent[parent] >= first:
            piece_of[node] = piece_of_parent[parent]
        else:
            piece_of[node] = count
            if parent != several:
                piece_of_parent[parent] = count
            count += 1
    return count


@kernel(borrows=True, inner=True)
def _list_nodes(
    arcs: Arcs,
    numbers: Floats,
    row: int,
    first: int,
    count: int,
    piece_of: Indexes,
    pieces: Indexes,
    nodes: Indexes,
    end: int,
) -> int:
    """A counting sort of the row's nodes by piece."""
    for at in range(first - 1, count):
        piece = row if at < first else at
        pieces[piece, END_NODE] = pieces[piece, HIDDEN_COUNT] = 0
    for node in range(len(arcs.slots)):
        if piece_of[node] >= 0:
            pieces[piece_of[node], END_NODE] += 1
            pieces[piece_of[node], HIDDEN_COUNT] += np.isnan(numbers[arcs.slots[node], row])
    for at in range(first - 1, count):
        piece = row if at < first else at
        size = pieces[piece, END_NODE]
        pieces[piece, FIRST_NODE] = pieces[piece, END_NODE] = end
        end += size
    for node in range(len(arcs.slots)):
        if piece_of[node] >= 0:
            nodes[pieces[piece_of[node], END_NODE]] = node
            pieces[piece_of[node], END_NODE] += 1
    return end
