"""Choosing states from the roots of a collected program outward, and from parents to children."""

from math import exp, log

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import (
    MAXIMISED,
    SAFE,
    Graph,
    Integers,
    Numbers,
    Program,
    Reals,
    Records,
    States,
    at,
    whole,
)

_MANY_STATES = 8


@kernel(inner=True, borrows=True)
def _weigh_states(
    step: Records,
    program: Program,
    numbers: Numbers,
    codes: States,
    column: int,
    in_logs: int,
    values: Reals,
) -> None:
    """Multiply `values` by the step's inputs at the later variables' codes, or add their logs."""
    current = step.inputs
    while current >= 0:
        entry = program.inputs[at(current)]
        if entry.source >= 0:
            table, start, floor = numbers.tables, entry.start, numbers.floors[entry.source]
        else:
            sender = program.steps[~entry.source]
            table, start, floor = numbers.messages, sender.message, sender.floor
        for axis in range(1, step.width):
            code = codes[at(program.terms[at(step.axes + axis)].variable), at(column)]
            start += code * program.strides[at(entry.strides + axis)]
        stride = program.strides[at(entry.strides)]
        for state in range(step.size):
            value = table[at(start + state * stride)]
            if in_logs:
                values[state] += log(value) if floor else value
            else:
                values[state] *= value
        current = entry.next


@kernel(inner=True, borrows=True)
def _pick(values: Reals, size: int, uniform: float) -> int:
    """A state in proportion to its value; never one of value 0, unless all are."""
    total = 0.0
    for state in range(size):
        total += values[state]
    threshold = uniform * total
    running = 0.0
    picked = 0
    for state in range(size - 1):
        running += values[state]
        picked += (running <= threshold) & (running < total)
    return picked


@kernel(borrows=True)
def draw_steps(
    program: Program,
    numbers: Numbers,
    first_step: int,
    last_step: int,
    copies: int,
    uniforms: Reals,
    values: Reals,
    codes: States,
    log_weights: Reals,
) -> None:
    """Draw each step's variable in the `copies` columns of its case.

    The steps of a split bucket draw together, and correct `log_weights` for what the split lost.
    """
    steps, terms = program.steps, program.terms
    last = last_step
    while last > first_step:
        first = last - 1
        step = steps[first]
        if step.width:
            variable = terms[step.axes].variable
            while steps[first - 1].width and terms[steps[first - 1].axes].variable == variable:
                first -= 1
            in_logs = whole(last - first > 1 or step.bound < SAFE)
            for column in range(step.case * copies, (step.case + 1) * copies):
                for state in range(step.size):
                    values[state] = 0.0 if in_logs else 1.0
                for index in range(first, last):
                    _weigh_states(steps[index], program, numbers, codes, column, in_logs, values)
                if in_logs:
                    top, total = -np.inf, 0.0
                    for state in range(step.size):
                        top = values[state] if values[state] > top else top
                    for state in range(step.size):
                        values[state] = exp(values[state] - top) if top > -np.inf else 0.0
                        total += values[state]
                    gain = top + log(total)
                    for index in range(first, last if total else first):
                        part = steps[index]
                        cell = part.message
                        for axis in range(part.axes + 1, part.axes + part.width):
                            cell += codes[terms[axis].variable, column] * terms[axis].stride
                        sent = numbers.messages[cell]
                        gain -= log(sent) if part.floor else sent
                        gain -= log(part.top) if part.bound >= SAFE else part.top
                    log_weights[column] += gain
                uniform = uniforms[variable, column]
                codes[variable, column] = _pick(values, step.size, uniform)
        last = first


@kernel(borrows=True)
def draw_blanks(
    graph: Graph,
    tables: Reals,
    uniforms: Reals,
    codes: States,
    starts: Integers,
    picks: Integers,
    sums: Reals,
) -> None:
    """Draw each code that is still blank from its own table, parents first.

    `uniforms` are spent. A table of many states that fits `sums` is added up there, and bisected.
    """
    for factor in graph.factors:
        if factor.child < 0:
            continue
        own, draws, size = codes[factor.child], uniforms[factor.child], graph.sizes[factor.child]
        table, cells = tables[factor.start :], size
        for column in range(len(own)):
            starts[column] = 0
        for term in graph.terms[factor.first : factor.last - 1]:
            parent, stride = codes[term.variable], term.stride
            cells *= graph.sizes[term.variable]
            for column in range(len(own)):
                starts[column] += parent[column] * stride
        is_bisected = size > _MANY_STATES and cells <= len(sums)
        for start in range(0, cells if is_bisected else 0, size):
            total = 0.0
            for cell in range(start, start + size):
                sums[at(cell)] = total
                total += table[at(cell)]
        for column in range(len(own)):
            picks[column] = starts[column]
        width = size
        while width > 1:  # with the columns innermost, none waits for another
            step = width >> 1 if is_bisected else 1
            if is_bisected:
                for column in range(len(own)):
                    picks[column] += step * (sums[at(picks[column] + step)] <= draws[column])
            else:
                for column in range(len(own)):
                    draws[column] -= table[at(starts[column] + size - width)]
                    picks[column] += draws[column] >= 0
            width -= step
        for column in range(len(own)):
            pick = picks[column]
            while table[at(pick)] == 0 and pick > starts[column]:  # the row missed 1 by rounding
                pick -= 1
            own[column] = pick - starts[column] if own[column] < 0 else own[column]


@kernel(borrows=True)
def descend(
    program: Program, numbers: Numbers, last_step: int, values: Reals, codes: States, losses: Reals
) -> None:
    """Give each maximised variable before `last_step` its best state, given the later ones.

    `losses` gets what each other state would cost in log probability, step after step.
    """
    end = 0
    for index in range(last_step):
        end += program.steps[index].size
    for index in range(last_step - 1, -1, -1):
        step = program.steps[index]
        end -= step.size
        if step.role == MAXIMISED:
            for state in range(step.size):
                values[state] = 0.0
            _weigh_states(step, program, numbers, codes, whole(0), whole(True), values)
            best = 0
            for state in range(step.size):
                best = state if values[state] > values[best] else best
            for state in range(step.size):
                losses[end + state] = np.inf if state == best else values[best] - values[state]
            codes[program.terms[step.axes].variable, 0] = best
