"""The moments that a search asks of a chunk of complete rows."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels.intrinsics import LANES
from beliefnet.kernels.moments import ROWS_AT_ONCE, Scratch, count_splits


class Splits(NamedTuple):
    """Families with one parent more or none, as `count_splits` takes them."""

    bases: Indexes
    extras: Indexes
    starts: Indexes
    width: int  # the most continuous variables in one


def whole_moments(rows: Rows) -> Moments:
    return Moments.of_rows(rows.numbers, rows.weights)


def split_moments(rows: Rows, schema: Schema, units: Floats, splits: Splits) -> Moments:
    """Of each leaf. Where a family has fewer values than the widest, the first are zeros."""
    leaves, width = int(splits.starts[-1]), splits.width
    stride = (width + 1) * (width + 2) // 2 + LANES
    scratch = Scratch(
        np.empty(len(rows), np.uint32),
        np.empty(leaves, np.int64),
        np.empty(width, np.int64),
        np.empty((width, ROWS_AT_ONCE)),
        _aligned(np.zeros(ROWS_AT_ONCE * stride + LANES)),
        _aligned(np.empty(2 * leaves * stride + LANES)),
    )
    found = Moments.zeros(leaves, width)
    count_splits(
        rows.codes,
        rows.numbers,
        rows.weights,
        schema.slots,
        schema.sizes,
        units,
        splits.bases,
        splits.extras,
        splits.starts,
        scratch,
        found.weights,
        found.means,
        found.scatters,
    )
    return found


def _aligned(room: Floats) -> Floats:
    return room[-room.ctypes.data // 8 % LANES :]
