"""Which factors each row's prediction needs. A set of rows is a line of bits, 64 to a word."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Graph, Integers, Reals, Records, at

Bits = NDArray[np.int64]


@kernel(inner=True, borrows=True)
def _revise(
    graph: Graph,
    factor: Records,
    tables: Reals,
    starts: Integers,
    blank: Bits,
    allowed: Bits,
    supported: Bits,
    lines: Integers,
    doubtful: Bits,
) -> None:
    """Rule out the blanks' states that have no positive cell; mark the rows that have none."""
    sizes, _, terms, _ = graph
    words = len(doubtful)
    agree, follow = at(len(supported) - 1), at(len(supported) - 2)
    size, first = sizes[factor.child], starts[factor.child]
    parents = factor.last - factor.first - 1
    for axis in range(parents + 1):
        variable = terms[factor.first + axis].variable
        lines[axis] = starts[variable]
        for line in range(starts[variable], starts[variable + 1]):
            for word in range(words):
                supported[at(line), word] = 0

    cell = factor.start
    axis = 0
    while axis >= 0:
        for word in range(words):
            supported[agree, word] = -1
            supported[follow, word] = 0
        for axis in range(parents):
            line = at(lines[axis])
            for word in range(words):
                supported[agree, word] &= allowed[line, word]
        for state in range(size):
            if tables[at(cell + state)] > 0:
                line = at(first + state)
                for word in range(words):
                    rows = supported[agree, word] & allowed[line, word]
                    supported[line, word] |= rows
                    supported[follow, word] |= rows
        for axis in range(parents):
            line = at(lines[axis])
            for word in range(words):
                supported[line, word] |= supported[follow, word]
        cell += size
        axis = parents - 1
        while axis >= 0:
            variable = terms[factor.first + axis].variable
            lines[axis] += 1
            if lines[axis] < starts[variable + 1]:
                break
            lines[axis] = starts[variable]
            axis -= 1

    for word in range(words):
        rows = 0
        for line in range(first, first + size):
            rows |= supported[at(line), word]
        doubtful[word] |= ~rows
    for index in range(factor.first, factor.last):
        variable = terms[index].variable
        for line in range(starts[variable], starts[variable + 1]):
            for word in range(words):
                allowed[at(line), word] &= supported[at(line), word] | ~blank[variable, word]


@kernel(borrows=True)
def find_doubts(
    graph: Graph,
    tables: Reals,
    turns: Integers,
    starts: Integers,
    blank: Bits,
    allowed: Bits,
    supported: Bits,
    lines: Integers,
    doubtful: Bits,
) -> None:
    """Try to fill the blanks so that no factor is zero, and mark where that fails.

    `allowed` has the rows in which each state is possible. A turn revises a factor, or if it is
    ~variable, commits each row to that variable's first state that is left.
    """
    for turn in turns:
        if turn >= 0:
            factor = graph.factors[turn]
            _revise(graph, factor, tables, starts, blank, allowed, supported, lines, doubtful[turn])
            continue
        for word in range(blank.shape[1]):
            decided = 0
            for line in range(starts[~turn], starts[~turn + 1]):
                allowed[at(line), word] &= ~decided
                decided |= allowed[at(line), word]


@kernel(borrows=True)
def spread(graph: Graph, blank: Bits, needed: Bits, reached: Bits, active: Bits) -> None:
    """Extend `active` to all factors that blanks connect with it or with a `reached` variable.

    `needed` starts as what is observed or asked for; factors that lead to none of it stay out.
    """
    _, factors, terms, _ = graph
    words = blank.shape[1]
    for index in range(len(factors) - 1, -1, -1):
        factor = factors[index]
        for place in range(factor.first, factor.last - 1):
            parent, child = at(terms[place].variable), at(factor.child)
            for word in range(words):
                needed[parent, word] |= needed[child, word]
    news = 1
    is_forward = False
    while news:
        news = 0
        is_forward = not is_forward
        for turn in range(len(factors)):
            index = at(turn if is_forward else len(factors) - 1 - turn)
            factor = factors[index]
            child = at(factor.child)
            for place in range(factor.first, factor.last):
                variable = at(terms[place].variable)
                for word in range(words):
                    active[index, word] |= reached[variable, word] & needed[child, word]
            for place in range(factor.first, factor.last):
                variable = at(terms[place].variable)
                for word in range(words):
                    rows = active[index, word] & blank[variable, word]
                    news |= rows & ~reached[variable, word]
                    reached[variable, word] |= rows
