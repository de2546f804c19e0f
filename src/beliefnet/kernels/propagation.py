"""Running a program: messages inward, then posteriors outward.

No clique is ever stored. A step works on one tile at a time: every state of its variable times
one run of cells of its message. Each input has a list of offsets that gathers it into a tile.
"""

from math import exp, log

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import (
    MAXIMISED,
    SAFE,
    Integers,
    Numbers,
    Program,
    Reals,
    Records,
    States,
    at,
    whole,
)

_LOG_SAFE = log(SAFE)
_ROOT_SAFE = 1e-140


@kernel(inner=True, borrows=True)
def _list_offsets(step: Records, program: Program, sizes: Integers, offsets: Integers) -> None:
    """`offsets` starts with a block's digits; each input's list follows, if runs need one."""
    first = step.outer
    current = step.inputs if step.run > 1 else -1
    while current >= 0:
        entry = program.inputs[at(current)]
        offsets[at(first)] = 0
        filled = 1
        for axis in range(step.width - 1, step.outer, -1):
            stride = program.strides[at(entry.strides + axis)]
            end = filled * sizes[at(program.terms[at(step.axes + axis)].variable)]
            for cell in range(first + filled, first + end):
                offsets[at(cell)] = offsets[at(cell - filled)] + stride
            filled = end
        stride = program.strides[at(entry.strides)]
        for state in range(step.low or 1, step.high):
            shift, place = state * stride, first + state * filled
            for cell in range(filled):
                offsets[at(place + cell)] = offsets[at(first + cell)] + shift
        first += filled * step.size
        current = entry.next


@kernel(inner=True, borrows=True)
def _narrow(step: Records, program: Program, numbers: Numbers) -> None:
    """Find the step's bound, and drop states from both ends that a one-axis input rules out."""
    bound, low, high = 1.0, 0, step.size
    current = step.inputs
    while current >= 0:
        entry = program.inputs[at(current)]
        if entry.source >= 0:
            values, start, floor = numbers.tables, entry.start, numbers.floors[at(entry.source)]
        else:
            sender = program.steps[at(~entry.source)]
            values, start, floor = numbers.messages, sender.message, sender.floor
        bound *= floor
        if step.size > 2 and entry.last - entry.first == 1 and floor:
            stride = program.strides[at(entry.strides)]
            while low < high - 1 and values[at(start + low * stride)] == 0:
                low += 1
            while low < high - 1 and values[at(start + (high - 1) * stride)] == 0:
                high -= 1
        current = entry.next
    step.bound, step.low, step.high = bound, low, high


@kernel(inner=True, borrows=True)
def _start(step: Records, entry: Records, program: Program, offsets: Integers) -> int:
    """Where the current block starts in an input."""
    start = entry.start if entry.source >= 0 else program.steps[at(~entry.source)].message
    for axis in range(step.outer):
        start += offsets[axis] * program.strides[at(entry.strides + 1 + axis)]
    return start


@kernel(inner=True, borrows=True)
def _multiply(
    step: Records,
    block: int,
    low: int,
    high: int,
    program: Program,
    numbers: Numbers,
    offsets: Integers,
    tile: Reals,
) -> None:
    """Fill `tile[low:high]` with the product of the inputs, or its logarithm if that is unsafe.

    An unsafe product moves into logarithms, which are kept after the tile, just before it could
    underflow.
    """
    for axis in range(step.outer, 0, -1):
        size = at(numbers.sizes[at(program.terms[at(step.axes + axis)].variable)])
        offsets[at(axis - 1)] = at(block) % size
        block = whole(at(block) // size)
    first, logs = step.outer, step.size * step.run
    is_safe, is_fresh, bound = step.bound >= SAFE, step.bound >= SAFE, 1.0
    for cell in range(low, low if is_safe else high):
        tile[at(cell)], tile[at(logs + cell)] = 1.0, 0.0
    current = step.inputs
    while current >= 0:
        entry = program.inputs[at(current)]
        source = entry.source
        values = numbers.tables if source >= 0 else numbers.messages
        start = _start(step, entry, program, offsets)
        stride = program.strides[at(entry.strides)]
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
                offset = offsets[at(first + cell)] if step.run > 1 else cell * stride
                tile[at(logs + cell)] += values[at(start + offset)]
        elif step.run == 1:
            for cell in range(low, high):
                before = 1.0 if is_fresh else tile[at(cell)]
                tile[at(cell)] = before * values[at(start + cell * stride)]
        elif is_fresh:
            for cell in range(low, high):
                tile[at(cell)] = values[at(start + offsets[at(first + cell)])]
        else:
            for cell in range(low, high):
                tile[at(cell)] *= values[at(start + offsets[at(first + cell)])]
        is_fresh = False
        first += logs
        current = entry.next
    for cell in range(low, low if is_safe else high):
        tile[at(cell)] = tile[at(logs + cell)] + log(tile[at(cell)])


@kernel(borrows=True)
def collect(
    program: Program,
    numbers: Numbers,
    first_step: int,
    last_step: int,
    part: int,
    parts: int,
    offsets: Integers,
    tile: Reals,
    pointers: States,
    logs: Reals,
) -> None:
    """Send each step's message, scaled to a maximum of 1, and add the scale to its case's log.

    Threads share a step by each running one `part`; a last call with `part == parts` scales it.
    """
    steps, inputs = program.steps, program.inputs
    _, tables, floors, messages = numbers
    for index in range(first_step, last_step):
        step = steps[index]
        if step.width == 0:
            product, total = 1.0, 0.0
            current = step.inputs
            while current >= 0:
                entry = inputs[at(current)]
                value = tables[at(entry.start)]
                if floors[at(entry.source)] == 0:
                    total += value
                elif value < _ROOT_SAFE or product < _ROOT_SAFE:
                    total += log(value) + log(product)
                    product = 1.0
                else:
                    product *= value
                current = entry.next
            logs[step.case] += total + log(product)
            continue

        _narrow(step, program, numbers)
        is_safe = step.bound >= SAFE
        low, high, run, message = step.low, step.high, step.run, step.message
        if part < parts:
            _list_offsets(step, program, numbers.sizes, offsets)
            for block in range(step.blocks * part // parts, step.blocks * (part + 1) // parts):
                _multiply(step, block, low * run, high * run, program, numbers, offsets, tile)
                out = message + block * run
                if step.role == MAXIMISED or not is_safe:
                    for cell in range(run):
                        best, top = low, tile[at(low * run + cell)]
                        for state in range(low + 1, high):
                            value = tile[at(state * run + cell)]
                            best = state if value > top else best
                            top = value if value > top else top
                        if step.role == MAXIMISED:
                            pointers[at(step.pointers + block * run + cell)] = best
                        elif top > -np.inf:
                            total = 0.0
                            for state in range(low, high):
                                total += exp(tile[at(state * run + cell)] - top)
                            top += log(total)
                        messages[at(out + cell)] = top
                else:
                    for cell in range(run):
                        total = tile[at(low * run + cell)]
                        for state in range(low + 1, high):
                            total += tile[at(state * run + cell)]
                        messages[at(out + cell)] = total
            if parts > 1:
                continue

        end = message + step.blocks * run
        nothing = 0.0 if is_safe else -np.inf
        top, least = nothing, np.inf
        for cell in range(message, end):
            value = messages[at(cell)]
            top = value if value > top else top
            value = value if value > nothing else np.inf
            least = value if value < least else least
        step.top = top
        if top == nothing:
            logs[step.case] = -np.inf
            step.floor = 1.0 if is_safe else 0.0
        elif is_safe:
            logs[step.case] += log(top)
            step.floor = least / top
            scale = 1 / top
            for cell in range(message, end):
                messages[at(cell)] *= scale
        else:
            logs[step.case] += top
            step.floor = exp(least - top) if least - top > _LOG_SAFE else 0.0
            for cell in range(message, end):
                value = messages[at(cell)] - top
                messages[at(cell)] = exp(value) if step.floor else value


@kernel(borrows=True)
def distribute(
    program: Program,
    numbers: Numbers,
    first_step: int,
    last_step: int,
    part: int,
    parts: int,
    offsets: Integers,
    tile: Reals,
    beliefs: Reals,
    logs: Reals,
    weights: Reals,
    marginals: Reals,
    counts: Reals,
) -> None:
    """Add each wanted posterior to `marginals` (cases x states) or, weighted, to `counts`.

    `beliefs`, zero at first, holds the posterior over each message's cells. Threads share a step
    by the states of its variable, which every input has, so they never write to the same cell.
    """
    messages = numbers.messages
    for index in range(last_step - 1, first_step - 1, -1):
        step = program.steps[index]
        if not step.wanted or logs[step.case] == -np.inf:
            continue
        weight = weights[step.case]
        if step.width == 0:
            current = step.inputs
            while current >= 0:
                entry = program.inputs[at(current)]
                if entry.wanted:
                    counts[at(entry.start)] += weight
                current = entry.next
            continue

        size, run = step.size, step.run
        first_state, last_state = step.low, step.high
        if parts > 1:
            first_state = step.low + (step.high - step.low) * part // parts
            last_state = step.low + (step.high - step.low) * (part + 1) // parts
        low, high = first_state * run, last_state * run
        _list_offsets(step, program, numbers.sizes, offsets)
        for block in range(step.blocks):
            out = step.message + block * run
            _multiply(step, block, low, high, program, numbers, offsets, tile)
            for cell in range(run):
                belief = beliefs[at(out + cell)] if step.width > 1 else 1.0
                sent = messages[at(out + cell)]
                if step.bound >= SAFE:
                    ratio = belief / (sent * step.top) if belief else 0.0
                    for state in range(first_state, last_state):
                        tile[at(state * run + cell)] *= ratio
                else:
                    sent = step.top + (log(sent) if step.floor else sent)
                    for state in range(first_state, last_state):
                        place = at(state * run + cell)
                        tile[place] = belief * exp(tile[place] - sent) if belief else 0.0
            if step.role >= 0:
                for state in range(first_state, last_state):
                    total = 0.0
                    for cell in range(run):
                        total += tile[at(state * run + cell)]
                    marginals[step.case, step.role + state] += total
            first = step.outer
            current = step.inputs
            while current >= 0:
                entry = program.inputs[at(current)]
                if entry.wanted:
                    sums = counts if entry.source >= 0 else beliefs
                    scale = weight if entry.source >= 0 else 1.0
                    start = _start(step, entry, program, offsets)
                    stride = program.strides[at(entry.strides)]
                    for cell in range(low, high):
                        offset = offsets[at(first + cell)] if run > 1 else cell * stride
                        sums[at(start + offset)] += scale * tile[at(cell)]
                first += size * run
                current = entry.next


@kernel(borrows=True)
def follow(program: Program, step_count: int, pointers: States, codes: States) -> None:
    """Read each case's best states off the pointers, from the roots outward."""
    for index in range(step_count - 1, -1, -1):
        step = program.steps[index]
        if step.role == MAXIMISED:
            cell = step.pointers
            for axis in range(step.axes + 1, step.axes + step.width):
                term = program.terms[axis]
                cell += codes[term.variable, step.case] * term.stride
            codes[program.terms[step.axes].variable, step.case] = pointers[cell]
