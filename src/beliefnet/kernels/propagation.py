"""Running a program: messages inward, then posteriors outward."""

from math import exp, log, log1p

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
from beliefnet.kernels.tiles import LISTED, go_on, go_to, multiply

_LOG_SAFE = log(SAFE)
_ROOT_SAFE = 1e-140
_FEW = 16  # states, too few for vectors
_UNSIGNED = (1 << 63) - 1


@kernel(inner=True, inline=True, borrows=True)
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
def _extremes(values: Reals, low: int, high: int, nothing: float) -> tuple[float, float]:
    """The largest, and the least but for `nothing`. Compared as integers, they vectorise."""
    bottom = _in_order(np.float64(nothing).view(np.int64))
    top, gap = bottom, at(-1)
    for cell in range(low, high):
        key = _in_order(np.float64(values[at(cell)]).view(np.int64))
        own_gap = at(key - bottom - 1)  # for `nothing`, it wraps round to the largest
        top = key if key > top else top
        gap = own_gap if own_gap < gap else gap
    largest: Records = np.int64(_in_order(top)).view(np.float64)
    least: Records = np.int64(_in_order(bottom + 1 + whole(gap))).view(np.float64)
    return largest, least


@kernel(inline=True)
def _in_order(bits: Records) -> int:
    """The bits of a float as an integer that sorts as the float does, and back."""
    return whole(bits ^ (bits >> 63 & _UNSIGNED))


@kernel(inner=True, borrows=True, reassociate=True)
def _total(values: Reals, low: int, high: int) -> float:
    total = 0.0
    for cell in range(low, high):
        total += values[at(cell)]
    return total


@kernel(inner=True, inline=True, borrows=True)
def _eliminate(
    step: Records, tile: Reals, messages: Reals, out: int, pointers: States, best: int
) -> None:
    """Write a block of the message from `out` on, and the best states from `best` on."""
    low, high, run = step.low, step.high, step.run
    is_maximised, is_safe = step.role == MAXIMISED, step.bound >= SAFE
    if run == 1 and high - low > _FEW and is_maximised:
        top, chosen = _extremes(tile, low, high, -np.inf)[0], high - 1
        for state in range(low, high):
            found = state if tile[at(state)] == top else high
            chosen = found if found < chosen else chosen
        messages[at(out)], pointers[at(best)] = top, chosen
    elif run == 1 and high - low > _FEW and is_safe:
        messages[at(out)] = _total(tile, low, high)
    elif is_maximised or not is_safe:
        for cell in range(run):
            chosen, top = low, tile[at(low * run + cell)]
            for state in range(low + 1, high):
                value = tile[at(state * run + cell)]
                chosen = state if value > top else chosen
                top = value if value > top else top
            if is_maximised:
                pointers[at(best + cell)] = chosen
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


@kernel(inner=True, inline=True, borrows=True)
def _add_line(
    step: Records,
    state: int,
    scale: float,
    tile: Reals,
    messages: Reals,
    out: int,
    pointers: States,
    best: int,
) -> None:
    """Take one more state into a block of the message."""
    run, is_safe, is_maximised = step.run, step.bound >= SAFE, step.role == MAXIMISED
    if state == step.low:
        for cell in range(run):
            messages[at(out + cell)] = 0.0 if is_safe else -np.inf
        for cell in range(run if is_maximised else 0):
            pointers[at(best + cell)] = state
    if scale == 0:
        return
    if is_maximised:
        for cell in range(run):
            value, top = scale * tile[at(cell)], messages[at(out + cell)]
            so_far = pointers[at(best + cell)]
            pointers[at(best + cell)] = state if value > top else so_far
            messages[at(out + cell)] = value if value > top else top
    elif is_safe:
        for cell in range(run):
            messages[at(out + cell)] += scale * tile[at(cell)]
    else:
        for cell in range(run):
            value, top = tile[at(cell)], messages[at(out + cell)]
            rest = log1p(exp(-abs(value - top))) if top > -np.inf else 0.0
            messages[at(out + cell)] = (value if value > top else top) + rest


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
        is_safe, in_lines = step.bound >= SAFE, step.in_lines != 0
        nothing = 0.0 if is_safe else -np.inf
        low, high, run, message = step.low, step.high, step.run, step.message
        if part < parts:
            first, last = (0, run) if in_lines else (low * run, high * run)
            first_block = step.blocks * part // parts
            go_to(step, first_block, program, numbers, offsets, tile)
            for block in range(first_block, step.blocks * (part + 1) // parts):
                out, best = message + block * run, step.pointers + block * run
                for state in range(low if in_lines else 0, high if in_lines else 1):
                    scale = multiply(step, state, first, last, program, numbers, offsets, tile)
                    if in_lines:
                        _add_line(step, state, scale, tile, messages, out, pointers, best)
                    else:
                        _eliminate(step, tile, messages, out, pointers, best)
                go_on(step, program, numbers.sizes, offsets)
            if parts > 1:
                continue

        end = message + step.blocks * run
        top, least = _extremes(messages, message, end, nothing)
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

        run, is_safe, in_lines, top = step.run, step.bound >= SAFE, step.in_lines != 0, step.top
        first_state, last_state = step.low, step.high
        if parts > 1:
            first_state = step.low + (step.high - step.low) * part // parts
            last_state = step.low + (step.high - step.low) * (part + 1) // parts
        low, high = (0, run) if in_lines else (first_state * run, last_state * run)
        ratios, case, role = 2 * step.tile, at(step.case), step.role
        if step.width == 1:
            beliefs[at(step.message)] = 1.0
        go_to(step, whole(0), program, numbers, offsets, tile)
        for block in range(step.blocks):
            out = step.message + block * run
            if block:
                go_on(step, program, numbers.sizes, offsets)
            if _total(beliefs, out, out + run) == 0:
                continue
            for cell in range(run if is_safe else 0):
                belief, sent = beliefs[at(out + cell)], messages[at(out + cell)]
                tile[at(ratios + cell)] = belief / (sent * top) if belief else 0.0
            for cell in range(0 if is_safe else run):
                sent = messages[at(out + cell)]
                tile[at(ratios + cell)] = top + (log(sent) if step.floor else sent)
            for state in range(first_state if in_lines else 0, last_state if in_lines else 1):
                scale = multiply(step, state, low, high, program, numbers, offsets, tile)
                if scale == 0:
                    continue
                total = 0.0
                if run == 1 and is_safe:
                    ratio = tile[at(ratios)]
                    for cell in range(low, high):
                        tile[at(cell)] *= ratio
                    for cell in range(low, high if role >= 0 else low):
                        marginals[case, at(role + cell)] += tile[at(cell)]
                else:
                    for own in range(0 if in_lines else first_state, 1 if in_lines else last_state):
                        line = own * run
                        for cell in range(run if is_safe else 0):
                            tile[at(line + cell)] *= scale * tile[at(ratios + cell)]
                        for cell in range(0 if is_safe else run):
                            belief = beliefs[at(out + cell)]
                            gap = tile[at(line + cell)] - tile[at(ratios + cell)]
                            tile[at(line + cell)] = belief * exp(gap) if belief else 0.0
                        total = _total(tile, line, line + run)
                        if role >= 0:
                            marginals[case, at(role + state + own)] += total
                first, current = step.outer + 2, step.inputs
                while current >= 0:
                    entry = program.inputs[at(current)]
                    if entry.wanted:
                        sums = counts if entry.source >= 0 else beliefs
                        scale = weight if entry.source >= 0 else 1.0
                        pace = offsets[at(first - 2)]
                        start = offsets[at(first - 1)] + state * program.strides[at(entry.strides)]
                        if pace == LISTED:
                            for cell in range(low, high):
                                offset = offsets[at(first + cell)]
                                sums[at(start + offset)] += scale * tile[at(cell)]
                        elif pace == 0 and in_lines:
                            sums[at(start)] += scale * total
                        else:
                            for cell in range(low, high):
                                sums[at(start + cell * pace)] += scale * tile[at(cell)]
                    first += step.tile + 2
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
