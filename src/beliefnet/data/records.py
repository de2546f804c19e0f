"""A table coded as a model reads it, a row for each row: what the calls on tables work on."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import polars as pl

from beliefnet.core.checks import one_of
from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.progress import progress, warn
from beliefnet.core.rows import Rows
from beliefnet.core.variable import Schema
from beliefnet.data import cluster
from beliefnet.data.chunks import Each
from beliefnet.data.coder import Coder
from beliefnet.data.column import Column
from beliefnet.data.filling import Filler
from beliefnet.data.options import USUAL, ColumnOptions
from beliefnet.data.raw import RawTable
from beliefnet.data.reading import check_matches
from beliefnet.data.series import to_series
from beliefnet.data.sources import Source, columns_of, open_source
from beliefnet.data.states import refuse_mismatch, unseen_labels

Result = TypeVar("Result")


class Records:
    def __init__(
        self,
        source: Any,
        opened: Source,
        table: RawTable,
        schema: Schema,
        coders: Sequence[Coder],
        columns: Sequence[Column],
    ) -> None:
        self.source, self.names = source, opened.names
        self._opened, self._lengths, self._starts = opened, table.lengths, table.starts
        self._chunks = table.code(schema, coders)
        self._filler = Filler(opened, schema, coders)
        self._identifying = _identifying(opened.names, schema, columns)

    def __len__(self) -> int:
        return sum(self._lengths)

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(rows, *arguments)` for each chunk in order; there is at least one."""
        return list(self._results(function, arguments))

    def stream(
        self, function: Callable[..., Result], *arguments: Any
    ) -> Iterator[tuple[pl.DataFrame, Result]]:
        """As `map`, each result with its rows' identifiers, and a few chunks in memory at once."""
        return zip(self._identifiers(), self._results(function, arguments), strict=True)

    def identifiers(self) -> pl.DataFrame:
        """The columns that identify rows, or else a column "row" that counts from 1."""
        return pl.concat(self._identifiers(), how="vertical_relaxed")

    def filled(self, chunks: Sequence[Rows]) -> Any:
        """The table in the caller's library, with its blanks and absent columns from `chunks`."""
        pieces = list(self._opened.pieces.map(self._filler.fill, Each(chunks)))
        if cluster.is_dask(self.source):
            return cluster.frame_of(pieces)
        return pieces[0] if len(pieces) == 1 else pl.concat(pieces, how="vertical_relaxed")

    def _results(self, function: Callable[..., Result], arguments: Any) -> Iterator[Result]:
        with progress("Rows", len(self)) as advance:
            results = self._chunks.map(function, *arguments)
            for result, length in zip(results, self._lengths, strict=True):
                advance(length)
                yield result

    def _identifiers(self) -> Iterator[pl.DataFrame]:
        if self._identifying:
            return self._opened.pieces.map(_select, self._identifying)
        return (
            pl.int_range(start + 1, start + length + 1, eager=True).to_frame("row")
            for start, length in zip(self._starts, self._lengths, strict=True)
        )


def read_records(
    source: Any,
    schema: Schema,
    columns: Sequence[Column],
    unknown: str = "error",
    ignore: Collection[str] = (),
    options: ColumnOptions | None = None,
) -> Records:
    """Variables in `ignore`, and those with no column, are blank. `options` describe the file.

    `unknown="ignore"` is "blank" with no warning, and takes a mostly unseen column too.
    """
    one_of(unknown, "unknown", ("error", "blank", "ignore"))
    read = {column.name: column for column in columns}
    read |= {v.name: Column.of(v) for v in schema if v.name not in read}
    opened = open_source(source, options or USUAL, list(read), keeps_empty_rows=True)
    check_matches(opened, list(read.values()))
    used = [name for name in opened.names if name in schema.positions and name not in ignore]
    table = RawTable(opened, used)
    coders = [table.coder(read[name], schema.named(name)) for name in used]
    if unknown != "ignore":
        _report_unseen(table, coders, unknown)
    return Records(source, opened, table, schema, coders, columns)


def _report_unseen(table: RawTable, coders: Sequence[Coder], unknown: str) -> None:
    discrete = (coder for coder in coders if coder.column.kind == "discrete")
    unseen = {coder.column.name: _unseen(table, coder, unknown) for coder in discrete}
    notes = [
        f"{sum(counts.values()):,} in {name!r} ({listing(counts)})"
        for name, counts in unseen.items()
        if counts
    ]
    if notes:
        warn(f"States that the model has never seen are read as blank: {'; '.join(notes)}.")


def _unseen(table: RawTable, coder: Coder, unknown: str) -> dict[str, int]:
    column, variable, notation = coder
    unseen, observed = unseen_labels(column, variable, table.counts(column.name), notation)
    if unseen:
        refuse_mismatch(variable, unseen, observed, table.where, needs_match=True)
    if unseen and unknown == "error":
        text = next(iter(unseen))
        where = f"of {column.name!r} in row {table.first_row(column.name, text)} of {table.where}"
        error = unknown_name("state", text.strip(), variable.labels, where)
        raise InputError(f'{error} With unknown="blank", such cells count as unobserved.')
    return unseen


def _identifying(names: Sequence[str], schema: Schema, columns: Sequence[Column]) -> dict[str, int]:
    """Columns that learning took for identifiers, and any that the model has not met."""
    dull = {c.name for c in columns if c.reason == "empty" or c.reason.startswith("the weights")}
    return {
        name: place
        for place, name in enumerate(names)
        if name not in schema.positions and name not in dull
    }


def _select(piece: Any, places: dict[str, int]) -> pl.DataFrame:
    columns = columns_of(piece)
    return pl.DataFrame({name: to_series(columns[place]) for name, place in places.items()})
