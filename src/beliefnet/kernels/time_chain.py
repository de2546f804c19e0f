"""The forward steps of a hidden Markov model whose states fit one vector.

Such a step takes less time than reading its instructions does, so they are read once for a run.
"""

import math
from typing import Any

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_code import (
    CODE,
    DENSITY,
    END_TERM,
    FIRST,
    FIRST_TERM,
    LEFT,
    LOW,
    OUT,
    POINTERS,
    RIGHT,
    SIZE,
    SMALLEST,
    Code,
    Series,
    address_of,
)
from beliefnet.kernels.time_gaussians import write_density


@kernel(inner=True, borrows=True)
def run_chain(
    code: Code, span: Any, series: Series, memory: Any, pointers: Any, step: int, stop: int,
    maximizes: bool,
) -> int:  # fmt: skip
    """Returns the first step that is of another kind or near underflow; it is left undone."""
    keys, kind = series.keys, series.kinds[step]
    move, density = code.instructions[span[0]], code.instructions[span[1] - 3]
    product, block = code.instructions[span[1] - 2], code.blocks[move[FIRST]]
    size, terms = int64(product[SIZE]), code.terms[block[FIRST_TERM] : block[END_TERM]]
    table = address_of(code, keys, move[RIGHT], step)
    before = address_of(code, keys, move[LEFT], step)
    low, least = (math.log(LOW), -math.inf) if maximizes else (LOW, SMALLEST)
    while step < stop and series.kinds[uint64(step)] == kind:
        seen, shift = address_of(code, keys, product[LEFT], step), 0.0
        if density[CODE] == DENSITY:
            shift = write_density(code, series, memory, density, seen, step, maximizes)
        if maximizes:
            values, states = vectors.spread(-math.inf), vectors.spread_code(0)
            for term in range(len(terms)):
                one = vectors.load_one(memory, before + terms[term, 0])
                one = vectors.add(one, vectors.load(memory, table + terms[term, 1]))
                these = vectors.spread_code(terms[term, 2])
                states = vectors.where_greater(one, values, these, states)
                values = vectors.larger(one, values)
            vectors.store_codes(pointers, address_of(code, keys, move[POINTERS], step), states, 0)
            values = vectors.add(values, vectors.load(memory, seen))
        else:
            values = other = vectors.spread(0.0)
            for term in range(len(terms)):
                one = vectors.load_one(memory, before + terms[term, 0])
                many = vectors.load(memory, table + terms[term, 1])
                values, other = other, vectors.multiply_add(one, many, values)
            values = vectors.add(values, other)
            negated = vectors.subtract(vectors.spread(0.0), values)
            if vectors.largest(vectors.first_lanes(negated, size, -math.inf)) > -SMALLEST:
                break
            values = vectors.multiply(values, vectors.load(memory, seen))
        scale = vectors.largest(vectors.first_lanes(values, size, -math.inf))
        if scale > low:
            scale = 0.0 if maximizes else 1.0
        elif not scale > least:
            break
        elif maximizes:
            values, shift = vectors.subtract(values, vectors.spread(scale)), shift + scale
        else:
            values = vectors.multiply(values, vectors.spread(1 / scale))
            shift += math.log(scale)
        before = address_of(code, keys, product[OUT], step)
        vectors.store(memory, before, values)
        series.scales[uint64(step)], series.logs[uint64(step)] = scale, shift
        step += 1
    return step
