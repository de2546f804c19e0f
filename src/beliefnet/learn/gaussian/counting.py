"""The moments that a search asks of a chunk of complete rows."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.types import Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels.moments import add_split_terms
from beliefnet.local.leaves import cell_of


class Request(NamedTuple):
    """The moments of some continuous variables in each cell of some discrete ones.

    With `extras`, the cells are split by each of those in turn, and the results laid end to end.
    """

    parents: Sequence[int]
    slots: Indexes
    extras: Indexes | None = None


def count_moments(rows: Rows, schema: Schema, requests: Sequence[Request]) -> list[Moments]:
    return parallel_map(lambda request: _count(rows, schema, request), requests)


def _count(rows: Rows, schema: Schema, request: Request) -> Moments:
    parents, slots, extras = list(request.parents), request.slots, request.extras
    sizes = schema.sizes[parents].tolist()
    cells, values = cell_of(sizes, rows.codes[schema.slots[parents]]), rows.numbers[slots]
    whole = Moments.of_rows(values, rows.weights, cells, prod(sizes))
    if extras is None:
        return whole
    centred = np.vstack([np.ones(len(rows)), values - whole.means.T[:, cells]])
    left, right = np.triu_indices(len(centred))
    terms = np.empty((len(rows), len(left)))
    np.multiply((centred * rows.weights)[left], centred[right], out=terms.T)
    states = schema.sizes[extras]
    counts = states * len(whole)
    splits = np.column_stack([schema.slots[extras], states, counts.cumsum() - counts])
    sums = np.zeros((counts.sum(), len(left)))
    add_split_terms(terms, cells, np.require(rows.codes, requirements=["C", "W"]), splits, sums)
    square = np.empty((len(sums), len(centred), len(centred)))
    square[:, left, right] = square[:, right, left] = sums
    unsplit = np.tile(np.arange(len(whole)), len(extras)).repeat(states.repeat(len(whole)))
    totals = square[:, 0, 0].copy()
    return Moments.from_sums(totals, square[:, 0, 1:], square[:, 1:, 1:], whole.means[unsplit])
