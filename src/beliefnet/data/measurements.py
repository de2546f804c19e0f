"""Which measurements stay continuous, and how the others are binned."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.core.variable import label
from beliefnet.data.bins import Histogram, binned, binned_as_asked, usual_bin_count
from beliefnet.data.column import Column
from beliefnet.data.options import ColumnOptions
from beliefnet.data.raw import RawTable

NeedsStates: TypeAlias = Callable[[Sequence[str], Sequence[str]], Collection[str]]
"""From the names of the discrete and the continuous columns, those that must be binned."""

_HEAVIEST_SHARE = 0.4  # of the cases on one value, past which a Gaussian fits badly


class Measurements:
    def __init__(
        self,
        table: RawTable,
        options: ColumnOptions,
        numbers: dict[str, Floats],
        weights: Floats | None,
    ) -> None:
        """`numbers` and `weights` are those of the table's sampled rows."""
        self._table, self._options, self._numbers, self._weights = table, options, numbers, weights
        self._histograms = {name: Histogram.of(line, weights) for name, line in numbers.items()}

    def settle(
        self, columns: dict[str, Column], declared: Collection[str], needs: NeedsStates | None
    ) -> None:
        """Replace each column that must be binned. The expert's continuous variables stay."""
        options = self._options
        fixed = {*declared, *options.listed("continuous")}
        free = []
        for name, histogram in self._histograms.items():
            bins = options.of("bins", name)
            if bins is not None and (name in options.listed("bins") or name not in fixed):
                columns[name] = binned_as_asked(columns[name], histogram, bins)
            elif name not in fixed and options.continuous is not True:
                free.append(name)
        reasons = {name: why for name in free if (why := self._bad_fit(name))}
        while True:
            free = [name for name in free if name not in reasons]
            kinds = {name: "binned" if name in reasons else c.kind for name, c in columns.items()}
            needed = self._needed(kinds, needs) if free else {}
            if not (more := {name: needed[name] for name in free if name in needed}):
                break
            reasons |= more
        for name, reason in reasons.items():
            histogram = self._histograms[name]
            count = usual_bin_count(float(histogram.weights.sum()))
            starts = histogram.equal_shares(10 if histogram.has_few_values else count)
            columns[name] = binned(columns[name], histogram, starts, reason)

    def _bad_fit(self, name: str) -> str | None:
        histogram = self._histograms[name]
        values, weights = histogram
        if len(values) == 0:
            return None
        if len(values) == 1 or histogram.has_few_values:
            return "one value" if len(values) == 1 else f"only {len(values)} values"
        share = weights.max() / weights.sum()
        if share > _HEAVIEST_SHARE and weights.sum() >= 10:
            return f"{share:.0%} of it is {label(values[weights.argmax()])}"
        if self._options.missing == "state" and np.isnan(self._numbers[name]).any():
            return "so that a blank can be a state"
        return None

    def _needed(self, kinds: dict[str, str], needs: NeedsStates | None) -> dict[str, str]:
        discrete = [name for name, kind in kinds.items() if kind in ("discrete", "binned")]
        continuous = [name for name, kind in kinds.items() if kind == "continuous"]
        if self._options.target in discrete:
            reason = f"so that it can be a parent of {self._options.target!r}"
            return dict.fromkeys(continuous, reason)
        needed = needs(discrete, continuous) if needs else ()
        return dict.fromkeys(needed, "so that it can be a parent of a discrete variable")
