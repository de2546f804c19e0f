"""The moments of continuous families in each cell of their discrete parents, with one parent more.

A row's products are worked out once for a family, about the heaviest row of its cell so that
constants give exact zeros. Each further parent then costs a vector addition or two for each row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.intrinsics import LANES, add_scaled

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
ROWS_AT_ONCE = 256


class Scratch(NamedTuple):
    row_cells: NDArray[np.uint32]
    heaviest: Integers  # by cell, a row; -1 if it has none
    columns: Integers  # the slots of the family's continuous variables
    gaps: Floats  # columns x ROWS_AT_ONCE: each value less its origin
    products: Floats  # by row of a block: its weight times 1, each gap, and each pair of gaps
    sums: Floats  # of products, by cell of the family and then by leaf of its tables


@kernel(inner=True, borrows=True)
def _multiply(
    numbers: Floats,
    units: Floats,
    weights: Floats,
    first: int,
    width: int,
    stride: int,
    scratch: Scratch,
) -> None:
    """The products of the block of rows from `first` on, which has these `weights`."""
    row_cells, heaviest, columns, gaps, products, _ = scratch
    place = width + 1
    for row in range(len(weights)):
        products[np.uint64(row * stride)] = weights[row]
    for i in range(width):
        line, unit, own = numbers[columns[i]], units[columns[i]], gaps[i]
        for row in range(len(weights)):
            at = np.uint64(first + row)
            own[row] = (line[at] - line[np.uint64(heaviest[row_cells[at]])]) * unit
            products[np.uint64(row * stride + 1 + i)] = weights[row] * own[row]
        for j in range(i + 1):
            other = gaps[j]
            for row in range(len(weights)):
                products[np.uint64(row * stride + place)] = weights[row] * own[row] * other[row]
            place += 1


@kernel(borrows=True)
def count_splits(
    codes: NDArray[np.int16],
    numbers: Floats,
    weights: Floats,
    slots: Integers,
    sizes: Integers,
    units: Floats,
    bases: Integers,
    extras: Integers,
    starts: Integers,
    scratch: Scratch,
    totals: Floats,
    means: Floats,
    scatters: Floats,
) -> None:
    """Into zeros. Table t is of the family `bases[t]` with the parent `extras[t]`, if not -1.

    A base is `(*parents, child)` with -1 anywhere; equal ones should be adjacent. The leaves start
    at `starts[t]`, a discrete extra being the fastest axis. The values end with the child, and a
    continuous extra comes just before the others. Each is multiplied by its slot of `units`.
    """
    row_cells, heaviest, columns, _, products, sums = scratch
    low = 0
    while low < len(extras):
        high, cells, is_same = low, 1, True
        width: int = np.int64(0)  # type: ignore[assignment]  # a literal would compile a copy
        while is_same:
            high += 1
            is_same = high < len(extras)
            for place in range(bases.shape[1] if is_same else 0):
                is_same &= bases[high, place] == bases[low, place]
        for row in range(len(weights)):
            row_cells[row] = 0
        for variable in bases[low]:
            if variable >= 0 and sizes[variable]:
                states, size = codes[slots[variable]], np.uint32(sizes[variable])
                for row in range(len(weights)):
                    row_cells[row] = row_cells[row] * size + np.uint32(states[row])
                cells *= sizes[variable]
            elif variable >= 0:
                columns[width] = slots[variable]
                width += 1
        for cell in range(cells):
            heaviest[cell] = -1
        for row in range(len(weights)):
            known = heaviest[row_cells[row]]
            if known < 0 or weights[row] > weights[np.uint64(known)]:
                heaviest[row_cells[row]] = row
        stride = ((width + 1) * (width + 2) // 2 + LANES - 1) // LANES * LANES
        linear, pad = (width + LANES) // LANES * LANES, means.shape[1] - width
        offset = cells - starts[low]  # from a leaf to its line of sums
        for place in range((offset + starts[high]) * stride):
            sums[place] = 0.0

        for first in range(0, len(weights), ROWS_AT_ONCE):
            block = weights[first : first + ROWS_AT_ONCE]
            own = row_cells[first : first + ROWS_AT_ONCE]
            _multiply(numbers, units, block, first, width, stride, scratch)
            for row in range(len(block)):
                add_scaled(sums, own[row] * stride, products, row * stride, 1.0, stride)
            for table in range(low, high):
                extra, start = extras[table], starts[table]
                if extra >= 0 and sizes[extra]:
                    states, count = codes[slots[extra]][first:], sizes[extra]
                    for row in range(len(block)):
                        at = (offset + start + own[row] * count + states[row]) * stride
                        add_scaled(sums, at, products, row * stride, 1.0, stride)
                elif extra >= 0:  # its squares wait in `totals`
                    line, unit = numbers[slots[extra]], units[slots[extra]]
                    for row in range(len(block)):
                        gap = line[np.uint64(first + row)] - line[np.uint64(heaviest[own[row]])]
                        leaf, gap = start + own[row], gap * unit
                        add_scaled(
                            sums, (offset + leaf) * stride, products, row * stride, gap, linear
                        )
                        totals[np.uint64(leaf)] += block[row] * gap * gap

        for table in range(low, high):
            extra = extras[table]
            is_split = extra >= 0 and sizes[extra] > 0
            for leaf in range(starts[table], starts[table + 1]):
                cell = (leaf - starts[table]) // (sizes[extra] if is_split else 1)
                found = sums[(offset + leaf if is_split else cell) * stride :]
                squares, totals[leaf] = totals[leaf], found[0]
                if not found[0] > 0:
                    continue
                place, scatter = width + 1, scatters[leaf]
                for i in range(width):
                    shift = found[1 + i] / found[0]
                    means[leaf, pad + i] = (
                        numbers[columns[i], heaviest[cell]] * units[columns[i]] + shift
                    )
                    for j in range(i + 1):
                        value = found[place] - shift * found[1 + j]
                        scatter[pad + i, pad + j] = scatter[pad + j, pad + i] = value
                        place += 1
                if extra >= 0 and not is_split:
                    crossed = sums[(offset + leaf) * stride :]
                    shift = crossed[0] / found[0]
                    origin = numbers[slots[extra], heaviest[cell]] * units[slots[extra]]
                    means[leaf, pad - 1] = origin + shift
                    scatter[pad - 1, pad - 1] = squares - shift * crossed[0]
                    for j in range(width):
                        value = crossed[1 + j] - shift * found[1 + j]
                        scatter[pad - 1, pad + j] = scatter[pad + j, pad - 1] = value
        low = high
