"""Factors that look alike in every row, with the rows in the innermost loop."""

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Graph, Integers, Reals, States, at


@kernel(borrows=True)
def exchange(
    graph: Graph,
    lines: Integers,
    codes: States,
    cells: Integers,
    tables: Reals,
    by_row: Reals,
    is_inward: bool,
) -> None:
    """Add each factor's cells to `by_row` if `is_inward`, and else `by_row` to the cells.

    A factor has at most one unobserved variable, which is blank in every row. `by_row` has a line
    for each of its states from `lines[variable]` on; line 0 serves the factors that have none.
    """
    rows = len(cells)
    for factor in graph.factors:
        line, size, state_stride = 0, 1, 0
        start = factor.start
        for row in range(rows):
            cells[row] = start
        for index in range(factor.first, factor.last):
            variable, stride = graph.terms[index].variable, graph.terms[index].stride
            if lines[variable]:
                line, size, state_stride = lines[variable], graph.sizes[variable], stride
            else:
                for row in range(rows):
                    cells[row] += codes[at(variable), row] * stride
        for state in range(size):
            shift, place = state * state_stride, at(line + state)
            if is_inward:
                for row in range(rows):
                    by_row[place, row] += tables[at(cells[row] + shift)]
            else:
                for row in range(rows):
                    tables[at(cells[row] + shift)] += by_row[place, row]
