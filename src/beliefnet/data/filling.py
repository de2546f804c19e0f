"""Writing completions into a caller's table, and leaving everything else in it as it was."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Flags, Floats
from beliefnet.core.variable import Schema, label
from beliefnet.data.cells import encode
from beliefnet.data.coder import Coder
from beliefnet.data.frames import column_of, to_pandas_column
from beliefnet.data.libraries import is_instance
from beliefnet.data.series import to_series, to_text
from beliefnet.data.sources import Source, columns_of

_UNSEEN = -2


class Filler:
    def __init__(self, source: Source, schema: Schema, coders: Sequence[Coder]) -> None:
        self._names, self._schema, self._is_text = source.names, schema, source.is_text
        present = set(source.names)
        self._absent = [name for name in schema.names if name not in present]
        self._coders = {coder.column.name: coder for coder in coders}

    def fill(self, piece: Any, rows: Rows) -> Any:
        """A pandas or Arrow table for one of those, else Polars."""
        columns = list(columns_of(piece))
        for place, name in enumerate(self._names):
            coder = self._coders.get(name)
            if self._is_text and coder and coder.variable.is_continuous:
                numbers = _numbers(columns[place], coder)
                columns[place] = pl.Series(numbers, nan_to_null=True)
        fills = {}
        for place, name in enumerate(self._names):
            if name in self._coders:
                blank = _blank_rows(columns[place], self._coders[name])
                if blank.any():
                    values = column_of(rows, self._schema, name).filter(blank)
                    series = to_series(columns[place])
                    fills[place] = blank, _like_cells(values, series, self._coders[name])
        added = [column_of(rows, self._schema, name) for name in self._absent]
        if is_instance(piece, "pandas", "DataFrame"):
            return _fill_pandas(piece, fills, added)
        if is_instance(piece, "pyarrow", "Table", "RecordBatch"):
            return _fill_arrow(piece, fills, added)
        series_list = [to_series(c).alias(n) for n, c in zip(self._names, columns, strict=True)]
        for place, (blank, values) in fills.items():
            series_list[place] = _scattered(series_list[place], blank, values)
        return pl.DataFrame(series_list + added)


def _numbers(column: Any, coder: Coder) -> Floats:
    coder.write_numbers(encode(column), numbers := np.empty(len(column)), 0)
    return numbers


def _blank_rows(column: Any, coder: Coder) -> Flags:
    """A label that the model has never seen is still the user's, so it stays."""
    if coder.variable.is_continuous:
        return np.isnan(_numbers(column, coder))
    coder.write_codes(encode(column), codes := np.empty(len(column), np.int16), 0, _UNSEEN)
    return codes == BLANK


def _like_cells(values: pl.Series, cells: pl.Series, coder: Coder) -> pl.Series:
    """The values in the type of the cells that they join, where that loses nothing."""
    column, dtype = coder.column, cells.dtype
    if column.kind == "binned" and column.medians and not _holds_labels(cells, column.states):
        values = pl.Series(column.medians).gather(values.to_physical())
    if dtype.is_numeric() or (dtype == pl.Null and values.dtype.is_float()):
        numbers = values if values.dtype.is_float() else _numbers_if_all(values)
        if numbers.dtype.is_numeric():
            narrow = numbers.cast(dtype, strict=False)
            fits = dtype.is_float() or narrow.cast(numbers.dtype).equals(numbers)
            return narrow if fits else numbers
    text = to_text(values)
    if dtype == pl.Boolean and text.str.to_lowercase().is_in(["true", "false"]).all():
        return text.str.to_lowercase() == "true"
    if dtype == pl.Date and not (dates := text.str.to_date("%F", strict=False)).has_nulls():
        return dates
    return text


def _numbers_if_all(values: pl.Series) -> pl.Series:
    """Labels as whole numbers or floats, if each is exactly the label of one."""
    for dtype in pl.Int64, pl.Float64:
        numbers = values.cast(pl.String).cast(dtype, strict=False)
        if to_text(numbers).equals(to_text(values)):
            return numbers
    return values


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
            if cells.categories.dtype.kind in "if":
                new = _numbers_if_all(values).to_list()
            new = [categories.get(label(value), value) for value in new]
            cells = cells.add_categories(sorted(set(new).difference(cells.categories)))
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
