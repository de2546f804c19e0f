"""One pass over the cases gives the statistics of every possible split of many leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels.tally import add_rows, fill_unlisted
from beliefnet.learn.graphs.features import Features
from beliefnet.local.branching import Branching

NOTHING = 1e-9  # of a leaf's weight: what subtraction leaves of no cases


class Request(NamedTuple):
    """Some leaves of one child's graph, whose tests read discrete variables by slot."""

    child: int
    regressors: tuple[int, ...]
    origin: Floats  # near the means of (*regressors, child), for a continuous child
    branching: Branching
    leaves: list[int]


def tally(rows: Rows, schema: Schema, requests: Sequence[Request]) -> list[Floats]:
    """For each request, leaves x cells x sums. A cell is a variable's state; the last is "any".

    The sums are the child's counts, or 1, z and z z' for z = (*regressors, child) - origin.
    """
    sparse = rows.layout(_SparseCells.of, schema)
    return [_tally(rows, schema, sparse, request) for request in requests]


class _SparseCells(NamedTuple):
    row_starts: Indexes
    cells: np.ndarray[tuple[int], np.dtype[np.int32]]  # of uncommon states
    commonest: Indexes  # the cell of each variable that no row lists

    @classmethod
    def of(cls, rows: Rows, schema: Schema) -> "_SparseCells":
        features, starts = Features.of_rows(rows, schema), schema.state_starts[schema.discrete]
        plain = np.flatnonzero(features.states >= 0)
        matrix = features.matrix[:, plain]
        cells = (starts[features.owners] + features.states)[plain].astype(np.int32)
        return cls(
            matrix.indptr.astype(np.int64), cells[matrix.indices], starts + features.commonest
        )


def _tally(rows: Rows, schema: Schema, sparse: _SparseCells, request: Request) -> Floats:
    count, size = len(request.leaves), schema[request.child].size
    places = np.full(request.branching.leaf_count, -1)
    places[request.leaves] = np.arange(count)
    groups = places[request.branching.leaf_of(rows.codes)]
    chosen = np.flatnonzero((groups >= 0) & (rows.weights > 0))
    groups, weights = groups[chosen], rows.weights[chosen]
    if size:
        firsts = rows.codes[schema.slots[request.child], chosen].astype(np.int64)
        values = weights[None]
    else:
        firsts = np.zeros(len(chosen), np.int64)
        lines = schema.slots[[*request.regressors, request.child]]
        z = rows.numbers[np.ix_(lines, chosen)] - request.origin[:, None]
        products = (z[:, None] * z).reshape(len(z) ** 2, len(chosen))
        values = np.ascontiguousarray(np.vstack([np.ones(len(chosen)), z, products]) * weights)
    sums = np.zeros((count, schema.state_starts[-1] + 1, size or len(values)))
    add_rows(sparse.row_starts, sparse.cells, chosen, groups, firsts, values, sums)
    bounds = schema.state_starts[schema.discrete], schema.state_starts[schema.discrete + 1]
    fill_unlisted(*bounds, sparse.commonest, sums)
    return sums
