"""Moments of groups of rows, and the linear Gaussian leaves that they give."""

from math import isnan, sqrt

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]

COLLINEAR = 1e-12  # a smaller unexplained share of a column's variance counts as none
_AMPLE_CASES = 5  # for each parameter of a leaf


@kernel(borrows=True)
def group_moments(
    values: Floats,
    weights: Floats,
    groups: NDArray[np.int64],
    totals: Floats,
    means: Floats,
    scatters: Floats,
    sums: Floats,
) -> None:
    """Into zeros. Sums are taken about each group's heaviest row, so constants give exact zeros."""
    width, count = values.shape
    for row in range(count):
        group = np.uint64(groups[row])
        if weights[row] > totals[group]:
            totals[group] = weights[row]
            for i in range(width):
                means[group, i] = values[i, row]
    for place in range(len(totals)):
        totals[place] = 0.0
    for row in range(count):
        group, weight = np.uint64(groups[row]), weights[row]
        totals[group] += weight
        for i in range(width):
            scaled = weight * (values[i, row] - means[group, i])
            sums[group, i] += scaled
            for j in range(i + 1):
                scatters[group, i, j] += scaled * (values[j, row] - means[group, j])
    for place in range(len(totals)):
        for i in range(width if totals[place] > 0 else 0):
            shift = sums[place, i] / totals[place]
            means[place, i] += shift
            for j in range(i + 1):
                scatters[place, i, j] -= shift * sums[place, j]
                scatters[place, j, i] = scatters[place, i, j]


@kernel(borrows=True)
def column_moments(numbers: Floats, weights: Floats, found: Floats) -> None:
    """Of each line's observed values, four lines: weight, mean, scatter, and the widest gap."""
    for line in range(len(numbers)):
        heaviest, origin = -1.0, 0.0
        for row in range(len(weights)):
            if weights[row] > heaviest and not isnan(numbers[line, row]):
                heaviest, origin = weights[row], numbers[line, row]
        total = first = second = reach = 0.0
        for row in range(len(weights)):
            gap = numbers[line, row] - origin
            if not isnan(gap):
                total += weights[row]
                first += weights[row] * gap
                second += weights[row] * gap * gap
                reach = abs(gap) if abs(gap) > reach else reach
        shift = first / total if total > 0 else 0.0
        found[0, line], found[1, line] = total, origin + shift
        found[2, line], found[3, line] = second - first * shift, reach


@kernel(borrows=True)
def pool_moments(
    weights: Floats,
    means: Floats,
    scatters: Floats,
    other_weights: Floats,
    other_means: Floats,
    other_scatters: Floats,
) -> None:
    """Add the other cases to the first, group by group."""
    width = means.shape[1]
    for group in range(len(weights)):
        own, total = weights[group], weights[group] + other_weights[group]
        share = other_weights[group] / total if total > 0 else 0.0
        for i in range(width):
            scaled = own * share * (other_means[group, i] - means[group, i])
            for j in range(width):
                between = scaled * (other_means[group, j] - means[group, j])
                scatters[group, i, j] += other_scatters[group, i, j] + between
        for i in range(width):  # from the heavier side, so that an empty group changes no bit
            gap = other_means[group, i] - means[group, i]
            if share <= 0.5:
                means[group, i] += share * gap
            else:
                means[group, i] = other_means[group, i] - own / total * gap
        weights[group] = total


@kernel(borrows=True)
def imaginary_factors(
    cases: Floats, width: int, regions: Floats, ess: float, is_informed: bool, factors: Floats
) -> None:
    """The weight of each leaf's imaginary cases, as a multiple of its region's."""
    for leaf in range(len(cases)):
        # One case for a small leaf, fading so that it cannot blur a large, sharp one.
        per_parameter = max(cases[leaf] / (width + 1), 1.0)
        ampleness = (per_parameter / _AMPLE_CASES) * (per_parameter / _AMPLE_CASES)
        weight = 1 / (per_parameter * (1 + ampleness * ampleness))
        if ess == 0:
            weight *= cases[leaf] < width + 0.5  # only where the line would fit exactly
        elif is_informed:
            weight = max(ess * regions[leaf], weight)
        factors[leaf] = weight / regions[leaf]


@kernel(borrows=True)
def regress(
    weights: Floats,
    means: Floats,
    scatters: Floats,
    scales: Floats,
    least_variances: Floats,
    floors: Floats,
    lines: Floats,
) -> None:
    """`lines` get intercepts, sds and slopes of the last value on the others; `scatters` is spent.

    A value that those before it explain to within its floor gets the slope 0. Where the last one
    varies less than `least_variances`, the difference is added to its residual variance.
    """
    last = means.shape[1] - 1
    for leaf in range(len(weights)):
        work, weight = scatters[leaf], weights[leaf]
        for i in range(last + 1):
            floors[i] = COLLINEAR * max(work[i, i], weight * scales[i])
        lacking = max(least_variances[leaf] - work[last, last] / weight, 0.0)
        for column in range(last):
            pivot = work[column, column]
            inverse = 1 / pivot if pivot > floors[column] else 0.0
            for j in range(last + 1):
                work[column, j] *= inverse
            for i in range(last + 1):
                factor = work[i, column] if i != column else 0.0
                for j in range(last + 1):
                    work[i, j] -= factor * work[column, j]
        intercept = means[leaf, last]
        for column in range(last):
            lines[2 + column, leaf] = work[column, last]
            intercept -= work[column, last] * means[leaf, column]
        lines[0, leaf] = intercept
        lines[1, leaf] = sqrt(max(work[last, last], floors[last]) / weight + lacking)
