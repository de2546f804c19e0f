"""Which measurements stay continuous, and how the others are binned."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import label
from beliefnet.data.bins import MOST_VALUES, Histogram, binned, binned_as_asked, usual_bin_count
from beliefnet.data.column import Column
from beliefnet.data.links import MOST_STATES, Gains, Links, telling_starts
from beliefnet.data.options import ColumnOptions
from beliefnet.data.raw import RawTable

NeedsStates: TypeAlias = Callable[[Sequence[str], Sequence[str]], Collection[str]]
"""From the names of the discrete and the continuous columns, those that must be binned."""

_HEAVIEST_SHARE = 0.4  # of the cases on one value, past which a Gaussian fits badly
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
        self._histograms = {name: Histogram.of(line, weights) for name, line in numbers.items()}
        self._discrete = [
            column
            for column in columns.values()
            if column.kind == "discrete" and column.name in table.names and len(column.states) > 1
        ]
        self._judged = [column for column in self._discrete if len(column.states) <= MOST_STATES]

    def binned(self, declared: Collection[str], needs: NeedsStates | None) -> dict[str, Column]:
        """The columns that must be binned. What the expert or the user made continuous stays."""
        options = self._options
        fixed = {*declared, *options.listed("continuous")}
        result, free = {}, []
        for name, histogram in self._histograms.items():
            bins = options.of("bins", name)
            if bins is not None and (name in options.listed("bins") or name not in fixed):
                result[name] = binned_as_asked(self._columns[name], histogram, bins)
            elif name not in fixed and options.continuous is not True:
                free.append(name)
        reasons = {name: why for name in free if (why := self._bad_fit(name))}
        while free := [name for name in free if name not in reasons]:
            needed = self._needed({*result, *reasons}, needs)
            more = {name: needed[name] for name in free if name in needed}
            more = more or {name: why for name in free if (why := self._missed_link(name))}
            if not more:
                break
            reasons |= more
        for name, reason in reasons.items():
            histogram = self._histograms[name]
            result[name] = binned(self._columns[name], histogram, self._starts(name), reason)
        return result

    def _bad_fit(self, name: str) -> str | None:
        values, weights = histogram = self._histograms[name]
        if len(values) <= 1 or histogram.has_few_values:
            return f"only {len(values)} values" if len(values) > 1 else "one value"
        share = weights.max() / weights.sum()
        if share > _HEAVIEST_SHARE and weights.sum() >= 10:
            return f"{share:.0%} of it is {label(values[weights.argmax()])}"
        if self._options.missing == "state" and np.isnan(self._numbers[name]).any():
            return "so that a blank can be a state"
        return None

    def _needed(self, binned: set[str], needs: NeedsStates | None) -> dict[str, str]:
        used = [column for column in self._columns.values() if column.kind != "ignored"]
        discrete = [c.name for c in used if c.kind != "continuous" or c.name in binned]
        continuous = [c.name for c in used if c.kind == "continuous" and c.name not in binned]
        if self._options.target in discrete:
            reason = f"so that it can be a parent of {self._options.target!r}"
            return dict.fromkeys(continuous, reason)
        needed = needs(discrete, continuous) if needs else ()
        return dict.fromkeys(needed, "so that it can be a parent of a discrete variable")

    def _missed_link(self, name: str) -> str | None:
        if not self._judged or not len(missed := self._gains(name).missed):
            return None
        return f"a Gaussian would miss its link with {self._judged[missed[0]].name!r}"

    def _starts(self, name: str) -> Indexes:
        """Cuts that tell most about the target, or else about the closest discrete column."""
        histogram = self._histograms[name]
        if histogram.has_few_values or len(histogram.values) < 2:
            return histogram.equal_shares(MOST_VALUES)
        targets = [c for c in self._discrete if c.name == self._options.target]
        guides = [target for target in targets if len(target.states) <= _MOST_TARGET_STATES]
        if self._judged:
            guides.append(self._judged[int(self._gains(name).binned.argmax())])
        for guide in guides:
            codes, size = self._codes(guide), len(guide.states)
            starts = telling_starts(self._numbers[name], histogram, codes, size, self._weights)
            if len(starts):
                return starts
        return histogram.equal_shares(usual_bin_count(float(histogram.weights.sum())))

    def _gains(self, name: str) -> Gains:
        return self._links.gains(self._numbers[name], self._histograms[name])

    @cached_property
    def _links(self) -> Links:
        sizes = np.array([len(column.states) for column in self._judged])
        return Links(np.array(list(map(self._codes, self._judged))), sizes, self._weights)

    def _codes(self, column: Column) -> Codes:
        return self._table.sample_codes(self._table.coder(column))
