"""Finding the table in a sheet or text file: titles above it, its header, notes below it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.progress import warn
from beliefnet.core.variable import loose_label
from beliefnet.data.notation import BLANKS, is_date, is_number, tidy
from beliefnet.data.options import as_list

HEAD_ROWS = 200
MAX_COLUMNS = 100_000
ROW_NAMES = "row"  # the name of a first column that the header leaves unnamed
_MOST_TITLES = 30
_MOST_JUDGED = 60  # columns that are asked whether a row is the header
_PROSE = re.compile(r" |^(```|---|#)")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Wanted(NamedTuple):
    """What is known of the columns before the file is opened."""

    names: Any = None  # as in ColumnOptions
    known: Sequence[str] = ()  # a model's columns, in order
    keeps_empty_rows: bool = False


class Header(NamedTuple):
    names: list[str]
    skipped: int  # rows above the first case
    repeated: list[str] | None  # a row like this among the cases is the header again


def find_header(rows: list[list[str]], wanted: Wanted, where: str) -> Header:
    """From the first rows of a file, which may differ in length."""
    check_limit(max(map(len, rows), default=0), MAX_COLUMNS, f"Columns in {where}")
    rows = [list(map(tidy, row)) for row in rows]
    if not any(map(any, rows)):
        raise InputError(f"{where} is empty.")
    given = [] if isinstance(wanted.names, Mapping) else list(map(str, as_list(wanted.names)))
    width = usual_width(rows)
    start = _table_start(rows, width)
    first, body = rows[start], [row for row in rows[start + 1 :] if any(row)]
    if _has_row_names(first, body, width):
        first = ["", *first]
    copies = body.count(first)
    is_rare = width > 1 and (copies <= 1 or 10 * copies < len(body))
    lead = _header_lead(first, [row for row in body if row != first] if is_rare else body)
    if _is_named(first, given or wanted.known) or lead > 0 or (lead == 0 and not given):
        if any(first[width:]) and max(map(len, body), default=len(first)) < len(first) > 2 * width:
            raise InputError(f"The header of {where} has {len(first)} cells, its rows {width}.")
        names = _names_from(first, width, body, where, has_others=bool(given))
        skipped = start + 1
        if body and rows[skipped] == body[0] and _holds_units(body[0], body[1:]):
            warn(f"{where}: the row below the header seems to hold units, and is not read.")
            skipped += 1
        return Header(names, skipped, first if is_rare else None)
    start = next(place for place, row in enumerate(rows) if any(row) and len(row) >= width)
    names = [f"column_{place + 1}" for place in range(width)]
    if not given:
        names = list(wanted.known) if len(wanted.known) == width else names
        warn(
            f"{where} seems to have no header, so its columns are read as {names[0]!r} to "
            f"{names[-1]!r}. Name them with `names`."
        )
    return Header(names, start, None)


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def only_cases(
    frame: pl.DataFrame, header: Header, wanted: Wanted, is_last: bool, where: str
) -> pl.DataFrame:
    """Without empty rows, repeats of the header, and notes or totals at the end."""
    if is_last and frame.width > 1:
        frame = _without_footer(frame, where)
    columns = frame.get_columns()
    if header.repeated:
        frame = _without(frame, [(c, h) for c, h in zip(columns, header.repeated, strict=False)])
    if not wanted.keeps_empty_rows:
        frame = _without(frame, [(column, "") for column in frame.get_columns()])
    return frame


def _without(frame: pl.DataFrame, cells: list[tuple[pl.Series, str]]) -> pl.DataFrame:
    """Without the rows that hold each of these cells in its column."""
    rows = pl.int_range(frame.height, eager=True)
    for column, cell in cells:
        found = column if len(rows) == len(column) else column.gather(rows)
        if found.dtype == pl.String:
            rows = rows.filter(found.fill_null("").str.strip_chars(" \t\ufeff\u00a0") == cell)
        else:  # text among numbers was read as null
            rows = rows.filter(found.is_null())
        if rows.is_empty():
            return frame
    return frame.filter(~pl.int_range(pl.len()).is_in(rows.implode()))


def _without_footer(frame: pl.DataFrame, where: str) -> pl.DataFrame:
    end = frame.height
    for place in reversed(range(max(1, frame.height - _MOST_TITLES), frame.height)):
        first, *others = (tidy("" if cell is None else str(cell)) for cell in frame.row(place))
        if not first and not any(others):
            continue
        is_prose = _PROSE.search(first) and not _is_value(first) and not any(others)
        is_total = _TOTAL.fullmatch(first) and not any(
            cell and not is_number(cell) and (column == column[place]).sum() > 1
            for cell, column in zip(others, frame.get_columns()[1:], strict=True)
        )
        if not (is_total or (is_prose and not _starts_like_cases(first, frame))):
            break
        if (frame.to_series(0) == frame.item(place, 0)).sum() > 1:
            break
        warn(f"{where}: the row {first!r:.60} at the end is not read as a case.")
        end = place
    return frame.head(end)


def _starts_like_cases(text: str, frame: pl.DataFrame) -> bool:
    """Whether words alone in a row, such as "New York", could be a case with blanks."""
    cases = [row[0] for row in frame.head(HEAD_ROWS).rows() if row[0] and any(row[1:])]
    most = max((len(str(cell).split()) for cell in cases), default=0)
    return text[0].isalnum() and ":" not in text and len(text.split()) <= most


def _table_start(rows: list[list[str]], width: int) -> int:
    """The first well filled row, unless it could be a title and a later one is clearly a header."""
    filled = [sum(map(bool, row)) for row in rows[: _MOST_TITLES + 1]]
    most = max(filled)
    if most == 0:
        return next(place for place, row in enumerate(rows) if any(row))
    start = 0
    while 2 * filled[start] <= most and not (filled[start] and _lacks_corner(rows[start], most)):
        start += 1
    most = min(most, width)  # a title may hold more commas than a case
    is_odd = filled[start] != most or rows[start][0].startswith("#")
    for place in range(start + 1, len(filled)):
        is_apart = filled[place - 1] == 0 and width > 1
        if filled[place] == most and (is_odd or is_apart) and not rows[place][0].startswith("# "):
            body = [row for row in rows[place + 1 :] if any(row)]
            is_clear = 2 * _header_lead(rows[place], body) > min(most, _MOST_JUDGED)
            return place if is_clear and rows[place] != rows[start] else start
    return start


def _lacks_corner(row: list[str], width: int) -> bool:
    return len(row) == width and not row[0] and all(row[1:])


def _has_row_names(first: list[str], body: list[list[str]], width: int) -> bool:
    """R writes a name at the start of each row, and no cell above those names."""
    full = [row for row in body if len(row) == width]
    is_unique = len({row[0] for row in full}) == len(full)
    return len(first) == width - 1 and is_unique and any(row[-1] for row in full)


def _is_named(row: list[str], names: Collection[str]) -> bool:
    cells = set(map(loose_label, filter(None, row)))
    matches = cells.intersection(map(loose_label, names))
    is_telling = len(cells) == len(list(filter(None, row))) and len(matches) > 0
    return is_telling and 2 * len(matches) >= min(len(cells), len(names))


def _header_lead(first: list[str], body: list[list[str]]) -> int:
    """How many more of the row's cells look like names than like the cells below them."""
    numbers = [int(cell) for cell in first if cell.isascii() and cell.isdigit() and len(cell) < 9]
    if len(numbers) >= min(3, max(2, len(first))) and len(numbers) >= len(first) - 2:
        counts_up = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        is_usual = numbers[0] in (0, 1) or numbers[0] > 1000  # pandas' 0, 1, 2, or years
        is_case = all(cell in _below(place, body) for place, cell in enumerate(first))
        if counts_up and is_usual and not is_case and first not in body:
            return len(first)
    lead = 0
    for place, cell in enumerate(first[:_MOST_JUDGED]):
        below = _below(place, body)
        if not cell or not below:
            continue
        values = set(below)
        is_numeric = 4 * sum(map(_is_value, below[:20])) > 3 * len(below[:20])
        if cell in values or cell in BLANKS:
            lead -= 1
        elif _is_value(cell):
            lead += 1 if len(below) > 10 * len(values) else -1
        elif is_numeric or len(below) >= 2 * len(values):
            lead += 1
    return lead


def _holds_units(row: list[str], body: list[list[str]]) -> bool:
    """Words above numbers, and nothing that the columns hold elsewhere."""
    above_numbers = []
    for place, cell in enumerate(row[:_MOST_JUDGED]):
        below = _below(place, body)
        if cell and (cell in below or cell in BLANKS or _is_value(cell)):
            return False
        if len(below) >= 5 and all(map(is_number, below[:20])):
            above_numbers.append(cell)
    return 2 * sum(map(bool, above_numbers)) >= max(len(above_numbers), 1)


def _below(place: int, body: list[list[str]]) -> list[str]:
    return [row[place] for row in body if place < len(row) and row[place] not in BLANKS]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _names_from(
    row: list[str], width: int, body: list[list[str]], where: str, has_others: bool
) -> list[str]:
    last = max(place for place, cell in enumerate(row) if cell)
    cells = (row + [""] * width)[: max(last + 1, width)]
    if not any(any(line[last + 1 :]) for line in body):
        cells = cells[: last + 1]
    names = [" ".join(cell.split()) or f"column_{place + 1}" for place, cell in enumerate(cells)]
    if not cells[0] and ROW_NAMES not in names:
        names[0] = ROW_NAMES
    name, count = Counter(names).most_common(1)[0]
    if count > 1 and not has_others:
        raise InputError(
            f"{where} has {count} columns named {name!r}. Rename them, or give all with `names`."
        )
    return names
