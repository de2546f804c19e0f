"""The instructions that read and count a time step's Gaussian observations."""

import math
from typing import Any

from numba import uint32, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels import vectors
from beliefnet.kernels.compile import kernel
from beliefnet.kernels.time_code import END, FIRST, LEFT, PARAMETER_ROWS, SIZE, Code, Series, linked
from beliefnet.kernels.vectors import WIDTH

_LEAST_PEAK = -1e308  # finite, so that densities that are all zero stay so


@kernel(inline=True)
def _log_densities(
    code: Code, series: Series, memory: Any, own: Any, at: Any, cell: int, step: int
) -> Any:
    width, total = (own[SIZE] + WIDTH - 1) // WIDTH * WIDTH, vectors.spread(0.0)
    for index in range(own[FIRST], own[END]):
        gaussian = code.gaussians[index]
        value = series.children[gaussian[0], uint64(step)]
        if math.isnan(value):
            continue
        start = cell + at[gaussian[1]]
        errors = vectors.subtract(vectors.load(memory, start), vectors.spread(value))
        slopes = start + PARAMETER_ROWS * width
        for link in range(gaussian[3], gaussian[4]):
            given = vectors.spread(linked(series.numbers, code.links[link], step))
            errors = vectors.multiply_add(vectors.load(memory, slopes), given, errors)
            slopes += width
        errors = vectors.multiply(errors, vectors.load(memory, start + width))
        constants = vectors.load(memory, start + 2 * width)
        total = vectors.add(total, vectors.subtract(constants, vectors.multiply(errors, errors)))
    return vectors.first_lanes(total, own[SIZE] - cell, -math.inf)


@kernel(inline=True)
def write_density(
    code: Code, series: Series, memory: Any, own: Any, at: Any, step: int, logs: bool
) -> float:
    """`at` has the step's addresses. Returns the logarithm of the peak that was divided out."""
    top, cell, out = vectors.spread(_LEAST_PEAK), 0, at[own[LEFT]]
    while True:
        values = _log_densities(code, series, memory, own, at, cell, step)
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
    return vectors.spread(linked(series.numbers, link, step) - series.centres[link[0]])


@kernel(inline=True)
def add_moments(code: Code, series: Series, memory: Any, own: Any, at: Any, step: int) -> None:
    """Sums of z z' for z = (1, *regressors, child) less their origins: the lower triangle."""
    width, one = (own[SIZE] + WIDTH - 1) // WIDTH * WIDTH, vectors.spread(1.0)
    for index in range(own[FIRST], own[END]):
        gaussian = code.gaussians[index]
        value, first, end = series.children[gaussian[0], uint64(step)], gaussian[3], gaussian[4]
        if math.isnan(value):
            continue
        origins = at[gaussian[1]] + 3 * width
        sums, weights = at[gaussian[2]], at[own[LEFT]]
        for cell in range(0, width, WIDTH):
            weight = vectors.load(memory, weights + cell)
            child = vectors.subtract(vectors.spread(value), vectors.load(memory, origins + cell))
            _add_product(memory, sums + cell, weight, one)
            entry = sums + width + cell
            for row in range(first, end + 1):
                centred = _centred(series, code.links[row], step) if row < end else child
                weighted = vectors.multiply(weight, centred)
                _add_product(memory, entry, weighted, one)
                for column in range(first, uint32(row)):
                    entry += width
                    other = _centred(series, code.links[column], step)
                    _add_product(memory, entry, weighted, other)
                _add_product(memory, entry + width, weighted, centred)
                entry += 2 * width
