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
_PIECE = 1 << 16  # characters parsed at once: what is made of them stays in the cache
_SPACE, _COMMA = b" ,"
_JSON = msgspec.json.Encoder()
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


def written_rows(
    table: Floats, separator: bytes = b" ", start: bytes = b"", end: bytes = b""
) -> str:
    """A line for each row, with the fewest digits that read back as the same numbers."""
    lines = _JSON.encode_lines(table.reshape(-1, table.shape[-1]).tolist())  # far faster than repr
    return lines.replace(b",", separator).replace(b"[", start).replace(b"]", end)[:-1].decode()


def nested(lines: str, shape: Sequence[int], separator: str) -> str:
    """The lines, last axis fastest, in a pair of brackets for each axis."""
    form = "%s"
    for size in reversed(shape):
        form = f"({separator.join([form] * size)})"
    return form % tuple(lines.split("\n"))


def _read(texts: Sequence[str], most: int, separators: str) -> tuple[Floats, list[int]]:
    """The numbers, if there are at most so many, and their running count after each text."""
    text = " ".join(["", *texts, ""])
    if not text.isascii():
        text = re.sub(r"[^\S ]", " ", text)
    limits = list(accumulate([len(one) + 1 for one in texts]))  # the space after each
    numbers = np.empty(min(most, len(text)))
    totals: list[int] = []
    start = count = 0
    while start < len(text) - 1:  # each piece starts and ends with a space
        piece = text[start : start + _PIECE]
        data = bytearray(piece, "ascii", "replace").translate(_spacing(separators))
        if not (length := data.rfind(_SPACE)):
            raise InputError(f"Expected a number, found {excerpt(piece)}.")
        is_space = np.frombuffer(data, np.uint8, length + 1) == _SPACE
        lasts = (is_space[1:] > is_space[:-1]).nonzero()[0]  # the last character of each word
        inside = limits[len(totals) : bisect_right(limits, start + length)]
        totals += ((lasts + start).searchsorted(inside) + count).tolist()
        if len(lasts) and count <= most:
            values = _parsed(data, lasts, piece)
            numbers[count : count + len(values)] = values[: most - count]
        start, count = start + length, count + len(lasts)
    return numbers, totals


def _parsed(data: bytearray, lasts: Indexes, shown: str) -> Floats:
    """The words that end there. JSON's parser is by far the fastest, but refuses such as ".5"."""
    end = int(lasts[-1]) + 1
    np.frombuffer(data, np.uint8, offset=1)[lasts] = _COMMA
    data[0], data[end] = b"[]"
    try:
        values = _JSON_NUMBERS.decode(memoryview(data)[: end + 1])
    except msgspec.DecodeError:
        values = []
    if len(values) == len(lasts):
        return as_array(values)
    np.frombuffer(data, np.uint8, offset=1)[lasts] = data[0] = _SPACE
    text = data[:end].decode()
    with suppress(ValueError):
        return np.loadtxt([text], comments=None, ndmin=1)
    spans = (word.span() for word in re.finditer(r"\S+", text))
    return np.array([read_number(shown[start:stop]) for start, stop in spans])


@cache
def _spacing(separators: str) -> bytes:
    return bytes(_SPACE if chr(c).isspace() or chr(c) in separators else c for c in range(256))
