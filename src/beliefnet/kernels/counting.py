"""Weighted counts of families, and of each family with one parent more or fewer.

A family's cells run over `(*parents, child)`, the child fastest; an extra parent is the slowest
axis. The counts of its commonest state are what the other states leave, so only those are counted:
as population counts of bit sets where that is cheaper, else from lists of their rows.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Integers = NDArray[np.int64]
LANES = 8  # words in a vector; a bit set is a whole number of vectors
BLOCK = 192  # words of each bit set that are worked on together, to stay in the cache
MOST_MASKS = 1024


class Index(NamedTuple):
    """Rows arranged for counting. States are numbered through all variables, by position."""

    codes: NDArray[np.int16]
    slots: Integers
    sizes: Integers
    weights: Integers  # in fixed point, so that sums and differences are exact
    first_states: Integers  # by variable
    commonest: Integers  # by variable
    totals: Integers  # by state
    list_starts: Integers  # by state; the list of a commonest state is empty
    listed_rows: NDArray[np.int32]
    first_sets: Integers  # by variable, its first line of `bits`; -1 if it has none
    bits: Integers  # a row has a bit for each binary digit of its weight that is 1
    shifts: Integers  # by word, the digit that its bits stand for


class Scratch(NamedTuple):
    row_cells: NDArray[np.int32]
    masks: Integers  # 2 * MOST_MASKS x BLOCK
    mask_cells: Integers  # 2 * MOST_MASKS


@intrinsic  # type: ignore[untyped-decorator]
def _shared_weight(typing: Any, masks: Any, at: Any, bits: Any, to: Any, shifts: Any, span: Any):  # type: ignore[no-untyped-def]
    """The sum of popcount(masks[at + i] & bits[to + i]) << shifts[span[0] + i], for i < span[1].

    Arrays are indexed flat. The compiler's own vector loops do badly on spans this short.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, LANES)
        first, length = cgutils.unpack_tuple(builder, arguments[5])
        starts = {0: arguments[1], 2: arguments[3], 4: first}

        def call(name: str, result: Any, value: Any) -> Any:
            kind = ir.FunctionType(result, [vector])
            function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}i64")
            return builder.call(function, [value])

        def load(which: int, index: Any) -> Any:
            array = context.make_array(signature.args[which])(context, builder, arguments[which])
            address = builder.gep(array.data, [builder.add(starts[which], index)])
            return builder.load(builder.bitcast(address, vector.as_pointer()), typ=vector, align=8)

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, word(0), length, word(LANES)) as (index, _):
            ones = call("llvm.ctpop", vector, builder.and_(load(0, index), load(2, index)))
            builder.store(
                builder.add(builder.load(total), builder.shl(ones, load(4, index))), total
            )
        return call("llvm.vector.reduce.add", word, builder.load(total))

    return types.int64(masks, at, bits, to, shifts, span), generate


@kernel(borrows=True)
def count_tables(
    codes: NDArray[np.int16],
    weights: NDArray[np.float64],
    lines: Integers,
    sizes: Integers,
    ends: Integers,
    row_cells: NDArray[np.int32],
    counts: NDArray[np.float64],
) -> None:
    """Add to the tables, which lie end to end; table t has the axes ends[t - 1] to ends[t].

    A row with a blank on one of a table's axes is left out of that table.
    """
    axis = start = 0
    for end in ends:
        cells = 1
        for row in range(len(weights)):
            row_cells[row] = 0
        while axis < end:
            line, size = codes[lines[axis]], sizes[axis]
            for row in range(len(weights)):
                cell = row_cells[row]
                row_cells[row] = cell * size + line[row] if (cell | line[row]) >= 0 else -1
            cells *= size
            axis += 1
        for row in range(len(weights)):
            if row_cells[row] >= 0:
                counts[start + row_cells[row]] += weights[row]
        start += cells


@kernel(borrows=True)
def list_rows(index: Index, cursors: Integers) -> None:
    """Fill `commonest`, `totals`, `list_starts` and `listed_rows`; `cursors` holds zeros."""
    weights, totals, listed = index.weights, index.totals, index.listed_rows
    end = 0
    for variable in range(len(index.sizes)):
        first, size = index.first_states[variable], index.sizes[variable]
        if size == 0:
            continue
        line = index.codes[index.slots[variable]]
        for row in range(len(line)):
            state = np.uint64(first + line[row])
            cursors[state] += 1
            totals[state] += weights[row]
        commonest = first
        for other in range(first, first + size):
            if cursors[other] > cursors[commonest]:
                commonest = other
        index.commonest[variable] = commonest - first
        for other in range(first, first + size):
            length = 0 if other == commonest else cursors[other]
            cursors[other] = end
            end += length
            index.list_starts[other + 1] = end
        cursors[commonest] = end  # its rows overwrite one spare place, which saves a branch
        for row in range(len(line)):
            state = np.uint64(first + line[row])
            listed[np.uint64(cursors[state])] = row
            cursors[state] += first + line[row] != commonest


@kernel(inner=True, borrows=True)
def _split_masks(
    index: Index, family: Integers, first: int, length: int, scratch: Scratch
) -> tuple[int, int]:
    """The range of masks that holds the bit sets of the family's non-empty cells in one block."""
    masks, cells, bits = scratch.masks, scratch.mask_cells, index.bits
    low, high = 0, 1
    cells[0] = 0
    for word in range(length):
        masks[0, word] = -1
    for variable in family:
        size = index.sizes[variable]
        start = end = MOST_MASKS - low
        for mask in range(low, high):
            for state in range(size):
                line = bits[index.first_sets[variable] + state, first : first + length]
                source, target = masks[mask], masks[end]
                seen = 0
                for word in range(length):
                    both = source[word] & line[word]
                    target[word] = both
                    seen |= both
                cells[end] = cells[mask] * size + state
                end += seen != 0
        low, high = start, end
    return low, high


@kernel(inner=True, borrows=True)
def _count_by_bits(
    index: Index,
    family: Integers,
    extras: Integers,
    starts: Integers,
    own: Integers,
    scratch: Scratch,
    counts: Integers,
) -> int:
    """Count `own`, and the tables whose `extras` are not -1 in all but the cell returned."""
    masks, bits, shifts = scratch.masks, index.bits, index.shifts
    words, cells, skipped = len(shifts), len(own), -1
    for first in range(0, words, BLOCK):
        span = (first, min(BLOCK, words - first))
        low, high = _split_masks(index, family, first, span[1], scratch)
        for mask in range(low, high):
            at = mask * BLOCK
            own[scratch.mask_cells[mask]] += _shared_weight(masks, at, masks, at, shifts, span)
        if skipped < 0 and high > low:
            skipped = scratch.mask_cells[low]
        for table in range(len(extras)):
            extra = extras[table]
            for state in range(index.sizes[extra] if extra >= 0 else 0):
                if state != index.commonest[extra]:
                    to = (index.first_sets[extra] + state) * words + first
                    start = starts[table] + state * cells
                    for mask in range(low, high):
                        cell = scratch.mask_cells[mask]
                        if cell != skipped:
                            weight = _shared_weight(masks, mask * BLOCK, bits, to, shifts, span)
                            counts[np.uint64(start + cell)] += weight
    return max(skipped, 0)


@kernel(inner=True, borrows=True)
def _find_cells(index: Index, family: Integers, row_cells: NDArray[np.int32]) -> None:
    for row in range(len(index.weights)):
        row_cells[row] = 0
    for variable in family:
        line, size = index.codes[index.slots[variable]], np.int32(index.sizes[variable])
        for row in range(len(line)):
            row_cells[row] = row_cells[row] * size + line[row]


@kernel(inner=True, borrows=True)
def _finish_extra(
    index: Index,
    extra: int,
    skipped: int,
    own: Integers,
    row_cells: NDArray[np.int32],
    table: Integers,
) -> None:
    """Fill the `skipped` cell or, if that is -1, every cell; then the commonest state."""
    cells, commonest, weights = len(own), index.commonest[extra], index.weights
    rest = table[commonest * cells : (commonest + 1) * cells]
    for cell in range(cells):
        rest[cell] = own[cell]
    for code in range(index.sizes[extra]):
        if code == commonest:
            continue
        state = index.first_states[extra] + code
        line = table[code * cells : (code + 1) * cells]
        if skipped < 0:
            for row in index.listed_rows[index.list_starts[state] : index.list_starts[state + 1]]:
                line[np.uint32(row_cells[np.uint32(row)])] += weights[np.uint32(row)]
        counted = 0
        for cell in range(cells):
            counted += line[cell]
            rest[cell] -= line[cell]
        if skipped >= 0:
            line[skipped] = index.totals[state] - counted
            rest[skipped] -= line[skipped]


@kernel(borrows=True)
def count_neighbours(
    index: Index,
    members: Integers,
    owners: Integers,
    toggled: Integers,
    starts: Integers,
    own_counts: Integers,
    extras: Integers,
    scratch: Scratch,
    counts: Integers,
) -> None:
    """Fill table t, at `starts[t]` of the zeros in `counts`: family `owners[t]` with `toggled[t]`.

    Each line of `members` is `(*parents, child)` padded with -1. Toggling the child changes
    nothing. A family's tables are adjacent. `own_counts` and `extras` are scratch space.
    """
    sizes, vectors = index.sizes, len(index.shifts) // LANES
    low = 0
    while low < len(owners):
        high, width, cells, has_bits = low, 0, 1, True
        while high < len(owners) and owners[high] == owners[low]:
            high += 1
        for variable in members[owners[low]]:
            if variable >= 0:
                width += 1
                cells *= sizes[variable]
                has_bits &= index.first_sets[variable] >= 0
        family, own = members[owners[low], :width], own_counts[:cells]
        has_bits &= cells < MOST_MASKS
        for cell in range(cells):
            own[cell] = 0

        needs_cells = not has_bits
        for table in range(low, high):
            variable, is_extra = toggled[table], True
            for member in family:
                is_extra &= member != variable
            first = index.first_states[variable]
            listed = index.list_starts[first + sizes[variable]] - index.list_starts[first]
            is_cheap = cells * (sizes[variable] - 1) * (vectors + 8) <= 6 * listed + 64 * vectors
            by_bits = is_extra and has_bits and is_cheap and index.first_sets[variable] >= 0
            extras[table] = variable if by_bits else -1
            needs_cells |= is_extra and not by_bits
        if needs_cells:
            _find_cells(index, family, scratch.row_cells)
        skipped = -1
        if has_bits:
            skipped = _count_by_bits(
                index, family, extras[low:high], starts[low:high], own, scratch, counts
            )
        else:
            for row in range(len(index.weights)):
                own[np.uint32(scratch.row_cells[row])] += index.weights[row]

        for table in range(low, high):
            variable, out = toggled[table], counts[starts[table] : starts[table + 1]]
            inner, axis = 1, width - 1
            while axis >= 0 and family[axis] != variable:
                inner *= sizes[family[axis]]
                axis -= 1
            if axis < 0:
                gap = skipped if extras[table] >= 0 else -1
                _finish_extra(index, variable, gap, own, scratch.row_cells, out)
                continue
            summed, cell = 1 if axis == width - 1 else sizes[variable], 0
            for outer in range(0, len(out), inner):
                for _ in range(summed):
                    for place in range(outer, outer + inner):
                        out[place] += own[cell]
                        cell += 1
        low = high
