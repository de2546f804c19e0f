"""The instructions that multiply two operands and sum or maximise.

Each fills eight cells at a time, from a list of the terms that are not zero there.
"""

import math
from typing import Any

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_code import (
    CELL,
    CODE,
    END,
    END_TERM,
    FIRST,
    FIRST_TERM,
    LEFT,
    LEFT_LANES,
    LEFT_STEP,
    OUT,
    PIECES,
    POINTERS,
    RIGHT,
    RIGHT_LANES,
    RIGHT_STEP,
    SIZE,
)
from beliefnet.kernels.vectors import WIDTH


@kernel(inner=True, borrows=True)
def _fetch(memory: Any, start: int, lane_step: int, block: Any, offsets: int) -> Any:
    if lane_step == 0:
        return vectors.load_one(memory, start + block[offsets])
    if lane_step == 1:
        return vectors.load(memory, start + block[offsets])
    return vectors.gather(memory, start, block, offsets)


@kernel(inline=True)
def _factors(memory: Any, own: Any, block: Any, left: int, right: int) -> Any:
    return (
        _fetch(memory, left, own[LEFT_STEP], block, int64(LEFT_LANES)),
        _fetch(memory, right, own[RIGHT_STEP], block, int64(RIGHT_LANES)),
    )


@kernel(inner=True, borrows=True)
def add_products(
    blocks: Any, terms: Any, memory: Any, own: Any, at: Any, first: int, end: int
) -> None:
    """Steps and terms both give offsets. Where all steps add to one cell, they trade places."""
    outers, inners = (at[own[LEFT]], at[own[RIGHT]]), (terms[0], terms[1])
    outs, is_pooled, zero = at[own[OUT]], own[SIZE] != 0, vectors.spread(0.0)
    if is_pooled:
        outers, inners = inners, outers
    for index in range(own[FIRST], own[END]):
        block = blocks[index]
        outer, inner = (first, end), (int64(block[FIRST_TERM]), int64(block[END_TERM]))
        if is_pooled:
            outer, inner = inner, outer
        for i in range(uint64(outer[0]), uint64(outer[1])):
            cell = outs[uint64(0) if is_pooled else i] + block[CELL]
            left, right = outers[0][i], outers[1][i]
            if block[PIECES] > 1:
                total = vectors.load_wide(memory, cell) if own[CODE] else vectors.widen(zero)
                for k in range(uint64(inner[0]), uint64(inner[1])):
                    one = vectors.load_one(memory, left + block[LEFT_LANES] + inners[0][k])
                    many = vectors.load_wide(memory, right + block[RIGHT_LANES] + inners[1][k])
                    total = vectors.multiply_add(vectors.widen(one), many, total)
                vectors.store_pieces(memory, cell, total, block[PIECES])
                continue
            some, other = vectors.load(memory, cell) if own[CODE] else zero, zero
            for k in range(uint64(inner[0]), uint64(inner[1])):  # two sums hide the latency of one
                x, y = _factors(memory, own, block, left + inners[0][k], right + inners[1][k])
                some, other = other, vectors.multiply_add(x, y, some)
            vectors.store(memory, cell, vectors.add(some, other))


@kernel(inner=True, borrows=True)
def add_logs(blocks: Any, terms: Any, memory: Any, own: Any, at: Any, i: int) -> None:
    """The same in logarithms, at one step."""
    left, out = at[own[LEFT], i], at[own[OUT], i]
    for index in range(own[FIRST], own[END]):
        block = blocks[index]
        first, end = block[FIRST_TERM], block[END_TERM]
        for shift in range(0, WIDTH * block[PIECES], WIDTH):
            cell, right = out + block[CELL] + shift, at[own[RIGHT], i] + shift
            top = before = vectors.load(memory, cell) if own[CODE] else vectors.spread(-math.inf)
            for k in range(first, end):
                x, y = _factors(memory, own, block, left + terms[0, k], right + terms[1, k])
                top = vectors.larger(vectors.add(x, y), top)
            if own[CODE] or end - first > 1:
                total = vectors.spread(0.0)
                if own[CODE]:
                    total = vectors.exp(vectors.subtract(before, top))
                for k in range(first, end):
                    x, y = _factors(memory, own, block, left + terms[0, k], right + terms[1, k])
                    share = vectors.exp(vectors.subtract(vectors.add(x, y), top))
                    total = vectors.add(total, share)
                top = vectors.add(top, vectors.log(total))
            vectors.store(memory, cell, top)


@kernel(inner=True, borrows=True)
def maximize(
    blocks: Any, terms: Any, memory: Any, own: Any, at: Any, i: int, pointers: Any
) -> None:
    """The largest term in place of the sum, and a pointer to it, at one step."""
    left, right = at[own[LEFT], i], at[own[RIGHT], i]
    out, winners = at[own[OUT], i], at[own[POINTERS], i]
    for index in range(own[FIRST], own[END]):
        block = blocks[index]
        top, states = vectors.spread(-math.inf), vectors.spread_code(0)
        if block[PIECES] > 1:
            tops, all_states = vectors.widen(top), vectors.widen(states)
            for k in range(block[FIRST_TERM], block[END_TERM]):
                one = vectors.load_one(memory, left + block[LEFT_LANES] + terms[0, k])
                many = vectors.load_wide(memory, right + block[RIGHT_LANES] + terms[1, k])
                many = vectors.add(vectors.widen(one), many)
                these = vectors.widen(vectors.spread_code(terms[2, k]))
                all_states = vectors.where_greater(many, tops, these, all_states)
                tops = vectors.larger(many, tops)
            vectors.store_pieces(memory, out + block[CELL], tops, block[PIECES])
            vectors.store_codes(
                pointers, winners + block[CELL], all_states, block[PIECES], own[SIZE]
            )
            continue
        for k in range(block[FIRST_TERM], block[END_TERM]):
            x, y = _factors(memory, own, block, left + terms[0, k], right + terms[1, k])
            x = vectors.add(x, y)
            states = vectors.where_greater(x, top, vectors.spread_code(terms[2, k]), states)
            top = vectors.larger(x, top)
        vectors.store(memory, out + block[CELL], top)
        vectors.store_codes(pointers, winners + block[CELL], states, 1, own[SIZE])
