"""From a file's declarations, in any order, to a network."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NoReturn, TypeAlias

import numpy as np

from beliefnet.core.errors import BeliefnetError, InputError, listing, unknown_name
from beliefnet.core.limits import check_limit
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.column import Column
from beliefnet.formats.family import Content, Family, Written
from beliefnet.formats.limits import MAX_FILE_CELLS, MAX_FILE_VARIABLES
from beliefnet.formats.lines import LineError, Place, at_line
from beliefnet.formats.numbers import read_blocks
from beliefnet.formats.spelling import PREFIX, Properties, Rules, exact_name, restore
from beliefnet.local.node import Node
from beliefnet.local.table import Shape, Table, checked_numbers, split_tables
from beliefnet.models.about import About, Annotation
from beliefnet.models.network import Network

Source: TypeAlias = Content | Callable[[Family], Content]


class NetworkBuilder:
    """No table is made before `build` has checked the size of all of them.

    `separators` may stand between numbers. `mend` sees each table if some row is wrong.
    """

    def __init__(
        self,
        rules: Rules | None = None,
        separators: str = ",",
        mend: Callable[[str, Floats], Floats] = lambda name, table: table,
    ) -> None:
        self.columns: list[Column] = []
        self._rules, self._separators, self._mend = rules, separators, mend
        self._variables: dict[str, Variable] = {}
        self._annotations: dict[str, Annotation] = {}
        self._properties: dict[str, Properties] = {}
        self._definitions: dict[str, tuple[Sequence[str], Source, Place, bool]] = {}

    def declare(
        self,
        name: str,
        states: tuple[str, ...] | None,
        line: Place,
        kind: type[Variable] = Variable,
    ) -> Variable:
        if name in self._variables:
            raise LineError(line, f"{name!r} is declared twice.")
        if len(self._variables) == MAX_FILE_VARIABLES:
            _refuse_another(line)
        try:
            variable = self._variables[name] = kind(name, states)
        except BeliefnetError as error:
            raise LineError(line, error) from None
        return variable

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
        """A variable's or the network's properties, if some of them restore exact names."""
        for key in properties:
            if key.startswith(PREFIX):
                self._properties[name] = properties
                return

    def define(
        self, name: str, parents: Sequence[str], source: Source, line: Place, is_table: bool = True
    ) -> None:
        if name in self._definitions:
            raise LineError(line, f"The probabilities of {name!r} are given twice.")
        if len(self._definitions) == MAX_FILE_VARIABLES:
            _refuse_another(line)
        self._definitions[name] = parents, source, line, is_table

    def exact_name(self, name: str) -> str:
        """The name in the network of the variable that the file calls `name`."""
        return exact_name(name, self._properties.get(name, {}))

    def undefined(self) -> list[str]:
        return [name for name in self._variables if name not in self._definitions]

    def build(self) -> Network:
        if not self._variables:
            raise InputError("The file declares no variables.")
        nodes = self._nodes(self._families())
        lacking = self.undefined() if len(nodes) < len(self._variables) else []
        for name in lacking:
            nodes[name] = Table.bare(self._variables[name], ())
        network = self._network(nodes)
        if lacking:
            warn(f"The file gives neither parents nor probabilities for {listing(lacking)}.")
        if self._rules and self._properties:
            return restore(network, self._properties, self._rules)
        return network

    def _families(self) -> list[Family]:
        families, cells = [], 0
        for name, (parents, _, line, is_table) in self._definitions.items():
            try:
                families.append(family := Family(name, parents, self._variables))
                if is_table and (cells := cells + family.table_cells()) > MAX_FILE_CELLS:
                    what = f"Cells in the tables up to that of {name!r}"
                    check_limit(cells, MAX_FILE_CELLS, what)
            except KeyError as error:
                unknown = unknown_name("variable", error.args[0], self._variables)
                raise LineError(line, unknown) from None
            except BeliefnetError as error:
                raise LineError(line, error) from None
        return families

    def _nodes(self, families: list[Family]) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        written: dict[tuple[Written, Shape], list[Family]] = {}  # large networks repeat parts
        arrays: list[Floats] = []
        groups: list[list[Family]] = []
        for family, (_, source, line, _) in zip(families, self._definitions.values(), strict=True):
            try:
                content = source(family) if callable(source) else source
            except BeliefnetError as error:
                raise LineError(line, error) from None
            if isinstance(content, Written):
                written.setdefault((content, family.shape), []).append(family)
            elif isinstance(content, Node):
                nodes[family.child.name] = content
            else:
                arrays.append(content)
                groups.append([family])
        if written:
            arrays.append(self._read(written))
            groups += written.values()
        if arrays:
            numbers = np.concatenate(arrays, axis=None) if len(arrays) > 1 else arrays[0].ravel()
            for group, table in zip(groups, self._checked(numbers, groups), strict=True):
                for family in group:
                    nodes[family.child.name] = Table.trusted(family.child, family.parents, table)
        return nodes

    def _read(self, written: dict[tuple[Written, Shape], list[Family]]) -> Floats:
        """The numbers of the tables end to end, each with its last axis fastest."""
        all_texts: list[str] = []
        counts: list[int] = []
        unordered, end = [], 0
        for (texts, arrange, _), shape in written:
            start, end = end, end + prod(shape)
            all_texts += texts
            counts += [(end - start) // len(texts)] * len(texts)
            if arrange:
                unordered.append((slice(start, end), shape, arrange))
        numbers = read_blocks(all_texts, counts, self._separators)
        if numbers is None:
            self._refuse_numbers(written)
        for span, shape, arrange in unordered:
            numbers[span] = arrange(numbers[span].reshape(shape)).ravel()
        return numbers

    def _refuse_numbers(self, written: dict[tuple[Written, Shape], list[Family]]) -> NoReturn:
        for ((texts, _, explain), _), (family, *_) in written.items():
            with at_line(self._line_of(family.child.name)):
                if explain:
                    explain()
                else:
                    family.read_numbers(texts[0], self._separators)
        raise AssertionError("Texts that are wrong together are right one by one.")

    def _checked(self, numbers: Floats, groups: list[list[Family]]) -> list[Floats]:
        shapes = [group[0].shape for group in groups]
        try:
            return split_tables(checked_numbers(numbers, shapes, lambda *_: ""), shapes)
        except InputError:
            return list(map(self._checked_alone, groups, split_tables(numbers, shapes)))

    def _checked_alone(self, group: list[Family], table: Floats) -> Floats:
        mended, *_ = [self._mend(family.child.name, table) for family in group]
        child, parents = group[0].child, group[0].parents
        with at_line(self._line_of(child.name)):
            node = Table(child.name, child.labels, mended, group[0].parent_names)
            return node.bind(Schema(parents)).table()

    def _network(self, nodes: dict[str, Node]) -> Network:
        annotations = {name: one for name, one in self._annotations.items() if name in nodes}
        own = self._annotations.get("", Annotation())
        about = About(tuple(self.columns), annotation=own, annotations=annotations)
        try:
            return Network(map(nodes.__getitem__, self._variables), about)
        except InputError:
            # A network knows no lines, so find the node at fault by checking each again.
            schema = Schema(self._variables.values())
            for name in self._definitions:
                with at_line(self._line_of(name)):
                    nodes[name].bind(schema)
            raise

    def _line_of(self, name: str) -> Place:
        return self._definitions[name][2]


def _refuse_another(line: Place) -> None:
    with at_line(line):
        check_limit(MAX_FILE_VARIABLES + 1, MAX_FILE_VARIABLES, "Variables (or more)")
