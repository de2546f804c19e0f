"""Weka's ARFF tables, dense and sparse."""

import re

import polars as pl

from beliefnet.core.errors import InputError
from beliefnet.core.files import FilePath
from beliefnet.core.limits import check_limit
from beliefnet.data.text import read_text

MAX_BYTES = 200_000_000
MAX_CELLS = 50_000_000
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(path: FilePath) -> pl.DataFrame:
    """Nominal attributes keep their declared order."""
    lines = enumerate(map(str.strip, read_text(path, MAX_BYTES).split("\n")), 1)
    attributes: dict[str, list[str] | None] = {}
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            name, kind = _unquoted(match[1]), _tokens(match[2])
            if name in attributes or not kind or kind[0].lower() == "relational":
                raise InputError(f"{path}, line {number}: {name!r} is repeated or not a column.")
            labels = dict.fromkeys(map(_unquoted, kind[1:-1]))
            attributes[name] = list(labels) if kind[0] == "{" else None
        elif line and not line.lower().startswith(("%", "@relation")):
            raise InputError(f"{path}, line {number}: expected @attribute or @data.")
    if not attributes:
        raise InputError(f"{path} declares no attributes.")
    zeros = [states[0] if states else "0" for states in attributes.values()]
    rows, numbers = [], []
    for number, line in lines:
        if tokens := _tokens(line):
            rows.append(_row(tokens, zeros, f"{path}, line {number}"))
            numbers.append(number)
            check_limit(len(rows) * len(zeros), MAX_CELLS, f"Cells in {path}", "Use CSV.")
    columns = []
    for place, (name, states) in enumerate(attributes.items()):
        column = pl.Series(name, [row[place] for row in rows], pl.String)
        if states is not None:
            for row in (~column.is_in(states)).arg_true().head(1):
                raise InputError(
                    f"{path}, line {numbers[row]}: {name!r} does not declare {column[row]!r}."
                )
            column = column.cast(pl.Enum(states))
        columns.append(column)
    return pl.DataFrame(columns)


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _row(tokens: list[str], zeros: list[str], where: str) -> list[str | None]:
    if "{" in tokens[1:]:
        raise InputError(f"{where}: weights in braces are not read. Make them an attribute.")
    if tokens[0] != "{":
        if len(tokens) != len(zeros):
            raise InputError(f"{where}: {len(tokens)} values for {len(zeros)} attributes.")
        return list(map(_value, tokens))
    row: list[str | None] = list(zeros)
    try:
        for place, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            row[range(len(row)).index(int(place))] = _value(token)
    except ValueError:
        raise InputError(f"{where}: expected {{index value, ...}}.") from None
    return row


def _value(token: str) -> str | None:
    return None if token == "?" else _unquoted(token)


def _unquoted(token: str) -> str:
    if token[0] not in "'\"" or len(token) < 2 or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
