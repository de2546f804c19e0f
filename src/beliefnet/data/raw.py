"""A table that has been read once: its cells, what they hold, and their coding as `Rows`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import Advance, progress
from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Codes, Floats, Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.cells import (
    FEW,
    Cells,
    Few,
    add_counts,
    as_series,
    count_labels,
    distinct,
    encode,
    holds_numbers,
)
from beliefnet.data.chunks import Chunks, Each, InMemory, Streamed, choose_rows, join
from beliefnet.data.cluster import OnCluster
from beliefnet.data.coder import Coder
from beliefnet.data.column import Column
from beliefnet.data.condense import condensed, condensed_stream, groups
from beliefnet.data.notation import Notation
from beliefnet.data.sources import Source, columns_of

Item = TypeVar("Item")
Result = TypeVar("Result")
Weights: TypeAlias = Coder | Floats | None

MAX_LABELS = 1_000_000  # distinct cells in a discrete column, before recoding
_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 4_000_000
_OF_NUMBERS = Notation(".")  # as `label` writes them, whatever mark the table's text has
_THREADED_ROWS = 30_000  # in shorter columns, threads only fight over the interpreter


class RawChunk(NamedTuple):
    cells: dict[str, Cells]
    length: int

    @property
    def nbytes(self) -> int:
        sizes = (2 if isinstance(cells, Few) else 16 for cells in self.cells.values())
        return self.length * sum(sizes)


class _Survey(NamedTuple):
    length: int
    few: dict[str, dict[str, int]]  # the exact counts of each column that has few labels
    categorical: set[str]
    numeric: set[str]


class RawTable:
    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self.where, self._decimal = source.where, source.decimal
        positions = {name: place for place, name in enumerate(source.names)}
        wanted = {name: positions[name] for name in names}
        self.names = wanted.keys()
        with progress(f"Reading {self.where}"):
            self._chunks = source.pieces.derive(_encode_piece, wanted)
            surveys = list(self._chunks.map(_survey))
        self.lengths = [survey.length for survey in surveys]
        self.length = sum(self.lengths)
        self.starts = Each(accumulate([0, *self.lengths[:-1]]))
        _, self.few, self.categorical, self._numeric = surveys[0]
        for _, counts, categorical, numeric in surveys[1:]:
            self.categorical |= categorical
            self._numeric &= numeric
            for name in list(self.few):
                if name in counts:
                    add_counts(self.few[name], counts[name].items())
                if name not in counts or len(self.few[name]) > FEW:
                    del self.few[name]
        self._many: dict[str, dict[str, int]] = {}
        self._notations: dict[str, Notation] = {}

    def counts(self, name: str) -> dict[str, int]:
        """How often each label of a column occurs."""
        if name in self.few:
            return self.few[name]
        if name not in self._many:
            total: dict[str, int] = {}
            for counts in self._chunks.map(_counts_in, name):
                add_counts(total, counts.items())
                check_limit(len(total), MAX_LABELS, f"Different cells in column {name!r}")
            self._many[name] = total
        return self._many[name]

    def sample_cells(self, name: str) -> Cells:
        """The column in the sampled rows, which are all rows unless the table is large."""
        return self._sample.cells[name]

    def sample_codes(self, coder: Coder) -> Codes:
        codes = np.empty(self._sample.length, np.int16)
        coder.write_codes(self.sample_cells(coder.column.name), codes, 0)
        return codes

    def sample_numbers(self, coder: Coder) -> Floats:
        numbers = np.empty(self._sample.length)
        coder.write_numbers(self.sample_cells(coder.column.name), numbers, 0)
        return numbers

    @property
    def sample_rows(self) -> Each | None:
        most = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // max(len(self.names), 1), 10_000))
        return choose_rows(self.lengths, most, seed=0) if self.length > most else None

    def notation(self, name: str) -> Notation:
        if name in self._numeric:
            return _OF_NUMBERS
        if name not in self._notations:
            if name in self.few:
                labels: Collection[str] = self.few[name]
            else:
                sample = as_series(self.sample_cells(name))
                labels = [] if sample.dtype.is_numeric() else _marked(sample)
            self._notations[name] = Notation.of(labels, self._decimal)
        return self._notations[name]

    def first_row(self, name: str, text: str) -> int:
        """The number of the first row that holds a label, counting from 1."""
        places = zip(self.starts, self._chunks.map(_first_place, name, text), strict=True)
        return next((start + place + 1 for start, place in places if place >= 0), 0)

    def coder(self, column: Column, variable: Variable | None = None) -> Coder:
        return Coder(column, variable or column.variable, self.notation(column.name))

    def code(
        self, schema: Schema, coders: Sequence[Coder], weights: Weights = None
    ) -> Chunks[Rows]:
        """A row for each row. Variables with no coder are blank, as are labels of no state."""
        return self._chunks.derive(_code_chunk, self.starts, schema, coders, self._shares(weights))

    def code_condensed(
        self, schema: Schema, coders: Sequence[Coder], weights: Weights, merges_complete: bool
    ) -> Chunks[Rows]:
        """The same cases in any order, as few rows and chunks as pays."""
        if isinstance(self._chunks, Streamed):
            shares = self._shares(weights)
            with progress("Coding", self.length) as advance:
                coded = self._chunks.map(_code_chunk, self.starts, schema, coders, shares)
                return condensed_stream(_counted(coded, advance), schema, self.length)
        chunks = self.code(schema, coders, weights)
        if isinstance(chunks, OnCluster):
            return chunks.joined(groups(self.lengths, schema), condensed, schema)
        rows = join(list(chunks))
        del chunks
        return InMemory([condensed(rows, schema, merges_complete or rows.has_blanks)])

    def _shares(self, weights: Weights) -> Each | Coder | None:
        if isinstance(weights, np.ndarray):
            return Each(np.split(weights, self.starts[1:]))
        return weights

    @cached_property
    def _sample(self) -> RawChunk:
        rows = self.sample_rows
        if rows is None and len(self.lengths) == 1:
            return next(iter(self._chunks))
        parts = list(self._chunks.map(_take_rows, rows or Each(map(np.arange, self.lengths))))
        cells = {name: _joined([part.cells[name] for part in parts]) for name in parts[0].cells}
        return RawChunk(cells, sum(part.length for part in parts))


def for_columns(
    function: Callable[[Item], Result], columns: Sequence[Item], length: int
) -> list[Result]:
    if length < _THREADED_ROWS:
        return list(map(function, columns))
    return parallel_map(function, columns)


def _counted(chunks: Iterable[Rows], advance: Advance) -> Iterator[Rows]:
    for rows in chunks:
        advance(len(rows))
        yield rows


def _encode_piece(piece: Any, wanted: dict[str, int]) -> RawChunk:
    columns = columns_of(piece)
    length = len(columns[0])
    cells = for_columns(encode, [columns[place] for place in wanted.values()], length)
    return RawChunk(dict(zip(wanted, cells, strict=True)), length)


def _survey(chunk: RawChunk) -> _Survey:
    survey = _Survey(chunk.length, {}, set(), set())
    for name, cells in chunk.cells.items():
        if isinstance(cells, Few):
            survey.few[name] = count_labels(cells)
            if cells.is_declared:
                survey.categorical.add(name)
        elif isinstance(cells.dtype, pl.Enum):
            survey.categorical.add(name)
        if holds_numbers(cells):
            survey.numeric.add(name)
    return survey


def _counts_in(chunk: RawChunk, name: str) -> dict[str, int]:
    return count_labels(chunk.cells[name])


def _first_place(chunk: RawChunk, name: str, text: str) -> int:
    labels, rows = distinct(chunk.cells[name])
    return int(np.argmax(rows == labels.index(text))) if text in labels else -1


def _take_rows(chunk: RawChunk, rows: Indexes) -> RawChunk:
    cells = {
        name: cells._replace(rows=cells.rows[rows])
        if isinstance(cells, Few)
        else cells.gather(rows)
        for name, cells in chunk.cells.items()
    }
    return RawChunk(cells, len(rows))


def _joined(parts: list[Cells]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    series = list(map(as_series, parts))
    if any(part.dtype.is_numeric() for part in series):
        return pl.concat(part.cast(pl.Float64, strict=False) for part in series)
    return encode(pl.concat(series))


def _marked(sample: pl.Series) -> list[str]:
    """Some cells of each kind that can show a decimal mark or the order of day and month."""
    telling = [r"\d,\d{3}(\D|$)", r",(\d\d?|\d{4,})(\D|$)", r"\.\d", r"^(1[3-9]|[23]\d)[-/]"]
    telling += [r"\.(\d\d?|\d{4,})(\D|$)", r"^\d\d?[-/](1[3-9]|[23]\d)[-/]"]
    if not sample.str.contains("[,/-].|[.]...$").any():
        return sample.drop_nulls().head(20).to_list()
    return [
        text for pattern in telling for text in sample.filter(sample.str.contains(pattern))[:20]
    ]


def _code_chunk(
    chunk: RawChunk,
    start: int,
    schema: Schema,
    coders: Sequence[Coder],
    weights: Weights,
) -> Rows:
    codes = np.empty((len(schema.discrete), chunk.length), np.int16)
    numbers = np.empty((len(schema.continuous), chunk.length))
    slots = dict(zip(schema.names, schema.slots.tolist(), strict=True))

    def write(coder: Coder) -> None:
        name = coder.column.name
        if coder.variable.is_continuous:
            coder.write_numbers(chunk.cells[name], numbers[slots[name]], start)
        else:
            coder.write_codes(chunk.cells[name], codes[slots[name]], start)

    for_columns(write, coders, chunk.length)
    for name in slots.keys() - [coder.column.name for coder in coders]:
        if schema.named(name).is_continuous:
            numbers[slots[name]] = np.nan
        else:
            codes[slots[name]] = BLANK
    return Rows(codes, numbers, _weights_of(chunk, start, weights), start)


def _weights_of(chunk: RawChunk, start: int, weights: Weights) -> Floats:
    if weights is None:
        return np.ones(chunk.length)
    result = np.empty(chunk.length)
    if isinstance(weights, Coder):
        weights.write_numbers(chunk.cells[weights.column.name], result, start)
    else:
        result[:] = weights
    for row in np.flatnonzero(~((result >= 0) & (result < np.inf)))[:1]:
        shown = "blank" if np.isnan(result[row]) else f"{result[row]:g}"
        raise InputError(f"Row {start + row + 1}: a weight must be 0 or more, not {shown}.")
    return result
