"""Hugin's NET language, with continuous nodes. SamIam, bnlearn, aGrUM and pgmpy write it too."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from beliefnet.core.errors import BeliefnetError, listing
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import label
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.family import Content, Family, Written
from beliefnet.formats.hugin_normals import read_normals, written_normals
from beliefnet.formats.lines import LineError, not_modelled
from beliefnet.formats.numbers import nested, read_number, written_rows
from beliefnet.formats.properties import read_point, written_point
from beliefnet.formats.row_blocks import FAMILY, read_family
from beliefnet.formats.scanner import (
    NAME,
    WORD_END,
    Scanner,
    phrase,
    quoted,
    quoted_all,
    run_before,
    split_names,
    unquoted,
)
from beliefnet.formats.spelling import Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.table import ROUNDING, Table
from beliefnet.models.network import Network

Point = tuple[float, float]

_KEYWORDS = "net|node|potential|class|instance|discrete|continuous|decision|utility|function|normal"
_UNMODELLED = {
    "decision": "a decision node",
    "utility": "a utility node",
    "function": "a function node",
    "instance": "an instance of another class",
    "temporal": "a temporal clone",
}
_NODE = phrase(rf"(?:(?:discrete|(continuous))\s++)?node{WORD_END}({NAME})\s*+\{{")
_POTENTIAL = phrase("potential" + FAMILY)
# Data hold no strings, so their end is found fast. aGrUM writes states such as [0;1[ unquoted.
_ATTRIBUTE = phrase(
    rf"((?>(data)(?=[\s=])|(states)(?=[\s=])|{NAME}))\s*+=\s*+"
    rf"((?(2)[^;]*+|(?(3){run_before(')')}\)){run_before(';')}));\s*+(\}})?"
)


def _plain_text(text: str) -> str:
    """aGrUM ends a string at an escaped quote, and pgmpy takes any "node " for a declaration."""
    spaced = re.sub(r"[\\\x00-\x09\x0b-\x1f]", " ", text.replace('"', "'"))
    return re.sub(r"(?<=node) ", "\N{NO-BREAK SPACE}", spaced)


_RULES = Rules(
    re.compile(rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*"),
    re.compile(r'[^"\\(),\x00-\x1f]+'),  # bnlearn and pgmpy end a label at a bracket or comma
    _plain_text,
)


class _Reader:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text, "%")
        self._rescaled: list[str] = []
        self._builder = NetworkBuilder(_RULES, "(),", partial(_rescale, self._rescaled))
        self._attributes: dict[str, dict[str, str]] = {}  # by node; the network's under ""
        self._uniform: list[str] = []

    def network(self) -> Network:
        scanner = self._scanner
        with scanner.placing_errors():
            if scanner.accept("class"):
                scanner.until("{")
                self._read_class()
            while self._read_element():
                pass
            if scanner.next:
                raise self._malformed()
        self._annotate()
        for name in self._builder.undefined():
            self._builder.define(name, (), partial(_content, self._uniform, None), scanner.line)
        network = self._builder.build()
        if self._uniform:
            warn(f"As in Hugin, a table that is not given is uniform: {listing(self._uniform)}.")
        if self._rescaled:
            warn(f"As in Hugin, rows were rescaled to sum to 1 for {listing(self._rescaled)}.")
        return network

    def _read_class(self) -> None:
        scanner, attributes = self._scanner, self._attributes.setdefault("", {})
        while not scanner.accept("}"):
            if self._read_element():
                continue
            if re.fullmatch(_KEYWORDS, scanner.next) or scanner.next in _UNMODELLED:
                raise self._malformed()
            if self._read_attribute(attributes):
                break

    def _read_element(self) -> bool:
        """Whether a well-formed one began here."""
        scanner = self._scanner
        line = scanner.line
        if match := scanner.match(_POTENTIAL):
            self._read_potential(read_family(scanner, match), line)
        elif match := scanner.match(_NODE):
            self._read_node(unquoted(match[2]), bool(match[1]), line)
        elif scanner.accept("net"):
            scanner.expect("{")
            self._attributes[""] = self._read_attributes()
        else:
            return False
        return True

    def _malformed(self) -> LineError:
        scanner = self._scanner
        line = scanner.line
        if not scanner.accept("discrete"):
            scanner.accept("continuous")
        if construct := _UNMODELLED.get(scanner.next):
            scanner.take()
            scanner.accept("node")
            return not_modelled(line, f"{scanner.name()!r} is {construct}")
        if not scanner.accept("node"):
            return scanner.unexpected("'net', 'node' or 'potential'")
        scanner.name()
        return scanner.unexpected("'{'")

    def _read_node(self, name: str, is_continuous: bool, line: int) -> None:
        attributes = self._attributes[name] = self._read_attributes()
        try:
            self._builder.declare(name, None if is_continuous else _states(attributes), line)
        except BeliefnetError as error:
            raise LineError(line, error) from None

    def _read_potential(self, names: list[str], line: int) -> None:
        attributes = self._read_attributes()
        if "data" not in attributes and split_names(attributes.get("model_data", "").strip("()")):
            raise not_modelled(line, f"{names[0]!r} has an expression (model_data) and no table")
        source = partial(_content, self._uniform, attributes.get("data"))
        self._builder.define(names[0], names[1:], source, line)

    def _read_attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        while not self._read_attribute(attributes):
            pass
        return attributes

    def _read_attribute(self, attributes: dict[str, str]) -> bool:
        """Whether the block has ended."""
        scanner = self._scanner
        if match := scanner.match(_ATTRIBUTE):
            key, _, _, value, closer = match.groups()
            attributes[unquoted(key)] = unquoted(value.rstrip())
            return closer is not None
        if scanner.accept("}"):
            return True
        is_states = scanner.name() == "states"
        scanner.expect("=")
        if is_states:
            scanner.until(")")
        raise scanner.unclosed(";")

    def _annotate(self) -> None:
        found = {name: one for name, one in self._attributes.items() if one.keys() != {"states"}}
        points = _flipped(
            {name: read_point(one["position"]) for name, one in found.items() if "position" in one}
        )
        for name, one in found.items():
            title = one.get("label") or ("" if name else one.get("name", ""))
            self._builder.annotate(name, title, one.get("HR_Desc", ""), points.get(name))
            self._builder.keep_properties(name, one)


def read(text: str) -> Network:
    return _Reader(text).network()


def _content(uniform: list[str], data: str | None, family: Family) -> Content:
    if not family.child.states:
        return read_normals(data, family)
    if data is None:
        uniform.append(family.child.name)
        return family.uniform()
    return Written((data,))


def _rescale(rescaled: list[str], name: str, table: Floats) -> Floats:
    with np.errstate(all="ignore"):  # a row that is not positive and finite is named later
        sums = table.sum(axis=-1, keepdims=True)
        if not (is_off := (np.abs(sums - 1) > ROUNDING) & (sums > 0)).any():
            return table
        rescaled.append(name)
        return table / np.where(is_off, sums, 1)


def _states(attributes: dict[str, str]) -> tuple[str, ...]:
    """Numbered, interval and Boolean nodes may leave their labels empty."""
    states = split_names(attributes.get("states", "")[1:-1])
    if states and all(states):
        return tuple(states)
    subtype = attributes.get("subtype")
    values = split_names(attributes.get("state_values", "")[1:-1])
    if subtype == "boolean":
        return ("false", "true")
    if subtype == "interval" and values:
        return tuple(f"{low} - {high}" for low, high in pairwise(values))
    if subtype == "number" and values:
        return tuple(label(read_number(value)) for value in values)
    return tuple(state or str(code) for code, state in enumerate(states))


def _flipped(points: dict[str, Point | None]) -> dict[str, Point | None]:
    """Hugin's y grows upward. Mirroring within the drawing's own bounds undoes itself."""
    heights = [round(point[1]) for point in points.values() if point]
    mirror = min(heights, default=0) + max(heights, default=0)
    return {name: point and (point[0], mirror - point[1]) for name, point in points.items()}


def write(model: object) -> Iterator[str]:
    spelled = spell(
        plain_network(model, "Hugin NET", lambda node: isinstance(node, Table | Gaussian)), _RULES
    )
    network = spelled.network
    points = _flipped(
        {name: spelled.annotation(name).position for name in spelled.properties if name}
    )
    yield from ["net", "{", "  node_size = (80 40);", *_attribute_lines(spelled, ""), "}"]
    for variable in network.schema:
        name = variable.name
        if variable.states:
            yield f"node {name}\n{{\n  states = ( {quoted_all(variable.states, ' ')} );"
        else:
            yield f"continuous node {name}\n{{"
        if name in points:
            if point := points[name]:
                yield f"  position = {written_point(point, ' ')};"
            yield from _attribute_lines(spelled, name)
        yield "}"
    for node in network.nodes:
        if isinstance(node, Table):
            rows, shape = written_rows(node.table(), b" ", b"(", b")"), node.table().shape[:-1]
        else:
            assert isinstance(node, Gaussian)
            rows, shape = written_normals(node), node.parent_sizes
        data = nested(rows, shape, "\n    ")
        given = f" | {' '.join(parents)}" if (parents := node.all_parents) else ""
        yield f"potential ( {node.name}{given} )\n{{\n  data = {data};\n}}"


def _attribute_lines(spelled: Spelled, name: str) -> Iterator[str]:
    annotation = spelled.annotation(name)
    attributes = {
        "label": annotation.title,
        "HR_Desc": annotation.notes,
        **spelled.properties[name],
    }
    return (f"  {key} = {quoted(text)};" for key, text in attributes.items() if text)
