"""A column of any library as a Polars series."""

import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.variable import label
from beliefnet.data.libraries import is_instance

_NOTHING = type(None)


def to_series(column: Any) -> pl.Series:
    """Ordered categories become an Enum, and cells of mixed types become their labels."""
    if isinstance(column, pl.Series):
        return _from_objects(column.to_list()) if column.dtype == pl.Object else column
    if is_instance(column, "pandas", "Series", "Index"):
        return _from_pandas(column)
    if is_instance(column, "pandas", "Categorical"):
        return _from_categories(column.categories.tolist(), column.codes)
    if is_instance(column, "pyarrow", "ChunkedArray", "Array"):
        return _from_arrow(column)
    if isinstance(column, np.ndarray) and column.ndim == 1:
        is_plain = column.dtype.kind in "biuf" and not np.ma.isMaskedArray(column)
        if is_plain:
            return pl.Series(column.astype(column.dtype.newbyteorder("="), copy=False))
        if column.dtype.kind == "M":
            return pl.Series(column.astype("datetime64[us]"))
        return _from_objects(column.tolist())
    if isinstance(column, str | bytes | Mapping | Set | np.ndarray) or not isinstance(
        column, Iterable
    ):
        raise InputError(f"A column must be a list of cells, not {column!r:.60}.")
    return _from_objects(list(column))


def to_text(series: pl.Series) -> pl.Series:
    """The label of each cell."""
    dtype = series.dtype
    if dtype == pl.Boolean:
        return series.replace_strict({True: "True", False: "False"}, return_dtype=pl.String)
    if dtype.is_float():
        series = series.fill_nan(None)
        labels = {value: label(value) for value in series.drop_nulls().unique().to_numpy()}
        return series.replace_strict(labels, default=None, return_dtype=pl.String)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
        return _labels(series.to_list())
    return series.cast(pl.String)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.name == "category":
        return to_series(column.array)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
        return to_series(column.to_numpy())
    if hasattr(column.array, "__arrow_array__") and "pyarrow" in sys.modules:
        arrow = column.array.__arrow_array__()
        if not hasattr(arrow.type, "extension_name"):  # periods and intervals are labels
            return _from_arrow(arrow)
    cells = np.array(column.array, dtype=object)
    cells[np.asarray(column.isna())] = None
    return _from_objects(cells.tolist())


def _from_arrow(column: Any) -> pl.Series:
    if not hasattr(column.type, "index_type"):
        return pl.Series(column)
    whole = column.combine_chunks() if hasattr(column, "chunks") else column
    return _from_categories(whole.dictionary.to_pylist(), whole.indices.fill_null(-1).to_numpy())


def _from_categories(categories: list[Any], codes: Any) -> pl.Series:
    labels = [None if category is None else label(category) for category in categories]
    order = dict.fromkeys(text for text in labels if text is not None)
    return pl.Series([*labels, None], dtype=pl.Enum(list(order))).gather(codes)


def _from_objects(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {_NOTHING}
    if types <= {str}:
        return pl.Series(cells, dtype=pl.String if types else pl.Null)
    if types == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if all(issubclass(t, float | int | np.float64 | np.integer) and t is not bool for t in types):
        is_whole = not any(issubclass(t, float) for t in types)
        numbers = np.array(cells, dtype=np.float64) if _fit_floats(cells, types) else None
        if numbers is not None:
            series = pl.Series(numbers, nan_to_null=True)
            return series.cast(pl.Int64) if is_whole else series
    return _labels(cells)


def _labels(cells: list[Any]) -> pl.Series:
    return pl.Series([None if cell is None else label(cell) for cell in cells], dtype=pl.String)


def _fit_floats(cells: list[Any], types: set[type]) -> bool:
    """Whether no whole number is too long for a float, as identifiers can be."""
    return types == {float} or not any(
        abs(int(cell)) > 2**53 for cell in cells if isinstance(cell, int | np.integer)
    )
