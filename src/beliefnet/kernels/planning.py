"""From factors, evidence and an order to the steps of bucket elimination."""

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import (
    SUMMED,
    Graph,
    Integers,
    Program,
    Reals,
    Records,
    States,
    at,
)

_GOOD_TILE = 256  # cells: enough to hide a loop's overhead
_LEAST_LINE = 24  # cells that repay a loop of their own
_LONG_LINE = 1024
_MOST_OFFSETS = 1 << 15  # for all inputs of a tile, so that they stay in the cache
_BATCH_MESSAGES = 1 << 15
_BATCH_CELLS = 1 << 24  # kernels return this often, for Ctrl-C


@kernel(borrows=True)
def plan_cases(
    graph: Graph,
    order: Integers,
    roles: Integers,
    counted: int,
    codes: States,
    first_case: int,
    most_cells: float,
    widest: float,
    program: Program,
    marks: Records,
    logs: Reals,
) -> tuple[int, int, int, int, int, float]:
    """Plan cases from `first_case` on until the program is full.

    `order` needs only the variables that the factors have.
    Factors from `counted` on get their posteriors. A case that needs more than `most_cells` is
    left out, with NaN in `logs`; no order avoids reading a table, so a step that spans just one
    is charged only its message. A bucket of more than `widest` cells is split, which gives only
    a bound. Returns the next case, and the numbers of steps, message cells, scratch cells,
    cases left out and cells of work.
    """
    sizes, factors, members, owned = graph
    steps, inputs, terms, strides = program
    count = len(order)
    for rank in range(count):
        mark = marks[order[rank]]
        mark.rank, mark.axis = rank, -1
    step_end = input_end = term_end = stride_end = message_end = scratch = left_out = 0
    batch_cells = 0.0
    case = first_case
    while case < len(logs) and message_end < _BATCH_MESSAGES and batch_cells < _BATCH_CELLS:
        steps_before, messages_before = step_end, message_end
        shared = places = owned[0]
        if len(owned) > 1:
            places += owned[case + 1] - owned[case]
        if step_end >= len(steps) or input_end + places > len(inputs):
            break
        for rank in range(count):
            variable = at(order[rank])
            mark = marks[variable]
            mark.state = codes[variable, case] if order[rank] < len(codes) else -1
            mark.needed = (mark.state >= 0) | (roles[variable] != SUMMED)
            marks[rank].bucket = -1
        marks[count].bucket = -1

        # Children come before parents here, so that barren ones are known in time.
        for place in range(places - 1, -1, -1):
            source = place if place < shared else owned[case] + place - shared
            factor = factors[source]
            if factor.child >= 0 and not marks[factor.child].needed:
                continue
            if term_end + factor.last - factor.first > len(terms):
                return case, steps_before, messages_before, scratch, left_out, batch_cells
            entry = inputs[input_end]
            entry.first = term_end
            start = factor.start
            earliest = count
            for index in range(factor.first, factor.last):
                member = members[at(index)]
                mark = marks[at(member.variable)]
                mark.needed = 1
                is_free = mark.state < 0
                term = terms[at(term_end)]
                term.variable, term.stride = member.variable, member.stride
                term_end += is_free
                start += (mark.state + is_free) * member.stride
                rank = mark.rank + (1 - is_free) * count
                earliest = rank if rank < earliest else earliest
            entry.source, entry.start, entry.last = source, start, term_end
            entry.wanted = source >= counted
            entry.next = marks[earliest].bucket
            marks[earliest].bucket = input_end
            input_end += 1

        step = steps[step_end]
        step.case, step.inputs, step.width = case, marks[count].bucket, 0
        step.wanted = counted < len(factors)
        step.role, step.size, step.blocks, step.run = SUMMED, 0, 0, 0
        step_end += 1

        case_cells = burden = 0.0
        rank = 0
        while rank < count:
            waiting = marks[rank].bucket
            if waiting < 0:
                rank += 1
                continue
            if step_end >= len(steps) or input_end >= len(inputs) or term_end + count > len(terms):
                return case, steps_before, messages_before, scratch, left_out, batch_cells
            axes = term_end
            marks[rank].bucket = first_input = -1
            taken = table_width = 0
            is_along_table = False
            cells = 1.0
            while waiting >= 0:
                current = waiting
                entry = inputs[current]
                waiting = entry.next
                if widest < np.inf and taken:
                    grown = cells
                    for index in range(entry.first, entry.last):
                        if marks[terms[index].variable].axis < 0:
                            grown *= sizes[terms[index].variable]
                    if grown > widest and grown > cells:
                        entry.next = marks[rank].bucket
                        marks[rank].bucket = current
                        continue
                entry.next = first_input
                first_input = current
                taken += 1
                if entry.source >= 0 and entry.last - entry.first > table_width:
                    table_width, term = entry.last - entry.first, terms[entry.last - 1]
                    is_along_table = term.variable == order[rank] and term.stride == 1
                for index in range(entry.first, entry.last):
                    variable = terms[at(index)].variable
                    mark = marks[at(variable)]
                    if mark.axis < 0:
                        mark.axis = 0
                        cells *= sizes[variable]
                        place = term_end
                        while place > axes and marks[terms[place - 1].variable].rank > mark.rank:
                            terms[place].variable = terms[place - 1].variable
                            place -= 1
                        terms[place].variable = variable
                        term_end += 1
            width = term_end - axes
            size = sizes[order[rank]]
            case_cells += cells
            burden += cells / size if table_width == width else cells
            is_full = stride_end + taken * width > len(strides)
            if burden > most_cells or is_full:
                for index in range(axes, term_end):
                    marks[terms[index].variable].axis = -1
                if burden > most_cells:
                    break
                return case, steps_before, messages_before, scratch, left_out, batch_cells

            is_along_table &= table_width == width and size >= _LEAST_LINE
            in_lines = cells >= _LEAST_LINE * size and not is_along_table
            depth = 1 if in_lines else size
            marks[order[rank]].axis = 0
            message_cells = run = 1
            outer = width - 1
            for axis in range(width - 1, 0, -1):
                term = terms[axes + axis]
                marks[term.variable].axis = axis
                term.stride = message_cells
                message_cells *= sizes[term.variable]
                fits = depth * message_cells * taken <= _MOST_OFFSETS and not is_along_table
                fits &= run < _LEAST_LINE or message_cells <= _LONG_LINE
                if outer == axis and depth * run < _GOOD_TILE and fits:
                    outer, run = axis - 1, message_cells
            in_lines &= run > 1
            tile = run if in_lines else size * run

            role = roles[order[rank]]
            wanted = role >= 0
            current = first_input
            while current >= 0:
                entry = inputs[current]
                entry.strides = stride_end
                for axis in range(width):
                    strides[at(stride_end + axis)] = 0
                for index in range(entry.first, entry.last):
                    term = terms[at(index)]
                    strides[stride_end + marks[at(term.variable)].axis] = term.stride
                stride_end += width
                wanted |= entry.wanted != 0
                current = entry.next
            for index in range(axes, term_end):
                marks[terms[index].variable].axis = -1

            step = steps[step_end]
            step.case, step.inputs, step.axes, step.width = case, first_input, axes, width
            step.role, step.wanted, step.size = role, wanted, size
            step.outer, step.run, step.blocks = outer, run, message_cells // run
            step.in_lines, step.tile = in_lines, tile
            step.hoists = is_along_table and width > 1 and taken > 1
            step.message = step.pointers = message_end
            if width > 1:
                entry = inputs[input_end]
                entry.source, entry.first, entry.last = ~step_end, axes + 1, term_end
                entry.wanted = wanted
                receiver = marks[marks[terms[axes + 1].variable].rank]
                entry.next = receiver.bucket
                receiver.bucket = input_end
                input_end += 1
            step_end += 1
            message_end += message_cells
            if taken * (tile + 2) + outer > scratch:
                scratch = taken * (tile + 2) + outer

        if burden > most_cells:
            step_end, message_end = steps_before, messages_before
            logs[case] = np.nan
            left_out += 1
        else:
            logs[case] = 0.0
            batch_cells += case_cells
        case += 1
    return case, step_end, message_end, scratch, left_out, batch_cells
