"""One sheet of an Excel workbook."""

import io
import logging
import re
import zipfile
import zlib

import polars as pl

from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.files import FilePath, read_bytes
from beliefnet.core.limits import check_limit
from beliefnet.core.progress import warn
from beliefnet.data.header import HEAD_ROWS, Wanted, find_header, only_cases

MAX_UNPACKED_BYTES = 400_000_000
MAX_CELLS = 10_000_000
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, OSError)
_CELL_PLACE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]{0,7})(\d{1,10})["']""")

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it remarks on empty columns


def read_sheet(path: FilePath, wanted: Wanted, name: str | None) -> tuple[list[str], pl.DataFrame]:
    """The names and cells of the sheet `name`, or of the one with the most cells."""
    import fastexcel

    data = read_bytes(path, MAX_UNPACKED_BYTES)
    try:
        _check_size(data, path)
        book = fastexcel.read_excel(data)
        if name is not None and name not in book.sheet_names:
            raise unknown_name("sheet", name, book.sheet_names, f"in {path}")
        heads = [
            book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            for sheet in (book.sheet_names if name is None else [name])
        ]
        heads = [head for head in heads if head.width and head.height]
        if not heads:
            raise InputError(f"{path} is empty.")
        head = max(heads, key=lambda one: (one.visible == "visible", one.width * one.total_height))
        if len(heads) > 1:
            warn(
                f"{path} has the sheets {listing(one.name for one in heads)}. The largest, "
                f"{head.name!r}, is read; choose another with `sheet`."
            )
        rows = [[cell or "" for cell in row] for row in pl.DataFrame(head).rows()]
        header = find_header(rows, wanted, str(path))
        if header.skipped >= head.total_height:
            return header.names, pl.DataFrame(head).clear()[:, : len(header.names)]
        body = book.load_sheet(
            head.name, header_row=None, skip_rows=header.skipped, schema_sample_rows=None
        )
        frame = pl.DataFrame(body)[:, : len(header.names)]
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_ZIP_ERRORS) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not an Excel workbook that can be read: {reason}.") from None
    return header.names, only_cases(frame, header, wanted, True, str(path))


def _check_size(data: bytes, path: FilePath) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are used."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        check_limit(unpacked, MAX_UNPACKED_BYTES, f"Unpacked bytes of {path}", "Save it as CSV.")
        for part in archive.infolist():
            if "worksheets/" not in part.filename.lower():
                continue
            height, width, rest = 0, 0, b""
            with archive.open(part) as file:
                while block := file.read(1 << 22):
                    places = _CELL_PLACE.findall(rest + block) or [(b"", b"0")]
                    letters, numbers = map(set, zip(*places, strict=True))
                    height = max(height, *map(int, numbers))
                    width = max(width, *map(_column_number, letters))
                    check_limit(height * width, MAX_CELLS, f"Cells in {path}", "Save it as CSV.")
                    rest = block[-32:]


def _column_number(letters: bytes) -> int:
    return sum((letter & 31) * 26**power for power, letter in enumerate(reversed(letters)))
