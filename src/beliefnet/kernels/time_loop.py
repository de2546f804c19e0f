"""The loop over time: for each tile of steps, run the instructions of that kind of step.

Only the middle of their three stages needs the step before, and goes step by step. In the others
an instruction is read once for the whole tile.
"""

import math
from typing import Any

from numba import (  # unsigned indexes skip the check for negative ones
    boolean,
    int64,
    uint32,
    uint64,
)

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_chain import run_chain
from beliefnet.kernels.time_code import (
    CHOSEN_LINK,
    CODE,
    DENSITY,
    EMIT,
    END,
    END_LINK,
    END_PLACE,
    FIRST,
    FIRST_PLACE,
    FOLLOW,
    IS_CHAIN,
    LEFT,
    LEFT_STEP,
    LEVEL,
    LOW,
    MAXIMIZE,
    MOMENTS,
    MULTIPLY,
    NORMALIZE,
    OUT,
    RESCALE,
    RIGHT,
    RIGHT_STEP,
    SIZE,
    SMALLEST,
    STAGES,
    WATCH,
    Code,
    Series,
    chosen_offset,
    locate,
)
from beliefnet.kernels.time_gaussians import add_moments, write_density
from beliefnet.kernels.time_products import add_logs, add_products, maximize
from beliefnet.kernels.vectors import WIDTH


@kernel(inner=True, borrows=True)
def _tops(memory: Any, start: int, size: int, sign: float) -> Any:
    """Lane by lane, the largest of the cells times `sign`."""
    last, signs = (size - 1) & -WIDTH, vectors.spread(sign)
    top = vectors.multiply(vectors.load(memory, start + last), signs)
    top = vectors.first_lanes(top, size - last, -math.inf)
    while last:
        last -= WIDTH
        top = vectors.larger(vectors.multiply(vectors.load(memory, start + last), signs), top)
    return top


@kernel(inner=True, borrows=True)
def _is_near_underflow(memory: Any, starts: Any, size: int) -> bool:
    top = vectors.spread(-math.inf)
    for i in range(len(starts)):
        top = vectors.larger(_tops(memory, int64(starts[i]), size, -1.0), top)
    return bool(vectors.largest(top) > -SMALLEST)


@kernel(inline=True)
def _multiply(memory: Any, own: Any, at: Any, first: int, end: int, logs: bool) -> None:
    lefts, rights, outs = at[own[LEFT]], at[own[RIGHT]], at[own[OUT]]
    for i in range(uint64(first), uint64(end)):
        cell = 0
        while cell < own[SIZE]:
            x, y = vectors.load(memory, lefts[i] + cell), vectors.load(memory, rights[i] + cell)
            x = vectors.add(x, y) if logs else vectors.multiply(x, y)
            vectors.store(memory, outs[i] + cell, x)
            cell += WIDTH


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
def _total(memory: Any, start: int, size: int, top: float, logs: bool) -> float:
    sums, cell = vectors.spread(0.0), 0
    while cell < size:
        values = vectors.load(memory, start + cell)
        if logs:
            values = vectors.exp(vectors.subtract(values, vectors.spread(top)))
        sums = vectors.add(sums, vectors.first_lanes(values, size - cell, 0.0))
        cell += WIDTH
    return top + math.log(vectors.total(sums)) if logs else vectors.total(sums)


@kernel(inner=True, borrows=True)
def _emit(memory: Any, starts: Any, rows: Any, logs: bool) -> None:
    """A row's last vector spills into the next row, which is written after it."""
    count, size = rows.shape
    for i in range(count):
        start, cell = int64(starts[i]), 0
        if logs:
            _exponentiate(memory, start, size)
        share = 1 / _total(memory, start, size, 0.0, boolean(False))
        while cell < size and i * size + cell + WIDTH <= count * size:
            values = vectors.multiply(vectors.load(memory, start + cell), vectors.spread(share))
            vectors.store(rows, i * size + cell, values)
            cell += WIDTH
        while cell < size:
            rows[i, cell] = memory[start + cell] * share
            cell += 1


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


@kernel(inner=True, borrows=True)
def _read_back(
    own: Any, places: Any, links: Any, keys: Any, memory: Any, pointers: Any, at: Any, rows: Any,
    row_start: int, low: int, first: int, end: int,
) -> None:  # fmt: skip
    """FOLLOW or CHOOSE, last step first."""
    line, lag, size = keys[links[own[OUT], 0]], links[own[OUT], 1], int64(own[SIZE])
    lefts, place, follows = at[own[LEFT]], places[own[LEFT]], own[CODE] == FOLLOW
    link, state = place[CHOSEN_LINK], -1
    # Where a state depends on the one just found alone, it need not wait to read that back.
    is_direct = link + 1 == place[END_LINK] and links[link, 0] == links[own[OUT], 0]
    is_direct = is_direct and links[link, 1] + 1 == lag and links[link, 2] == 1
    for i in range(end - 1, first - 1, -1):
        if is_direct and i < end - 1:
            left = lefts[uint64(i)] + state
        else:
            left = lefts[uint64(i)] + chosen_offset(place, links, keys, low + i)
        if follows:
            state = int64(pointers[uint64(left)])
            if size:
                state += 256 * pointers[uint64(left + size)]
        else:
            right = at[own[RIGHT], i] + chosen_offset(places[own[RIGHT]], links, keys, low + i)
            state = _choose(
                memory, own, left, right, rows[low + i - row_start, own[FIRST] : own[END]]
            )
        line[uint64(low + i - lag)] = state


@kernel(inline=True)
def _level(memory: Any, own: Any, left: int, series: Series, step: Any, logs: bool) -> bool:
    size = int64(own[SIZE])
    tops, low = _tops(memory, left, size, 1.0), vectors.spread(math.log(LOW) if logs else LOW)
    if own[CODE] == LEVEL and size > 1 and vectors.any_greater(tops, low):
        series.scales[step] = 0.0 if logs else 1.0
        return True
    scale = vectors.largest(tops)
    if own[CODE] == NORMALIZE:
        scale = _total(memory, left, size, scale, logs)
    series.scales[step] = scale
    series.logs[step] += scale if logs else math.log(scale)
    _divide(memory, left, left, size, scale, logs)
    for cell in range(size if scale == -math.inf else 0):
        memory[left + cell] = 0.0  # go on, for the sake of later sequences
    return logs or scale >= SMALLEST


@kernel(inner=True, borrows=True)
def _observe(
    code: Code, series: Series, memory: Any, own: Any, at: Any, low: int, count: int,
    is_forward: bool, logs: bool,
) -> None:  # fmt: skip
    """DENSITY or MOMENTS, which are never in the middle stage."""
    for i in range(count):
        if own[CODE] == DENSITY:
            peak = write_density(code, series, memory, own, at[:, i], low + i, logs)
            series.logs[uint64(low + i)] += peak if is_forward else 0.0
        else:
            if logs:
                _exponentiate(memory, int64(at[own[LEFT], i]), int64(own[SIZE]))
            add_moments(code, series, memory, own, at[:, i], low + i)


@kernel(inner=True, borrows=True)
def _tile(kinds: Any, start: int, stop: int, done: int, most: int, is_forward: bool) -> Any:
    """Its first step and its length. Tiles keep to a grid, so sums do not depend on the blocks."""
    step = start + done if is_forward else stop - 1 - done
    before = (step - start) & (most - 1)
    low, count = (
        (step, min(most - before, stop - step)) if is_forward else (step - before, before + 1)
    )
    kind, others = kinds[uint64(step)], uint32(0)
    for i in range(count):  # with no way out, this loop is vectorised
        others = uint32(others | kinds[uint64(low + i)] ^ kind)
    if others:
        count = 1
        while kinds[uint64(step + count if is_forward else step - count)] == kind:
            count += 1
    return step if is_forward else step + 1 - count, count


@kernel(borrows=True)
def run_steps(
    code: Code, spans: Any, series: Series, memory: Any, pointers: Any, at: Any, rows: Any,
    row_start: int, origin: int, start: int, stop: int, is_forward: bool, logs: bool,
) -> bool:  # fmt: skip
    """Run the steps `start` to `stop`, with a span for each kind. False: use logarithms."""
    blocks, terms, finished = code.blocks, code.terms, int64(0)
    while finished < stop - start:
        low, count = _tile(series.kinds, start, stop, finished, at.shape[1], is_forward)
        span, finished = spans[series.kinds[low]], finished + count
        places = code.places[span[FIRST_PLACE] : span[END_PLACE]]
        locate(places, code.links, series.keys, at, low, count, origin)
        scales, step_logs = series.scales[low : low + count], series.logs[low : low + count]
        for i in range(count if is_forward else 0):
            step_logs[i] = 0.0
        for stage in range(3):
            listed = code.instructions[span[STAGES + stage] : span[STAGES + stage + 1]]
            done, width = 0, 1 if stage == 1 and len(listed) > 1 else count
            if stage == 1 and span[IS_CHAIN] and logs == (listed[0, CODE] == MAXIMIZE):
                done = run_chain(listed, memory, pointers, at, scales, step_logs, is_forward, logs)
            while done < count:
                first = done if is_forward else count - done - width
                end, done = first + width, done + width
                for index in range(len(listed)):
                    own = listed[index]
                    action, size, lefts = own[CODE], int64(own[SIZE]), at[own[LEFT]]
                    if action < MAXIMIZE and not logs:
                        add_products(blocks, terms, memory, own, at, first, end)
                    elif action == MULTIPLY:
                        _multiply(memory, own, at, first, end, logs)
                    elif action == WATCH:
                        if not logs and _is_near_underflow(memory, lefts[:count], size):
                            return False
                    elif action == EMIT:
                        _emit(memory, lefts, rows[low - row_start : low - row_start + count], logs)
                    elif DENSITY <= action <= MOMENTS:
                        _observe(code, series, memory, own, at, low, count, is_forward, logs)
                    elif action >= FOLLOW:
                        _read_back(
                            own, places, code.links, series.keys, memory, pointers, at, rows,
                            row_start, low, first, end,
                        )  # fmt: skip
                    else:
                        for i in range(first, end):
                            left = int64(lefts[uint64(i)])
                            if action < MAXIMIZE:
                                add_logs(blocks, terms, memory, own, at, i)
                            elif action == MAXIMIZE:
                                maximize(blocks, terms, memory, own, at, i, pointers)
                            elif action == RESCALE:
                                _divide(memory, left, int64(at[own[OUT], i]), size, scales[i], logs)
                            elif not _level(memory, own, left, series, uint64(low + i), logs):
                                return False
    return True
