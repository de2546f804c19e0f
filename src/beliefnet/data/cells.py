"""The cells of one column in one chunk, before anything is known of their meaning.

Most columns hold few distinct values. They become a list of labels and each row's place in
it, so that every later step works on the labels alone. Any other column stays a Polars series.
"""

import ctypes
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from beliefnet.core.types import Codes
from beliefnet.core.variable import label
from beliefnet.data.arrow import arrays_of
from beliefnet.data.libraries import is_instance
from beliefnet.data.series import to_series, to_text
from beliefnet.kernels import coding

FEW = coding.MOST_VALUES
_END_OF_LABEL = bytes([coding.END_OF_LABEL])
_LABEL_BYTES = 1 << 18
_Buffers = ctypes.c_int64 * 2  # as Arrow lists them: no nulls, and the values
_ARROW_LAYOUTS = {
    "string": coding.OFFSETS_32,
    "large_string": coding.OFFSETS_64,
    "string_view": coding.VIEWS,
}


class Few(NamedTuple):
    labels: list[str]
    counts: list[int]
    rows: Codes  # each row's place in `labels`; -1 where it is null
    is_declared: bool = False  # whether the labels are categories, in their order

    def __reduce__(self) -> Any:
        """On disk and between machines, a place takes one byte where that is enough."""
        rows = self.rows.astype(np.int8) if len(self.labels) < 128 else self.rows
        return _widened, (self.labels, self.counts, rows, self.is_declared)


def _widened(labels: list[str], counts: list[int], rows: Any, is_declared: bool) -> Few:
    return Few(labels, counts, rows.astype(np.int16, copy=False), is_declared)


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.slots = np.empty(coding.SLOTS, np.int16)
        self.found = np.empty((FEW + 1, 4), np.int64)
        self.labels = np.empty(_LABEL_BYTES, np.uint8)
        self.arrays = self.slots, self.found, self.labels
        self.frequencies = self.found[:, coding.FREQUENCY]


_workspace = _Workspace()


Cells: TypeAlias = Few | pl.Series


def encode(column: Any) -> Cells:
    """The cells of a column of any library. Common kinds are read where they lie."""
    if not isinstance(column, pl.Series):
        if (cells := _encode_foreign(column)) is not None:
            return cells
        column = to_series(column)
    dtype = column.dtype
    kind = type(dtype)
    if kind is pl.String:
        return _encode_text(column, coding.VIEWS) or column
    if isinstance(dtype, pl.Enum):
        if len(labels := dtype.categories.to_list()) > FEW:
            return column
        codes = column.to_physical()
        codes = codes.cast(pl.Int16).fill_null(-1) if codes.has_nulls() else codes
        return _categories(labels, codes.to_numpy())
    if not dtype.is_numeric() and not (kind is pl.Boolean and not column.has_nulls()):
        return encode(to_text(column))
    if kind is pl.Decimal:
        return encode(column.cast(pl.Float64))
    if dtype.is_integer() and (column.has_nulls() or kind is pl.Int128 or kind is pl.UInt128):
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


def _encode_foreign(column: Any) -> Cells | None:
    if is_instance(column, "pandas", "Series"):
        dtype = column.dtype
        if isinstance(dtype, np.dtype):
            column = column.values
        elif dtype.name == "category":
            labels = list(map(label, dtype.categories.tolist()))
            return _categories(labels, column.array.codes) if len(labels) <= FEW else None
        elif getattr(dtype, "storage", None) == "pyarrow":
            column = column.array.__arrow_array__()
    if type(column) is np.ndarray:
        is_plain = column.ndim == 1 and column.dtype.kind in "biuf"
        return _encode_numbers(column) or to_series(column) if is_plain else None
    if is_instance(column, "pyarrow", "ChunkedArray"):
        layout = _ARROW_LAYOUTS.get(str(column.type))
        return None if layout is None else _encode_text(column, layout)
    return None


def _categories(labels: list[str], codes: NDArray[np.integer[Any]]) -> Few:
    rows = codes.astype(np.int16)
    coding.count_places(rows, len(labels), _workspace.found)
    return Few(labels, _workspace.frequencies[: len(labels)].tolist(), rows, True)


def _encode_text(column: Any, layout: int) -> Few | None:
    rows, space = np.empty(len(column), np.int16), _workspace.arrays
    count = start = 0
    for array in arrays_of(column):
        part = rows[start : start + array.length]
        count = coding.factorize(layout, array.buffers, array.offset, not start, part, *space)
        if count < 0:
            return None
        start += len(part)
    labels = _found_bytes(count).split(_END_OF_LABEL)[:count]
    return Few([*map(bytes.decode, labels)], _workspace.frequencies[:count].tolist(), rows)


def _encode_numbers(numbers: NDArray[Any]) -> Few | None:
    wide = np.ascontiguousarray(numbers, np.float64 if numbers.dtype.kind == "f" else np.int64)
    rows, buffers = np.empty(len(wide), np.int16), _Buffers(0, wide.ctypes.data)
    address = ctypes.addressof(buffers)
    count = coding.factorize(coding.WORDS, address, 0, True, rows, *_workspace.arrays)
    if count < 0:
        return None
    values = _workspace.found[:count, coding.LOW].view(wide.dtype).astype(numbers.dtype)
    labels = ["" if value != value else label(value) for value in values]
    return Few(labels, _workspace.frequencies[:count].tolist(), rows)


def _found_bytes(count: int) -> bytes:
    end = _workspace.found[FEW, coding.TEXT_END] if count else 0
    return _workspace.labels[:end].tobytes()
