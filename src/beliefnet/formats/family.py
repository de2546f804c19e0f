"""A variable with its parents, and the forms in which a file gives its table."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable
from beliefnet.formats.limits import MAX_TABLE_PARENTS
from beliefnet.formats.numbers import read_numbers
from beliefnet.local.node import Node, parent_names
from beliefnet.local.table import Table, describe_row


class Written(NamedTuple):
    """A table's numbers as text. Those of all tables are read in one call."""

    texts: tuple[str, ...]  # one for the whole table, or one for each row
    arrange: Callable[[Floats], Floats] | None = None  # unless the last axis changes fastest
    explain: Callable[[], object] | None = None  # raises the error in one of the rows


Content: TypeAlias = Written | Floats | Node
"""An array is a table that is not checked yet."""


class Family:
    """A variable and its parents, once all their states are known."""

    __slots__ = ("child", "parent_names", "parents", "shape")

    def __init__(self, name: str, names: Sequence[str], variables: Mapping[str, Variable]) -> None:
        self.child = child = variables[name]
        parents, shape = [], []
        for one in names:
            parents.append(parent := variables[one])
            if parent.size:
                shape.append(parent.size)
            elif parent.is_continuous and not child.is_continuous:
                raise InputError(f"Continuous {one!r} cannot be a parent of {name!r}.")
        if len(names) > 1 and len(set(names)) < len(names):
            parent_names(name, names)
        shape.append(child.size or 1)
        self.parent_names, self.parents, self.shape = names, tuple(parents), tuple(shape)

    @property
    def parent_sizes(self) -> tuple[int, ...]:
        return self.shape[:-1]

    @property
    def row_count(self) -> int:
        return prod(self.shape[:-1])

    def table_cells(self) -> int:
        if (count := len(self.shape) - 1) > MAX_TABLE_PARENTS:
            check_limit(count, MAX_TABLE_PARENTS, f"Parents in the table of {self.child.name!r}")
        return prod(self.shape)

    def describe(self, where: Sequence[int]) -> str:
        return describe_row(self.child, self.parents, where)

    def read_numbers(self, text: str, separators: str) -> Floats:
        """One number for each cell, in the order of the text."""
        what = f"The table of {self.child.name!r}"
        return read_numbers(text, prod(self.shape), what, separators).reshape(self.shape)

    def blank(self) -> Table:
        return Table.bare(self.child, self.parents)

    def uniform(self) -> Floats:
        return np.full(self.shape, 1 / self.child.size)

    def function(self, text: str, code_of: Callable[[str], int]) -> Floats:
        """The deterministic table whose text has one word, the outcome, for each row."""
        words = (match[0] for match in re.finditer(r"[^\s(),]+", text))
        codes = np.fromiter(map(code_of, islice(words, self.row_count + 1)), np.int16)
        if len(codes) != self.row_count:
            raise InputError(f"{self.child.name!r} needs {self.row_count:,} outcomes, one a row.")
        return np.equal.outer(codes, range(self.child.size)).astype(np.float64)
