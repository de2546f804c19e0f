"""The `probability ( child | parents ) { rows }` blocks of BIF and DSC."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from beliefnet.core.errors import BeliefnetError, InputError
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import Family, NetworkBuilder
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import read_numbers, read_rows
from beliefnet.formats.scanner import Scanner, split_names, split_outside_strings
from beliefnet.local.node import Node, parent_names
from beliefnet.local.noisy import NoisyMax

ReadKey: TypeAlias = Callable[[str, Sequence[Variable]], list[int]]
"""From the text in a row's brackets to the code of each parent's state."""

_SEPARATORS = ",:="
_SPARE_STATEMENTS = 10_000  # properties, beside the rows
_KEYWORD = re.compile(r"\s*+([A-Za-z]*+)")
_FUNCTION = re.compile(r'(?:^|;)\s*+(?:property[\s"]++)?function\b[\s:=]*+(?:is\b\s*+)?(\w*)')


def read_heading(scanner: Scanner) -> list[str]:
    """The child and then the parents in `keyword ( child | parents )`."""
    text = scanner.after_word(")").lstrip()
    names = split_names(" ".join(split_outside_strings(text[1:], "|")))
    if not (text.startswith("(") and names):
        raise InputError(f"Expected '( child | parents )', found {excerpt(text)}.")
    return names


def written_heading(node: Node) -> str:
    given = f" | {', '.join(node.parents)}" if node.parents else ""
    return f"probability ( {node.name}{given} ) {{"


class RowBlocks:
    """Reads the blocks of one file. Large networks are built from repeated parts, so the row that
    each bracket names and the table that each block holds are remembered.
    """

    def __init__(self, builder: NetworkBuilder, read_key: ReadKey) -> None:
        self._builder = builder
        self._read_key = read_key
        self._known_rows: dict[tuple[object, ...], dict[str, int]] = {}
        self._known_tables: dict[tuple[object, ...], Floats | None] = {}

    def read(self, scanner: Scanner) -> None:
        line, names = scanner.line, read_heading(scanner)
        scanner.expect("{")
        first_line, body = scanner.line, scanner.until("}")
        function = _FUNCTION.search(body) if "function" in body else None
        if function and function[1] != "max":
            raise not_modelled(line, f"{names[0]!r} has the function {function[1]!r}")
        make = partial(self._noisy_max if function else self._node, body, first_line)
        self._builder.define(names[0], names[1:], make, line, is_table=not function)

    def _node(self, body: str, line: int, family: Family) -> Node:
        key = (body, family.child.size, *[parent.states for parent in family.parents])
        if key not in self._known_tables:
            self._known_tables[key] = self._sorted(body, line, family).table()
        return family.table(self._known_tables[key])

    def _noisy_max(self, body: str, line: int, family: Family) -> Node:
        return self._sorted(body, line, family).noisy_max()

    def _sorted(self, body: str, line: int, family: Family) -> "_Block":
        known = self._known_rows.setdefault(tuple([p.states for p in family.parents]), {})
        block = _Block(body, line, family)
        block.sort_statements(known, self._read_key)
        return block


class _Block:
    """Single rows override a `table`, which overrides the `default` row."""

    def __init__(self, body: str, line: int, family: Family) -> None:
        if body.count(";") > family.row_count + _SPARE_STATEMENTS:
            raise InputError(
                f"{family.child.name!r} has far more than its {family.row_count:,} rows."
            )
        self._statements = split_outside_strings(body, ";")
        self._line = line
        self._family = family
        self._rows: dict[int, int] = {}  # row -> its statement
        self._texts: list[str] = []
        self._default: Floats | None = None
        self._table: Floats | None = None

    def sort_statements(self, known: dict[str, int], read_key: ReadKey) -> None:
        rows, texts = self._rows, self._texts
        for index, statement in enumerate(self._statements):
            key, _, numbers = statement.rpartition(")")
            try:
                row = known.get(key)
                if row is None:
                    if not key.lstrip().startswith("("):
                        self._read_other(statement)
                        continue
                    row = known[key] = self._row_of(
                        read_key(key.lstrip()[1:], self._family.parents)
                    )
                if row in rows:
                    raise InputError(f"{self._describe(row)} is given twice.")
            except BeliefnetError as error:
                raise LineError(self._line_of(index), error) from None
            rows[row] = index
            texts.append(numbers)

    def table(self) -> Floats | None:
        """Rows x states; `None` for an empty block."""
        rest = self._default if self._table is None else self._table
        if not self._rows and rest is None:
            return None
        table = np.empty((self._family.row_count, self._family.child.size))
        if rest is not None:
            table[:] = rest
        elif len(self._rows) < len(table):
            missing = next(row for row in range(len(table)) if row not in self._rows)
            raise InputError(f"{self._describe(missing)} is missing, and there is no default.")
        if self._rows:
            table[list(self._rows)] = self._listed_rows()
        return table

    def noisy_max(self) -> Node:
        """The row of all first states is the leak. Each other row is one parent's own effect."""
        child, parents = self._family.child, self._family.parents
        if self._default is not None or self._table is not None or 0 not in self._rows:
            raise InputError(
                f"With 'function max', {child.name!r} needs a leak row and no default."
            )
        parent_names(child.name, self._family.parent_names)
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

    def _listed_rows(self) -> Floats:
        distinct: dict[str, int] = {}
        which = [distinct.setdefault(text, len(distinct)) for text in self._texts]
        numbers = read_rows(list(distinct), self._family.child.size, _SEPARATORS)
        if numbers is not None:
            return numbers.take(which, axis=0)
        return np.array(list(map(self._checked_row, self._rows, self._texts)))

    def _checked_row(self, row: int, text: str) -> Floats:
        try:
            return read_numbers(text, self._family.child.size, self._describe(row), _SEPARATORS)
        except BeliefnetError as error:
            raise LineError(self._line_of(self._rows[row]), error) from None

    def _read_other(self, statement: str) -> None:
        match = _KEYWORD.match(statement)
        assert match is not None
        keyword, rest = match[1], statement[match.end() :]
        child = self._family.child
        if keyword in ("property", "function") or not (keyword or rest):
            return
        if keyword == "default" and self._default is None:
            what = f"The default row of {child.name!r}"
            self._default = read_numbers(rest, child.size, what, _SEPARATORS)
        elif self._table is None and (keyword == "table" or not (keyword or self._family.parents)):
            # In a whole table the child changes slowest.
            self._table = self._family.read_numbers(rest).reshape(child.size, -1).T
        else:
            raise InputError(f"Expected a row of {child.name!r}, found {excerpt(statement)}.")

    def _row_of(self, codes: list[int]) -> int:
        row = 0
        for parent, code in zip(self._family.parents, codes, strict=True):
            row = row * parent.size + code
        return row

    def _describe(self, row: int) -> str:
        given = []
        for parent in reversed(self._family.parents):
            row, code = divmod(row, parent.size)
            given.append(f"{parent.name}={parent.labels[code]}")
        return f"The row of {self._family.child.name!r} for {', '.join(reversed(given))}"

    def _line_of(self, index: int) -> int:
        statement = self._statements[index]
        before = [*self._statements[:index], statement[: len(statement) - len(statement.lstrip())]]
        return self._line + sum(text.count("\n") for text in before)
