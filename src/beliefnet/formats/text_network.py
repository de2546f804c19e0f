"""The plain text network that an expert types: arcs, states and probabilities by name."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import compress, pairwise, product
from math import prod

from beliefnet.core.errors import BeliefnetError, InputError, unknown_name
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.family import Family
from beliefnet.formats.limits import MAX_FILE_ARCS, MAX_FILE_CELLS, MAX_FILE_VARIABLES
from beliefnet.formats.lines import LineError, at_line, excerpt
from beliefnet.formats.numbers import read_number, read_plain, written_rows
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


class _Names:
    """Quoted names are set aside, so that every sign left in a line means something."""

    def __init__(self) -> None:
        self._strings: list[str] = []
        self._placeholders: dict[str, str] = {}

    def bare(self, line: str) -> str:
        """The line with its comment cut off, and each quoted name replaced by a placeholder."""
        if '"' in line or "#" in line or "\0" in line or not line.isascii():
            line = _STRING_OR_COMMENT.sub(self._set_aside, line)
        return line.strip()

    def name(self, part: str) -> str:
        part = part.strip()
        if not part:
            raise InputError("A name or state is missing.")
        if "\0" not in part:
            return part
        if not (match := _PLACEHOLDER.fullmatch(part)):
            raise InputError("Put the whole name in quotation marks, or a comma between names.")
        return self._strings[int(match[1])]

    def listed(self, text: str) -> list[str]:
        return list(map(self.name, _parts(text)))

    def typed(self, text: str) -> str:
        """With the quoted names put back, for a message."""
        return _PLACEHOLDER.sub(lambda match: quoted(self._strings[int(match[1])]), text)

    def _set_aside(self, match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "#":
            return ""
        if len(token) == 1:
            raise InputError(f"The line has a stray {token!r}.")
        if token not in self._placeholders:
            self._placeholders[token] = f"\0{len(self._strings)}\0"
            self._strings.append(unquoted(token) if token[0] == '"' else token[1:-1])
        return self._placeholders[token]


class _Subject:
    """What the lines on one variable say. They repeat their words, so each is looked up once."""

    def __init__(
        self, variable: Variable, parent: Callable[[str], Variable], names: _Names
    ) -> None:
        self.opinions: dict[frozenset[tuple[str, str]], tuple[Opinion, int]] = {}
        self._variable, self._parent, self._names = variable, parent, names
        self._conditions: dict[str, tuple[str, str]] = {}
        self._labels: dict[tuple[str, ...], tuple[str, ...]] = {}

    def add(self, state: str | None, conditions: str | None, numbers: str, line: int) -> None:
        parts = [] if conditions is None else _parts(conditions)
        pairs = [self._conditions.get(part) or self._condition(part) for part in parts]
        given = dict(pairs)
        if len(given) < len(pairs):
            raise InputError(f"{_repeated([name for name, _ in pairs])!r} is named twice.")
        labels, words = self._row(numbers) if state is None else (self._states((state,)), [numbers])
        values = read_plain(words)
        if values is None or min(values) < 0 or max(values) > 1:
            values = [_probability(self._names.typed(word)) for word in words]
        key = frozenset(pairs)
        if key not in self.opinions:
            self.opinions[key] = Opinion(given, {}), line
        opinion = self.opinions[key][0]
        earlier = len(opinion.probabilities)
        opinion.probabilities.update(zip(labels, values, strict=True))
        if len(opinion.probabilities) < earlier + len(labels):
            label = _repeated([*list(opinion.probabilities)[:earlier], *labels])
            raise InputError(
                f"{opinion.describe(self._variable.name)} is given twice for {label!r}."
            )

    def _condition(self, text: str) -> tuple[str, str]:
        left, equals, state = text.partition("=")
        if not equals:
            raise InputError(
                f"Expected 'parent = state', found {excerpt(self._names.typed(text))}."
            )
        parent = self._parent(self._names.name(left))
        pair = self._conditions[text] = parent.name, _state(parent, self._names.name(state))
        return pair

    def _row(self, text: str) -> tuple[Sequence[str], Sequence[str]]:
        parts, variable = _parts(text), self._variable
        if ":" in text:
            states, colons, words = zip(*[part.partition(":") for part in parts], strict=True)
            if "" in colons:
                found = excerpt(self._names.typed(parts[colons.index("")]))
                raise InputError(f"Expected 'state: probability', found {found}.")
            return self._states(states), words
        if len(parts) != variable.size:
            raise InputError(
                f"Write 'state: probability' for states of {variable.name!r}, or list its states "
                "and give one number for each."
            )
        return variable.labels, parts

    def _states(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        if (labels := self._labels.get(texts)) is None:
            names = map(self._names.name, texts)
            labels = self._labels[texts] = tuple([_state(self._variable, one) for one in names])
        return labels


class _Reader:
    """Arcs and states come first, so that probabilities may stand anywhere in the file."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self._parents: dict[str, dict[str, None]] = {}
        self._lines: dict[str, int] = {}
        self._subjects: dict[str, _Subject] = {}
        self.names = _Names()
        self._arc_count = 0

    def read_arcs(self, line: str, number: int) -> None:
        steps = _ARROW.split(line, MAX_FILE_VARIABLES)
        if "<-" in line or any(":" in step for step in steps):
            raise InputError("Arcs run left to right, on a line of their own: 'cause -> effect'.")
        for causes, effects in pairwise(map(self.names.listed, steps)):
            self._arc_count += len(causes) * len(effects)
            check_limit(self._arc_count, MAX_FILE_ARCS, "Arcs")
            for name in (*causes, *effects):
                self._mention(name, number)
            for effect in effects:
                self._parents[effect].update(dict.fromkeys(causes))

    def read_states(self, line: str, number: int) -> None:
        names, _, states = line.partition(":")
        for name in self.names.listed(names):
            self._mention(name, number)
            if self._variables[name].states:
                raise InputError(f"The states of {name!r} are listed twice.")
            if states.strip():
                self._variables[name] = Variable(name, tuple(self.names.listed(states)))

    def read_probabilities(self, inside: str, numbers: str, number: int) -> None:
        left, bar, conditions = inside.partition("|")
        text, equals, state = left.partition("=")
        if (subject := self._subjects.get(name := self.names.name(text))) is None:
            subject = _Subject(self._variable(name), partial(self._parent, name), self.names)
            self._subjects[name] = subject
        subject.add(state if equals else None, conditions if bar else None, numbers, number)

    def network(self) -> Network:
        builder = NetworkBuilder()
        for name, variable in self._variables.items():
            builder.declare(name, variable.states, self._lines[name], type(variable))
            opinions = (
                list(self._subjects[name].opinions.values()) if name in self._subjects else []
            )
            line = opinions[0][1] if opinions else self._lines[name]
            parents = list(self._parents[name])
            builder.define(name, parents, partial(_node, opinions), line, is_table=bool(opinions))
        return builder.build()

    def _parent(self, child: str, name: str) -> Variable:
        parent = self._variable(name)
        if name not in self._parents[child]:
            raise InputError(f"This line needs the arc '{name} -> {child}'.")
        return parent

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
    number = 0
    try:
        for number, typed in enumerate(re.finditer(r"[^\n]*+\n?", text), 1):
            if not (line := reader.names.bare(typed[0])):
                continue
            if (opening := _OPENING.match(line)) and (closing := _CLOSING.search(line)):
                inside, numbers = line[opening.end() : closing.start()], line[closing.end() :]
                probabilities.append((inside, numbers, number))
            elif _ARROW.search(line):
                reader.read_arcs(line, number)
            elif ":" in line:
                reader.read_states(line, number)
            else:
                raise InputError(f"Expected {_FORMS}; found {excerpt(typed[0])}.")
        for inside, numbers, number in probabilities:
            reader.read_probabilities(inside, numbers, number)
    except BeliefnetError as error:
        raise LineError(number, error) from None
    return reader.network()


def _parts(text: str) -> list[str]:
    parts = text.split(",", MAX_STATES + 1)
    if len(parts) > MAX_STATES + 1:
        check_limit(text.count(","), MAX_STATES, "Commas in one list")
    return parts


def _repeated(names: list[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def _state(variable: Variable, label: str) -> str:
    return variable.labels[variable.code(label)] if variable.states else label


def _probability(text: str) -> float:
    text = text.strip()
    value = read_number(text[:-1].strip()) / 100 if text.endswith("%") else read_number(text)
    if not 0 <= value <= 1 + 1e-12:
        raise InputError(f"A probability lies between 0 and 1, or 0% and 100%; found {text}.")
    return value


def _node(placed: list[tuple[Opinion, int]], family: Family) -> Node:
    child, parents = family.child, family.parents
    opinions = [opinion for opinion, _ in placed]
    if not (child.states and all(parent.states for parent in parents)):
        _check_rows(placed, child)
        return Sketch(child.name, child.states or None, family.parent_names, opinions)
    if len(opinions) * family.row_count > MAX_FILE_CELLS:
        rows = sum(prod(p.size for p in parents if p.name not in one.given) for one in opinions)
        check_limit(rows, MAX_FILE_CELLS, f"Rows that the lines for {child.name!r} cover")
    try:
        return table_of_opinions(child, parents, opinions)
    except InputError:
        _check_rows(placed, child)
        raise


def _check_rows(placed: list[tuple[Opinion, int]], child: Variable) -> None:
    for opinion, number in placed:
        with at_line(number):  # with no states yet, leave room for one that is not named
            opinion.row(
                child if child.states else Variable(child.name, (*opinion.probabilities, "\0"))
            )


def write(model: object) -> Iterator[str]:
    network = plain_network(
        model, "A text network", lambda node: isinstance(node, Table | Sketch), complete=False
    )
    written = cache(_written)
    yield from [
        f"{written(v.name)}: {', '.join(map(written, v.labels))}".rstrip() for v in network.schema
    ]
    yield ""
    for node in network.nodes:
        if node.parents:
            yield f"{', '.join(map(written, node.parents))} -> {written(node.name)}"
    for node in network.nodes:
        if rows := _written_rows(node, written):
            yield "\n".join(["", *rows])


def _written_rows(node: Node, written: Callable[[str], str]) -> list[str]:
    def line(conditions: Sequence[str], row: str) -> str:
        return (
            f"P({name} | {', '.join(conditions)}) = {row}" if conditions else f"P({name}) = {row}"
        )

    name = written(node.name)
    if isinstance(node, Sketch):
        return [
            line(
                [f"{written(parent)} = {written(state)}" for parent, state in one.given.items()],
                ", ".join(f"{written(s)}: {value!r}" for s, value in one.probabilities.items()),
            )
            for one in node.opinions
        ]
    if not (isinstance(node, Table) and (node.has_numbers or node.stated is not None)):
        return []
    options = [
        [f"{written(p.name)} = {written(s)}" for s in p.labels] for p in node.parent_variables
    ]
    form = ", ".join([written(state).replace("%", "%%") + ": %s" for state in node.variable.labels])
    rows = [
        form % tuple(row.split(",")) for row in written_rows(node.stated_table(), b",").split("\n")
    ]
    lines = map(line, product(*options), rows)
    return list(lines if node.stated is None else compress(lines, node.stated.flat))


def _written(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quoted(name)
