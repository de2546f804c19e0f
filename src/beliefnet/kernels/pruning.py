"""Using zeros: states that the evidence rules out, and axes on which a table no longer depends."""

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Graph, Integers, Reals, Records, States, at, whole

DOMAIN = np.dtype(
    [
        ("first", "i8"),  # where its states that are still possible are listed
        ("size", "i8"),  # how many they are
        ("needed", "i8"),
        ("changed", "i8"),  # when it last lost a state
    ]
)

_MOST_SWEEPS = 12  # each removal is optional, and long chains of them are rare


@kernel(inner=True, borrows=True)
def _list_cells(
    factor: Records,
    terms: Records,
    domains: Records,
    states: States,
    pinned: int,
    cells: Integers,
    first: int,
) -> int:
    """List a factor's possible cells from `first` on. Axes in the mask `pinned` keep one state."""
    cells[first] = factor.start
    filled = 1
    for index in range(factor.last - 1, factor.first - 1, -1):
        domain, stride = domains[terms[index].variable], terms[index].stride
        size = 1 if pinned >> (index - factor.first) & 1 else domain.size
        for place in range(size - 1, -1, -1):
            shift = states[domain.first + place] * stride
            for cell in range(first, first + filled):
                cells[at(cell + place * filled)] = cells[at(cell)] + shift
        filled *= size
    return filled


@kernel(borrows=True)
def prune(
    graph: Graph,
    tables: Reals,
    floors: Reals,
    counted: int,
    domains: Records,
    states: States,
    revised: Integers,
    cells: Integers,
    smaller: Graph,
) -> tuple[int, int, int]:
    """Shrink `domains`, and write the factors that are left to `smaller` and `cells`.

    `revised` ends as -1 for barren factors. Factors from `counted` on keep all their axes. Returns
    the numbers of factors, terms and cells; -1 factors if the evidence is impossible.
    """
    _, factors, terms, _ = graph
    for index in range(len(factors) - 1, -1, -1):
        factor = factors[index]
        revised[index] = -1
        if factor.child < 0 or domains[factor.child].needed:
            revised[index] = 0
            for place in range(factor.first, factor.last):
                domains[terms[place].variable].needed = 1

    zero = whole(0)
    clock = 1
    for sweep in range(_MOST_SWEEPS):
        clock_before = clock
        for turn in range(len(factors)):
            index = turn if sweep % 2 else len(factors) - 1 - turn
            factor = factors[index]
            is_stale = revised[index] == 0
            for place in range(factor.first, factor.last):
                is_stale |= domains[terms[place].variable].changed > revised[index]
            if revised[index] < 0 or not is_stale:
                continue
            count = run = _list_cells(factor, terms, domains, states, zero, cells, zero)
            nothing = 0.0 if floors[index] else -np.inf
            for place in range(factor.first, factor.last):
                domain = domains[terms[place].variable]
                period = run
                run //= domain.size
                kept = 0
                for state in range(domain.size):
                    cell, end = state * run, (state + 1) * run
                    while cell < count and tables[at(cells[at(cell)])] == nothing:
                        cell += 1
                        if cell == end:
                            cell, end = cell + period - run, end + period
                    if cell < count:
                        states[domain.first + kept] = states[domain.first + state]
                        kept += 1
                if kept == 0:
                    return -1, 0, 0
                if kept < domain.size:
                    clock += 1
                    domain.size, domain.changed = kept, clock
            revised[index] = clock
        if clock == clock_before:
            break

    factor_end = term_end = cell_end = 0
    for index in range(len(factors)):
        if revised[index] < 0:
            continue
        factor = factors[index]
        count = run = _list_cells(factor, terms, domains, states, zero, cells, cell_end)
        pinned = zero
        # The last axis stays. It is the child's, whose states must still be summed over, also in
        # a factor that an earlier reduction has left with no `child`.
        for place in range(factor.first, factor.last - 1 if index < counted else 0):
            period = run
            run //= domains[terms[place].variable].size
            if run == period:
                continue
            cell, end = cell_end + run, cell_end + period
            while cell < cell_end + count:
                if tables[at(cells[at(cell)])] != tables[at(cells[at(cell - run)])]:
                    break
                cell += 1
                if cell == end:
                    cell, end = cell + run, end + period
            if cell >= cell_end + count:
                pinned |= 1 << (place - factor.first)
        if pinned:
            count = _list_cells(factor, terms, domains, states, pinned, cells, cell_end)

        left = smaller.factors[factor_end]
        left.first, left.start, left.child = term_end, cell_end, -1
        run = count
        for place in range(factor.first, factor.last):
            variable = terms[place].variable
            if domains[variable].size > 1 and not pinned >> (place - factor.first) & 1:
                run //= domains[variable].size
                smaller.terms[term_end].variable, smaller.terms[term_end].stride = variable, run
                term_end += 1
        left.last = term_end
        factor_end += 1
        cell_end += count
    return factor_end, term_end, cell_end
