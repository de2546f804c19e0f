"""The plain text network that an expert types: arcs, states and probabilities by name."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product
from math import prod

from beliefnet.core.errors import BeliefnetError, InputError, unknown_name
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import Family, NetworkBuilder
from beliefnet.formats.limits import MAX_FILE_ARCS, MAX_FILE_CELLS, MAX_FILE_VARIABLES
from beliefnet.formats.lines import LineError, at_line, excerpt
from beliefnet.formats.numbers import read_number
from beliefnet.formats.scanner import STRING, quoted, unquoted
from beliefnet.formats.writable import plain_network
from beliefnet.local.node import Node
from beliefnet.local.sketch import OpenVariable, Opinion, Sketch, table_of_opinions
from beliefnet.local.table import Table
from beliefnet.models.network import Network

_STRING_OR_COMMENT = re.compile(rf'{STRING}|“[^“”]*+”|#.*|["“”\0]')
_PLACEHOLDER = re.compile(r"\0(\d+)\0")
_ARROW = re.compile(r"(?:-{1,3}|[–—])>|[→⟶]")  # word processors change what is typed
_OPENING = re.compile(r"[Pp]\s*\(")
_CLOSING = re.compile(r"\)\s*+=")
_PLAIN = re.compile(r"[\w.+/%'?-]+(?: [\w.+/%'?-]+)*")
_FORMS = "'cause -> effect', 'name: state, state' or 'P(name = state | parent = state) = 0.3'"


class _Line:
    """A line with its comment cut off, and each quoted name replaced by a placeholder."""

    def __init__(self, text: str) -> None:
        self._strings: list[str] = []
        self.text = _STRING_OR_COMMENT.sub(self._set_aside, text).strip()

    def name(self, part: str) -> str:
        part = part.strip()
        if match := _PLACEHOLDER.fullmatch(part):
            return self._strings[int(match[1])]
        if not part:
            raise InputError("A name or state is missing.")
        if "\0" in part:
            raise InputError("Put the whole name in quotation marks, or a comma between names.")
        return part

    def parts(self, text: str) -> list[str]:
        check_limit(text.count(","), MAX_STATES, "Commas in one list")
        return text.split(",")

    def names(self, text: str) -> list[str]:
        return list(map(self.name, self.parts(text)))

    def pairs(self, text: str, sign: str, form: str) -> Iterator[tuple[str, str]]:
        for part in self.parts(text):
            left, found, right = part.partition(sign)
            if not found:
                raise InputError(f"Expected {form!r}, found {excerpt(part)}.")
            yield self.name(left), right

    def _set_aside(self, match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "#":
            return ""
        if len(token) == 1:
            raise InputError(f"The line has a stray {token!r}.")
        self._strings.append(unquoted(token) if token[0] == '"' else token[1:-1])
        return f"\0{len(self._strings) - 1}\0"


class _Reader:
    """Arcs and states come first, so that probabilities may stand anywhere in the file."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self._parents: dict[str, dict[str, None]] = {}
        self._lines: dict[str, int] = {}
        self._opinions: dict[str, dict[frozenset[tuple[str, str]], tuple[Opinion, int]]] = {}
        self._arc_count = 0

    def read_arcs(self, line: _Line, number: int) -> None:
        steps = _ARROW.split(line.text, MAX_FILE_VARIABLES)
        if "<-" in line.text or any(":" in step for step in steps):
            raise InputError("Arcs run left to right, on a line of their own: 'cause -> effect'.")
        for causes, effects in pairwise(map(line.names, steps)):
            self._arc_count += len(causes) * len(effects)
            check_limit(self._arc_count, MAX_FILE_ARCS, "Arcs")
            for name in (*causes, *effects):
                self._mention(name, number)
            for effect in effects:
                self._parents[effect].update(dict.fromkeys(causes))

    def read_states(self, line: _Line, number: int) -> None:
        names, _, states = line.text.partition(":")
        for name in line.names(names):
            self._mention(name, number)
            if self._variables[name].states:
                raise InputError(f"The states of {name!r} are listed twice.")
            if states.strip():
                self._variables[name] = Variable(name, tuple(line.names(states)))

    def read_probabilities(self, line: _Line, number: int) -> None:
        inside, numbers = _CLOSING.split(line.text.partition("(")[2], 1)
        subject, bar, conditions = inside.partition("|")
        name, equals, state = subject.partition("=")
        variable = self._variable(line.name(name))
        given: dict[str, str] = {}
        for parent, value in line.pairs(conditions, "=", "parent = state") if bar else ():
            if parent in given:
                raise InputError(f"{parent!r} is named twice.")
            if parent not in self._parents[variable.name]:
                self._variable(parent)
                raise InputError(f"This line needs the arc '{parent} -> {variable.name}'.")
            given[parent] = _state(self._variables[parent], line.name(value))
        by_condition = self._opinions.setdefault(variable.name, {})
        opinion, _ = by_condition.setdefault(frozenset(given.items()), (Opinion(given, {}), number))
        stated = [(line.name(state), numbers)] if equals else _row(line, variable, numbers)
        for label, text in stated:
            if (label := _state(variable, label)) in opinion.probabilities:
                raise InputError(f"{opinion.describe(variable.name)} is given twice for {label!r}.")
            opinion.probabilities[label] = _probability(text)

    def network(self) -> Network:
        builder = NetworkBuilder()
        for name, variable in self._variables.items():
            builder.declare(variable, self._lines[name])
            opinions = list(self._opinions.get(name, {}).values())
            line = opinions[0][1] if opinions else self._lines[name]
            parents = list(self._parents[name])
            builder.define(name, parents, partial(_node, opinions), line, is_table=bool(opinions))
        return builder.build()

    def _mention(self, name: str, number: int) -> None:
        if name not in self._variables:
            check_limit(len(self._variables) + 1, MAX_FILE_VARIABLES, "Variables (or more)")
            self._variables[name], self._parents[name] = OpenVariable(name), {}
            self._lines[name] = number

    def _variable(self, name: str) -> Variable:
        if name not in self._variables:
            raise unknown_name("variable", name, self._variables)
        return self._variables[name]


def read(text: str) -> Network:
    reader = _Reader()
    probabilities = []
    for number, match in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
        try:
            line = _Line(match[0])
            if _OPENING.match(line.text) and _CLOSING.search(line.text):
                probabilities.append((line, number))
            elif _ARROW.search(line.text):
                reader.read_arcs(line, number)
            elif ":" in line.text:
                reader.read_states(line, number)
            elif line.text:
                raise InputError(f"Expected {_FORMS}; found {excerpt(match[0])}.")
        except BeliefnetError as error:
            raise LineError(number, error) from None
    for line, number in probabilities:
        with at_line(number):
            reader.read_probabilities(line, number)
    return reader.network()


def _state(variable: Variable, label: str) -> str:
    return variable.labels[variable.code(label)] if variable.states else label


def _row(line: _Line, variable: Variable, text: str) -> list[tuple[str, str]]:
    if ":" in text:
        return list(line.pairs(text, ":", "state: probability"))
    numbers = line.parts(text)
    if len(numbers) != variable.size:
        raise InputError(
            f"Write 'state: probability' for states of {variable.name!r}, or list its states and "
            "give one number for each."
        )
    return list(zip(variable.labels, numbers, strict=True))


def _probability(text: str) -> float:
    text = text.strip()
    value = read_number(text[:-1].strip()) / 100 if text.endswith("%") else read_number(text)
    if not 0 <= value <= 1 + 1e-12:
        raise InputError(f"A probability lies between 0 and 1, or 0% and 100%; found {text}.")
    return value


def _node(placed: list[tuple[Opinion, int]], family: Family) -> Node:
    child, parents = family.child, family.parents
    opinions = [opinion for opinion, _ in placed]
    if child.states and all(parent.states for parent in parents):
        rows = sum(prod(p.size for p in parents if p.name not in one.given) for one in opinions)
        check_limit(rows, MAX_FILE_CELLS, f"Rows that the lines for {child.name!r} cover")
    for opinion, number in placed:
        with at_line(number):  # with no states yet, leave room for one that is not named
            opinion.row(
                child if child.states else Variable(child.name, (*opinion.probabilities, "\0"))
            )
    if child.states and all(parent.states for parent in parents):
        return table_of_opinions(child, parents, opinions)
    return Sketch(child.name, child.states or None, family.parent_names, opinions)


def write(model: object) -> str:
    network = plain_network(
        model, "A text network", lambda node: isinstance(node, Table | Sketch), complete=False
    )
    lines = [f"{_written(v.name)}: {', '.join(map(_written, v.labels))}" for v in network.schema]
    lines.append("")
    for node in network.nodes:
        if node.parents:
            lines.append(f"{', '.join(map(_written, node.parents))} -> {_written(node.name)}")
    for node in network.nodes:
        if rows := list(_written_rows(node)):
            lines += ["", *rows]
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def _written_rows(node: Node) -> Iterator[str]:
    def written(given: list[str], row: Iterator[tuple[str, float]]) -> str:
        subject = " | ".join([_written(node.name), *([", ".join(given)] if given else [])])
        return f"P({subject}) = " + ", ".join(f"{state}: {value!r}" for state, value in row)

    if isinstance(node, Sketch):
        for opinion in node.opinions:
            given = [_condition(*pair) for pair in opinion.given.items()]
            yield written(given, ((_written(s), p) for s, p in opinion.probabilities.items()))
    elif isinstance(node, Table) and (node.has_numbers or node.stated is not None):
        states = list(map(_written, node.variable.labels))
        options = [[_condition(p.name, s) for s in p.labels] for p in node.parent_variables]
        rows = node.leaves.probabilities.tolist()
        for key, row, is_stated in zip(
            product(*options), rows, node.stated_rows().flat, strict=True
        ):
            if is_stated:
                yield written(list(key), zip(states, row, strict=True))


def _condition(parent: str, state: str) -> str:
    return f"{_written(parent)} = {_written(state)}"


def _written(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quoted(name)
