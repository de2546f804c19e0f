"""Weighted counts of discrete families."""

from collections.abc import Sequence
from math import ceil, log2, prod
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.kernels import counting
from beliefnet.kernels.table_counts import count_tables

_ROWS_IN_CACHE = 2048
_COUNTS_WORTH_A_THREAD = 200_000
_MOST_STATES_WITH_BITS = 32
_MOST_BITS_PER_ROW = 4
_PACKED_AT_ONCE = 1 << 21  # codes


def count_families(rows: Rows, schema: Schema, families: Sequence[Sequence[int]]) -> list[Floats]:
    """A table for each family, with its axes. A row counts where it has no blank in the family."""
    sizes, slots = schema.sizes.tolist(), schema.slots.tolist()
    axes: list[int] = []
    tables, shapes, end = [], [], 0
    for family in families:
        shapes.append(shape := [sizes[member] for member in family])
        if (cells := prod(shape)) > MAX_TABLE_CELLS:
            check_limit(
                cells, MAX_TABLE_CELLS, f"Cells in the table of {schema.names[family[-1]]!r}"
            )
        tables.append((len(axes) // 2, len(axes) // 2 + len(family), end, end + cells))
        for member in family:
            axes += slots[member], sizes[member]
        end += cells
    counts, by_axis = np.zeros(end), np.array(axes, np.int64).reshape(-1, 2)
    by_table = np.array(tables, np.int64).reshape(-1, 4)

    def count(span: slice) -> None:
        block = np.empty(_ROWS_IN_CACHE, np.int32)
        count_tables(rows.codes, rows.weights, by_axis, by_table[span], block, counts)

    parallel_map(count, spans(len(tables), 1 + _COUNTS_WORTH_A_THREAD // (len(rows) + 1)))
    return [counts[t[2] : t[3]].reshape(shape) for t, shape in zip(tables, shapes, strict=True)]


class Tables(NamedTuple):
    """Table t is that of the family `owners[t]` with the parent `toggled[t]` added or removed.

    An added parent is the first axis. Toggling the child gives the family's own table.
    """

    members: Indexes  # a line for each family: (*parents, child), padded with -1
    owners: Indexes  # ascending
    toggled: Indexes
    starts: Indexes  # of the tables, which lie end to end, and the end of the last
    largest_family: int  # in cells

    def axes(self) -> list[tuple[int, ...]]:
        """The `(*parents, child)` of each table."""
        families = [tuple(v for v in line if v >= 0) for line in self.members.tolist()]
        axes = []
        for owner, toggled in zip(self.owners.tolist(), self.toggled.tolist(), strict=True):
            family = families[owner]
            if toggled not in family:
                family = (toggled, *family)
            elif toggled != family[-1]:
                family = tuple(member for member in family if member != toggled)
            axes.append(family)
        return axes


class NeighbourCounter:
    """Rows without blanks, indexed so that a family is counted with many extra parents at once.

    Counts are whole multiples of `count_unit(total)`, so chunks add up exactly to their table.
    """

    def __init__(self, rows: Rows, schema: Schema, total: float) -> None:
        assert rows.codes.min(initial=0) >= 0, "a search needs cases without blanks"
        weights = np.rint(rows.weights / count_unit(total)).astype(np.int64)
        self._scratches: dict[int, counting.Scratch] = {}  # by thread
        states = int(schema.sizes.sum())
        self._index = counting.Index(
            rows.codes,
            schema.slots,
            schema.sizes,
            weights,
            np.cumsum(schema.sizes) - schema.sizes,
            np.zeros(len(schema), dtype=np.int64),
            np.zeros(states, dtype=np.int64),
            np.zeros(states + 1, dtype=np.int64),
            np.empty(rows.codes.size + 1, dtype=np.int32),  # most of it is never touched
            *_bit_sets(rows, schema, weights),
        )
        counting.list_rows(self._index, np.zeros(states, dtype=np.int64))
        listed = self._index.listed_rows[: self._index.list_starts[-1]]
        self._index = self._index._replace(listed_rows=listed)
        self.nbytes = sum(array.nbytes for array in self._index)

    def count(self, tables: Tables, skips_empty: bool = False) -> counting.Counts:
        """With `skips_empty`, tables may leave out empty cells, and so be shorter than planned."""
        cells, largest = tables.starts[-1], tables.largest_family
        counts = counting.Counts(
            np.empty(cells, dtype=np.int64),
            np.empty(cells, dtype=np.bool_),
            np.empty_like(tables.starts),
        )
        scratch = self._scratches.get(get_ident())
        if (
            scratch is None
            or len(scratch.own) < largest
            or len(scratch.extras) < len(counts.starts)
        ):
            scratch = self._scratches[get_ident()] = self._scratch(
                largest + 4096, len(counts.starts) + 4096
            )
        counting.count_neighbours(self._index, *tables[:3], skips_empty, scratch, counts)
        return counts

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_scratches": {}}

    def _scratch(self, cells: int, tables: int) -> counting.Scratch:
        own, places, line = np.empty((3, cells), dtype=np.int64)
        return counting.Scratch(
            own,
            places,
            line,
            np.empty(cells, dtype=np.bool_),
            np.empty(len(self._index.weights), dtype=np.int32),
            _aligned(2 * counting.MOST_MASKS + 3, counting.BLOCK),
            np.empty(2, dtype=np.int64),
            np.full(counting.BLOCK, -1),
            np.empty(2 * counting.MOST_MASKS, dtype=np.int64),
            np.empty(tables, dtype=np.int64),
        )


def count_unit(total: float) -> float:
    """The finest power of two in which weights that sum to `total` fit 64 bits."""
    return 2.0 ** (ceil(log2(max(total, 1e-280))) - 61)


def _aligned(lines: int, words: int) -> Indexes:
    """An empty array that starts on a cache line: a vector across two lines costs two loads."""
    room = np.empty(lines * words + counting.LANES, dtype=np.int64)
    start = -room.ctypes.data // 8 % counting.LANES
    return room[start : start + lines * words].reshape(lines, words)


def _bit_sets(rows: Rows, schema: Schema, weights: Indexes) -> tuple[Indexes, Indexes, Indexes]:
    """`first_sets`, `bits` and `shifts` of an index; no bits if the weights have many digits."""
    used = int(np.bitwise_or.reduce(weights))
    if np.bitwise_count(weights).sum() > _MOST_BITS_PER_ROW * len(rows):
        used = 0
    digits = [digit for digit in range(used.bit_length()) if used >> digit & 1]
    planes = [np.flatnonzero(weights >> digit & 1) for digit in digits]
    words = [-(-len(plane) // 64) for plane in planes]
    (shifts,) = _aligned(1, -(-sum(words) // counting.LANES) * counting.LANES)
    shifts[:] = 0
    sizes = schema.sizes * ((schema.sizes <= _MOST_STATES_WITH_BITS) & bool(planes))
    first_sets = np.where(sizes > 0, np.cumsum(sizes) - sizes, -1)
    bits = _aligned(sizes.sum(), len(shifts))
    packed, variables = bits.view(np.uint8), np.flatnonzero(sizes)
    # With the largest variables first, those that have a state are a prefix.
    variables = variables[np.argsort(-sizes[variables], kind="stable")]
    bit_rows = np.full(64 * len(shifts), -1)
    start = 0
    for digit, plane, length in zip(digits, planes, words, strict=True):
        bit_rows[64 * start : 64 * start + len(plane)] = plane
        shifts[start : start + length] = digit
        start += length
    padding = np.flatnonzero(bit_rows < 0)
    for span in spans(len(variables), max(_PACKED_AT_ONCE // max(len(bit_rows), 1), 1)):
        some = variables[span]
        codes = rows.codes[schema.slots[some]].take(bit_rows, axis=1, mode="clip")
        codes[:, padding] = -1
        for state in range(sizes[some[0]]):
            lines = first_sets[some[sizes[some] > state]] + state
            packed[lines] = np.packbits(codes[: len(lines)] == state, axis=1)
    return first_sets, bits, shifts
