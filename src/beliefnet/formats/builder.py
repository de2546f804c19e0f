"""From a file's declarations, in any order, to a network."""

import warnings
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple, TypeAlias

from beliefnet.core.errors import (
    BeliefnetError,
    BeliefnetWarning,
    InputError,
    listing,
    unknown_name,
)
from beliefnet.core.limits import check_limit
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.formats.limits import MAX_FILE_CELLS, MAX_FILE_VARIABLES, MAX_TABLE_PARENTS
from beliefnet.formats.lines import LineError, at_line
from beliefnet.formats.numbers import read_numbers
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.about import About, Annotation
from beliefnet.models.network import Network


class Family(NamedTuple):
    """A variable and its parents, once all their states are known."""

    child: Variable
    parents: tuple[Variable, ...]

    @property
    def parent_names(self) -> list[str]:
        return [parent.name for parent in self.parents]

    @property
    def parent_sizes(self) -> list[int]:
        """Of the discrete parents."""
        return [len(parent.states) for parent in self.parents if parent.states]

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


MakeNode: TypeAlias = Callable[[Family], Node]


class _Definition(NamedTuple):
    parents: Sequence[str]
    make: MakeNode
    line: int
    is_table: bool


class NetworkBuilder:
    """Collects variables under the file's identifiers. No table is made before `build` has
    checked the size of all of them.
    """

    def __init__(self) -> None:
        self.annotation = Annotation()
        self._variables: dict[str, Variable] = {}
        self._annotations: dict[str, Annotation] = {}
        self._definitions: dict[str, _Definition] = {}

    def declare(
        self, key: str, variable: Variable, line: int, annotation: Annotation | None = None
    ) -> None:
        if key in self._variables:
            raise LineError(line, f"{key!r} is declared twice.")
        _check_count(len(self._variables) + 1, line)
        self._variables[key] = variable
        if annotation and (annotation.title or annotation.notes or annotation.position):
            self._annotations[variable.name] = annotation

    def define(
        self, key: str, parents: Sequence[str], make: MakeNode, line: int, is_table: bool = True
    ) -> None:
        if key in self._definitions:
            raise LineError(line, f"The probabilities of {key!r} are given twice.")
        _check_count(len(self._definitions) + 1, line)
        self._definitions[key] = _Definition(parents, make, line, is_table)

    def undefined(self) -> list[str]:
        return [key for key in self._variables if key not in self._definitions]

    def build(self) -> Network:
        if not self._variables:
            raise InputError("The file declares no variables.")
        families = self._families()
        nodes: dict[str, Node] = {}
        for key, variable in self._variables.items():
            if key not in families:
                nodes[key] = Table(variable.name, variable.labels)
                continue
            definition = self._definitions[key]
            try:
                nodes[key] = definition.make(families[key])
            except BeliefnetError as error:
                raise LineError(definition.line, error) from None
        network = self._network(nodes)
        if lacking := self.undefined():
            warn(f"The file gives neither parents nor probabilities for {listing(lacking)}.")
        return network

    def _families(self) -> dict[str, Family]:
        families = {}
        cells = 0
        for key, definition in self._definitions.items():
            try:
                family = families[key] = self._family(key, definition.parents)
                if definition.is_table:
                    cells += table_cells(family)
                    check_limit(cells, MAX_FILE_CELLS, f"Cells in the tables up to that of {key!r}")
            except BeliefnetError as error:
                raise LineError(definition.line, error) from None
        return families

    def _family(self, key: str, parents: Sequence[str]) -> Family:
        try:
            family = Family(self._variables[key], tuple([self._variables[p] for p in parents]))
        except KeyError as error:
            raise unknown_name("variable", error.args[0], self._variables) from None
        for parent in family.parents:
            if family.child.states and not parent.states:
                raise InputError(f"Continuous {parent.name!r} cannot be a parent of {key!r}.")
        return family

    def _network(self, nodes: dict[str, Node]) -> Network:
        about = About(annotation=self.annotation, annotations=self._annotations)
        try:
            return Network(nodes.values(), about)
        except InputError:
            # A network knows no lines, so find the node at fault by checking each again.
            schema = Schema(node.variable for node in nodes.values())
            for key, definition in self._definitions.items():
                with at_line(definition.line):
                    nodes[key].bind(schema)
            raise


def table_cells(family: Family) -> int:
    sizes = family.parent_sizes
    if len(sizes) > MAX_TABLE_PARENTS:
        check_limit(len(sizes), MAX_TABLE_PARENTS, f"Parents in the table of {family.child.name!r}")
    return prod(sizes) * max(family.child.size, 1)


def warn(message: str) -> None:
    warnings.warn(message, BeliefnetWarning, stacklevel=2)


def _check_count(count: int, line: int) -> None:
    if count > MAX_FILE_VARIABLES:
        with at_line(line):
            check_limit(count, MAX_FILE_VARIABLES, "Variables (or more)")
