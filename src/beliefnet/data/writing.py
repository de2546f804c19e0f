"""Writing a table, whole or not at all, without holding all of it in memory."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.files import FilePath, extension, writing
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import spans
from beliefnet.data.delimited import FORMULA

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_575, 16_384, 32_767
_CELLS_AT_ONCE = 2_000_000
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: FilePath) -> None:
    """A frame, or one or more with equal columns, as CSV, TSV, Parquet or xlsx."""
    kind = extension(path)
    if kind not in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise InputError(f"Cannot write {path}: name it .csv, .tsv, .parquet or .xlsx.")
    frames = iter([table] if isinstance(table, pl.DataFrame) else table)
    with writing(path) as file:
        try:
            if kind == ".parquet":
                _write_parquet(frames, file)
            elif kind == ".xlsx":
                _write_sheet(frames, file)
            else:
                write_csv(frames, file, "," if kind == ".csv" else "\t")
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot write {path}: {reason}.") from None


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO, separator: str = ",") -> None:
    """An apostrophe goes before any text that a spreadsheet would run; our reader removes it."""
    for number, frame in enumerate(frames):
        guarded = pl.DataFrame([_guarded(s).alias(_guarded_name(s.name)) for s in frame])
        for span in spans(max(frame.height, 1), max(_CELLS_AT_ONCE // max(frame.width, 1), 1)):
            is_first = number == span.start == 0
            text = guarded[span].write_csv(separator=separator, include_header=is_first)
            file.write(text.encode())


def _guarded(series: pl.Series) -> pl.Series:
    if isinstance(series.dtype, pl.Enum):
        labels = series.dtype.categories
        guarded = _guarded(labels)
        return series if guarded.equals(labels) else guarded.gather(series.to_physical())
    if series.dtype not in (pl.String, pl.Categorical):
        return series
    text = series.cast(pl.String)
    is_formula = text.str.contains(f"(?s)^{FORMULA}") & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(False), text) if is_formula.any() else series


def _guarded_name(name: str) -> str:
    return f"'{name}" if re.match(FORMULA, name, re.DOTALL) else name


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="beliefnet-") as directory:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(directory, f"{number}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _write_sheet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    packed = io.BytesIO()  # a failed archive would go on writing to `file` once that is closed
    with tempfile.TemporaryDirectory(prefix="beliefnet-") as directory:
        book = xlsxwriter.Workbook(
            packed, {**settings, "nan_inf_to_errors": True, "tmpdir": directory}
        )
        sheet, row = book.add_worksheet(), 0
        for frame in frames:
            check_limit(row + frame.height, _SHEET_ROWS, "Rows in a sheet", "Write CSV.")
            check_limit(frame.width, _SHEET_COLUMNS, "Columns in a sheet", "Write CSV.")
            for cells in [frame.columns] * (row == 0) + frame.rows():
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):  # never a formula or a link
                        check_limit(len(cell), _SHEET_CHARACTERS, "Characters in a cell")
                        sheet.write_string(row, column, cell)
                    elif cell is not None:
                        sheet.write(row, column, cell)
                row += 1
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())
