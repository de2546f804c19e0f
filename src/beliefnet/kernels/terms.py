"""Which tables a batch of families needs counted, given the terms that are known.

A discrete family's score is a term of its set of variables less a term of its set of parents. Many
families share each set, whichever member is the child, so a term is worked out once and found by a
key.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.family_cache import find_slot

Integers = NDArray[np.int64]
MEMBER, WHOLE, PARENTS = range(3)  # the lines of `Directory.words`


class Directory(NamedTuple):
    """A key is the exclusive or of the members' words and one for the child's kind of prior."""

    words: Integers  # 3 x variables
    keys: Integers  # by term; term 0 is a spare
    slots: NDArray[np.int32]  # open addressing, a power of two; -1 where free
    size: Integers  # the number of terms, as its one entry


@kernel(borrows=True)
def plan_tables(
    directory: Directory,
    sizes: Integers,
    children: Integers,
    parents: Integers,
    wanted: NDArray[np.bool_],
    most_cells: float,
    most_added_cells: float,
    members: Integers,
    tables: Integers,
    entries: Integers,
) -> tuple[int, int, int]:
    """Returns the numbers of tables and of entries, and the cells of the largest family.

    A line of `members` becomes `(*parents, child)`, padded with -1. The lines of `tables` get the
    family, the toggled variable, the first cell, the child, and the two terms, or 0 for a known
    one. Those of `entries` get the flat position in `wanted`, the two terms, and the parameters;
    an entry whose table would be too large is left out.
    """
    words, keys, slots, count = directory
    known, table, entry, largest = count[0], 0, 0, 0
    tables[2, 0] = fetched = 0
    for family in range(len(children)):
        child, width, key = children[family], 0, 0
        family_cells = float(sizes[child])
        for place in range(members.shape[1]):
            members[family, place] = -1
        for parent in parents[family]:
            if parent >= 0:
                members[family, width] = parent
                family_cells *= sizes[parent]
                key ^= words[MEMBER, parent]
                width += 1
        members[family, width] = child
        first = entry
        for variable in range(wanted.shape[1] if family_cells <= most_cells else 0):
            if not wanted[family, variable]:
                continue
            cells, own, is_parent = family_cells, key, False
            if variable != child:
                for place in range(width):
                    is_parent |= members[family, place] == variable
                cells = cells / sizes[variable] if is_parent else cells * sizes[variable]
                own ^= words[MEMBER, variable]
                if cells > most_added_cells and not is_parent:
                    continue
            entries[0, entry], entries[3, entry] = variable, int(cells)
            entries[1, entry] = own ^ words[WHOLE, child] ^ words[MEMBER, child]
            entries[2, entry] = own ^ words[PARENTS, child]
            for side in range(1, 3):  # with no branch on it, memory is fetched for many at once
                fetched ^= keys[max(slots[entries[side, entry] & len(slots) - 1], 0)]
            entry += 1
        for line in range(first, entry):
            variable, size, before = entries[0, line], entries[3, line], known
            for side in range(1, 3):
                own = entries[side, line]
                slot = find_slot(slots, keys, own)
                tables[3 + side, table] = 0
                if slots[slot] < 0:
                    slots[slot], keys[known], tables[3 + side, table] = known, own, known
                    known += 1
                entries[side, line] = slots[slot]
            entries[0, line] += family * wanted.shape[1]
            entries[3, line] -= int(size / sizes[child])
            if known > before:
                tables[0, table], tables[1, table], tables[3, table] = family, variable, child
                tables[2, table + 1] = tables[2, table] + size
                largest = max(largest, int(family_cells))
                table += 1
    count[0], keys[0] = known, fetched
    return table, entry, largest
