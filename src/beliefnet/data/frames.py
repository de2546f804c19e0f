"""Plain tables in and out, for work that needs no coding of a whole table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.parallel import spans
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.data import cluster
from beliefnet.data.chunks import InMemory
from beliefnet.data.column import Column
from beliefnet.data.libraries import is_instance
from beliefnet.data.notation import Notation, is_date, tidy
from beliefnet.data.options import USUAL, ColumnOptions
from beliefnet.data.raw import RawTable, for_columns
from beliefnet.data.series import to_series, to_text
from beliefnet.data.sources import Source, columns_of, open_source
from beliefnet.data.writing import write_csv as write_csv
from beliefnet.data.writing import write_table as write_table

_CELLS_AT_ONCE = 1 << 16


def read_frame(
    source: Any,
    options: ColumnOptions | None = None,
    keeps_empty_rows: bool = False,
    known: Sequence[str] = (),
) -> pl.DataFrame:
    """The cells as they are: from a text file, all text."""
    opened = open_source(source, options or USUAL, known, keeps_empty_rows)
    return pl.concat(opened.pieces.map(_to_frame, opened.names), how="vertical_relaxed")


def read_row(source: Any, number: int | None, known: Sequence[str]) -> Source:
    """One row, numbered from 1 as predictions are, and written in the whole table's notation."""
    opened = open_source(source, USUAL, known, keeps_empty_rows=True)
    table = read_frame(opened)
    if number is None:
        table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    if len(table) != 1 if number is None else number > len(table):
        raise InputError(f"{opened.where} has {len(table):,} rows; pick one of them with --row.")
    row = table.slice((number or 1) - 1, 1)
    return replace(opened, pieces=InMemory([row]), where=f"the case from {opened.where}")


def labels_in(series: pl.Series) -> pl.Series:
    """Each cell's label without stray spaces; null where it is blank."""
    text, column = to_text(series), Column(series.name, "discrete")
    labels = {cell: column.meaning(cell) for cell in text.drop_nulls().unique()}
    return text.replace_strict(labels, default=None, return_dtype=pl.String).alias(series.name)


def numbers_in(series: pl.Series) -> Floats:
    """NaN where a cell is blank; any other text is an error."""
    column = Column(series.name or "cells", "continuous")
    table = RawTable(open_source({column.name: series}, USUAL), [column.name])
    (rows,) = table.code(Schema([column.variable]), [table.coder(column)])
    numbers: Floats = rows.numbers[0]
    return numbers


def times_in(series: pl.Series) -> Floats:
    """Numbers as they are, and dates as seconds since 1970; NaN where a cell is blank."""
    if series.dtype in (pl.Date, pl.Datetime):
        return (series.dt.epoch("us") / 1e6).to_numpy()
    if series.dtype.is_temporal():
        return series.to_physical().cast(pl.Float64).to_numpy()
    if series.dtype.is_numeric():
        return numbers_in(series)
    labels = labels_in(series)
    texts = labels.drop_nulls().unique(maintain_order=True).to_list()
    if not texts or not is_date(tidy(texts[0])):
        return numbers_in(series)
    notation, seconds = Notation.of(texts), {}
    for text in texts:
        if (time := notation.time(text)) is None:
            row = (labels == text).arg_true()[0] + 1
            raise InputError(
                f"Row {row}, column {series.name!r}: {text!r} is not a date, "
                "or its day and month could be swapped. Write it as 2024-01-31."
            )
        seconds[text] = (time - datetime(1970, 1, 1)).total_seconds()
    return labels.replace_strict(seconds, default=None, return_dtype=pl.Float64).to_numpy()


def column_of(rows: Rows, schema: Schema, name: str) -> pl.Series:
    """One variable: an Enum of its states, or numbers. Blanks are null."""
    return _columns_of(rows, schema, [schema.named(name)])[0]


def rows_to_frame(rows: Rows, schema: Schema, columns: Sequence[Column] = ()) -> pl.DataFrame:
    """A column for each variable, in the order of `columns` and then of the schema."""
    names = dict.fromkeys([*(c.name for c in columns if c.name in schema.positions), *schema.names])
    variables = [schema.variables[schema.positions[name]] for name in names]
    groups = [variables[span] for span in spans(len(names), 1 + _CELLS_AT_ONCE // (len(rows) + 1))]
    made = for_columns(partial(_columns_of, rows, schema), groups, len(rows))
    return pl.DataFrame([series for group in made for series in group])


def _columns_of(rows: Rows, schema: Schema, variables: list[Variable]) -> list[pl.Series]:
    """Cut from one series of each kind, since making a series costs more than filling it."""
    count, made = len(rows), {}
    if own := [variable for variable in variables if variable.states]:
        codes = rows.codes.take(schema.slots_of([variable.name for variable in own]), axis=0)
        places = pl.Series(np.add(codes.ravel(), 1, dtype=np.int32).view(np.uint32))
        for line, variable in enumerate(own):
            made[variable.name] = _enum_of(variable.labels)[places.slice(line * count, count)]
    if names := [variable.name for variable in variables if not variable.states]:
        numbers = rows.numbers.take(schema.slots_of(names), axis=0)
        cells = pl.Series(numbers.ravel(), nan_to_null=rows.has_blanks)
        made |= {name: cells.slice(line * count, count) for line, name in enumerate(names)}
    return [made[variable.name].alias(variable.name) for variable in variables]


def like(frame: pl.DataFrame, source: Any) -> Any:
    """The frame in the library of `source`, with its index if they are equally long."""
    if is_instance(source, "pandas", "DataFrame") or cluster.is_dask(source):
        import pandas as pd

        has_index = not cluster.is_dask(source) and len(source) == frame.height
        columns = {series.name: to_pandas_column(series) for series in frame}
        return pd.DataFrame(columns, index=source.index if has_index else None)
    if is_instance(source, "pyarrow", "Table", "RecordBatch"):
        return frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    return frame


def to_pandas_column(series: pl.Series) -> Any:
    """An array for pandas, made without pyarrow."""
    import pandas as pd

    if isinstance(series.dtype, pl.Enum):
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, series.dtype.categories.to_list())
    return series.to_numpy(writable=True)


@lru_cache(maxsize=1024)
def _enum_of(labels: tuple[str, ...]) -> pl.Series:
    """A null for the code of a blank, and then each state."""
    return pl.Series([None, *labels], dtype=pl.Enum(labels))


def _to_frame(piece: Any, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, map(to_series, columns_of(piece)), strict=True)))
