"""From a file's declarations, in any order, to a network."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.errors import (
    BeliefnetError,
    InputError,
    listing,
    unknown_name,
)
from beliefnet.core.limits import check_limit
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.column import Column
from beliefnet.formats.limits import MAX_FILE_CELLS, MAX_FILE_VARIABLES, MAX_TABLE_PARENTS
from beliefnet.formats.lines import LineError, at_line
from beliefnet.formats.numbers import read_numbers
from beliefnet.formats.spelling import PREFIX, Properties, Rules, exact_name, restore
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.about import About, Annotation
from beliefnet.models.network import Network


class Family:
    """A variable and its parents, once all their states are known."""

    def __init__(self, child: Variable, parents: Sequence[Variable]) -> None:
        self.child, self.parents = child, parents
        self.parent_names = [parent.name for parent in parents]
        self.parent_sizes = [len(parent.states) for parent in parents if parent.states]

    @property
    def row_count(self) -> int:
        return prod(self.parent_sizes)

    def read_numbers(self, text: str, separators: str = ",") -> Floats:
        """One number for each cell, as rows x states if the child changes fastest."""
        what = f"The table of {self.child.name!r}"
        numbers = read_numbers(text, self.row_count * self.child.size, what, separators)
        return numbers.reshape(-1, self.child.size)

    def table(self, rows: Floats | None) -> Table:
        """The node with these rows, the last parent changing fastest."""
        shaped = None if rows is None else rows.reshape(*self.parent_sizes, -1)
        return Table(self.child.name, self.child.labels, shaped, self.parent_names)

    def uniform(self) -> Table:
        return self.table(np.full((self.row_count, self.child.size), 1 / self.child.size))

    def function(self, text: str, code_of: Callable[[str], int]) -> Table:
        """The deterministic node whose text has one word, the outcome, for each row."""
        words = (match[0] for match in re.finditer(r"[^\s(),]+", text))
        codes = np.fromiter(map(code_of, islice(words, self.row_count + 1)), np.int16)
        if len(codes) != self.row_count:
            raise InputError(f"{self.child.name!r} needs {self.row_count:,} outcomes, one a row.")
        return self.table(np.equal.outer(codes, range(self.child.size)).astype(np.float64))


MakeNode: TypeAlias = Callable[[Family], Node]


class _Definition(NamedTuple):
    parents: Sequence[str]
    make: MakeNode
    line: int
    is_table: bool


class NetworkBuilder:
    """No table is made before `build` has checked the size of all of them."""

    def __init__(self, rules: Rules | None = None) -> None:
        self.columns: list[Column] = []
        self._rules = rules
        self._variables: dict[str, Variable] = {}
        self._annotations: dict[str, Annotation] = {}
        self._properties: dict[str, Properties] = {}
        self._definitions: dict[str, _Definition] = {}

    def declare(self, variable: Variable, line: int) -> None:
        if variable.name in self._variables:
            raise LineError(line, f"{variable.name!r} is declared twice.")
        _check_count(len(self._variables) + 1, line)
        self._variables[variable.name] = variable

    def annotate(
        self,
        name: str,
        title: str = "",
        notes: str = "",
        position: tuple[float, float] | None = None,
    ) -> None:
        """`name` is empty for the network itself. Most programs repeat the name as the title."""
        title = "" if title == name else title
        if title or notes or position:
            self._annotations[name] = Annotation(title, notes, position)

    def keep_properties(self, name: str, properties: Properties) -> None:
        """Of a variable's or the network's properties, those that restore exact names."""
        if ours := {key: text for key, text in properties.items() if key.startswith(PREFIX)}:
            self._properties[name] = ours

    def define(
        self, name: str, parents: Sequence[str], make: MakeNode, line: int, is_table: bool = True
    ) -> None:
        if name in self._definitions:
            raise LineError(line, f"The probabilities of {name!r} are given twice.")
        _check_count(len(self._definitions) + 1, line)
        self._definitions[name] = _Definition(parents, make, line, is_table)

    def exact_name(self, name: str) -> str:
        """The name in the network of the variable that the file calls `name`."""
        return exact_name(name, self._properties.get(name, {}))

    def undefined(self) -> list[str]:
        return [name for name in self._variables if name not in self._definitions]

    def build(self) -> Network:
        if not self._variables:
            raise InputError("The file declares no variables.")
        families = self._families()
        nodes: dict[str, Node] = {}
        for name, variable in self._variables.items():
            if name not in families:
                nodes[name] = Table(variable.name, variable.labels)
                continue
            definition = self._definitions[name]
            try:
                nodes[name] = definition.make(families[name])
            except BeliefnetError as error:
                raise LineError(definition.line, error) from None
        network = self._network(nodes)
        if lacking := self.undefined():
            warn(f"The file gives neither parents nor probabilities for {listing(lacking)}.")
        if self._rules and self._properties:
            return restore(network, self._properties, self._rules)
        return network

    def _families(self) -> dict[str, Family]:
        families = {}
        cells = 0
        for name, definition in self._definitions.items():
            try:
                family = families[name] = self._family(name, definition.parents)
                if definition.is_table:
                    cells += table_cells(family)
                    check_limit(
                        cells, MAX_FILE_CELLS, f"Cells in the tables up to that of {name!r}"
                    )
            except BeliefnetError as error:
                raise LineError(definition.line, error) from None
        return families

    def _family(self, name: str, parents: Sequence[str]) -> Family:
        try:
            family = Family(self._variables[name], [self._variables[p] for p in parents])
        except KeyError as error:
            raise unknown_name("variable", error.args[0], self._variables) from None
        for parent in family.parents:
            if parent.is_continuous and not family.child.is_continuous:
                raise InputError(f"Continuous {parent.name!r} cannot be a parent of {name!r}.")
        return family

    def _network(self, nodes: dict[str, Node]) -> Network:
        annotations = {name: one for name, one in self._annotations.items() if name in nodes}
        own = self._annotations.get("", Annotation())
        about = About(tuple(self.columns), annotation=own, annotations=annotations)
        try:
            return Network(nodes.values(), about)
        except InputError:
            # A network knows no lines, so find the node at fault by checking each again.
            schema = Schema(node.variable for node in nodes.values())
            for name, definition in self._definitions.items():
                with at_line(definition.line):
                    nodes[name].bind(schema)
            raise


def table_cells(family: Family) -> int:
    sizes = family.parent_sizes
    if len(sizes) > MAX_TABLE_PARENTS:
        check_limit(len(sizes), MAX_TABLE_PARENTS, f"Parents in the table of {family.child.name!r}")
    return prod(sizes) * max(family.child.size, 1)


def _check_count(count: int, line: int) -> None:
    if count > MAX_FILE_VARIABLES:
        with at_line(line):
            check_limit(count, MAX_FILE_VARIABLES, "Variables (or more)")
