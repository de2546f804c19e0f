"""Cutting a measurement into bins."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import label
from beliefnet.data.column import Column, bin_labels

MOST_VALUES = 10  # a measurement with no more than this gets a bin for each


class Histogram(NamedTuple):
    values: Floats  # distinct and rising
    weights: Floats

    @classmethod
    def of(cls, numbers: Floats, weights: Floats | None) -> "Histogram":
        observed = ~np.isnan(numbers)
        if weights is None:
            values, counts = np.unique(numbers[observed], return_counts=True)
            return cls(values, counts.astype(np.float64))
        observed &= weights > 0
        values, places = np.unique(numbers[observed], return_inverse=True)
        return cls(values, np.bincount(places, weights[observed]).astype(np.float64))

    @property
    def has_few_values(self) -> bool:
        return len(self.values) <= MOST_VALUES and self.weights.sum() >= 3 * len(self.values)

    @property
    def skewness(self) -> float:
        scaled = self.values / np.abs(self.values).max()
        deviations = scaled - np.average(scaled, weights=self.weights)
        second, third = (np.average(deviations**power, weights=self.weights) for power in (2, 3))
        return float(third / second**1.5)

    def equal_shares(self, count: int) -> Indexes:
        """Where each bin but the first starts. A value that would fill a bin gets its own."""
        if len(self.values) <= count:
            return np.arange(1, len(self.values))
        below = np.concatenate([[0.0], np.cumsum(self.weights)])
        heavy = np.flatnonzero(self.weights >= below[-1] / count)
        edges = sorted({0, len(self.values), *heavy.tolist(), *(heavy + 1).tolist()})
        while len(edges) > count + 1:  # join the lightest two neighbours
            del edges[1 + int(np.argmin(below[edges[2:]] - below[edges[:-2]]))]
        stretches = list(pairwise(edges))
        parts = np.ones(len(stretches), np.int64)
        weights, room = np.diff(below[edges]), np.diff(edges)
        for _ in range(count - len(stretches)):
            parts[np.argmax(np.where(parts < room, weights / parts, -1))] += 1
        starts = []
        for (first, end), pieces in zip(stretches, parts.tolist(), strict=True):
            starts.append(first)
            for left in range(pieces - 1, 0, -1):
                goal = below[first] + (below[end] - below[first]) / (left + 1)
                nearest = int(np.searchsorted(below, goal))
                nearest -= goal - below[nearest - 1] < below[nearest] - goal
                first = min(max(nearest, first + 1), end - left)
                starts.append(first)
        return np.array(starts[1:], np.int64)


def usual_bin_count(cases: float) -> int:
    """Finer bins as cases allow, since a parent's bins multiply the rows of a table."""
    return min(max(round(cases**0.2), 3), 8)


def binned(column: Column, histogram: Histogram, starts: Indexes, reason: str) -> Column:
    """The column with a cut below each of `histogram.values[starts]`."""
    values = histogram.values
    if len(starts) == len(values) - 1 and len(values) <= MOST_VALUES:
        cuts = tuple((values[:-1] / 2 + values[1:] / 2).tolist())
        if all(low < cut for low, cut in zip(values, cuts, strict=False)):
            states = column.states or tuple(map(label, values))
            return with_cuts(column, histogram, cuts, reason, states)
    cuts = tuple(_roundest(values[start - 1], values[start]) for start in starts)
    return with_cuts(column, histogram, cuts, reason, column.states or bin_labels(cuts))


def binned_as_asked(column: Column, histogram: Histogram, bins: Any) -> Column:
    what = f"bins for {column.name!r}"
    if np.ndim(bins) == 0:
        count = whole_number(bins, what, least=2)
        check_limit(count, MAX_STATES, what.capitalize())
        if len(histogram.values) < max(len(column.states), 1):
            raise InputError(f"{column.name!r} has too few different numbers for its bins.")
        return binned(column, histogram, histogram.equal_shares(count), "as asked")
    try:
        cuts = tuple(map(float, bins))
    except (TypeError, ValueError):
        cuts = ()
    if not cuts or not all(map(math.isfinite, cuts)) or any(a >= b for a, b in pairwise(cuts)):
        raise InputError(f"{what} must be a count, or cuts in rising order, not {bins!r}.")
    return with_cuts(column, histogram, cuts, "as asked", column.states or bin_labels(cuts))


def with_cuts(
    column: Column,
    histogram: Histogram,
    cuts: tuple[float, ...],
    reason: str,
    states: tuple[str, ...],
) -> Column:
    if len(states) - (column.blank_state is not None) != len(cuts) + 1:
        raise InputError(f"{column.name!r} has {len(states)} states, but {len(cuts) + 1} bins.")
    values, below = histogram.values, np.concatenate([[0.0], np.cumsum(histogram.weights)])
    edges = [0, *np.searchsorted(values, cuts).tolist(), len(values)]
    lowest = [cuts[0] - max(abs(cuts[0]), 1.0), *cuts] if cuts else [0.0]
    medians = tuple(
        float(values[min(max(np.searchsorted(below, below[[a, b]].mean()) - 1, a), b - 1)])
        if a < b
        else low
        for (a, b), low in zip(pairwise(edges), lowest, strict=True)
    )
    return replace(column, kind="binned", states=states, cuts=cuts, medians=medians, reason=reason)


def _roundest(low: float, high: float) -> float:
    """A number with few digits that is above `low` and at most `high`."""
    middle = float(low / 2 + high / 2)
    candidates = (float(f"{x:.{digits}g}") for digits in range(1, 17) for x in (high, middle))
    return next((cut for cut in candidates if low < cut <= high), float(high))
