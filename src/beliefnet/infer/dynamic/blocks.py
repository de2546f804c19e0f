"""A contraction as blocks of eight cells, each with the terms that are not zero in it."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Flags, Indexes
from beliefnet.kernels.time_code import CELL, LEFT_LANES, PIECES, RIGHT_LANES, SCATTERED
from beliefnet.kernels.vectors import WIDE, WIDTH

_JOINED = WIDE // WIDTH


class Axis(NamedTuple):
    size: int
    left_stride: int
    right_stride: int


class BlockSpan(NamedTuple):
    first: int
    end: int
    left_step: int
    right_step: int
    work: int  # in operations on eight lanes


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


class BlockLists:
    """Blocks hold no addresses, so contractions of one shape share theirs."""

    def __init__(self) -> None:
        self._blocks = [np.empty((0, RIGHT_LANES + WIDTH), dtype=np.uint32)]
        self._terms = [np.empty((0, 3), dtype=np.uint32)]
        self._block_count = self._term_count = 0
        self._known: dict[Hashable, BlockSpan] = {}

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate(self._blocks), np.concatenate(self._terms).T.astype(np.int32, "C")

    def span(
        self, kept: Sequence[Axis], summed: Sequence[Axis], terms: Flags | None, row: int | None
    ) -> BlockSpan:
        """`terms` marks the products that count, with the kept axes first.

        With a `row`, the result is a running sum: each `row` cells start a new block, and blocks
        without terms are left out.
        """
        key = (*kept, None, *summed, row, None if terms is None else np.packbits(terms).tobytes())
        if key not in self._known:
            self._known[key] = self._add(kept, summed, terms, row)
        return self._known[key]

    def _add(
        self, kept: Sequence[Axis], summed: Sequence[Axis], terms: Flags | None, row: int | None
    ) -> BlockSpan:
        size = prod(axis.size for axis in kept)
        length = row or size
        in_row = np.minimum(np.arange(padded(length)), length - 1)  # spare lanes repeat the last
        cells = (np.arange(0, size, length)[:, None] + in_row).reshape(-1, WIDTH)
        offsets = _offsets(summed)
        term_list = np.vstack([offsets, np.arange(offsets.shape[1])]).T
        starts, counts = np.arange(len(cells)) * WIDTH, np.full(len(cells), len(term_list))
        ends, counted = counts, None
        if terms is not None:
            counted = np.asarray(terms.reshape(size, -1)[cells].any(axis=1))
            if row:
                has_terms = np.flatnonzero(counted.any(axis=1))
                cells, starts, counted = cells[has_terms], starts[has_terms], counted[has_terms]
            term_list, counts = term_list[counted.nonzero()[1]], counted.sum(axis=1)
            ends = counts.cumsum()
        ends = ends + self._term_count
        left, right = _offsets(kept)[:, cells]
        steps = _lane_step(left, cells), _lane_step(right, cells)
        blocks = np.column_stack([starts, np.ones_like(starts), ends - counts, ends, left, right])
        if steps == (0, 1):
            blocks = _widened(blocks, counted)
        self._blocks.append(blocks.astype(np.uint32))
        self._terms.append(np.ascontiguousarray(term_list, dtype=np.uint32))
        self._term_count += len(term_list)
        self._block_count += len(blocks)
        work = int(counts.sum()) + len(cells)
        return BlockSpan(self._block_count - len(blocks), self._block_count, *steps, work)


def _widened(blocks: Indexes, counted: Flags | None) -> Indexes:
    """Join neighbours that have the same terms and left cell, and adjacent right cells."""
    if len(blocks) < 2:
        return blocks
    rises = np.diff(blocks[:, [CELL, LEFT_LANES, RIGHT_LANES]], axis=0)
    follows = (rises == (WIDTH, 0, WIDTH)).all(axis=1)
    if counted is not None:
        follows &= (counted[1:] == counted[:-1]).all(axis=1)
    starts = np.flatnonzero(np.append(True, ~follows))
    lengths = np.diff(starts, append=len(blocks))
    ranks = np.arange(len(blocks)) - np.repeat(starts, lengths)
    blocks[:, PIECES] = np.minimum(np.repeat(lengths, lengths) - ranks, _JOINED)
    return blocks[ranks % _JOINED == 0]


def _offsets(axes: Sequence[Axis]) -> Indexes:
    """Two x cells: where each combination of the axes is in the left and the right operand."""
    result = np.zeros((2, 1), dtype=np.int64)
    for size, *strides in axes:
        result = (result[:, :, None] + np.outer(strides, np.arange(size))[:, None]).reshape(2, -1)
    return result


def _lane_step(offsets: Indexes, cells: Indexes) -> int:
    rises = offsets - offsets[:, :1]
    if not rises.any():
        return 0
    return 1 if np.array_equal(rises, cells - cells[:, :1]) else SCATTERED
