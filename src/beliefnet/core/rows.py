"""A chunk of coded cases, and the evidence of one case."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from beliefnet.core.types import BLANK, Codes, Flags, Floats, Indexes
from beliefnet.core.variable import Schema

Layout = TypeVar("Layout")


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases in memory. Arrays are C-contiguous, one line a variable (see `Schema.slots`)."""

    codes: Codes  # discrete variables x rows; BLANK where unobserved
    numbers: Floats  # continuous variables x rows; NaN where unobserved
    weights: Floats
    start: int = 0  # where the chunk starts in its table: for row numbers, and to seed draws
    _layouts: dict[Hashable, Any] = field(default_factory=dict, repr=False, init=False)

    @classmethod
    def blank(cls, schema: Schema, count: int) -> "Rows":
        return cls(
            np.full((len(schema.discrete), count), BLANK, dtype=np.int16),
            np.full((len(schema.continuous), count), np.nan),
            np.ones(count),
        )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def has_blanks(self) -> bool:
        return self.layout(_has_blanks)

    def take(self, which: slice | Indexes | Flags) -> "Rows":
        arrays: list[Any] = [self.codes, self.numbers, self.weights]
        if isinstance(which, slice):
            codes, numbers, weights = (np.ascontiguousarray(one[..., which]) for one in arrays)
            return Rows(codes, numbers, weights, self.start + (which.start or 0))
        places: Any = np.asarray(which)
        places = places.nonzero()[0] if places.dtype == np.bool_ else places
        codes, numbers, weights = (one.take(places, axis=-1) for one in arrays)
        return Rows(codes, numbers, weights, self.start)

    def reweighted(self, weights: Floats) -> "Rows":
        """The same values, and their layouts, with other weights."""
        rows = Rows(self.codes, self.numbers, weights, self.start)
        object.__setattr__(rows, "_layouts", self._layouts)
        return rows

    def layout(self, build: Callable[..., Layout], *arguments: Hashable) -> Layout:
        """`build(self, *arguments)`, kept for the next call. It must not depend on the weights."""
        key = (build, arguments)
        if key not in self._layouts:
            self._layouts[key] = build(self, *arguments)
        result: Layout = self._layouts[key]
        return result


def _has_blanks(rows: Rows) -> bool:
    return bool(rows.codes.min(initial=0) < 0 or np.isnan(rows.numbers.min(initial=0)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one case: a column of `Rows`, and likelihoods over states."""

    codes: Codes
    numbers: Floats
    likelihoods: dict[int, Floats] = field(default_factory=dict)  # by schema position

    @classmethod
    def none(cls, schema: Schema) -> "Evidence":
        codes, numbers = np.empty(len(schema.discrete), np.int16), np.empty(len(schema.continuous))
        codes.fill(BLANK)  # np.full would cost a tenth of a small query
        numbers.fill(np.nan)
        return cls(codes, numbers)
