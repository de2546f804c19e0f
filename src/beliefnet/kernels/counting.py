"""Weighted counts of families, and of each family with one parent more or fewer.

A family's cells run over `(*parents, child)`, the child fastest; an extra parent is the slowest
axis. The counts of its commonest state are what the other states leave, so only those are counted:
as population counts of bit sets where that is cheaper, else from lists of their rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.intrinsics import LANES as LANES
from beliefnet.kernels.intrinsics import intersect, weigh

Integers = NDArray[np.int64]
BLOCK = 256  # words of each bit set that are worked on together, to stay in the cache
MOST_MASKS = 512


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
    own: Integers  # the family's counts, by cell
    places: Integers  # by cell, its place in a line of a table
    line: Integers  # the family's counts, by place
    line_ends: NDArray[np.bool_]  # by place: whether it ends a row
    row_cells: NDArray[np.int32]
    masks: Integers  # room for 2 * MOST_MASKS + 3 blocks: the last are read, and not used
    held: Integers  # the range of `masks` that was split last
    ones: Integers  # a block with every bit set
    mask_cells: Integers  # 2 * MOST_MASKS
    extras: Integers  # by table: the added parent, if it is counted by bits; -2 by lists; else -1


class Counts(NamedTuple):
    """Tables end to end. A row holds the child's states for one state of the parents."""

    cells: Integers
    row_ends: NDArray[np.bool_]  # by cell: whether it is the last of its row
    starts: Integers  # by table, and the end of the last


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
    index: Index, family: Integers, first: int, length: int, most: int, scratch: Scratch
) -> tuple[int, int]:
    """The range of masks that holds the bit sets of the family's non-empty cells in one block.

    It ends at -1 if there are more than `most`.
    """
    masks, cells, bits, words = scratch.masks, scratch.mask_cells, index.bits, len(index.shifts)
    low, high = 0, 1
    cells[0] = 0
    intersect(scratch.ones, 0, scratch.ones, 0, masks, 0, length)
    for variable in family:
        size, line = index.sizes[variable], index.first_sets[variable] * words + first
        start = end = MOST_MASKS - low
        for mask in range(low, high):
            if end - start + size > most:
                return 0, -1
            for state in range(size):
                cells[np.uint64(end)] = cells[np.uint64(mask)] * size + state
                to = line + state * words
                end += intersect(masks, mask * length, bits, to, masks, end * length, length)
        low, high = start, end
    return low, high


@kernel(inner=True, borrows=True)
def _count_by_bits(
    index: Index,
    family: Integers,
    extras: Integers,
    starts: Integers,
    places: int | np.int64,
    most: int,
    scratch: Scratch,
    cells: Integers,
) -> bool:
    """Count the tables whose `extras` name a variable; the first place of a line may be left out.

    With no `places` yet, count the family itself. False if that takes more than `most` masks.
    """
    masks, bits, shifts, words = scratch.masks, index.bits, index.shifts, len(index.shifts)
    mask_cells, held = scratch.mask_cells, scratch.held
    for first in range(0, words, BLOCK):
        length = min(BLOCK, words - first)
        if not places or words > BLOCK:
            held[0], held[1] = _split_masks(index, family, first, length, most, scratch)
        low, high = held[0], held[1]
        if high < 0:
            return False
        for mask in range(low, high):
            if places:
                mask_cells[mask] = scratch.places[mask_cells[mask]]
            elif (mask - low) % 4 == 0:
                weights = weigh(masks, mask * length, scratch.ones, 0, shifts, first, length)
                for step in range(4):
                    if mask + step < high:
                        scratch.own[mask_cells[mask + step]] += weights[step]
        if not places:
            continue
        low += mask_cells[low] == 0
        group = 4 + 2048 // length // 4 * 4  # masks that stay in the nearest cache together
        for lowest in range(low, high, group):
            for table in range(len(extras)):
                extra = extras[table]
                for state in range(index.sizes[extra] if extra >= 0 else 0):
                    if state == index.commonest[extra]:
                        continue
                    to = (index.first_sets[extra] + state) * words + first
                    line = starts[table] + state * places
                    for mask in range(lowest, min(lowest + group, high), 4):
                        weights = weigh(masks, mask * length, bits, to, shifts, first, length)
                        for step in range(4):
                            if mask + step < high:
                                place = line + mask_cells[np.uint64(mask + step)]
                                cells[np.uint64(place)] += weights[step]
    return True


@kernel(inner=True, borrows=True)
def _find_cells(index: Index, family: Integers, row_cells: NDArray[np.int32]) -> None:
    for row in range(len(index.weights)):
        row_cells[row] = 0
    for variable in family:
        line, size = index.codes[index.slots[variable]], np.int32(index.sizes[variable])
        for row in range(len(line)):
            row_cells[row] = row_cells[row] * size + line[row]


@kernel(inner=True, borrows=True)
def _arrange_line(scratch: Scratch, cells: np.int64, states: int, skips_empty: bool) -> int:
    """Give the family's cells their places, and return the number of those."""
    count = 0
    for row in range(0, cells, states):
        for cell in range(row, row + states):
            scratch.places[cell] = 0  # where rows without weight go
            if scratch.own[cell] or not skips_empty or (count == 0 and cell == cells - 1):
                scratch.places[cell], scratch.line[count] = count, scratch.own[cell]
                scratch.line_ends[count] = False
                count += 1
        if count:
            scratch.line_ends[count - 1] = True
    return count


@kernel(inner=True, borrows=True)
def _finish_extra(
    index: Index, extra: int, by_bits: bool, scratch: Scratch, table: Integers
) -> None:
    """Fill each line's first place after bits, else every place; then the commonest state."""
    commonest, weights, row_cells = index.commonest[extra], index.weights, scratch.row_cells
    places = len(table) // index.sizes[extra]
    rest = table[commonest * places : (commonest + 1) * places]
    for place in range(places):
        rest[place] = scratch.line[place]
    for code in range(index.sizes[extra]):
        if code == commonest:
            continue
        state = index.first_states[extra] + code
        line = table[code * places : (code + 1) * places]
        if not by_bits:
            for row in index.listed_rows[index.list_starts[state] : index.list_starts[state + 1]]:
                line[np.uint32(row_cells[np.uint32(row)])] += weights[np.uint32(row)]
        missing = index.totals[state]
        for place in range(places):
            missing -= line[place]
            rest[place] -= line[place]
        line[0] += missing
        rest[0] -= missing


@kernel(borrows=True)
def count_neighbours(
    index: Index,
    members: Integers,
    owners: Integers,
    toggled: Integers,
    skips_empty: bool,
    scratch: Scratch,
    counts: Counts,
) -> None:
    """Table t is that of the family `owners[t]` with the parent `toggled[t]` added or removed.

    Each line of `members` is `(*parents, child)` padded with -1. Toggling the child changes
    nothing. A family's tables are adjacent. One with an added parent has a line for each of its
    states; with `skips_empty`, the lines leave out the cells in which the family has no cases.
    """
    sizes, vectors, starts = index.sizes, len(index.shifts) // LANES, counts.starts
    own, extras, row_cells = scratch.own, scratch.extras, scratch.row_cells
    # With more masks than this, a pass over the rows is cheaper.
    most = min(len(index.weights) // (2 * vectors + 12) + 8, MOST_MASKS)
    low = starts[0] = 0
    while low < len(owners):
        high, width, cells, has_bits = low, 0, np.int64(1), True
        while high < len(owners) and owners[high] == owners[low]:
            high += 1
        for variable in members[owners[low]]:
            if variable >= 0:
                width += 1
                cells *= sizes[variable]
                has_bits &= index.first_sets[variable] >= 0
        family = members[owners[low], :width]
        states, has_bits = sizes[family[-1]], has_bits and bool(cells <= 4 * most)
        for cell in range(cells):
            own[cell] = 0
        has_bits = has_bits and _count_by_bits(
            index, family, extras, starts, np.int64(0), most, scratch, counts.cells
        )
        if not has_bits:
            for cell in range(cells):
                own[cell] = 0
            _find_cells(index, family, row_cells)
            for row in range(len(index.weights)):
                own[np.uint32(row_cells[row])] += index.weights[row]
        places = _arrange_line(scratch, cells, states, skips_empty)

        uses_lists = False
        for table in range(low, high):
            variable, inner, axis = toggled[table], 1, width - 1
            while axis >= 0 and family[axis] != variable:
                inner *= sizes[family[axis]]
                axis -= 1
            size = 1 if axis == width - 1 else sizes[variable]
            end = starts[table + 1] = starts[table] + (places * size if axis < 0 else cells // size)
            out, row_ends = counts.cells[starts[table] : end], counts.row_ends[starts[table] : end]
            for cell in range(len(out)):
                out[cell], row_ends[cell] = 0, False
            extras[table] = -1
            if axis >= 0:
                cell = 0
                for outer in range(0, len(out), inner):
                    for _ in range(size):
                        for place in range(outer, outer + inner):
                            out[place] += own[cell]
                            cell += 1
                for last in range(states - 1, len(out), states):
                    row_ends[last] = True
                continue
            for line in range(0, len(out), places):
                for place in range(places):
                    row_ends[np.uint64(line + place)] = scratch.line_ends[place]
            first = index.first_states[variable]
            listed = index.list_starts[first + size] - index.list_starts[first]
            is_cheap = places * (size - 1) * (vectors + 8) <= 6 * listed + 128 * vectors
            by_bits = has_bits and is_cheap and index.first_sets[variable] >= 0
            extras[table] = variable if by_bits else -2
            uses_lists |= not by_bits
        if has_bits:
            added, firsts = extras[low:high], starts[low:high]
            _count_by_bits(index, family, added, firsts, places, most, scratch, counts.cells)
        if uses_lists:
            if has_bits:
                _find_cells(index, family, row_cells)
            for row in range(len(index.weights) if places < cells else 0):
                row_cells[row] = scratch.places[np.uint32(row_cells[row])]
        for table in range(low, high):
            if extras[table] != -1:
                out = counts.cells[starts[table] : starts[table + 1]]
                _finish_extra(index, toggled[table], extras[table] >= 0, scratch, out)
        low = high
