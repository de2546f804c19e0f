"""The product of a step's inputs, one tile at a time, so that no clique is ever stored.

A tile is a run of cells of the message, times every state of the step's variable. Where the run is
long, it is a line: one state alone, along which most inputs are constant or contiguous.

`offsets` starts with the block's digits. Then each input has its pace (its stride along the tile,
or LISTED), the place where the block starts in it, and room to list an offset for each cell.
"""

from math import log

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import SAFE, Integers, Numbers, Program, Reals, Records, at, whole

LISTED = -1


@kernel(inner=True, borrows=True)
def _hoist(step: Records, program: Program, numbers: Numbers, tile: Reals) -> None:
    """Keep, after the tile, the product of the inputs that have only the step's variable."""
    size, current = step.size, step.inputs
    for state in range(size):
        tile[at(size + state)] = 1.0
    while current >= 0:
        entry = program.inputs[at(current)]
        if entry.last - entry.first == 1:
            values = numbers.tables if entry.source >= 0 else numbers.messages
            start = entry.start if entry.source >= 0 else program.steps[at(~entry.source)].message
            stride = program.strides[at(entry.strides)]
            for state in range(size):
                tile[at(size + state)] *= values[at(start + state * stride)]
        current = entry.next


@kernel(inner=True, inline=True, borrows=True)
def go_to(
    step: Records, block: int, program: Program, numbers: Numbers, offsets: Integers, tile: Reals
) -> None:
    """Prepare `offsets` for a step, at one of its blocks."""
    sizes = numbers.sizes
    if step.hoists:
        _hoist(step, program, numbers, tile)
    for axis in range(step.outer, 0, -1):
        size = at(sizes[at(program.terms[at(step.axes + axis)].variable)])
        offsets[at(axis - 1)] = at(block) % size
        block = whole(at(block) // size)
    first, current = step.outer + 2, step.inputs
    while current >= 0:
        entry = program.inputs[at(current)]
        start = entry.start if entry.source >= 0 else program.steps[at(~entry.source)].message
        for axis in range(step.outer):
            start += offsets[at(axis)] * program.strides[at(entry.strides + 1 + axis)]
        pace = program.strides[at(entry.strides)] if step.run == 1 else LISTED
        if step.in_lines:
            pace = program.strides[at(entry.strides + step.width - 1)]
            for axis in range(step.outer + 1, step.width):
                along = pace * program.terms[at(step.axes + axis)].stride
                pace = pace if program.strides[at(entry.strides + axis)] == along else LISTED
        offsets[at(first - 2)], offsets[at(first - 1)], offsets[at(first)] = pace, start, 0
        if pace == LISTED:
            filled = 1
            for axis in range(step.width - 1, step.outer, -1):
                stride = program.strides[at(entry.strides + axis)]
                end = filled * sizes[at(program.terms[at(step.axes + axis)].variable)]
                for cell in range(first + filled, first + end):
                    offsets[at(cell)] = offsets[at(cell - filled)] + stride
                filled = end
            stride = program.strides[at(entry.strides)]
            for state in range(step.low or 1, 0 if step.in_lines else step.high):
                shift, place = state * stride, first + state * filled
                for cell in range(filled):
                    offsets[at(place + cell)] = offsets[at(first + cell)] + shift
        first += step.tile + 2
        current = entry.next


@kernel(inner=True, inline=True, borrows=True)
def go_on(step: Records, program: Program, sizes: Integers, offsets: Integers) -> None:
    """Move `offsets` to the next block."""
    for axis in range(step.outer, 0, -1):
        digit = offsets[at(axis - 1)]
        is_last = digit + 1 == sizes[at(program.terms[at(step.axes + axis)].variable)]
        move = -digit if is_last else 1
        offsets[at(axis - 1)] += move
        first, current = step.outer + 2, step.inputs
        while current >= 0:
            entry = program.inputs[at(current)]
            offsets[at(first - 1)] += move * program.strides[at(entry.strides + axis)]
            first += step.tile + 2
            current = entry.next
        if not is_last:
            break


@kernel(inner=True, inline=True, borrows=True)
def multiply(
    step: Records,
    state: int,
    low: int,
    high: int,
    program: Program,
    numbers: Numbers,
    offsets: Integers,
    tile: Reals,
) -> float:
    """Make `tile[low:high]`, times the number returned, the product of the inputs from `state` on.

    An unsafe product moves into logarithms, which are kept after the tile, just before it could
    underflow. It ends as its logarithm, and the number is 1.
    """
    is_safe, logs, scale = step.bound >= SAFE, step.tile, 1.0
    is_scaled = is_safe and step.in_lines != 0
    first, current = step.outer + 2, step.inputs if is_scaled else -1
    while current >= 0:
        entry = program.inputs[at(current)]
        if offsets[at(first - 2)] == 0:
            start = offsets[at(first - 1)] + state * program.strides[at(entry.strides)]
            scale *= (numbers.tables if entry.source >= 0 else numbers.messages)[at(start)]
        first += logs + 2
        current = entry.next
    if scale == 0:
        return scale

    is_hoisted = is_safe and step.hoists != 0
    is_fresh, bound = is_safe and not is_hoisted, 1.0
    for cell in range(low, high if is_hoisted else low):
        tile[at(cell)] = tile[at(logs + cell)]
    for cell in range(low, low if is_safe else high):
        tile[at(cell)], tile[at(logs + cell)] = 1.0, 0.0
    first, current = step.outer + 2, step.inputs
    while current >= 0:
        entry = program.inputs[at(current)]
        source, pace = entry.source, offsets[at(first - 2)]
        values = numbers.tables if source >= 0 else numbers.messages
        start = offsets[at(first - 1)] + state * program.strides[at(entry.strides)]
        floor = 1.0
        if not is_safe:
            floor = numbers.floors[source] if source >= 0 else program.steps[~source].floor
            if floor and bound * floor < SAFE:
                bound = 1.0
                for cell in range(low, high):
                    tile[at(logs + cell)] += log(tile[at(cell)])
                    tile[at(cell)] = 1.0
            bound *= floor or 1.0
        if floor == 0:
            for cell in range(low, high):
                offset = offsets[at(first + cell)] if pace == LISTED else cell * pace
                tile[at(logs + cell)] += values[at(start + offset)]
        elif pace == LISTED:
            for cell in range(low, high):
                before = 1.0 if is_fresh else tile[at(cell)]
                tile[at(cell)] = before * values[at(start + offsets[at(first + cell)])]
        elif not (is_scaled and pace == 0) and not (is_hoisted and entry.last - entry.first == 1):
            # The compiler adds a vector version for a pace of 1.
            for cell in range(low, high):
                before = 1.0 if is_fresh else tile[at(cell)]
                tile[at(cell)] = before * values[at(start + cell * pace)]
        is_fresh &= is_scaled and pace == 0
        first += logs + 2
        current = entry.next
    for cell in range(low, low if is_safe else high):
        tile[at(cell)] = tile[at(logs + cell)] + log(tile[at(cell)])
    return scale
