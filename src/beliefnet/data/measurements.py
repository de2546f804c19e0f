"""Which measurements stay continuous, and how the others are binned."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import label
from beliefnet.data.bins import MOST_VALUES, Histogram, binned, binned_as_asked, usual_bin_count
from beliefnet.data.column import Column
from beliefnet.data.links import MOST_STATES, Links, telling_starts
from beliefnet.data.options import ColumnOptions
from beliefnet.data.parenthood import Parenthood
from beliefnet.data.raw import RawTable

NeedsStates: TypeAlias = Callable[[Sequence[str], Sequence[str]], Collection[str]]
"""From the names of the discrete and the continuous columns, those that must be binned."""

_HEAVIEST_SHARE = 0.4  # of the cases on one value, past which a Gaussian fits badly
_MOST_SKEW = 3.0  # past this, a value in the tail would overrule all other evidence
_MOST_TARGET_STATES = 100  # past this, bins are not cut to suit the target


class Measurements:
    """`numbers` and `weights` are those of the table's sampled rows."""

    def __init__(
        self,
        table: RawTable,
        options: ColumnOptions,
        columns: dict[str, Column],
        numbers: dict[str, Floats],
        weights: Floats | None,
    ) -> None:
        self._table, self._options, self._columns = table, options, columns
        self._numbers, self._weights = numbers, weights
        self._histograms: dict[str, Histogram] = {}
        self._discrete = [
            column
            for column in columns.values()
            if column.kind == "discrete" and column.name in table.names and len(column.states) > 1
        ]
        self._judged = [column for column in self._discrete if len(column.states) <= MOST_STATES]

    def binned(
        self, declared: Collection[str], needs: NeedsStates | None, seeks_links: bool
    ) -> dict[str, Column]:
        """The columns that must be binned. What the expert or the user made continuous stays."""
        options = self._options
        fixed = {*declared, *options.listed("continuous")}
        result, free = {}, []
        for name in self._numbers:
            bins = options.of("bins", name)
            if bins is not None and (name in options.listed("bins") or name not in fixed):
                result[name] = binned_as_asked(self._columns[name], self._histogram(name), bins)
            elif name not in fixed and options.continuous is not True:
                free.append(name)

        def settle(reasons: dict[str, str]) -> bool:
            for name in reasons.keys() & free:
                column, histogram = self._columns[name], self._histogram(name)
                result[name] = binned(column, histogram, self._starts(name), reasons[name])
            before = len(free)
            free[:] = [name for name in free if name not in reasons]
            return len(free) < before

        def settle_parents() -> None:
            while free and settle(self._needed(result, needs)):
                pass

        settle({name: why for name in free if (why := self._bad_fit(name))})
        settle_parents()
        if seeks_links and free and settle(self._missed_links(free, result)):
            settle_parents()
        return {name: result[name] for name in self._numbers if name in result}

    def _histogram(self, name: str) -> Histogram:
        if name not in self._histograms:
            self._histograms[name] = Histogram.of(self._numbers[name], self._weights)
        return self._histograms[name]

    def _bad_fit(self, name: str) -> str | None:
        numbers = self._numbers[name]
        if self._options.missing == "state" and np.isnan(numbers).any():
            return "so that a blank can be a state"
        if self._weights is None and _is_surely_spread(numbers):
            return None
        values, weights = histogram = self._histogram(name)
        if len(values) <= 1 or histogram.has_few_values:
            return f"only {len(values)} values" if len(values) > 1 else "one value"
        share = weights.max() / weights.sum()
        if share > _HEAVIEST_SHARE and weights.sum() >= 10:
            return f"{share:.0%} of it is {label(values[weights.argmax()])}"
        return None

    def _needed(self, binned: Collection[str], needs: NeedsStates | None) -> dict[str, str]:
        used = [column for column in self._columns.values() if column.kind != "ignored"]
        discrete = [c.name for c in used if c.kind != "continuous" or c.name in binned]
        continuous = [c.name for c in used if c.kind == "continuous" and c.name not in binned]
        if self._options.target in discrete:
            reason = f"so that it can be a parent of {self._options.target!r}"
            return dict.fromkeys(continuous, reason)
        needed = needs(discrete, continuous) if needs else ()
        return dict.fromkeys(needed, "so that it can be a parent of a discrete variable")

    def _missed_links(self, free: list[str], binned: dict[str, Column]) -> dict[str, str]:
        """A continuous target is left alone, so that its prediction stays a mean."""
        small = [c for name in sorted(binned) if 1 < len((c := binned[name]).states) <= MOST_STATES]
        if not (judged := self._judged + small):
            return {}
        parenthood = Parenthood(*self._codes_and_sizes(judged), self._weights)
        reasons = {}
        for name in (name for name in free if name != self._options.target):
            numbers, histogram = self._numbers[name], self._histogram(name)
            if (missed := parenthood.missed_link(numbers, histogram)) is not None:
                reasons[name] = f"a Gaussian would miss its link with {judged[missed].name!r}"
            elif self._judged and histogram.values[0] >= 0 and histogram.skewness > _MOST_SKEW:
                gains = self._links.gains(numbers, histogram).binned
                if gains.max() > 0:
                    closest = self._judged[int(gains.argmax())].name
                    reasons[name] = f"too skewed for a Gaussian to tell about {closest!r}"
        return reasons

    def _starts(self, name: str) -> Indexes:
        """Cuts that tell most about the target, or else about the closest discrete column."""
        histogram = self._histogram(name)
        if histogram.has_few_values or len(histogram.values) < 2:
            return histogram.equal_shares(MOST_VALUES)
        targets = [c for c in self._discrete if c.name == self._options.target]
        guides = [target for target in targets if len(target.states) <= _MOST_TARGET_STATES]
        if self._judged:
            gains = self._links.gains(self._numbers[name], histogram)
            guides.append(self._judged[int(gains.binned.argmax())])
        for guide in guides:
            codes, size = self._codes(guide), len(guide.states)
            numbers, is_target = self._numbers[name], guide in targets
            starts = telling_starts(numbers, histogram, codes, size, self._weights, is_target)
            if len(starts):
                return starts
        return histogram.equal_shares(usual_bin_count(float(histogram.weights.sum())))

    @cached_property
    def _links(self) -> Links:
        return Links(*self._codes_and_sizes(self._judged), self._weights)

    def _codes_and_sizes(self, columns: list[Column]) -> tuple[Codes, Indexes]:
        return np.array(list(map(self._codes, columns))), np.array([len(c.states) for c in columns])

    def _codes(self, column: Column) -> Codes:
        return self._table.sample_codes(self._table.coder(column))


def _is_surely_spread(numbers: Floats) -> bool:
    """A quick look that spares most columns a sort: rows all over the column never agree."""
    spaced = np.sort(numbers[:: max(len(numbers) // 100, 1) | 1])
    return len(spaced) >= 50 and np.count_nonzero(spaced[1:] > spaced[:-1]) == len(spaced) - 1
