"""The cells of one column in one chunk, before anything is known of their meaning.

Most columns hold few distinct values. They become a list of labels and each row's place in
it, so that every later step works on the labels alone. Any other column stays a Polars series.
"""

import ctypes
import threading
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from beliefnet.core.types import Codes, Floats
from beliefnet.core.variable import label
from beliefnet.data.arrow import Exported
from beliefnet.data.libraries import is_instance
from beliefnet.data.series import to_series, to_text
from beliefnet.kernels import coding

FEW = coding.MOST_VALUES
_END_OF_LABEL = bytes([coding.END_OF_LABEL])
_FEW_NUMBERS = 10
_LABEL_BYTES = 1 << 18
_Buffers = ctypes.c_int64 * 2  # as Arrow lists them: no nulls, and the values
# By the format strings of Arrow's C data interface.
_TEXT_LAYOUTS = {b"u": coding.OFFSETS_32, b"U": coding.OFFSETS_64, b"vu": coding.VIEWS}
_WORD_TYPES = {b"g": np.float64, b"l": np.int64}
_INDEX_WIDTHS = {b"C": 1, b"S": 2, b"I": 4}


class Few(NamedTuple):
    labels: list[str]
    counts: list[int]
    rows: Codes  # each row's place in `labels`; -1 where it is null
    is_declared: bool = False  # whether the labels are categories, in their order
    numbers: Floats | None = None  # of the labels, where the cells are numbers and not text

    def __reduce__(self) -> Any:
        """On disk and between machines, a place takes one byte where that is enough."""
        rows: Any = self.rows.astype(np.int8) if len(self.labels) < 128 else self.rows
        return _widened, tuple(self._replace(rows=rows))


def _widened(labels: list[str], counts: list[int], rows: Any, *others: Any) -> Few:
    return Few(labels, counts, rows.astype(np.int16, copy=False), *others)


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
    if isinstance(column, pl.Series):
        return _encode_series(column)
    cells = column
    if is_instance(column, "pandas", "Series"):
        dtype = column.dtype
        if isinstance(dtype, np.dtype):
            cells = column.values
        elif dtype.name == "category" and len(dtype.categories) <= FEW:
            labels = list(map(label, dtype.categories.tolist()))
            return _categories(labels, column.array.codes.astype(np.int16))
        elif getattr(dtype, "storage", None) == "pyarrow":
            cells = column.array.__arrow_array__()
    if type(cells) is np.ndarray and cells.ndim == 1 and cells.dtype.kind in "biuf":
        return _encode_numbers(cells) or to_series(cells)
    if is_instance(cells, "pyarrow", "ChunkedArray"):
        exported = Exported(cells)
        if exported.format in _TEXT_LAYOUTS:
            layout = _TEXT_LAYOUTS[exported.format]
            return _encode_text(exported.parts(), len(cells), layout) or to_series(cells)
    return _encode_series(to_series(column))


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


def holds_numbers(cells: Cells) -> bool:
    return cells.numbers is not None if isinstance(cells, Few) else cells.dtype.is_numeric()


def in_bulk(cells: Cells) -> Cells:
    """For reading as measurements: numbers need not go through their labels, one by one."""
    if isinstance(cells, Few) and cells.numbers is not None and len(cells.labels) > _FEW_NUMBERS:
        return pl.Series(np.append(cells.numbers, np.nan).take(cells.rows))
    return cells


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


def _encode_series(column: pl.Series) -> Cells:
    exported = Exported(column)
    form, length = exported.format, exported.length
    if form in _TEXT_LAYOUTS:
        return _encode_text(exported.parts(), length, _TEXT_LAYOUTS[form]) or column
    if form in _WORD_TYPES:
        count, rows = _factorize(exported.parts(), length, coding.WORDS)
        kind = _WORD_TYPES[form]
        return column if count < 0 else _found_numbers(count, rows, kind, kind)
    if exported.has_categories and exported.is_ordered:
        return _encode_enum(column, exported)
    dtype = column.dtype
    if not dtype.is_numeric() and not (dtype == pl.Boolean and not column.has_nulls()):
        return _encode_series(to_text(to_series(column)))
    if dtype.is_decimal():
        return _encode_series(column.cast(pl.Float64))
    if dtype.is_integer() and (column.has_nulls() or dtype in (pl.Int128, pl.UInt128)):
        narrow = column.cast(pl.Int64, strict=False)
        is_exact = narrow.null_count() == column.null_count()
        return _encode_series(narrow if is_exact else column.cast(pl.String))
    return _encode_numbers(column.to_numpy()) or column


def _encode_enum(column: pl.Series, exported: Exported) -> Cells:
    parts, width = exported.parts(), _INDEX_WIDTHS[exported.format]
    own = [part.categories for part in parts[:1] if part.categories.length]
    if not own or not (found := _encode_text(own, own[0].length, coding.VIEWS)):
        return column
    rows, start = np.empty(exported.length, np.int16), 0
    for part in parts:
        places = rows[start : (start := start + part.length)]
        coding.copy_places(part.buffers, part.offset, width, len(found.labels), places)
    return _categories(found.labels, rows)


def _categories(labels: list[str], rows: Codes) -> Few:
    coding.count_places(rows, len(labels), _workspace.found)
    return Few(labels, _workspace.frequencies[: len(labels)].tolist(), rows, True)


def _factorize(parts: list[Any], length: int, layout: int) -> tuple[int, Codes]:
    """How many values the workspace now holds, or -1; and each row's place among them."""
    rows, space = np.empty(length, np.int16), _workspace.arrays
    count = start = 0
    for part in parts:
        places = rows[start : start + part.length]
        count = coding.factorize(layout, part.buffers, part.offset, not start, places, *space)
        if count < 0:
            break
        start += len(places)
    return count, rows


def _encode_text(parts: list[Any], length: int, layout: int) -> Few | None:
    count, rows = _factorize(parts, length, layout)
    if count < 0:
        return None
    end = _workspace.found[FEW, coding.TEXT_END] if count else 0
    labels = _workspace.labels[:end].tobytes().split(_END_OF_LABEL)[:count]
    return Few([*map(bytes.decode, labels)], _workspace.frequencies[:count].tolist(), rows)


def _encode_numbers(numbers: NDArray[Any]) -> Few | None:
    wide = np.ascontiguousarray(numbers, np.float64 if numbers.dtype.kind == "f" else np.int64)
    buffers = _Buffers(0, wide.ctypes.data)
    part = SimpleNamespace(buffers=ctypes.addressof(buffers), offset=0, length=len(wide))
    count, rows = _factorize([part], len(wide), coding.WORDS)
    return None if count < 0 else _found_numbers(count, rows, wide.dtype, numbers.dtype)


def _found_numbers(count: int, rows: Codes, wide: Any, original: Any) -> Few:
    found = _workspace.found[:count, coding.LOW].view(wide).astype(original)
    # As a Python float, a narrower one would show digits that it does not have.
    is_exact = found.dtype.kind in "iu" or found.dtype == np.float64
    labels = ["" if one != one else label(one) for one in (found.tolist() if is_exact else found)]
    numbers = found.astype(np.float64) if is_exact else None
    return Few(labels, _workspace.frequencies[:count].tolist(), rows, False, numbers)
