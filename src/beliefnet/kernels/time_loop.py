"""The loop over time: at each step, run the instructions of that kind of step.

All tables, messages and sums live in one `memory`, as probabilities or as their logarithms. An
operand is a place: a base, plus a stride times each of some `keys`, which hold every step's codes.
A contraction fills eight cells at a time, from a list of the terms that are not zero there.
"""

import math
from typing import Any, NamedTuple

from numba import int64, uint32, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.vectors import WIDE, WIDTH

# An instruction's fields. A step is 0 or 1 between lanes, or SCATTERED; for CHOOSE, between states.
CODE, LEFT, RIGHT, OUT, SIZE, FIRST, END, LEFT_STEP, RIGHT_STEP, POINTERS = range(10)
SCATTERED = 2

SUM = 0  # OUT = the sum of LEFT x RIGHT, over the blocks FIRST to END
ACCUMULATE = 1  # the same, added to OUT
MAXIMIZE = 2  # the largest in place of the sum, with its state in POINTERS, high bytes SIZE on
MULTIPLY = 3  # OUT = LEFT x RIGHT, cell by cell
WATCH = 4  # give up if a cell of LEFT is so small that underflow could have mattered
NORMALIZE = 5  # divide LEFT by its sum, which is the step's scale
LEVEL = 6  # the same with its largest cell, once that is low or the only one
RESCALE = 7  # OUT = LEFT over the step's scale
EMIT = 8  # the step's row of results = LEFT, as probabilities
DENSITY = 9  # LEFT = the product of the Gaussians FIRST to END, over its largest cell
MOMENTS = 10  # add the values of those Gaussians to their sums, weighted by LEFT
FOLLOW = 11  # set the key of link OUT to the pointer at LEFT
CHOOSE = 12  # set it to the best state of LEFT x RIGHT, biased by the row from cell FIRST on

# A block's fields; each side's lanes are WIDTH offsets. A wide block has WIDE cells, for which the
# left operand is one cell and the right one's are adjacent.
CELL, IS_WIDE, FIRST_TERM, END_TERM, LEFT_LANES = range(5)
RIGHT_LANES = LEFT_LANES + WIDTH

SMALLEST = 1e-100
_LEAST_PEAK = -1e308  # finite, so that densities that are all zero stay so
_LOW = 1e-15
PARAMETER_ROWS = 4  # of a Gaussian before its slopes: intercept, 1 / (sd √2), log constant, origin


class Code(NamedTuple):
    instructions: Any
    places: Any  # base, first link or 0
    links: Any  # line of the keys or numbers, lag, stride, next link or 0
    blocks: Any
    terms: Any  # offset in left, offset in right, state
    gaussians: Any  # line, place of parameters, place of sums, first regressor link, end link


class Series(NamedTuple):
    """Arrays with an entry or a column for each step, and the centre of each line of numbers."""

    kinds: Any
    keys: Any
    numbers: Any
    children: Any  # the numbers, with NaN where a Gaussian is left out
    centres: Any
    scales: Any
    logs: Any  # the logarithm of all that was divided out: the scale, and the densities' peaks


@kernel(inner=True, borrows=True)
def _at(lines: Any, link: Any, step: int) -> Any:
    return lines[link[0], uint64(step - link[1])]


@kernel(inner=True, borrows=True)
def _address(code: Code, keys: Any, place: int, step: int) -> int:
    own = code.places[place]
    address = int64(own[0])
    link = own[1]
    while link:
        address += _at(keys, code.links[link], step) * int64(code.links[link, 2])
        link = code.links[link, 3]
    return address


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


@kernel(inline=True)
def _log_densities(code: Code, series: Series, memory: Any, own: Any, cell: int, step: int) -> Any:
    width, total = (own[SIZE] + WIDTH - 1) // WIDTH * WIDTH, vectors.spread(0.0)
    for index in range(own[FIRST], own[END]):
        gaussian = code.gaussians[index]
        value = series.children[gaussian[0], uint64(step)]
        if math.isnan(value):
            continue
        start = cell + _address(code, series.keys, gaussian[1], step)
        errors = vectors.subtract(vectors.load(memory, start), vectors.spread(value))
        slopes = start + PARAMETER_ROWS * width
        for link in range(gaussian[3], gaussian[4]):
            given = vectors.spread(_at(series.numbers, code.links[link], step))
            errors = vectors.multiply_add(vectors.load(memory, slopes), given, errors)
            slopes += width
        errors = vectors.multiply(errors, vectors.load(memory, start + width))
        constants = vectors.load(memory, start + 2 * width)
        total = vectors.add(total, vectors.subtract(constants, vectors.multiply(errors, errors)))
    return vectors.first_lanes(total, own[SIZE] - cell, -math.inf)


@kernel(inline=True)
def _density(
    code: Code, series: Series, memory: Any, own: Any, out: int, step: int, logs: bool
) -> float:
    top, cell = vectors.spread(_LEAST_PEAK), 0
    while True:
        values = _log_densities(code, series, memory, own, cell, step)
        top = vectors.larger(values, top)
        if cell + WIDTH >= own[SIZE]:
            break
        vectors.store(memory, out + cell, values)
        cell += WIDTH
    peak = vectors.largest(top)
    while True:
        values = vectors.subtract(values, vectors.spread(peak))
        vectors.store(memory, out + cell, values if logs else vectors.exp(values))
        if cell == 0:
            return peak
        cell -= WIDTH
        values = vectors.load(memory, out + cell)


@kernel(inner=True, borrows=True)
def _add_product(memory: Any, cell: int, left: Any, right: Any) -> None:
    vectors.store(memory, cell, vectors.multiply_add(left, right, vectors.load(memory, cell)))


@kernel(inner=True, borrows=True)
def _centred(series: Series, link: Any, step: int) -> Any:
    return vectors.spread(_at(series.numbers, link, step) - series.centres[link[0]])


@kernel(inline=True)
def _add_moments(
    code: Code, series: Series, memory: Any, own: Any, weights: int, step: int
) -> None:
    """Sums of z z' for z = (1, *regressors, child) less their origins: the lower triangle."""
    width, one = (own[SIZE] + WIDTH - 1) // WIDTH * WIDTH, vectors.spread(1.0)
    for index in range(own[FIRST], own[END]):
        gaussian = code.gaussians[index]
        value, first, end = series.children[gaussian[0], uint64(step)], gaussian[3], gaussian[4]
        if math.isnan(value):
            continue
        origins = _address(code, series.keys, gaussian[1], step) + 3 * width
        sums = _address(code, series.keys, gaussian[2], step)
        for cell in range(0, width, WIDTH):
            weight = vectors.load(memory, weights + cell)
            child = vectors.subtract(vectors.spread(value), vectors.load(memory, origins + cell))
            _add_product(memory, sums + cell, weight, one)
            at = sums + width + cell
            for row in range(first, end + 1):
                centred = _centred(series, code.links[row], step) if row < end else child
                weighted = vectors.multiply(weight, centred)
                _add_product(memory, at, weighted, one)
                for column in range(first, uint32(row)):
                    at += width
                    _add_product(memory, at, weighted, _centred(series, code.links[column], step))
                _add_product(memory, at + width, weighted, centred)
                at += 2 * width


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
    """Run `instructions[spans[kind, 0] : spans[kind, 1]]` at each step. False: use logarithms."""
    keys, scales = series.keys, series.scales
    for step in range(start, stop, direction):
        now, shift = uint64(step), 0.0
        for at in range(spans[series.kinds[now], 0], spans[series.kinds[now], 1]):
            own = code.instructions[at]
            action, size = own[CODE], int64(own[SIZE])
            left = _address(code, keys, own[LEFT], step)
            if action <= MULTIPLY:
                right = _address(code, keys, own[RIGHT], step)
                out = _address(code, keys, own[OUT], step)
                if action == MULTIPLY:
                    for cell in range(0, size, WIDTH):
                        x, y = vectors.load(memory, left + cell), vectors.load(memory, right + cell)
                        x = vectors.add(x, y) if logs else vectors.multiply(x, y)
                        vectors.store(memory, out + cell, x)
                elif action == MAXIMIZE:
                    winners = _address(code, keys, own[POINTERS], step)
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
                    if size > 1 and scale > (math.log(_LOW) if logs else _LOW):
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
                _divide(memory, left, _address(code, keys, own[OUT], step), size, scales[now], logs)
            elif action == EMIT:
                _emit(memory, left, rows[uint64(step - row_start)], logs)
            elif action == DENSITY:
                shift += _density(code, series, memory, own, left, step, logs)
            elif action == MOMENTS:
                if logs:
                    _exponentiate(memory, left, size)
                _add_moments(code, series, memory, own, left, step)
            else:
                if action == FOLLOW:
                    state = int64(pointers[uint64(left)])
                    state += 256 * pointers[uint64(left + size)] if size else 0
                else:
                    row = rows[step - row_start, own[FIRST] : own[END]]
                    state = _choose(memory, own, left, _address(code, keys, own[RIGHT], step), row)
                keys[code.links[own[OUT], 0], uint64(step - code.links[own[OUT], 1])] = state
    return True
