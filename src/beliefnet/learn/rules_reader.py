"""Rules from a text file, one a line, or from a table of 0 and 1."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.files import extension
from beliefnet.core.variable import label, loose_label
from beliefnet.data.text import read_text
from beliefnet.learn.rules import ANY, Rule, Rules, arc_rule, tier_rules

MAX_RULES_BYTES = 64_000_000

_FORMS = {
    "forbid": "forbid a -> b, or forbid a -- b",
    "require": "require a -> b",
    "tiers": "tiers a, b < c < d, e",
    "root": "root a",
    "max_parents": "max_parents 3",
    "notparentchild": "NotParentChild(a, b)",
}
_LINKS = {"->": "->", "-->": "->", "→": "->", "<-": "<-", "←": "<-", "--": "--", "–": "--"}
_LINKS |= {"—": "--", "<->": "--", "<": "<"}
_MARK = r"<->|-->|->|<-|--|[→←—<,]|(?<=\s)–(?=\s)"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<comment>\#.*)|(?P<mark>{_MARK})
    |"(?P<double>(?:[^"]|"")*)"|'(?P<single>[^']*)'|[“‘](?P<curly>[^”’]*)[”’]
    |(?P<bare>(?!["'“‘])(?:(?!{_MARK})[^\#])+))""",
    re.VERBOSE,
)
_KEYWORD = re.compile(r"(\w+)\s*[:=]?(.*)")
_CALL = re.compile(r"\s*\((.*?)\)\s*(?:#.*)?")
_MATRIX_CELL = re.compile(r"(?:^|[,;\t|])\s*\"?(?:[01]|true|false)\b", re.IGNORECASE)


def read_rules(source: Any) -> Rules:
    if not isinstance(source, str | os.PathLike):
        return _table_rules(source, "the table of rules")
    if extension(source) in (".xlsx", ".parquet"):
        return _table_rules(source, str(source))
    lines = read_text(source, MAX_RULES_BYTES).splitlines()
    others = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    if any(map(_MATRIX_CELL.search, others)) and not any(map(_is_rule, others)):
        return _table_rules(source, str(source))
    return _text_rules(lines, str(source))


def matrix_rules(matrix: Any, rows: Sequence[str], columns: Sequence[str], where: str) -> Rules:
    """1 forbids the arc from the row's variable to the column's."""
    if np.shape(matrix) != (len(rows), len(columns)):
        raise InputError(
            f"A matrix of rules needs a row and a column for each of the {len(rows)} variables, "
            f"but its shape is {np.shape(matrix)}."
        )
    rules = []
    for parent, cells in zip(rows, matrix, strict=True):
        forbidden = []
        for child, cell in zip(columns, cells, strict=True):
            if _flag(cell) == 1:
                forbidden.append(child)
            elif _flag(cell) != 0 and child != parent:
                raise InputError(
                    f"Row {parent!r}, column {child!r} of {where} must be 0 or 1, not {cell!r}."
                )
        rules.append(Rule(False, (parent,), tuple(forbidden), f"in row {parent!r} of {where}"))
    return Rules.of(rules)


def _table_rules(source: Any, where: str) -> Rules:
    from beliefnet.data.frames import read_frame

    if hasattr(source, "reset_index") and source.shape[0] == source.shape[1]:
        source = source.reset_index()  # pandas holds the rows' names in its index
    frame = read_frame(source)
    columns = frame.columns[1:]
    known = {loose_label(name): name for name in columns}
    rows = [label(name) for name in frame.to_series(0)]
    rows = [name if name in columns else known.get(loose_label(name), name) for name in rows]
    for name in rows:
        if name not in columns:
            raise unknown_name("row", name, columns, f"in {where}, whose edges must match")
    if sorted(rows) != sorted(columns):
        raise InputError(f"{where} needs exactly one row for each of its columns.")
    return matrix_rules([row[1:] for row in frame.rows()], rows, columns, where)


def _is_rule(line: str) -> bool:
    first, *rest = re.split(r"[ (]", line, maxsplit=1)
    return bool(rest) and first.lower() in _FORMS


def _flag(cell: object) -> float:
    """NaN where the cell is no number."""
    text = "" if cell is None else str(cell).strip().lower().replace(",", ".")
    try:
        return float({"": 0, "nan": 0, "false": 0, "true": 1}.get(text, text))
    except ValueError:
        return np.nan


def _text_rules(lines: list[str], where: str) -> Rules:
    rules: list[Rule] = []
    settings: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        place = f"line {number} of {where}"
        start = _KEYWORD.match(line)
        keyword = start[1].lower() if start else line.split()[0]
        if start is None or keyword not in _FORMS:
            raise unknown_name("rule", keyword, _FORMS, f"on {place}")
        call = _CALL.fullmatch(start[2]) if keyword == "notparentchild" else None
        body, groups, links = _chain(call[1] if call else start[2])
        if call and not links and len(groups) == 1 and len(groups[0]) == 2:
            keyword, groups, links = "forbid", [groups[0][:1], groups[0][1:]], ["->"]
            body = " -> ".join(name for (name,) in groups)
        text = f"{keyword + ' ' + body!r} ({place})"
        alone = groups[0][0] if len(groups) == 1 and len(groups[0]) == 1 else None
        if keyword == "forbid" and links and set(links) <= {"->", "<-", "--"}:
            rules += _arc_rules(False, groups, links, text)
        elif keyword == "require" and links and set(links) <= {"->", "<-"}:
            rules += _arc_rules(True, groups, links, text)
        elif keyword == "tiers" and set(links) == {"<"}:
            rules += tier_rules(groups, text)
        elif alone and (keyword == "root" or (keyword == "max_parents" and _is_count(alone))):
            if settings.setdefault(keyword, alone) != alone:
                earlier = f"{keyword} {settings[keyword]}"
                raise InputError(f"The rule {text} contradicts the earlier {earlier!r}.")
            if keyword == "root":
                rules.append(arc_rule(True, (alone,), (ANY,), text))
        else:
            raise InputError(f"Cannot read {line!r} on {place}. The form is: {_FORMS[keyword]}.")
    most = settings.get("max_parents")
    return Rules.of(rules, settings.get("root"), None if most is None else int(most))


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _chain(text: str) -> tuple[str, list[tuple[str, ...]], list[str]]:
    """The text before any comment, its lists of names, and the links between the lists.

    There are no lists where the text is malformed.
    """
    text = text.strip()
    groups: list[tuple[str, ...]] = [()]
    links: list[str] = []
    wants_name, position = True, 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token and token["comment"]:
            break
        if token is None or wants_name == bool(token["mark"]):
            return text, [], []
        if wants_name:
            quoted = (token["double"] or "").replace('""', '"') or token["single"] or token["curly"]
            groups[-1] += (quoted or (token["bare"] or "").strip(),)
        elif token["mark"] != ",":
            links.append(_LINKS[token["mark"]])
            groups.append(())
        wants_name, position = not wants_name, token.end()
    return (text, [], []) if wants_name else (text[:position].strip(), groups, links)


def _arc_rules(
    requires: bool, groups: list[tuple[str, ...]], links: list[str], text: str
) -> list[Rule]:
    rules = []
    for (left, right), link in zip(pairwise(groups), links, strict=True):
        if link != "<-":
            rules.append(arc_rule(requires, left, right, text))
        if link != "->":
            rules.append(arc_rule(requires, right, left, text))
    return rules
