"""Factors that a question multiplies into a network: soft findings, densities, joints asked for."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats, Indexes


class Likelihood(NamedTuple):
    """Logarithms of any range, with an axis for each variable."""

    variables: tuple[int, ...]
    logs: Floats


class RowLikelihoods(NamedTuple):
    """Many likelihoods end to end, each with its own variables and for one row."""

    rows: Indexes  # ascending
    scope_starts: Indexes
    variables: Indexes
    table_starts: Indexes
    logs: Floats  # last variable fastest

    @classmethod
    def of(cls, likelihoods: Sequence[Likelihood], rows: Indexes) -> "RowLikelihoods":
        return cls(
            rows,
            *end_to_end([one.variables for one in likelihoods]),
            starts_of(one.logs.size for one in likelihoods),
            np.concatenate([np.empty(0), *(one.logs.ravel() for one in likelihoods)]),
        )

    def within(self, span: slice) -> "RowLikelihoods":
        """Those of some consecutive rows, which are numbered from 0."""
        first, last = np.searchsorted(self.rows, (span.start, span.stop))
        scopes, tables = self.scope_starts[first : last + 1], self.table_starts[first : last + 1]
        return RowLikelihoods(
            self.rows[first:last] - span.start,
            scopes - scopes[0],
            self.variables[scopes[0] : scopes[-1]],
            tables - tables[0],
            self.logs[tables[0] : tables[-1]],
        )


def starts_of(lengths: Iterable[int]) -> Indexes:
    """Where pieces of these lengths start when they lie end to end, and where the last one ends."""
    return np.fromiter(chain((0,), lengths), np.int64).cumsum()


def end_to_end(scopes: Sequence[Sequence[int]]) -> tuple[Indexes, Indexes]:
    """Where each scope starts, and all their variables."""
    return starts_of(map(len, scopes)), np.fromiter(chain.from_iterable(scopes), np.int64)


def unpack(flat: Floats, shapes: Iterable[Sequence[int]], starts: Indexes) -> list[Floats]:
    bounds = starts.tolist()
    return [flat[bounds[i] : bounds[i + 1]].reshape(shape) for i, shape in enumerate(shapes)]
