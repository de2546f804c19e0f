"""The loop over time: at each step, run the instructions of that kind of step."""

import math
from typing import Any

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_chain import run_chain
from beliefnet.kernels.time_code import (
    CELL,
    CODE,
    DENSITY,
    EMIT,
    END,
    END_TERM,
    FIRST,
    FIRST_TERM,
    FOLLOW,
    IS_WIDE,
    LEFT,
    LEFT_LANES,
    LEFT_STEP,
    LEVEL,
    LOW,
    MAXIMIZE,
    MOMENTS,
    MULTIPLY,
    NORMALIZE,
    OUT,
    POINTERS,
    RESCALE,
    RIGHT,
    RIGHT_LANES,
    RIGHT_STEP,
    SIZE,
    SMALLEST,
    WATCH,
    Code,
    Series,
    address_of,
)
from beliefnet.kernels.time_gaussians import add_moments, write_density
from beliefnet.kernels.vectors import WIDE, WIDTH


@kernel(inner=True, borrows=True)
def _largest(memory: Any, start: int, size: int, sign: float) -> float:
    """Of the cells times `sign`."""
    last, signs = (size - 1) & -WIDTH, vectors.spread(sign)
    top = vectors.multiply(vectors.load(memory, start + last), signs)
    top = vectors.first_lanes(top, size - last, -math.inf)
    for cell in range(0, last, WIDTH):
        top = vectors.larger(vectors.multiply(vectors.load(memory, start + cell), signs), top)
    return vectors.largest(top)


@kernel(inner=True, borrows=True)
def _divide(memory: Any, source: int, out: int, size: int, scale: float, logs: bool) -> None:
    change = vectors.spread(-scale if logs else 1 / scale)
    for cell in range(0, size, WIDTH):
        values = vectors.load(memory, source + cell)
        result = vectors.add(values, change) if logs else vectors.multiply(values, change)
        vectors.store(memory, out + cell, result)


@kernel(inner=True, borrows=True)
def _exponentiate(memory: Any, start: int, size: int) -> None:
    for cell in range(start, start + size, WIDTH):
        vectors.store(memory, cell, vectors.exp(vectors.load(memory, cell)))


@kernel(inline=True)
def _total(memory: Any, start: int, size: int, logs: bool) -> float:
    top = _largest(memory, start, size, 1.0) if logs else 0.0
    sums = vectors.spread(0.0)
    for cell in range(0, size, WIDTH):
        values = vectors.load(memory, start + cell)
        if logs:
            values = vectors.exp(vectors.subtract(values, vectors.spread(top)))
        sums = vectors.add(sums, vectors.first_lanes(values, size - cell, 0.0))
    return top + math.log(vectors.total(sums)) if logs else vectors.total(sums)


@kernel(inline=True)
def _emit(memory: Any, start: int, row: Any, logs: bool) -> None:
    if logs:
        _exponentiate(memory, start, len(row))
    whole = len(row) // WIDTH * WIDTH
    for cell in range(0, whole, WIDTH):
        vectors.store(row, cell, vectors.load(memory, start + cell))
    for cell in range(whole, len(row)):
        row[cell] = memory[start + cell]


@kernel(inner=True, borrows=True)
def _fetch(memory: Any, start: int, lane_step: int, block: Any, offsets: int) -> Any:
    if lane_step == 0:
        return vectors.load_one(memory, start + block[offsets])
    if lane_step == 1:
        return vectors.load(memory, start + block[offsets])
    return vectors.gather(memory, start, block, offsets)


@kernel(inline=True)
def _factors(memory: Any, own: Any, left: int, right: int, block: Any, term: Any) -> Any:
    return (
        _fetch(memory, left + term[0], own[LEFT_STEP], block, int64(LEFT_LANES)),
        _fetch(memory, right + term[1], own[RIGHT_STEP], block, int64(RIGHT_LANES)),
    )


@kernel(inner=True, borrows=True)
def _sum(code: Code, memory: Any, own: Any, left: int, right: int, out: int) -> None:
    for index in range(own[FIRST], own[END]):
        block, terms = code.blocks[index], code.terms
        cell, zero = out + block[CELL], vectors.spread(0.0)
        if block[IS_WIDE]:
            total = vectors.load_wide(memory, cell) if own[CODE] else vectors.widen(zero)
            for term in range(block[FIRST_TERM], block[END_TERM]):
                one = vectors.load_one(memory, left + block[LEFT_LANES] + terms[term, 0])
                many = vectors.load_wide(memory, right + block[RIGHT_LANES] + terms[term, 1])
                total = vectors.multiply_add(vectors.widen(one), many, total)
            vectors.store(memory, cell, total)
            continue
        some, other = vectors.load(memory, cell) if own[CODE] else zero, zero
        for term in range(block[FIRST_TERM], block[END_TERM]):  # two sums hide the latency of one
            x, y = _factors(memory, own, left, right, block, terms[term])
            some, other = other, vectors.multiply_add(x, y, some)
        vectors.store(memory, cell, vectors.add(some, other))


@kernel(inline=True)
def _sum_logs(code: Code, memory: Any, own: Any, left: int, right: int, out: int) -> None:
    for index in range(own[FIRST], own[END]):
        block, terms = code.blocks[index], code.terms
        first, end = block[FIRST_TERM], block[END_TERM]
        for shift in range(0, WIDE if block[IS_WIDE] else WIDTH, WIDTH):
            cell = out + block[CELL] + shift
            top = before = vectors.load(memory, cell) if own[CODE] else vectors.spread(-math.inf)
            for term in range(first, end):
                x, y = _factors(memory, own, left, right + shift, block, terms[term])
                top = vectors.larger(vectors.add(x, y), top)
            if own[CODE] or end - first > 1:
                total = vectors.spread(0.0)
                if own[CODE]:
                    total = vectors.exp(vectors.subtract(before, top))
                for term in range(first, end):
                    x, y = _factors(memory, own, left, right + shift, block, terms[term])
                    share = vectors.exp(vectors.subtract(vectors.add(x, y), top))
                    total = vectors.add(total, share)
                top = vectors.add(top, vectors.log(total))
            vectors.store(memory, cell, top)


@kernel(inner=True, borrows=True)
def _maximize(
    code: Code, memory: Any, own: Any, left: int, right: int, out: int, pointers: Any, winners: int
) -> None:
    for index in range(own[FIRST], own[END]):
        block, terms = code.blocks[index], code.terms
        top, states = vectors.spread(-math.inf), vectors.spread_code(0)
        if block[IS_WIDE]:
            tops, all_states = vectors.widen(top), vectors.widen(states)
            for term in range(block[FIRST_TERM], block[END_TERM]):
                one = vectors.load_one(memory, left + block[LEFT_LANES] + terms[term, 0])
                many = vectors.load_wide(memory, right + block[RIGHT_LANES] + terms[term, 1])
                many = vectors.add(vectors.widen(one), many)
                these = vectors.widen(vectors.spread_code(terms[term, 2]))
                all_states = vectors.where_greater(many, tops, these, all_states)
                tops = vectors.larger(many, tops)
            vectors.store(memory, out + block[CELL], tops)
            vectors.store_codes(pointers, winners + block[CELL], all_states, own[SIZE])
            continue
        for term in range(block[FIRST_TERM], block[END_TERM]):
            x, y = _factors(memory, own, left, right, block, terms[term])
            x = vectors.add(x, y)
            states = vectors.where_greater(x, top, vectors.spread_code(terms[term, 2]), states)
            top = vectors.larger(x, top)
        vectors.store(memory, out + block[CELL], top)
        vectors.store_codes(pointers, winners + block[CELL], states, own[SIZE])


@kernel(inner=True, borrows=True)
def _choose(memory: Any, own: Any, left: int, right: int, row: Any) -> int:
    """Leaves in `row` what each other state would lose against the chosen one."""
    chosen, best, best_biased = 0, -math.inf, -math.inf
    for state in range(len(row)):
        score = memory[left + state * own[LEFT_STEP]] + memory[right + state * own[RIGHT_STEP]]
        if score + row[state] > best_biased:
            chosen, best, best_biased = state, score, score + row[state]
        row[state] = score
    for state in range(len(row)):
        row[state] = math.inf if state == chosen else best - row[state]
    return chosen


@kernel(borrows=True)
def run_steps(
    code: Code, spans: Any, series: Series, memory: Any, pointers: Any, rows: Any, row_start: int,
    start: int, stop: int, direction: int, logs: bool,
) -> bool:  # fmt: skip
    """Run `instructions[spans[kind, 0] : spans[kind, 1]]` at each step. False: use logarithms.

    `spans[kind, 2]` marks the kinds that `run_chain` can take.
    """
    keys, scales, step = series.keys, series.scales, start
    while step != stop:
        span = spans[series.kinds[uint64(step)]]
        if span[2] and logs == (code.instructions[span[0], CODE] == MAXIMIZE):
            step = run_chain(code, span, series, memory, pointers, step, stop, logs)
            if step == stop:
                break
        now, shift = uint64(step), 0.0
        for at in range(spans[series.kinds[now], 0], spans[series.kinds[now], 1]):
            own = code.instructions[at]
            action, size = own[CODE], int64(own[SIZE])
            left = address_of(code, keys, own[LEFT], step)
            if action <= MULTIPLY:
                right = address_of(code, keys, own[RIGHT], step)
                out = address_of(code, keys, own[OUT], step)
                if action == MULTIPLY:
                    for cell in range(0, size, WIDTH):
                        x, y = vectors.load(memory, left + cell), vectors.load(memory, right + cell)
                        x = vectors.add(x, y) if logs else vectors.multiply(x, y)
                        vectors.store(memory, out + cell, x)
                elif action == MAXIMIZE:
                    winners = address_of(code, keys, own[POINTERS], step)
                    _maximize(code, memory, own, left, right, out, pointers, winners)
                elif logs:
                    _sum_logs(code, memory, own, left, right, out)
                else:
                    _sum(code, memory, own, left, right, out)
            elif action == WATCH:
                if not logs and _largest(memory, left, size, -1.0) > -SMALLEST:
                    return False
            elif action <= LEVEL:
                series.logs[now] = shift
                if action == NORMALIZE:
                    scale = _total(memory, left, size, logs)
                else:
                    scale = _largest(memory, left, size, 1.0)
                    if size > 1 and scale > (math.log(LOW) if logs else LOW):
                        scales[now] = 0.0 if logs else 1.0
                        continue
                scales[now] = scale
                series.logs[now] += scale if logs else math.log(scale)
                if not logs and scale < SMALLEST:
                    return False
                _divide(memory, left, left, size, scale, logs)
                for cell in range(size if scale == -math.inf else 0):
                    memory[left + cell] = 0.0  # go on, for the sake of later sequences
            elif action == RESCALE:
                _divide(
                    memory, left, address_of(code, keys, own[OUT], step), size, scales[now], logs
                )
            elif action == EMIT:
                _emit(memory, left, rows[uint64(step - row_start)], logs)
            elif action == DENSITY:
                shift += write_density(code, series, memory, own, left, step, logs)
            elif action == MOMENTS:
                if logs:
                    _exponentiate(memory, left, size)
                add_moments(code, series, memory, own, left, step)
            else:
                if action == FOLLOW:
                    state = int64(pointers[uint64(left)])
                    state += 256 * pointers[uint64(left + size)] if size else 0
                else:
                    row = rows[step - row_start, own[FIRST] : own[END]]
                    state = _choose(
                        memory, own, left, address_of(code, keys, own[RIGHT], step), row
                    )
                keys[code.links[own[OUT], 0], uint64(step - code.links[own[OUT], 1])] = state
        step += direction
    return True
