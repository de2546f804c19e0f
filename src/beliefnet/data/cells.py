"""The cells of one column in one chunk, before anything is known of their meaning.

Most columns hold few distinct values. They become a list of labels and a byte for each row, so
that every later step works on the labels alone. Any other column stays a Polars series.
"""

import ctypes
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from beliefnet.core.types import Indexes
from beliefnet.core.variable import label
from beliefnet.data.arrow import arrays_of
from beliefnet.data.libraries import is_instance
from beliefnet.data.series import to_series, to_text
from beliefnet.kernels import coding

FEW = 127
_ARROW_LAYOUTS = {
    "string": coding.OFFSETS_32,
    "large_string": coding.OFFSETS_64,
    "string_view": coding.VIEWS,
}


class Few(NamedTuple):
    labels: list[str]
    counts: list[int]
    rows: NDArray[np.int8]  # each row's place in `labels`; -1 where it is null
    is_declared: bool = False  # whether the labels are categories, in their order


Cells: TypeAlias = Few | pl.Series


def encode(column: Any) -> Cells:
    """The cells of a column of any library. Common kinds are read where they lie."""
    if not isinstance(column, pl.Series):
        if (few := _encode_foreign(column)) is not None:
            return few
        column = to_series(column)
    dtype = column.dtype
    if isinstance(dtype, pl.String):
        return _encode_text(column, coding.VIEWS) or column
    if isinstance(dtype, pl.Enum):
        if len(dtype.categories) > FEW:
            return column
        codes = column.to_physical()
        codes = codes.cast(pl.Int8).fill_null(-1) if codes.has_nulls() else codes
        return _categories(dtype.categories.to_list(), codes.to_numpy())
    if not dtype.is_numeric() and not (dtype == pl.Boolean and not column.has_nulls()):
        return encode(to_text(column))
    if dtype.is_decimal():
        return encode(column.cast(pl.Float64))
    if dtype.is_integer() and (column.has_nulls() or dtype in (pl.Int128, pl.UInt128)):
        is_exact = column.cast(pl.Float64).abs().lt(2**53).all()
        return encode(column.cast(pl.Float64 if is_exact else pl.String))
    return _encode_numbers(column.to_numpy()) or column


def count_labels(cells: Cells) -> dict[str, int]:
    """How often each label occurs; declared categories come in their order, unused ones too."""
    if isinstance(cells, Few):
        counts = dict(zip(cells.labels, cells.counts, strict=True))
        if len(counts) == len(cells.labels):
            return counts
        return add_counts({}, zip(cells.labels, cells.counts, strict=True))  # 0.0 and -0.0
    table = cells.drop_nulls().rename("value").value_counts().sort("value")
    found = zip(to_text(table["value"]).fill_null(""), table["count"], strict=True)
    declared = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else ()
    return add_counts(dict.fromkeys(declared, 0), found)


def add_counts(total: dict[str, int], more: Iterable[tuple[str, int]]) -> dict[str, int]:
    for text, count in more:
        total[text] = total.get(text, 0) + count
    return total


def has_categories(cells: Cells) -> bool:
    return cells.is_declared if isinstance(cells, Few) else isinstance(cells.dtype, pl.Enum)


def distinct(cells: Cells) -> tuple[list[str], NDArray[np.integer[Any]]]:
    """The labels, and each row's place among them or -1."""
    if isinstance(cells, Few):
        return cells.labels, cells.rows
    values = cells.drop_nulls().unique(maintain_order=True)
    rows = cells.replace_strict(values, pl.Series(np.arange(len(values))), default=-1)
    return to_text(values).fill_null("").to_list(), rows.to_numpy()


def as_series(cells: Cells) -> pl.Series:
    """As numbers or as text."""
    if isinstance(cells, Few):
        return pl.Series([*cells.labels, None], dtype=pl.String).gather(cells.rows.astype(int))
    return cells if cells.dtype.is_numeric() else to_text(cells)


def _encode_foreign(column: Any) -> Few | None:
    if is_instance(column, "pandas", "Series"):
        if isinstance(column.dtype, np.dtype):
            return _encode_foreign(column.to_numpy())
        array = column.array
        if hasattr(array, "categories"):
            labels = list(map(label, array.categories.tolist()))
            return _categories(labels, array.codes) if len(labels) <= FEW else None
        if getattr(column.dtype, "storage", None) != "pyarrow":
            return None
        column = array.__arrow_array__()
    if isinstance(column, np.ndarray):
        is_plain = type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "biuf"
        return _encode_numbers(column) if is_plain else None
    if is_instance(column, "pyarrow", "ChunkedArray") and str(column.type) in _ARROW_LAYOUTS:
        return _encode_text(column, _ARROW_LAYOUTS[str(column.type)])
    return None


def _categories(labels: list[str], codes: NDArray[np.integer[Any]]) -> Few:
    rows = np.array(codes, dtype=np.int8)
    counts = np.zeros((4, 256), np.int64)
    coding.count_bytes(rows.view(np.uint8), counts)
    return Few(labels, counts[:, : len(labels)].sum(0).tolist(), rows, is_declared=True)


def _workspace(length: int) -> tuple[NDArray[np.int8], NDArray[np.int8], Indexes]:
    slots = np.frombuffer(bytearray(b"\xff") * coding.SLOTS, np.int8)
    return np.empty(length, np.int8), slots, np.empty((FEW, 5), np.int64)


def _encode_text(column: Any, layout: int) -> Few | None:
    rows, slots, found = _workspace(len(column))
    arrays = arrays_of(column)  # they own the text that `found` points to
    count = start = 0
    for array in arrays:
        part = rows[start : start + array.length]
        count = coding.factorize(layout, array.buffers, array.offset, part, slots, found, count)
        if count < 0:
            return None
        start += len(part)
    lines = found[:count].tolist()
    labels = [ctypes.string_at(line[0], line[1]).decode() for line in lines]
    return Few(labels, [line[2] for line in lines], rows)


def _encode_numbers(numbers: NDArray[Any]) -> Few | None:
    wide = np.ascontiguousarray(numbers, np.float64 if numbers.dtype.kind == "f" else np.int64)
    rows, slots, found = _workspace(len(wide))
    buffers = (ctypes.c_int64 * 2)(0, wide.ctypes.data)
    count = coding.factorize(coding.WORDS, ctypes.addressof(buffers), 0, rows, slots, found, 0)
    if count < 0:
        return None
    values = numbers[(found[:count, 0] - buffers[1]) // 8]
    labels = ["" if value != value else label(value) for value in values]
    return Few(labels, found[:count, 2].tolist(), rows)
