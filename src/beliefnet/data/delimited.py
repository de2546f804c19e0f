"""CSV and its relatives, a block at a time.

Polars parses regular blocks. The `csv` module takes the rest, and can name a faulty line.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from beliefnet.core.errors import InputError, LimitError
from beliefnet.core.files import FilePath, extension, is_gzipped, reading
from beliefnet.core.progress import warn
from beliefnet.data.chunks import Loader
from beliefnet.data.header import HEAD_ROWS, Header, Wanted, find_header, only_cases, usual_width
from beliefnet.data.notation import decimal_mark, is_number
from beliefnet.data.options import ColumnOptions
from beliefnet.data.text import encoding_of

BLOCK_BYTES = 1 << 23  # also the longest line
FORMULA = r"'*(?:[=@\t\r]|[+-].)"  # how a cell starts that a spreadsheet would run
_SEPARATORS = "\t;|,"  # a comma last: it also occurs within numbers
_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_HEAD_BYTES = 1 << 16


class DelimitedFile:
    def __init__(self, path: FilePath, wanted: Wanted, options: ColumnOptions) -> None:
        self._path = path
        with reading(path) as file:
            start = file.read(BLOCK_BYTES)
        while len(start) > BLOCK_BYTES - 64 and start[-1] >= 0x80:  # end on a whole character
            start = start[:-4]
        self._encoding = codecs.lookup(options.encoding or encoding_of(start, path)).name
        block = next(self._blocks())
        head = _decoded(block[: _line_end(block, _HEAD_BYTES)], path)
        if 10 * head.count("\0") > len(head):
            raise InputError(f"{path} is not text, or is UTF-16 with no mark: name its `encoding`.")
        lines = list(islice(_lines(head), HEAD_ROWS))
        separator = _find_separator(lines, may_be_spaced=extension(path) not in (".csv", ".tsv"))
        rows, ends = _head_rows(lines, separator)
        header = find_header(rows, wanted, str(path))
        self._skipped_lines = ends[header.skipped - 1] if header.skipped else 0
        self._skipped_bytes = len("".join(lines[: self._skipped_lines]).encode())
        self._skipped_bytes += 3 * block.startswith(codecs.BOM_UTF8)
        self._parser = _Parser(str(path), separator, header, wanted)
        self.names = header.names
        cells = {cell.strip() for row in rows[header.skipped :] for cell in row[:60]}
        self.decimal = options.decimal or decimal_mark(cells)
        if self.decimal is None and separator == ";":
            for cell in sorted(filter(_GROUPED.fullmatch, cells))[:1]:
                warn(f'{path}: the point in {cell!r} is read as decimal. If not, give decimal=",".')

    def loaders(self, is_remote: bool = False) -> Iterator[Loader[pl.DataFrame]]:
        """For another process, a plain file's blocks travel as their places, not as bytes."""
        by_place = is_remote and self._encoding == "utf-8" and not is_gzipped(self._path)
        blocks = self._blocks()
        block: bytes | None = next(blocks)[self._skipped_bytes :]
        place, line = self._skipped_bytes, self._skipped_lines + 1
        while block is not None:
            following = next(blocks, None)
            parse = partial(self._parser.parse, line=line, is_last=following is None)
            if by_place:
                yield partial(_parse_at, parse, Path(self._path).resolve(), place, len(block))
            else:
                yield partial(parse, block)
            place += len(block)
            line += block.count(b"\n") or block.count(b"\r")
            block = following

    def _blocks(self) -> Iterator[bytes]:
        """Whole records in UTF-8; at least one block."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        rest = b""
        with reading(self._path) as file:
            while True:
                data = file.read(BLOCK_BYTES)
                is_last = len(data) < BLOCK_BYTES
                if self._encoding != "utf-8":
                    try:
                        data = decoder.decode(data, is_last).encode()
                    except UnicodeError:
                        raise _not_text(self._path, self._encoding) from None
                data = rest + data
                if is_last:
                    yield data.removesuffix(b"\x1a")
                    return
                end = _record_end(data)
                if end == 0:
                    raise LimitError(f"{self._path} has a line of over {BLOCK_BYTES:,} bytes.")
                yield data[:end]
                rest = data[end:]


@dataclass(frozen=True)
class _Parser:
    path: str
    separator: str
    header: Header
    wanted: Wanted

    def parse(self, block: bytes, line: int, is_last: bool) -> pl.DataFrame:
        frame = self._parse_regular(block)
        if frame is None:
            frame = self._parse_any(block, line)
        if b"'" in block and re.search(f"'{FORMULA}".encode(), block):  # as `write_table` guards
            frame = frame.select(pl.all().str.replace(f"^'({FORMULA})", "$1"))
        return only_cases(frame, self.header, self.wanted, is_last, self.path)

    @property
    def _schema(self) -> dict[str, type[pl.String]]:
        return {str(place): pl.String for place in range(len(self.header.names))}

    def _parse_regular(self, block: bytes) -> pl.DataFrame | None:
        separator = self.separator.encode()
        has_quotes = b'"' in block
        if separator == b" " or (has_quotes and separator + b' "' in block):
            return None
        if b"\r" in block and b"\n" not in block:
            return None
        try:
            frame = pl.read_csv(
                block, has_header=False, separator=self.separator, schema=self._schema
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.to_series(-1).has_nulls():  # Polars pads short rows in silence
            spare = block.count(separator) - (frame.width - 1) * frame.height
            if has_quotes:
                inside = pl.all().str.count_matches(self.separator, literal=True).sum()
                spare -= sum(frame.select(inside).row(0))
            if spare:
                return None
        return frame

    def _parse_any(self, block: bytes, first_line: int) -> pl.DataFrame:
        width = len(self.header.names)
        reader = _reader(_lines(_decoded(block, self.path)), self.separator, strict=True)
        rows: list[list[str]] = []
        short: list[int] = []
        line = first_line
        try:
            for row in reader:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{self.path}, line {line}: {len(row)} cells, but the table has {width} "
                        f"columns. Put quotes around any cell that holds {self.separator!r}."
                    )
                if len(row) > 1 or width == 1 or (row and row[0].strip()):
                    short += [line] * (len(row) < width and width > 1)
                    rows.append(row[:width] + [""] * (width - len(row)))
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: a quote is not closed, or text follows it ({error})."
            ) from None
        if short:
            others = f" and {len(short) - 1} more" if len(short) > 1 else ""
            warn(f"{self.path}, line {short[0]}{others}: too few cells; the rest are blank.")
        columns = dict(zip(self._schema, zip(*rows, strict=True), strict=False))
        return pl.DataFrame(columns or None, self._schema).select(pl.all().replace("", None))


def _parse_at(parse: "partial[pl.DataFrame]", path: Path, place: int, size: int) -> pl.DataFrame:
    with reading(path) as file:
        file.seek(place)
        return parse(file.read(size))


def _lines(text: str) -> Iterator[str]:
    return iter(io.StringIO(text, newline=""))


def _reader(lines: Iterator[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip(" \r\n") for line in lines)
    else:
        padded = re.compile(r'("(?:[^"]|"")*+")' + f"( +(?=[{separator}\r\n]|$))?")
        lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _head_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader = _reader(iter(lines), separator, strict=False)
    rows, ends = [], []
    with suppress(csv.Error):  # it is reported with its line when the block is parsed
        for row in reader:
            rows.append([re.sub(f"^'({FORMULA})", r"\1", c) if "'" in c else c for c in row])
            ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: list[str], may_be_spaced: bool) -> str:
    """The one that gives the most rows of equal width."""
    text = "".join(lines)
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) > 1 and "," not in filled[0] and all(map(is_number, filled[1:])):
        return ";"  # one column, perhaps with decimal commas
    candidates = [separator for separator in _SEPARATORS if separator in text]
    agreeing = {}
    for separator in candidates:
        rows, _ = _head_rows(lines, separator)
        if (width := usual_width(rows)) > 1:
            agreeing[separator] = sum(len(row) == width for row in rows)
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    if may_be_spaced and usual_width(_head_rows(lines, " ")[0]) > 1:
        return " "
    return next((separator for separator in candidates if separator in "".join(filled[:1])), "\t")


def _line_end(data: bytes, after: int) -> int:
    """The end of the line that holds `after`, but not before a table's first rows."""
    end = 0
    for count, match in enumerate(re.finditer(rb"\r\n?|\n", data)):
        end = match.end()
        if count >= HEAD_ROWS or (end > after and count >= 40):
            return end
    return len(data)


def _record_end(data: bytes) -> int:
    """The last line end outside quotes; the very last if a stray quote leaves none near."""
    newline = b"\n" if b"\n" in data else b"\r"
    end = last = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return end or last
        before = data.rfind(newline, 0, end - 1) + 1
        quotes -= data.count(b'"', before, end)
        end = before
    return last


def _decoded(block: bytes, path: FilePath) -> str:
    try:
        return block.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _not_text(path, "UTF-8") from None


def _not_text(path: FilePath, encoding: str) -> InputError:
    return InputError(f"{path} is not all in {encoding}. Name its `encoding`, such as cp1252.")
