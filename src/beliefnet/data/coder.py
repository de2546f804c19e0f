"""The cells of one column to codes or numbers, by the conversions of `Column`."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.types import BLANK, Codes, Flags, Floats
from beliefnet.core.variable import Variable
from beliefnet.data.cells import Cells, Few, distinct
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
        others = None
        if self.column.kind == "binned" and not isinstance(cells, Few):
            numbers, others = plain_numbers(cells, self.column, self.notation)
            out[:] = np.searchsorted(self.column.cuts, numbers, side="right")
            cells = cells.filter(others)
        find, variable, notation = self.column.find, self.variable, self.notation
        found, rows = self._convert(
            lambda text: find(variable, text, notation), cells, start, others
        )
        blank = (
            BLANK if self.column.blank_state is None else variable.codes[self.column.blank_state]
        )
        codes = np.array([blank, *(unseen if code is None else code for code in found)], np.int16)
        if isinstance(cells, Few):
            look_up(cells.rows, codes, out)
        else:
            out[slice(None) if others is None else others] = codes[rows + 1]

    def write_numbers(self, cells: Cells, out: Floats, start: int) -> None:
        others = None
        if not isinstance(cells, Few):
            out[:], others = plain_numbers(cells, self.column, self.notation)
            if not others.any():
                return
            cells = cells.filter(others)
        found, rows = self._convert(
            lambda text: self.column.number(text, self.notation), cells, start, others
        )
        out[slice(None) if others is None else others] = np.array([*found, np.nan])[rows]

    def _convert(
        self, convert: Callable[[str], Value], cells: Cells, start: int, among: Flags | None
    ) -> tuple[list[Value], Any]:
        """Each distinct label converted once, and each row's place among them."""
        labels, rows = distinct(cells)
        found: list[Value] = []
        try:
            found.extend(map(convert, labels))
        except InputError as error:
            row = int(np.argmax(rows == len(found)))
            row = start + 1 + (row if among is None else int(np.flatnonzero(among)[row]))
            raise InputError(
                f"Row {row}, column {self.column.name!r}: {error} "
                "If it stands for a blank, list it in `blanks`."
            ) from None
        return found, rows


def plain_numbers(series: pl.Series, column: Column, notation: Notation) -> tuple[Floats, Flags]:
    """The cells that are plainly numbers, in bulk, and which others need `Column`'s conversion."""
    if not series.dtype.is_numeric():
        series = series.cast(pl.String)
        if notation.decimal == ",":
            series = series.str.replace_many([",", "."], [".", ","])
    numbers = series if series.dtype == pl.Float64 else series.cast(pl.Float64, strict=False)
    if series.dtype == pl.String and numbers.null_count() > series.null_count():
        numbers = series.str.strip_chars().cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    others = ~np.isfinite(values)
    if column.recode:
        others[:] = True
    for number in map(notation.number, column.blanks):
        others |= values == number
    return values, others
