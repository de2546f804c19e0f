"""The loop over time: at each step, run the instructions of that kind of step.

All tables, messages and sums live in one `memory`, as probabilities or as their logarithms. An
operand is a place: a base, plus a stride times each of some `keys`, which hold every step's codes.
A contraction fills eight cells at a time, from a list of the terms that are not zero there.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.vectors import WIDTH

# An instruction's fields. A step is 0 or 1 between lanes, or SCATTERED; for CHOOSE, between states.
CODE, LEFT, RIGHT, OUT, SIZE, FIRST, END, LEFT_STEP, RIGHT_STEP, POINTERS = range(10)
SCATTERED = -1

SUM = 0  # OUT = the sum of LEFT x RIGHT, over the blocks FIRST to END
ACCUMULATE = 1  # the same, added to OUT
MAXIMIZE = 2  # the largest in place of the sum, with its state in POINTERS
DENSITY = 3  # LEFT = the product of the Gaussians FIRST to END, over its largest cell
MOMENTS = 4  # add the values of those Gaussians to their sums, weighted by LEFT
WATCH = 5  # give up if a cell of LEFT is so small that underflow could have mattered
NORMALIZE = 6  # divide LEFT by its sum, which is the step's scale
LEVEL = 7  # the same with its largest cell
RESCALE = 8  # OUT = LEFT over the step's scale
EMIT = 9  # the step's row of results = LEFT, as probabilities
FOLLOW = 10  # set the key of link OUT to the pointer at LEFT
CHOOSE = 11  # set it to the best state of LEFT x RIGHT, biased by the row from cell FIRST on

SMALLEST = 1e-100
_LEAST_PEAK = -1e308  # finite, so that densities that are all zero stay so
BLOCK_FIELDS = 3 + 2 * WIDTH
PARAMETER_ROWS = 4  # of a Gaussian before its slopes: intercept, 1 / sd, log constant, origin


class Code(NamedTuple):
    instructions: Any
    places: Any  # base, first link, end link
    links: Any  # line of the keys or numbers, lag, stride
    blocks: Any  # first cell, first term, end term, each lane's offset in left, and in right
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
    shifts: Any  # the logarithm of what DENSITY divided by


@kernel(inner=True, borrows=True)
def _address(code: Code, keys: Any, place: int, step: int) -> int:
    own, links = code.places[np.uint64(place)], code.links
    address = np.int64(own[0])
    for link in range(own[1], own[2]):
        address += keys[links[link, 0], np.uint64(step - links[link, 1])] * np.int64(links[link, 2])
    return address


@kernel(inner=True, borrows=True)
def _largest(memory: Any, start: int, size: int) -> float:
    top = vectors.spread(-math.inf)
    for cell in range(0, size, WIDTH):
        values = vectors.first_lanes(vectors.load(memory, start + cell), size - cell, -math.inf)
        top = vectors.larger(values, top)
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


@kernel(inner=True, borrows=True)
def _total(memory: Any, start: int, size: int, logs: bool) -> float:
    top = _largest(memory, start, size) if logs else 0.0
    sums = vectors.spread(0.0)
    for cell in range(0, size, WIDTH):
        values = vectors.load(memory, start + cell)
        if logs:
            values = vectors.exp(vectors.subtract(values, vectors.spread(top)))
        sums = vectors.add(sums, vectors.first_lanes(values, size - cell, 0.0))
    return top + math.log(vectors.total(sums)) if logs else vectors.total(sums)


@kernel(inner=True, borrows=True)
def _is_too_small(memory: Any, start: int, size: int) -> bool:
    deficit = vectors.spread(0.0)
    for cell in range(0, size, WIDTH):
        values = vectors.first_lanes(vectors.load(memory, start + cell), size - cell, 1.0)
        deficit = vectors.larger(vectors.subtract(vectors.spread(SMALLEST), values), deficit)
    return vectors.largest(deficit) > 0


@kernel(inner=True, borrows=True)
def _emit(memory: Any, start: int, row: Any, logs: bool) -> None:
    if logs:
        _exponentiate(memory, start, len(row))
    whole = len(row) // WIDTH * WIDTH
    for cell in range(0, whole, WIDTH):
        vectors.store(row, cell, vectors.load(memory, start + cell))
    for cell in range(whole, len(row)):
        row[cell] = memory[start + cell]


@kernel(inner=True, borrows=True)
def _fetch(memory: Any, start: int, lane_step: int, block: Any, side: int) -> Any:
    offsets = 3 + side * WIDTH
    if lane_step == 0:
        return vectors.load_one(memory, start + block[offsets])
    if lane_step == 1:
        return vectors.load(memory, start + block[offsets])
    return vectors.gather(memory, start, block, offsets)


@kernel(inline=True)
def _factors(memory: Any, operands: Any, block: Any, term: Any) -> Any:
    left, right, left_step, right_step = operands
    return (
        _fetch(memory, left + term[0], left_step, block, np.int64(0)),
        _fetch(memory, right + term[1], right_step, block, np.int64(1)),
    )


@kernel(inner=True, borrows=True)
def _sum(memory: Any, operands: Any, blocks: Any, terms: Any, out: int, adds: bool) -> None:
    for index in range(len(blocks)):
        block = blocks[index]
        total = vectors.load(memory, out + block[0]) if adds else vectors.spread(0.0)
        other = vectors.spread(0.0)  # two sums in turn hide the latency of one
        for term in range(block[1], block[2]):
            left, right = _factors(memory, operands, block, terms[term])
            total, other = other, vectors.multiply_add(left, right, total)
        vectors.store(memory, out + block[0], vectors.add(total, other))


@kernel(inner=True, borrows=True)
def _sum_logs(memory: Any, operands: Any, blocks: Any, terms: Any, out: int, adds: bool) -> None:
    for index in range(len(blocks)):
        block = blocks[index]
        top = before = vectors.load(memory, out + block[0]) if adds else vectors.spread(-math.inf)
        for term in range(block[1], block[2]):
            left, right = _factors(memory, operands, block, terms[term])
            top = vectors.larger(vectors.add(left, right), top)
        if adds or block[2] - block[1] > 1:
            total = vectors.exp(vectors.subtract(before, top)) if adds else vectors.spread(0.0)
            for term in range(block[1], block[2]):
                left, right = _factors(memory, operands, block, terms[term])
                share = vectors.exp(vectors.subtract(vectors.add(left, right), top))
                total = vectors.add(total, share)
            top = vectors.add(top, vectors.log(total))
        vectors.store(memory, out + block[0], top)


@kernel(inner=True, borrows=True)
def _maximize(
    memory: Any, operands: Any, blocks: Any, terms: Any, out: int, pointers: Any, winners: int
) -> None:
    for index in range(len(blocks)):
        block = blocks[index]
        top, states = vectors.spread(-math.inf), vectors.spread(0.0)
        for term in range(block[1], block[2]):
            left, right = _factors(memory, operands, block, terms[term])
            score = vectors.add(left, right)
            states = vectors.where_greater(
                score, top, vectors.spread(float(terms[term, 2])), states
            )
            top = vectors.larger(score, top)
        vectors.store(memory, out + block[0], top)
        vectors.store_codes(pointers, winners + block[0], states)


@kernel(inner=True, borrows=True)
def _density(
    code: Code, series: Series, memory: Any, first: int, end: int, out: int, width: int, step: int
) -> None:
    for cell in range(out, out + width, WIDTH):
        vectors.store(memory, cell, vectors.spread(0.0))
    for gaussian in code.gaussians[first:end]:
        value, regressors = (
            series.children[gaussian[0], step],
            code.links[gaussian[3] : gaussian[4]],
        )
        if math.isnan(value):
            continue
        start = _address(code, series.keys, np.int64(gaussian[1]), step)
        for cell in range(0, width, WIDTH):
            errors = vectors.subtract(vectors.load(memory, start + cell), vectors.spread(value))
            for index in range(len(regressors)):
                slopes = vectors.load(memory, start + (PARAMETER_ROWS + index) * width + cell)
                given = series.numbers[regressors[index, 0], np.uint64(step - regressors[index, 1])]
                errors = vectors.multiply_add(slopes, vectors.spread(given), errors)
            errors = vectors.multiply(errors, vectors.load(memory, start + width + cell))
            squares = vectors.multiply(errors, errors)
            constants = vectors.load(memory, start + 2 * width + cell)
            logs = vectors.multiply_add(squares, vectors.spread(-0.5), constants)
            vectors.store(memory, out + cell, vectors.add(vectors.load(memory, out + cell), logs))


@kernel(inner=True, borrows=True)
def _add_product(memory: Any, cell: int, left: Any, right: Any) -> None:
    vectors.store(memory, cell, vectors.multiply_add(left, right, vectors.load(memory, cell)))


@kernel(inner=True, borrows=True)
def _centred(series: Series, link: Any, step: int) -> Any:
    value = series.numbers[link[0], np.uint64(step - link[1])]
    return vectors.spread(value - series.centres[link[0]])


@kernel(inner=True, borrows=True)
def _add_moments(
    code: Code, series: Series, memory: Any, first: int, end: int, weights: int, width: int,
    step: int,
) -> None:  # fmt: skip
    """Sums of z z' for z = (1, *regressors, child) less their origins: the lower triangle."""
    one = vectors.spread(1.0)
    for gaussian in code.gaussians[first:end]:
        value, regressors = (
            series.children[gaussian[0], step],
            code.links[gaussian[3] : gaussian[4]],
        )
        if math.isnan(value):
            continue
        origins = _address(code, series.keys, np.int64(gaussian[1]), step) + 3 * width
        sums = _address(code, series.keys, np.int64(gaussian[2]), step)
        for cell in range(0, width, WIDTH):
            weight = vectors.load(memory, weights + cell)
            child = vectors.subtract(vectors.spread(value), vectors.load(memory, origins + cell))
            _add_product(memory, sums + cell, weight, one)
            at = sums + width + cell
            for row in range(len(regressors) + 1):
                own = _centred(series, regressors[row], step) if row < len(regressors) else child
                weighted = vectors.multiply(weight, own)
                _add_product(memory, at, weighted, one)
                for column in range(row):
                    other = _centred(series, regressors[column], step)
                    _add_product(memory, at + (column + 1) * width, weighted, other)
                _add_product(memory, at + (row + 1) * width, weighted, own)
                at += (row + 2) * width


@kernel(inner=True, borrows=True)
def _choose(memory: Any, operands: Any, row: Any) -> int:
    """Leaves in `row` what each other state would lose against the chosen one."""
    left, right, left_step, right_step = operands
    chosen, best, best_biased = 0, -math.inf, -math.inf
    for state in range(len(row)):
        score = memory[left + state * left_step] + memory[right + state * right_step]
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
        kind, shift = series.kinds[step], 0.0
        for at in range(spans[kind, 0], spans[kind, 1]):
            own = code.instructions[np.uint64(at)]
            action, size, first, end = own[CODE], own[SIZE], own[FIRST], own[END]
            left = _address(code, keys, own[LEFT], step)
            if action <= MAXIMIZE:
                right = _address(code, keys, own[RIGHT], step)
                operands = left, right, own[LEFT_STEP], own[RIGHT_STEP]
                out, blocks = _address(code, keys, own[OUT], step), code.blocks[first:end]
                if action == MAXIMIZE:
                    winners = _address(code, keys, own[POINTERS], step)
                    _maximize(memory, operands, blocks, code.terms, out, pointers, winners)
                elif logs:
                    _sum_logs(memory, operands, blocks, code.terms, out, action == ACCUMULATE)
                else:
                    _sum(memory, operands, blocks, code.terms, out, action == ACCUMULATE)
            elif action == WATCH:
                if not logs and _is_too_small(memory, left, size):
                    return False
            elif action in (NORMALIZE, LEVEL):
                is_max = action == LEVEL
                scale = _largest(memory, left, size) if is_max else _total(memory, left, size, logs)
                scales[step], series.shifts[step] = scale, shift
                if not logs and scale < SMALLEST:
                    return False
                _divide(memory, left, left, size, scale, logs)
                for cell in range(size if scale == -math.inf else 0):
                    memory[left + cell] = 0.0  # go on, for the sake of later sequences
            elif action == RESCALE:
                _divide(
                    memory, left, _address(code, keys, own[OUT], step), size, scales[step], logs
                )
            elif action == EMIT:
                _emit(memory, left, rows[step - row_start], logs)
            elif action == DENSITY:
                _density(code, series, memory, first, end, left, -(-size // WIDTH) * WIDTH, step)
                peak = max(_largest(memory, left, size), _LEAST_PEAK)
                shift += peak
                _divide(memory, left, left, size, peak, np.bool_(True))
                if not logs:
                    _exponentiate(memory, left, size)
            elif action == MOMENTS:
                if logs:
                    _exponentiate(memory, left, size)
                _add_moments(
                    code, series, memory, first, end, left, -(-size // WIDTH) * WIDTH, step
                )
            else:
                if action == FOLLOW:
                    state = np.int64(pointers[left])
                else:
                    right = _address(code, keys, own[RIGHT], step)
                    operands = left, right, own[LEFT_STEP], own[RIGHT_STEP]
                    state = _choose(memory, operands, rows[step - row_start, first:end])
                keys[code.links[own[OUT], 0], step - code.links[own[OUT], 1]] = state
    return True
