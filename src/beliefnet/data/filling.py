"""Writing completions into a caller's table, and leaving everything else in it as it was."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Flags
from beliefnet.core.variable import Schema, label
from beliefnet.data.cells import encode
from beliefnet.data.coder import Coder
from beliefnet.data.frames import column_of, to_pandas_column
from beliefnet.data.libraries import is_instance
from beliefnet.data.series import to_series, to_text
from beliefnet.data.sources import columns_of

_UNSEEN = -2


class Filler:
    def __init__(self, names: Sequence[str], schema: Schema, coders: Sequence[Coder]) -> None:
        self._names, self._schema = names, schema
        self._coders = {coder.column.name: coder for coder in coders}

    def fill(self, piece: Any, rows: Rows) -> Any:
        """A pandas or Arrow table for one of those, else Polars."""
        columns = columns_of(piece)
        fills = {}
        for place, name in enumerate(self._names):
            if name in self._coders:
                blank = _blank_rows(columns[place], self._coders[name])
                if blank.any():
                    values = column_of(rows, self._schema, name).filter(blank)
                    series = to_series(columns[place])
                    fills[place] = blank, _like_cells(values, series, self._coders[name])
        absent = [name for name in self._schema.names if name not in set(self._names)]
        added = [column_of(rows, self._schema, name) for name in absent]
        if is_instance(piece, "pandas", "DataFrame"):
            return _fill_pandas(piece, fills, added)
        if is_instance(piece, "pyarrow", "Table", "RecordBatch"):
            return _fill_arrow(piece, fills, added)
        series_list = [to_series(c).alias(n) for n, c in zip(self._names, columns, strict=True)]
        for place, (blank, values) in fills.items():
            series_list[place] = _scattered(series_list[place], blank, values)
        return pl.DataFrame(series_list + added)


def _blank_rows(column: Any, coder: Coder) -> Flags:
    """A label that the model has never seen is still the user's, so it stays."""
    cells = encode(column)
    if coder.variable.is_continuous:
        coder.write_numbers(cells, numbers := np.empty(len(column)), 0)
        return np.isnan(numbers)
    coder.write_codes(cells, codes := np.empty(len(column), np.int16), 0, _UNSEEN)
    return codes == BLANK


def _like_cells(values: pl.Series, cells: pl.Series, coder: Coder) -> pl.Series:
    """The values in the type of the cells that they join, where that loses nothing."""
    column, dtype = coder.column, cells.dtype
    if column.kind == "binned" and column.medians and not _holds_labels(cells, column.states):
        values = pl.Series(column.medians).gather(values.to_physical())
    if dtype.is_numeric():
        numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
        if not numbers.has_nulls() and (
            values.dtype.is_float() or to_text(numbers).equals(to_text(values))
        ):
            narrow = numbers.cast(dtype, strict=False)
            return narrow if dtype.is_float() or narrow.eq_missing(numbers).all() else numbers
    text = to_text(values)
    if dtype == pl.Boolean and text.str.to_lowercase().is_in(["true", "false"]).all():
        return text.str.to_lowercase() == "true"
    if dtype == pl.Date and not (dates := text.str.to_date("%F", strict=False)).has_nulls():
        return dates
    return text


def _holds_labels(cells: pl.Series, states: Sequence[str]) -> bool:
    return not cells.dtype.is_numeric() and to_text(cells).is_in(states).any()


def _scattered(series: pl.Series, blank: Flags, values: pl.Series) -> pl.Series:
    dtype: Any = series.dtype
    if isinstance(dtype, pl.Enum):
        dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *values.unique().sort()])))
    elif dtype != pl.Categorical:
        dtype = values.dtype
    cells = to_text(series) if values.dtype == pl.String else series.cast(dtype)
    return cells.clone().scatter(np.flatnonzero(blank), values).cast(dtype).alias(series.name)


def _fill_pandas(
    frame: Any, fills: dict[int, tuple[Flags, pl.Series]], added: list[pl.Series]
) -> Any:
    import pandas as pd

    result = frame.copy()
    for place, (blank, values) in fills.items():
        cells, new = frame.iloc[:, place].array.copy(), values.to_list()
        if hasattr(cells, "categories"):
            categories = {label(category): category for category in cells.categories}
            cells = cells.add_categories(sorted(set(new) - categories.keys()))
            new = [categories.get(text, text) for text in new]
        elif (values.dtype == pl.String) == pd.api.types.is_numeric_dtype(cells.dtype):
            cells = cells.astype(object)
        elif values.dtype.is_float() and pd.api.types.is_integer_dtype(cells.dtype):
            cells = cells.astype("Float64")
        try:
            cells[blank] = new
        except (TypeError, ValueError):
            cells = cells.astype(object)
            cells[blank] = new
        result.isetitem(place, pd.Series(cells, index=frame.index, dtype=cells.dtype))
    absent = {series.name: to_pandas_column(series) for series in added}
    return pd.concat([result, pd.DataFrame(absent, index=frame.index)], axis=1) if added else result


def _fill_arrow(
    table: Any, fills: dict[int, tuple[Flags, pl.Series]], added: list[pl.Series]
) -> Any:
    import pyarrow as pa

    for place, (blank, values) in fills.items():
        field = table.schema.field(place)
        before = to_series(table.column(place))
        after = _scattered(before, blank, values)
        cells = after.to_arrow(compat_level=pl.CompatLevel.oldest())
        if pa.types.is_dictionary(field.type):
            kind = pa.dictionary(pa.int32(), cells.type.value_type, field.type.ordered)
            cells = cells.cast(kind)
        elif after.dtype == before.dtype:
            cells = cells.cast(field.type)
        table = table.set_column(place, field.name, cells)
    for series in added:
        cells = series.to_arrow(compat_level=pl.CompatLevel.oldest())
        table = table.append_column(series.name, cells)
    return table
