"""The `probability ( child | parents ) { rows }` blocks of BIF and DSC."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import TypeAlias

import numpy as np

from beliefnet.core.errors import BeliefnetError, InputError
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.family import Content, Family, Written
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import from_child_slowest, read_blocks, read_numbers, written_rows
from beliefnet.formats.scanner import (
    WORD_END,
    Scanner,
    phrase,
    run_before,
    split_names,
    split_outside_strings,
)
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax

ReadKey: TypeAlias = Callable[[str, Sequence[Variable]], list[int]]
"""From the text in a row's brackets to the code of each parent's state."""
Words: TypeAlias = Callable[[Variable], Sequence[str]]
"""How a row's brackets usually name each state of a parent; none if that needs care."""

SEPARATORS = ",:="
FAMILY = rf"{WORD_END}(?:\(({run_before(')')})\)\s*+(\{{)?)?"  # after its keyword
_HEADING = phrase("probability" + FAMILY)
_SPARE_STATEMENTS = 10_000  # properties, beside the rows
_KEYWORD = re.compile(r"\s*+([A-Za-z]*+)")
_FUNCTION = re.compile(r'(?:^|;)\s*+(?:property[\s"]++)?function\b[\s:=]*+(?:is\b\s*+)?(\w*)')


def read_family(scanner: Scanner, heading: re.Match[str]) -> list[str]:
    """The child and then the parents in `keyword ( child | parents ) {`, as `FAMILY` found it."""
    text = heading[1] or ""
    names = split_names(" ".join(split_outside_strings(text, "|")))
    if not names:
        raise scanner.unexpected("'( child | parents )'")
    if not heading[2]:
        raise scanner.unexpected("'{'")
    return names


def written_block(node: Node, words: Sequence[Sequence[str]], after_key: bytes, lone: bytes) -> str:
    """`words` name each parent's states, and `lone` starts the row of a node without parents."""
    rows = written_rows(node.table(), b", ", after_key if words else lone, b";")
    if words:
        rows = "\n  ".join(map(add, _keys(words), rows.split("\n")))
    given = f" | {', '.join(node.parents)}" if words else ""
    return f"probability ( {node.name}{given} ) {{\n  {rows}\n}}"


def _keys(words: Sequence[Sequence[str]]) -> list[str]:
    """The start of each row, up to its closing bracket."""
    keys = ["(" + word for word in words[0]]
    for choices in words[1:]:
        keys = [f"{key}, {word}" for key in keys for word in choices]
    return keys


class RowBlocks:
    """Reads the blocks of one file. Large networks are built from repeated parts, so the row that
    each bracket names and the table that each block holds are remembered.
    """

    def __init__(self, read_key: ReadKey, words: Words) -> None:
        self._read_key, self._words = read_key, words
        self._known_rows: dict[tuple[object, ...], dict[str, int]] = {(): {}}
        self._known_tables: dict[tuple[object, ...], Content] = {}

    def read(self, scanner: Scanner, builder: NetworkBuilder, line: int) -> bool:
        """Whether a block came next."""
        if not (heading := scanner.match(_HEADING)):
            return False
        name, *parents = read_family(scanner, heading)
        body = scanner.until("}")
        function = _FUNCTION.search(body) if "function" in body else None
        if function and function[1] != "max":
            raise not_modelled(line, f"{name!r} has the function {function[1]!r}")
        make = partial(self._content, body, line + heading[0].count("\n"), bool(function))
        builder.define(name, parents, make, line, not function)
        return True

    def _content(self, body: str, line: int, is_noisy: bool, family: Family) -> Content:
        states = tuple([parent.states for parent in family.parents])
        if (content := self._known_tables.get(key := (body, family.shape, states))) is not None:
            return content
        if (known := self._known_rows.get(states)) is None:
            words = list(map(self._words, family.parents))
            width = sum([len(max(choices, key=len, default="")) for choices in words])
            # A short block with a default row may have a great many keys.
            keys = _keys(words) if family.row_count * width < 4 * len(body) else []
            known = self._known_rows[states] = {key: row for row, key in enumerate(keys)}
        block = _Block(body, line, family, known, self._read_key)
        content = block.noisy_max() if is_noisy else block.table()
        if not isinstance(content, Node):
            self._known_tables[key] = content
        return content


class _Block:
    """Single rows override a `table`, which overrides the `default` row."""

    _default: Floats | None = None
    _table: str | None = None
    _table_index = 0  # among the statements

    def __init__(
        self, body: str, line: int, family: Family, known: dict[str, int], read_key: ReadKey
    ) -> None:
        self._body, self._line, self._family = body, line, family
        if len(body) > _SPARE_STATEMENTS and body.count(";") > family.row_count + _SPARE_STATEMENTS:
            raise InputError(
                f"{family.child.name!r} has far more than its {family.row_count:,} rows."
            )
        self._rows = rows = dict[int, str]()
        statements = split_outside_strings(body, ";")
        if not statements[-1].strip():
            statements.pop()
        for index, statement in enumerate(statements):
            key, _, numbers = statement.rpartition(")")
            try:
                if (row := known.get(key := key.lstrip())) is None:
                    if not key.startswith("("):
                        self._read_other(statement, index)
                        continue
                    if (row := known.get("(" + key[1:].strip())) is None:
                        row = self._row_of(read_key(key[1:], family.parents))
                    known[key] = row
                if row in rows:
                    raise InputError(f"{self._describe(row)} is given twice.")
            except BeliefnetError as error:
                raise LineError(self._line_of(index), error) from None
            rows[row] = numbers

    def table(self) -> Content:
        family, rows = self._family, self._rows
        if self._table is None and len(rows) == family.row_count:
            return Written(tuple(map(rows.__getitem__, range(len(rows)))), None, self._listed_rows)
        if self._table is not None and not rows:
            arrange = from_child_slowest if family.parents else None
            return Written((self._table,), arrange, self._whole_table)
        rest = self._default
        if self._table is not None:
            rest = from_child_slowest(self._whole_table())
        if rest is None:
            if not rows:
                return family.blank()
            missing = next(row for row in range(family.row_count) if row not in rows)
            raise InputError(f"{self._describe(missing)} is missing, and there is no default.")
        table = np.empty((family.row_count, family.child.size))
        table[:] = rest
        table[list(rows)] = self._listed_rows()
        return table

    def noisy_max(self) -> Node:
        """The row of all first states is the leak. Each other row is one parent's own effect."""
        child, parents = self._family.child, self._family.parents
        if self._default is not None or self._table is not None or 0 not in self._rows:
            raise InputError(
                f"With 'function max', {child.name!r} needs a leak row and no default."
            )
        listed = dict(zip(self._rows, self._listed_rows(), strict=True))
        leak, step = listed.pop(0), self._family.row_count
        causes: dict[str, dict[str, Floats]] = {}
        for parent in parents:
            step //= parent.size
            rows = {state: code * step for state, code in parent.codes.items() if code}
            if missing := [row for row in rows.values() if row not in listed]:
                raise InputError(f"{self._describe(missing[0])} is missing.")
            causes[parent.name] = {state: listed.pop(row) for state, row in rows.items()}
        if listed:
            raise InputError(f"{self._describe(min(listed))} has more than one cause present.")
        return NoisyMax(child.name, child.labels, causes, leak)

    def _whole_table(self) -> Floats:
        try:
            return self._family.read_numbers(self._table or "", SEPARATORS)
        except BeliefnetError as error:
            raise LineError(self._line_of(self._table_index), error) from None

    def _listed_rows(self) -> Floats:
        size, texts = self._family.child.size, list(self._rows.values())
        numbers = read_blocks(texts, [size] * len(texts), SEPARATORS)
        if numbers is None:
            numbers = np.array(list(map(self._checked_row, self._rows, texts)))
        return numbers.reshape(-1, size)

    def _checked_row(self, row: int, text: str) -> Floats:
        try:
            return read_numbers(text, self._family.child.size, self._describe(row), SEPARATORS)
        except BeliefnetError as error:
            ends = [one.rpartition(")")[2] for one in split_outside_strings(self._body, ";")]
            raise LineError(self._line_of(ends.index(text)), error) from None

    def _read_other(self, statement: str, index: int) -> None:
        match = _KEYWORD.match(statement)
        assert match is not None
        keyword, rest = match[1], statement[match.end() :]
        child = self._family.child
        if keyword in ("property", "function") or not (keyword or rest):
            return
        if keyword == "default" and self._default is None:
            what = f"The default row of {child.name!r}"
            self._default = read_numbers(rest, child.size, what, SEPARATORS)
        elif self._table is None and (keyword == "table" or not (keyword or self._family.parents)):
            self._table, self._table_index = rest, index
        else:
            raise InputError(f"Expected a row of {child.name!r}, found {excerpt(statement)}.")

    def _row_of(self, codes: list[int]) -> int:
        row = 0
        for parent, code in zip(self._family.parents, codes, strict=True):
            row = row * parent.size + code
        return row

    def _describe(self, row: int) -> str:
        codes = []
        for parent in reversed(self._family.parents):
            row, code = divmod(row, parent.size)
            codes.append(code)
        return self._family.describe(codes[::-1])

    def _line_of(self, index: int) -> int:
        *before, statement = split_outside_strings(self._body, ";")[: index + 1]
        before.append(statement[: len(statement) - len(statement.lstrip())])
        return self._line + sum(text.count("\n") for text in before)
