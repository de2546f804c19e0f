"""Coded cases, wherever their rows live."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.settings import thread_count
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.data.chunks import Chunks, InMemory, choose_rows, join, resident_bytes, size_of
from beliefnet.data.cluster import OnCluster
from beliefnet.data.column import Column

Result = TypeVar("Result")

_CELLS_WORTH_THREADS = 20_000


class Cases:
    """Learners reach rows only through `sum`, `derive`, `prepare` and `sample`.

    The functions given to them, and their arguments, must be picklable and free of side effects:
    they may run in another process, and more than once.
    """

    def __init__(
        self, schema: Schema, chunks: Sequence[Rows] | Chunks[Rows], columns: Sequence[Column] = ()
    ) -> None:
        self.schema = schema
        self.columns = tuple(columns) or tuple(map(Column.of, schema))
        self._chunks = chunks if isinstance(chunks, Chunks) else InMemory(chunks)

    @property
    def resident(self) -> Rows | None:
        """All rows, when they are one chunk in this process."""
        is_whole = isinstance(self._chunks, InMemory) and len(self._chunks.chunks) == 1
        return next(iter(self._chunks)) if is_whole else None

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(rows, *arguments)` added over the chunks, in a fixed order."""
        return self._chunks.sum(function, *arguments)

    def derive(
        self, function: Callable[..., Rows], *arguments: Any, schema: Schema | None = None
    ) -> "Cases":
        """The cases `function(rows, *arguments)`: reweighted, completed, or with other columns."""
        return Cases(schema or self.schema, self._chunks.derive(function, *arguments), self.columns)

    def prepare(self, build: Callable[..., Result], *arguments: Any) -> Chunks[Result]:
        """`build(rows, *arguments)` kept beside each chunk: an index for many passes to `sum` over.

        What is built must be picklable and have `nbytes`.
        """
        return self._chunks.derive(build, *arguments)

    def sample(self, most: int, seed: int) -> Rows:
        """All rows, or `most` drawn at random with their weights, in this process."""
        lengths = list(self._chunks.map(len))
        if sum(lengths) <= most:
            return join(list(self._chunks))
        return join(list(self._chunks.map(Rows.take, choose_rows(lengths, most, seed))))

    def spread(
        self, function: Callable[..., Result], items: Sequence[Any], *arguments: Any
    ) -> list[Result]:
        """`function(cases, item, *arguments)` for each item: independent jobs, side by side."""
        chunks = self._chunks
        if isinstance(chunks, InMemory):
            return parallel_map(lambda item: function(self, item, *arguments), items)
        if isinstance(chunks, OnCluster) and chunks.sum(size_of) <= resident_bytes():
            return chunks.spread(_job, items, function, self.schema, self.columns, *arguments)
        # Too large to copy: the jobs take turns, and each of their passes is shared out.
        return [function(self, item, *arguments) for item in items]

    def run_jobs(
        self, function: Callable[..., Result], items: Sequence[Any], *arguments: Any
    ) -> list[Result]:
        """As `spread`, for jobs that bring their own rows: `function(item, *arguments)`."""
        if isinstance(self._chunks, OnCluster):
            return self._chunks.run_jobs(function, items, *arguments)
        return parallel_map(lambda item: function(item, *arguments), items)

    @property
    def workers(self) -> int:
        """How many jobs can run at once."""
        return self._chunks.threads if isinstance(self._chunks, OnCluster) else thread_count.get()

    @property
    def useful_threads(self) -> int | None:
        """1 where jobs on these cases are so short that threads would fight for the interpreter."""
        rows = self.resident
        is_small = rows is not None and len(rows) * len(self.schema) < _CELLS_WORTH_THREADS
        return 1 if is_small and not self.blank_weights.any() else None

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return self.sum(_weight)

    @cached_property
    def blank_weights(self) -> Floats:
        """For each variable, the weight of the rows where it is blank."""
        return self.sum(_blank_weights, self.schema)


def _job(
    rows: Rows,
    item: Any,
    function: Callable[..., Result],
    schema: Schema,
    columns: Sequence[Column],
    *arguments: Any,
) -> Result:
    return function(Cases(schema, [rows], columns), item, *arguments)


def _weight(rows: Rows) -> float:
    return float(rows.weights.sum())


def _blank_weights(rows: Rows, schema: Schema) -> Floats:
    result = np.zeros(len(schema))
    if not rows.has_blanks:
        return result
    for slot in np.flatnonzero(rows.codes.min(axis=1, initial=0) < 0):
        result[schema.discrete[slot]] = rows.weights[rows.codes[slot] < 0].sum()
    result[schema.continuous] = [rows.weights[np.isnan(line)].sum() for line in rows.numbers]
    return result
