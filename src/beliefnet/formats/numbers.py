"""Blocks of numbers, read in bulk and written in full."""

import re
import struct
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate

import msgspec
import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats, Indexes
from beliefnet.formats.lines import excerpt

NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+"  # without its sign
_SIGNED_NUMBER = re.compile(rf"[-+]?{NUMBER}")
_PIECE = 1 << 17  # characters parsed at once: what is made of them stays in the cache
_SPACE, _COMMA = b" ,"
_JSON_NUMBERS = msgspec.json.Decoder(list[float])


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
    numbers, [found] = _read([text], count, separators)
    if found != count:
        raise InputError(f"{what} needs {count:,} numbers, but has {found:,}.")
    return numbers


def read_blocks(texts: Sequence[str], counts: Sequence[int], separators: str) -> Floats | None:
    """The numbers of all texts end to end, or `None` if one is wrong: `read_numbers` says how."""
    totals = list(accumulate(counts))
    try:
        numbers, found = _read(texts, sum(totals[-1:]), separators)
    except InputError:
        return None
    return numbers if found == totals else None


def read_plain(words: Sequence[str]) -> list[float] | None:
    """A few numbers, or `None` unless all are spelled as in JSON, whose parser is the fastest."""
    try:
        values = _JSON_NUMBERS.decode(f"[{','.join(words)}]")
    except msgspec.DecodeError:
        return None
    return values if len(values) == len(words) else None


def as_array(values: Sequence[float]) -> Floats:
    """Read-only, and four times as fast as `np.array`."""
    return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))


def from_child_slowest(table: Floats) -> Floats:
    """A table with axes `(*parents, child)` that was filled with the child slowest."""
    return table.reshape(table.shape[-1], -1).T


def from_agrum_order(table: Floats) -> Floats:
    """A table with axes `(*parents, child)` that was filled with the first parent fastest."""
    axes = (*range(table.ndim - 2, -1, -1), -1)
    return table.reshape(table.shape[-2::-1] + table.shape[-1:]).transpose(axes)


def written_numbers(table: Floats) -> str:
    """With the fewest digits that read back as the same numbers, and spaces between them."""
    return _as_json(table.ravel())[1:-1].replace(",", " ")


def written_rows(table: Floats, separator: str = " ") -> list[str]:
    rows = _as_json(table.reshape(-1, table.shape[-1]))
    return rows[2:-2].replace(",", separator).split(f"]{separator}[")


def written_nested(table: Floats, separator: str, between_rows: str) -> str:
    """In a pair of round brackets for each axis."""
    rows = _as_json(table).replace("[", "(").replace(",", separator).split("]" + separator)
    return f"){between_rows}".join(rows).replace("]", ")")


def nested(cells: Sequence[str], shape: Sequence[int], separator: str) -> str:
    """The cells, last axis fastest, in a pair of brackets for each axis."""
    for size in reversed(shape):
        starts = range(0, len(cells), size)
        cells = [f"({separator.join(cells[start : start + size])})" for start in starts]
    return cells[0]


def _as_json(array: Floats) -> str:
    return msgspec.json.encode(array.tolist()).decode()  # several times as fast as repr


def _read(texts: Sequence[str], most: int, separators: str) -> tuple[Floats, list[int]]:
    """The numbers, if there are at most so many, and their running count after each text."""
    text = " ".join([*texts, ""])
    if not text.isascii():
        text = re.sub(r"[^\S ]", " ", text)
    limits = list(accumulate([len(one) + 1 for one in texts]))
    numbers = np.empty(min(most, len(text)))
    totals: list[int] = []
    start = count = 0
    while start < len(text):
        piece = text[start : start + _PIECE]
        data = piece.encode("ascii", "replace").translate(_spacing(separators))
        if not (length := data.rfind(_SPACE) + 1):
            raise InputError(f"Expected a number, found {excerpt(piece)}.")
        is_space = np.frombuffer(data, np.uint8, length) == _SPACE
        ends = (is_space[1:] > is_space[:-1]).nonzero()[0] + 1
        inside = limits[len(totals) : bisect_right(limits, start + length)]
        totals += ((ends + start).searchsorted(inside) + count).tolist()
        if 0 < len(ends) <= most - count:
            numbers[count : count + len(ends)] = _parsed(data, ends, piece)
        start, count = start + length, count + len(ends)
    return numbers, totals


def _parsed(data: bytes, ends: Indexes, shown: str) -> Floats:
    """The words that have these ends. JSON's parser is by far the fastest, but refuses ".5"."""
    listed = bytearray(b"[") + data[: ends[-1] + 1]
    np.frombuffer(listed, np.uint8, offset=1)[ends] = _COMMA
    listed[-1:] = b"]"
    with suppress(msgspec.DecodeError):
        if len(values := _JSON_NUMBERS.decode(listed)) == len(ends):
            return as_array(values)
    text = data[: ends[-1]].decode()
    with suppress(ValueError):
        return np.loadtxt([text], comments=None, ndmin=1)
    spans = (word.span() for word in re.finditer(r"\S+", text))
    return np.array([read_number(shown[start:end]) for start, end in spans])


@cache
def _spacing(separators: str) -> bytes:
    return bytes(_SPACE if chr(c).isspace() or chr(c) in separators else c for c in range(256))
