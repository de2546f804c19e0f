"""Linear Gaussian variables through time, one variable at a time, so no matrix is inverted.

The state is this step's variables, then the step before's. At run `i`, variable `j` follows leaf
`leaves[i, j]`, or is simply known if that is -1. A run that `restarts` knows the step before.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from beliefnet.kernels.compile import kernel

_LOG_TWO_PI = math.log(2 * math.pi)
_CERTAIN = 1e-13  # a variance this small a share of its terms is rounding
_ON_POINT = 1e-10


class System(NamedTuple):
    orders: Any  # of the variables, parents first: in later slices, and in the first
    intercepts: Any
    slopes: Any  # leaves x state
    variances: Any
    opening: Any  # the covariance of the numbers at step 0, where a filter resumes; else zeros


class Trace(NamedTuple):
    """What the filter leaves at each run; the smoother then revises means and covariances."""

    means: Any
    covariances: Any
    gains: Any  # runs x variables x state
    errors: Any  # over their variance
    precisions: Any  # 0 where nothing was learned


@kernel(inner=True, borrows=True)
def _define(
    mean: Any, covariance: Any, j: int, intercept: float, slopes: Any, noise: float
) -> None:
    centre, variance = intercept, noise
    for i in range(len(mean)):
        if slopes[i] != 0:
            centre += slopes[i] * mean[i]
            for k in range(len(mean)):
                covariance[j, k] += slopes[i] * covariance[i, k]
    for i in range(len(mean)):
        variance += slopes[i] * covariance[j, i]
        covariance[i, j] = covariance[j, i]
    mean[j], covariance[j, j] = centre, max(variance, noise)


@kernel(inner=True, borrows=True)
def _condition(mean: Any, covariance: Any, j: int, value: float, gain: Any) -> None:
    error, variance = value - mean[j], covariance[j, j]
    for i in range(len(mean)):
        gain[i] = covariance[j, i] / variance
    for i in range(len(mean)):
        if gain[i] != 0:
            mean[i] += gain[i] * error
            for k in range(len(mean)):
                covariance[i, k] -= gain[i] * gain[k] * variance


@kernel(borrows=True)
def filter_runs(
    system: System, numbers: Any, firsts: Any, steps: Any, leaves: Any, restarts: Any, mean: Any,
    covariance: Any, spreads: Any, trace: Trace, log_likelihoods: Any,
) -> None:  # fmt: skip
    """Carry on from `mean` and `covariance`, and leave the last run's there."""
    count = leaves.shape[1]
    for run in range(len(steps)):
        step, total = steps[run], 0.0
        for i in range(count):
            before, now = numbers[i, step - 1], numbers[i, step]
            mean[count + i] = (0.0 if math.isnan(before) else before) if restarts[run] else mean[i]
            mean[i] = 0.0 if math.isnan(now) else now
            for k in range(count):
                fresh = system.opening[i, k] if step == 1 else 0.0
                covariance[count + i, count + k] = fresh if restarts[run] else covariance[i, k]
                covariance[i, k] = covariance[i, count + k] = covariance[count + i, k] = 0.0
            spreads[i], spreads[count + i] = 0.0, covariance[count + i, count + i]
        for j in system.orders[np.int64(firsts[step])]:
            leaf, value = leaves[run, j], numbers[j, step]
            trace.precisions[run, j] = 0.0
            if leaf < 0:
                continue
            slopes, noise = system.slopes[leaf], system.variances[leaf]
            _define(mean, covariance, j, system.intercepts[leaf], slopes, noise)
            spreads[j] = variance = covariance[j, j]
            if math.isnan(value):
                continue
            error, spread, size = value - mean[j], 0.0, abs(value)
            for i in range(2 * count if noise == 0 else 0):
                spread += slopes[i] ** 2 * spreads[i]
                size += abs(slopes[i] * mean[i])
            if variance > _CERTAIN * spread:
                total -= 0.5 * (_LOG_TWO_PI + math.log(variance) + error * error / variance)
                trace.errors[run, j], trace.precisions[run, j] = error / variance, 1 / variance
                _condition(mean, covariance, j, value, trace.gains[run, j])
            elif abs(error) > _ON_POINT * size:
                total = -math.inf
            mean[j] = value
            for i in range(2 * count):
                covariance[i, j] = covariance[j, i] = 0.0
        log_likelihoods[run] = total
        for i in range(2 * count):
            trace.means[run, i] = mean[i]
            for k in range(2 * count):
                trace.covariances[run, i, k] = covariance[i, k]


@kernel(inner=True, borrows=True)
def _substitute(pull: Any, stiffness: Any, j: int, weights: Any) -> None:
    """Restate what the future says about variable `j` in terms of `weights . state`."""
    size = len(pull)
    for i in range(size):
        if weights[i] != 0:
            pull[i] += weights[i] * pull[j]
            for k in range(size):
                stiffness[i, k] += weights[i] * stiffness[j, k]
    for i in range(size):
        if weights[i] != 0:
            for k in range(size):
                stiffness[k, i] += weights[i] * stiffness[k, j]
    pull[j] = 0.0
    for k in range(size):
        stiffness[j, k] = stiffness[k, j] = 0.0


@kernel(borrows=True)
def smooth_runs(
    system: System, firsts: Any, steps: Any, leaves: Any, restarts: Any, pull: Any, stiffness: Any,
    scratch: Any, trace: Trace,
) -> None:  # fmt: skip
    """`pull` and `stiffness` are the gradient and the negative Hessian of the later runs'
    log-likelihood in the filtered mean. The smoothed moments are m + P pull and P - P stiffness P.
    """
    count = leaves.shape[1]
    size = 2 * count
    for run in range(len(steps) - 1, -1, -1):
        covariance = trace.covariances[run]
        for i in range(size):
            for k in range(size):
                trace.means[run, i] += covariance[i, k] * pull[k]
                scratch[0, i, k], scratch[1, i, k] = 0.0, covariance[i, k]
            for j in range(count):  # the future depends on this step's variables alone
                for k in range(count):
                    scratch[0, i, k] += covariance[i, j] * stiffness[j, k]
        for i in range(size):
            for j in range(count):
                for k in range(size):
                    covariance[i, k] -= scratch[0, i, j] * scratch[1, j, k]
        order = system.orders[np.int64(firsts[steps[run]])]
        for rank in range(count - 1, -1, -1):
            j = order[rank]
            if leaves[run, j] < 0:
                continue
            if trace.precisions[run, j] > 0:
                _unlearn(pull, stiffness, j, trace.gains[run, j])
                pull[j] += trace.errors[run, j]
                stiffness[j, j] += trace.precisions[run, j]
            _substitute(pull, stiffness, j, system.slopes[leaves[run, j]])
        kept = 0.0 if restarts[run] else 1.0
        for i in range(count):
            pull[i], pull[count + i] = kept * pull[count + i], 0.0
            for k in range(count):
                stiffness[i, k] = kept * stiffness[count + i, count + k]
                stiffness[count + i, k] = stiffness[i, count + k] = 0.0
                stiffness[count + i, count + k] = 0.0


@kernel(inner=True, borrows=True)
def _unlearn(pull: Any, stiffness: Any, j: int, gain: Any) -> None:
    """Go back through `_condition`, whose mean moved by -gain for each unit of variable `j`."""
    size, own_pull, own_stiffness = len(pull), 0.0, 0.0
    for i in range(size):
        if i != j:
            row = 0.0
            for k in range(size):
                if k != j:
                    row += stiffness[i, k] * gain[k]
            stiffness[i, j] = stiffness[j, i] = -row
            own_pull -= gain[i] * pull[i]
            own_stiffness += gain[i] * row
    pull[j], stiffness[j, j] = own_pull, own_stiffness


@kernel(borrows=True)
def simulate(system: System, firsts: Any, leaves: Any, numbers: Any) -> None:
    """Turn standard normal `numbers` into a sample."""
    count = len(numbers)
    for step in range(len(firsts)):
        for j in system.orders[np.int64(firsts[step])]:
            leaf = leaves[step, j]
            value = system.intercepts[leaf] + math.sqrt(system.variances[leaf]) * numbers[j, step]
            for i in range(count):
                value += system.slopes[leaf, i] * numbers[i, step]
                value += system.slopes[leaf, count + i] * numbers[i, step - 1]
            numbers[j, step] = value


@kernel(borrows=True)
def mark_ancestors(arcs: Any, firsts: Any, marks: Any) -> None:
    """`arcs` are rows of (in the first slice, child, parent, lag), children before parents."""
    for step in range(len(firsts) - 1, -1, -1):
        for arc in range(len(arcs)):
            if arcs[arc, 0] == firsts[step] and marks[arcs[arc, 1], step]:
                marks[arcs[arc, 2], step - arcs[arc, 3]] = True
