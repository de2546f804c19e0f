"""A recurrence through one table and one product, with a message that fits one vector.

Its three instructions take less time than passing through memory does, so here the table and the
message stay in registers. The loop over time does the steps that are left undone.
"""

import math
from typing import Any

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_code import LEFT, LOW, OUT, POINTERS, RIGHT, SIZE, SMALLEST


@kernel(inner=True, borrows=True)
def _row(memory: Any, start: int, size: int, row: int, zero: float) -> Any:
    return vectors.first_lanes(vectors.load(memory, start + min(row, size - 1) * size), size, zero)


@kernel(inner=True, borrows=True)
def run_chain(
    loop: Any, memory: Any, pointers: Any, at: Any, scales: Any, logs: Any, is_forward: bool,
    maximizes: bool,
) -> int:  # fmt: skip
    """`loop` is contract, multiply, level; or backward: rescale, multiply, contract.

    Returns how many steps it did: it stops before one that is impossible or near underflow.
    """
    move, product, count = loop[0 if is_forward else 2], loop[1], len(scales)
    size, start, zero = int64(product[SIZE]), int64(at[move[RIGHT], 0]), 0.0
    low, least, unit = LOW, SMALLEST, 1.0
    if maximizes:
        low, least, unit, zero = math.log(LOW), -math.inf, 0.0, -math.inf
    table = (
        _row(memory, start, size, int64(0), zero), _row(memory, start, size, int64(1), zero),
        _row(memory, start, size, int64(2), zero), _row(memory, start, size, int64(3), zero),
        _row(memory, start, size, int64(4), zero), _row(memory, start, size, int64(5), zero),
        _row(memory, start, size, int64(6), zero), _row(memory, start, size, int64(7), zero),
    )  # fmt: skip
    values = vectors.load(memory, at[loop[0, LEFT], 0 if is_forward else count - 1])
    values = vectors.first_lanes(values, size, zero)
    firsts, products, lasts = at[loop[0, OUT]], at[product[OUT]], at[loop[2, OUT]]
    factors, winners = at[product[LEFT if is_forward else RIGHT]], at[move[POINTERS]]
    for done in range(count):
        i = uint64(done if is_forward else count - 1 - done)
        factor = vectors.first_lanes(vectors.load(memory, factors[i]), size, zero)
        if not is_forward:
            share = vectors.spread(1 / scales[i])
            vectors.store(memory, firsts[i], vectors.multiply(values, share))
            values = vectors.multiply(values, vectors.multiply(factor, share))
            vectors.store(memory, products[i], values)
            values = vectors.sum_through(values, table)
        elif maximizes:
            vectors.store_codes(pointers, winners[i], vectors.winners_through(values, table), 1, 0)
            values = vectors.add(vectors.best_through(values, table), factor)
        else:
            values = vectors.sum_through(values, table)
            vectors.store(memory, firsts[i], values)
            values = vectors.multiply(values, factor)
        if is_forward:
            scales[i] = unit
            if not vectors.any_greater(values, vectors.spread(low)):
                scales[i] = scale = vectors.largest(values)
                if not scale > least:
                    return done
                if maximizes:
                    values = vectors.subtract(values, vectors.spread(scale))
                else:
                    values = vectors.multiply(values, vectors.spread(1 / scale))
                logs[i] += scale if maximizes else math.log(scale)
        vectors.store(memory, lasts[i], values)
    return count
