"""The linear Gaussian system of a piece, solved for each combination of the states of its scope.

Each node is a noisy equation in the piece's blank values, the unknowns. Equations enter, parents
first, a sparse triangle with one line for each unknown:

    unknown[j] + sum(coefficients[p] * unknown[columns[p]]) ~ Normal(constants[j], variances[j])

Passing a line is a scalar Kalman update, or a Givens rotation without square roots, so a variance
may be zero. A blank node's equation ends as its own line, and an observed node's as the error of
predicting it from the earlier ones.
"""

from typing import NamedTuple

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.gaussian_pieces import (
    END_NODE,
    END_SCOPE,
    FIRST_NODE,
    FIRST_SCOPE,
    HIDDEN_COUNT,
    ROW,
    Arcs,
    Codes,
    Floats,
    Indexes,
)

_LOG_TWO_PI = float(np.log(2 * np.pi))
_FAR_FROM_OVERFLOW = 1e60


class Parameters(NamedTuple):
    """Each leaf is (intercept, sd, *slopes), and its statistics are (weight, means, scatter)."""

    table_starts: Indexes  # by node
    leaf_starts: Indexes  # by combination of a node's parents' states: where its leaf is
    statistic_starts: Indexes  # likewise
    leaves: Floats
    tolerance: float  # what share of its terms a sum may be, and still count as zero


class Triangle(NamedTuple):
    """Working space."""

    piece_of: Indexes  # by node: the last piece that was laid out with it
    unknown_of: Indexes  # by node; -1 if it is observed
    first_unknown: Indexes  # by node: the first that its equation mentions, or -1
    cell_of: Indexes  # by node: its parents' states, as a place in `leaf_starts`
    states: Indexes  # by discrete variable
    node_of: Indexes  # by unknown, as are the next four and the six after `columns`
    starts: Indexes
    ends: Indexes
    above: Indexes  # in the elimination tree
    marks: Indexes
    columns: Indexes
    constants: Floats
    magnitudes: Floats  # of the terms that gave each constant
    variances: Floats
    means: Floats
    equation: Floats  # all zeros between uses
    sums: Floats
    coefficients: Floats
    covariances: Floats  # laid out like the coefficients


class Answers(NamedTuple):
    """Empty arrays are not asked for. With `weights`, cells of weight zero are skipped."""

    logs: Floats  # by cell: the log density of the observed values
    points: Floats  # by cell: how many of them lie on a point mass
    weights: Floats  # by cell
    noise: Floats  # like `Rows.numbers`: added to the equations, it turns means into draws
    means: Floats  # like `Rows.numbers`: gains weight x mean of each unknown
    variances: Floats  # likewise
    statistics: Floats
    places: Indexes  # like `Rows.numbers`: where in line 0 those two go by cell instead, or -1


@kernel(borrows=True)
def solve_cells(
    arcs: Arcs,
    parameters: Parameters,
    ranks: Indexes,
    codes: Codes,
    numbers: Floats,
    pieces: Indexes,
    nodes: Indexes,
    scopes: Indexes,
    cell_starts: Indexes,
    piece: int,
    start: int,
    stop: int,
    triangle: Triangle,
    answers: Answers,
) -> None:
    """Cells `start` to `stop`, the first of them in `piece`. Low `ranks` are eliminated first."""
    laid_out = -1
    for cell in range(start, stop):
        while cell >= cell_starts[piece + 1]:
            piece += 1
        row, count = pieces[piece, ROW], pieces[piece, HIDDEN_COUNT]
        members = nodes[pieces[piece, FIRST_NODE] : pieces[piece, END_NODE]]
        weight = answers.weights[cell] if len(answers.weights) else 1.0
        if weight == 0 or len(members) == 0:
            continue
        if laid_out != pieces[piece, FIRST_NODE]:
            laid_out = pieces[piece, FIRST_NODE]
            _list_unknowns(arcs, ranks, numbers, row, members, piece, triangle)
            _find_columns(arcs, count, piece, triangle)
        rest = np.uint64(cell - cell_starts[piece])
        for at in range(pieces[piece, END_SCOPE] - 1, pieces[piece, FIRST_SCOPE] - 1, -1):
            size = np.uint64(arcs.sizes[scopes[at]])
            triangle.states[scopes[at]], rest = rest % size, rest // size
        log, points = _enter(
            arcs, parameters, codes, numbers, answers.noise, row, members, triangle
        )
        if len(answers.logs):
            answers.logs[cell], answers.points[cell] = log, points
        if len(answers.means) or len(answers.statistics):
            _substitute(count, len(answers.variances) + len(answers.statistics) > 0, triangle)
        for unknown in range(count if len(answers.means) else 0):
            slot, column = arcs.slots[triangle.node_of[unknown]], row
            if len(answers.places):
                if answers.places[slot, row] < 0:
                    continue
                slot, column = 0, answers.places[slot, row] + cell - cell_starts[piece]
            answers.means[slot, column] += weight * triangle.means[unknown]
            if len(answers.variances):
                answers.variances[slot, column] += weight * triangle.variances[unknown]
        if len(answers.statistics):
            _count(arcs, parameters, numbers, row, members, weight, triangle, answers.statistics)


@kernel(borrows=True, inner=True)
def _list_unknowns(
    arcs: Arcs,
    ranks: Indexes,
    numbers: Floats,
    row: int,
    members: Indexes,
    piece: int,
    triangle: Triangle,
) -> None:
    node_of, unknown_of = triangle.node_of, triangle.unknown_of
    count = 0
    for node in members:
        triangle.piece_of[node] = piece
        if np.isnan(numbers[arcs.slots[node], row]):
            node_of[count] = node
            count += 1
    gap = count
    while gap > 1:  # Shell's sort, by rank
        gap = gap // 3 + 1 if gap > 2 else 1
        for place in range(gap, count):
            node = node_of[place]
            while place >= gap and ranks[node_of[place - gap]] > ranks[node]:
                node_of[place] = node_of[place - gap]
                place -= gap
            node_of[place] = node
    for node in members:
        unknown_of[node] = -1
        for arc in range(arcs.regressor_starts[node], arcs.regressor_starts[node + 1]):
            unknown_of[arcs.regressors[arc]] = -1
    for unknown in range(count):
        unknown_of[node_of[unknown]] = unknown
    for node in members:
        first = unknown_of[node]
        for arc in range(arcs.regressor_starts[node], arcs.regressor_starts[node + 1]):
            unknown = unknown_of[arcs.regressors[arc]]
            if unknown >= 0 and (first < 0 or unknown < first):
                first = unknown
        triangle.first_unknown[node] = first


@kernel(borrows=True, inner=True)
def _find_columns(arcs: Arcs, count: int, piece: int, triangle: Triangle) -> None:
    """An unknown is in each line on the tree's path up to it from an equation that mentions it.

    The first pass counts each line's columns, and the second lists them.
    """
    above, marks, ends = triangle.above, triangle.marks, triangle.ends
    for unknown in range(count):
        above[unknown], ends[unknown] = -1, 0
    for listing in range(2):
        for unknown in range(count):
            marks[unknown] = unknown
            node = triangle.node_of[unknown]
            for arc in range(arcs.child_starts[node] - 1, arcs.child_starts[node + 1]):
                user = node if arc < arcs.child_starts[node] else arcs.children[arc]
                line = triangle.first_unknown[user] if triangle.piece_of[user] == piece else unknown
                while marks[line] != unknown:
                    marks[line] = unknown
                    if listing:
                        triangle.columns[ends[line]] = unknown
                    ends[line] += 1
                    if above[line] < 0:
                        above[line] = unknown
                    line = above[line]
        total = 0
        for unknown in range(0 if listing else count):
            size = ends[unknown]
            triangle.starts[unknown] = ends[unknown] = total
            total += size


@kernel(borrows=True, inner=True)
def _enter(
    arcs: Arcs,
    parameters: Parameters,
    codes: Codes,
    numbers: Floats,
    noise: Floats,
    row: int,
    members: Indexes,
    triangle: Triangle,
) -> tuple[float, float]:
    """Enter every equation. Gives the log density of the observed values, and their points."""
    equation, columns, coefficients = triangle.equation, triangle.columns, triangle.coefficients
    deviance, spread, points = 0.0, 1.0, 0.0
    for node in members:
        cell = 0
        for arc in range(arcs.parent_starts[node], arcs.parent_starts[node + 1]):
            parent = arcs.parents[arc]
            state = codes[parent, row] if codes[parent, row] >= 0 else triangle.states[parent]
            cell = cell * arcs.sizes[parent] + state
        triangle.cell_of[node] = cell = cell + parameters.table_starts[node]
        leaf, own = parameters.leaf_starts[cell], triangle.unknown_of[node]
        constant, sd = parameters.leaves[leaf], parameters.leaves[leaf + 1]
        magnitude, variance = abs(constant), sd * sd
        for arc in range(arcs.regressor_starts[node], arcs.regressor_starts[node + 1]):
            slope = parameters.leaves[leaf + 2 + arc - arcs.regressor_starts[node]]
            regressor = arcs.regressors[arc]
            if triangle.unknown_of[regressor] >= 0:
                equation[triangle.unknown_of[regressor]] = -slope
            else:
                term = slope * numbers[arcs.slots[regressor], row]
                constant, magnitude = constant + term, magnitude + abs(term)
        if own >= 0:
            equation[own] = 1.0
        else:
            value = numbers[arcs.slots[node], row]
            constant, magnitude = constant - value, magnitude + abs(value)
        if len(noise):
            constant += sd * noise[arcs.slots[node], row]

        line = triangle.first_unknown[node]
        while line != own:
            lead, equation[line] = equation[line], 0.0
            start, end = triangle.starts[line], triangle.ends[line]
            total = variance + lead * lead * triangle.variances[line]
            keep = variance / total if total > 0 else 1.0
            gain = lead * triangle.variances[line] / total if total > 0 else 0.0
            negligible = 0.0 if total > 0 else parameters.tolerance
            for at in range(start, end):
                entry, stored = equation[columns[at]], coefficients[at]
                left = entry - lead * stored
                equation[columns[at]] = left if abs(left) > negligible * abs(entry) else 0.0
                coefficients[at] = keep * stored + gain * entry
            stored, stored_size = triangle.constants[line], triangle.magnitudes[line]
            triangle.constants[line] = keep * stored + gain * constant
            triangle.magnitudes[line] = keep * stored_size + abs(gain) * magnitude
            triangle.variances[line] *= keep
            constant, magnitude = constant - lead * stored, magnitude + abs(lead) * stored_size
            variance = total
            while start < end and equation[columns[start]] == 0:
                start += 1
            line = columns[start] if start < end else own

        if own >= 0:
            for at in range(triangle.starts[own], triangle.ends[own]):
                coefficients[at], equation[columns[at]] = equation[columns[at]], 0.0
            equation[own], triangle.constants[own] = 0.0, constant
            triangle.magnitudes[own], triangle.variances[own] = magnitude, variance
        elif variance > 0:
            deviance += constant * constant / variance + _LOG_TWO_PI
            spread *= variance
            if not 1 / _FAR_FROM_OVERFLOW < spread < _FAR_FROM_OVERFLOW:
                deviance, spread = deviance + np.log(spread), 1.0
        elif abs(constant) <= parameters.tolerance * magnitude:
            points += 1
        else:
            deviance = np.inf
    deviance += np.log(spread)
    return -0.5 * deviance if deviance < np.inf else -np.inf, points


@kernel(borrows=True, inner=True)
def _substitute(count: int, with_covariances: bool, triangle: Triangle) -> None:
    """Posterior means; on request the variances, in place, and the covariances within each line."""
    columns, coefficients = triangle.columns, triangle.coefficients
    equation, sums, variances = triangle.equation, triangle.sums, triangle.variances
    for line in range(count - 1, -1, -1):
        start, end = triangle.starts[line], triangle.ends[line]
        mean = triangle.constants[line]
        for at in range(start, end):
            mean -= coefficients[at] * triangle.means[columns[at]]
        triangle.means[line] = mean
        if not with_covariances:
            continue
        for at in range(start, end):
            equation[columns[at]], sums[columns[at]] = coefficients[at], 0.0
        for at in range(start, end):
            other, coefficient = columns[at], coefficients[at]
            total = sums[other] + coefficient * variances[other]
            for pair in range(triangle.starts[other], triangle.ends[other]):
                total += equation[columns[pair]] * triangle.covariances[pair]
                sums[columns[pair]] += coefficient * triangle.covariances[pair]
            triangle.covariances[at], equation[other] = -total, 0.0
            variances[line] += coefficient * total
        variances[line] = max(variances[line], 0.0)


@kernel(borrows=True, inner=True)
def _count(
    arcs: Arcs,
    parameters: Parameters,
    numbers: Floats,
    row: int,
    members: Indexes,
    weight: float,
    triangle: Triangle,
    statistics: Floats,
) -> None:
    """Welford's update of each node's leaf, plus the covariances of its family's unknowns."""
    gaps = triangle.sums
    for node in members:
        first_arc = arcs.regressor_starts[node]
        width = arcs.regressor_starts[node + 1] - first_arc + 1
        leaf = parameters.statistic_starts[triangle.cell_of[node]]
        share = weight / (statistics[leaf] + weight)
        novelty = statistics[leaf] * share
        statistics[leaf] += weight
        for i in range(width):
            member = arcs.regressors[first_arc + i] if i < width - 1 else node
            unknown = triangle.unknown_of[member]
            value = triangle.means[unknown] if unknown >= 0 else numbers[arcs.slots[member], row]
            gaps[i] = value - statistics[leaf + 1 + i]
            statistics[leaf + 1 + i] += share * gaps[i]
            scatter = leaf + 1 + width + i * width  # only the lower triangle is filled
            for j in range(i + 1):
                statistics[scatter + j] += novelty * gaps[i] * gaps[j]
            if unknown < 0:
                continue
            statistics[scatter + i] += weight * triangle.variances[unknown]
            for j in range(i):
                other = triangle.unknown_of[arcs.regressors[first_arc + j]]
                if other >= 0:
                    at = triangle.starts[min(unknown, other)]
                    while triangle.columns[at] != max(unknown, other):
                        at += 1
                    statistics[scatter + j] += weight * triangle.covariances[at]
