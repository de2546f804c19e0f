"""Blocks of numbers, read in bulk and written in full."""

import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.formats.lines import excerpt

NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+"  # without its sign
_SIGNED_NUMBER = re.compile(rf"[-+]?{NUMBER}")
_PIECE = 1 << 20  # characters parsed at once, so that surplus numbers cost no memory


def read_number(word: str) -> float:
    if not _SIGNED_NUMBER.fullmatch(word):
        raise InputError(f"Expected a number, found {excerpt(word)}.")
    return float(word)


def read_count(word: str, what: str = "a whole number") -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 19):
        raise InputError(f"Expected {what}, found {excerpt(word)}.")
    return int(word)


def read_numbers(text: str, count: int, what: str, separators: str = ",") -> Floats:
    """Exactly `count` numbers between white space and `separators`."""
    parts: list[Floats] = []
    found = 0
    for piece in _pieces(_spaced(text, separators)):
        try:
            parts.append(np.loadtxt([piece], comments=None, ndmin=2)[0])
        except ValueError:
            parts.append(np.array([read_number(word) for word in piece.split()]))
        found += len(parts[-1])
        if found > count + _PIECE:
            raise InputError(f"{what} needs {count:,} numbers, but has many more.")
    if found != count:
        raise InputError(f"{what} needs {count:,} numbers, but has {found:,}.")
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])


def read_rows(rows: Sequence[str], width: int, separators: str) -> Floats | None:
    """Rows x width at once, or `None` if a row is wrong: `read_numbers` then says how."""
    if max(map(len, rows)) > _PIECE:
        return None
    lines = _spaced(";".join(rows), separators).split(";")
    if len(lines[0].split()) != width:
        return None
    try:
        numbers = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape == (len(rows), width) else None


def from_agrum_order(table: Floats) -> Floats:
    """A table with axes `(*parents, child)` that was filled with the first parent fastest."""
    *parents, child = table.shape
    return table.reshape(*parents[::-1], child).transpose(*range(len(parents))[::-1], -1)


def written_rows(table: Floats, separator: str = " ") -> list[str]:
    """Each row with the fewest digits that read back as the same numbers."""
    rows = table.reshape(-1, table.shape[-1]).tolist()
    text = msgspec.json.encode(rows).decode()  # several times as fast as repr
    return text[2:-2].replace(",", separator).split(f"]{separator}[")


def nested(cells: Sequence[str], shape: Sequence[int], separator: str) -> str:
    """The cells, last axis fastest, in a pair of brackets for each axis."""
    for size in reversed(shape):
        starts = range(0, len(cells), size)
        cells = [f"({separator.join(cells[start : start + size])})" for start in starts]
    return cells[0]


def _spaced(text: str, separators: str) -> str:
    for separator in "\n\r" + separators:
        text = text.replace(separator, " ")
    return text


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _PIECE
        if end < len(text):
            cut = max(text.rfind(" ", start, end), text.rfind("\t", start, end))
            end = cut if cut > start else end
        if not (piece := text[start:end]).isspace():
            yield piece
        start = end
