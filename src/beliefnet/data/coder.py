"""The cells of one column to codes or numbers, by the conversions of `Column`."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.types import BLANK, Codes, Flags, Floats
from beliefnet.core.variable import Variable
from beliefnet.data.cells import Cells, Few, distinct, in_bulk
from beliefnet.data.column import Column
from beliefnet.data.notation import Notation
from beliefnet.kernels.coding import look_up

Value = TypeVar("Value")


class Coder(NamedTuple):
    column: Column
    variable: Variable
    notation: Notation

    def write_codes(self, cells: Cells, out: Codes, start: int, unseen: int = BLANK) -> None:
        """`start` is the number of rows above this chunk, for messages."""
        column, variable, notation = self
        others = None
        if column.kind == "binned" and not isinstance(cells := in_bulk(cells), Few):
            numbers, others = plain_numbers(cells, column, notation)
            out[:] = np.searchsorted(column.cuts, numbers, side="right")
            cells = cells.filter(others)
        labels, rows = distinct(cells)
        found = self._collected(column.find_all(variable, labels, notation), rows, start, others)
        if None in found:
            found = [unseen if code is None else code for code in found]
        blank = BLANK if column.blank_state is None else variable.codes[column.blank_state]
        codes = np.array([blank, *found], np.int16)
        if isinstance(cells, Few):
            look_up(cells.rows, codes, out)
        else:
            out[slice(None) if others is None else others] = codes[rows + 1]

    def write_numbers(self, cells: Cells, out: Floats, start: int) -> None:
        others = None
        if not isinstance(cells := in_bulk(cells), Few):
            out[:], others = plain_numbers(cells, self.column, self.notation)
            if not np.count_nonzero(others):
                return
            cells = cells.filter(others)
        labels, rows = distinct(cells)
        if isinstance(cells, Few):  # a category that no row has need not be a number
            labels = [text if n else "" for text, n in zip(labels, cells.counts, strict=True)]
        numbers = (self.column.number(text, self.notation) for text in labels)
        found = self._collected(numbers, rows, start, others)
        out[slice(None) if others is None else others] = np.array([*found, np.nan])[rows]

    def _collected(
        self, converted: Iterable[Value], rows: Any, start: int, among: Flags | None
    ) -> list[Value]:
        """The conversion of each distinct label; an error names the label's first row."""
        found: list[Value] = []
        try:
            found.extend(converted)
        except InputError as error:
            row = int(np.argmax(rows == len(found)))
            row = start + 1 + (row if among is None else int(np.flatnonzero(among)[row]))
            raise InputError(
                f"Row {row}, column {self.column.name!r}: {error} "
                "If it stands for a blank, list it in `blanks`."
            ) from None
        return found


def plain_numbers(series: pl.Series, column: Column, notation: Notation) -> tuple[Floats, Flags]:
    """The cells that are plainly numbers, in bulk, and which others need `Column`'s conversion."""
    numbers = series
    if not series.dtype.is_numeric():
        series = series.cast(pl.String)
        if notation.decimal == ",":
            series = series.str.replace_many([",", "."], [".", ","])
        numbers = series.cast(pl.Float64, strict=False)
        if numbers.null_count() > series.null_count():
            numbers = series.str.strip_chars().cast(pl.Float64, strict=False)
    values = numbers.to_numpy().astype(np.float64, copy=False)
    others = ~np.isfinite(values)
    if column.recode:
        others[:] = True
    for number in map(notation.number, column.blanks):
        others |= values == number
    return values, others
