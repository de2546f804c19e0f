"""Hugin's NET language, with continuous nodes. SamIam, bnlearn, aGrUM and pgmpy write it too."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from beliefnet.core.errors import listing
from beliefnet.core.progress import warn
from beliefnet.core.variable import Variable, label
from beliefnet.formats.builder import Family, NetworkBuilder
from beliefnet.formats.hugin_normals import read_normals, written_normals
from beliefnet.formats.lines import at_line, not_modelled
from beliefnet.formats.numbers import nested, read_number, written_rows
from beliefnet.formats.properties import read_point, written_point
from beliefnet.formats.row_blocks import read_heading
from beliefnet.formats.scanner import Scanner, quoted, split_names, unquoted
from beliefnet.formats.spelling import Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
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
        self._scanner = Scanner(text, comments=r"%[^\n]*+")
        self._builder = NetworkBuilder(_RULES)
        self._attributes: dict[str, dict[str, str]] = {}  # by node; the network's under ""
        self._rescaled: list[str] = []
        self._uniform: list[str] = []

    def network(self) -> Network:
        scanner = self._scanner
        with scanner.placing_errors():
            if scanner.accept("class"):
                scanner.until("{")
                self._read_class()
            while scanner.next:
                self._read_element()
        self._annotate()
        for name in self._builder.undefined():
            self._builder.define(name, (), partial(self._node, None), scanner.line)
        network = self._builder.build()
        if self._uniform:
            warn(f"As in Hugin, a table that is not given is uniform: {listing(self._uniform)}.")
        if self._rescaled:
            warn(f"As in Hugin, rows were rescaled to sum to 1 for {listing(self._rescaled)}.")
        return network

    def _read_class(self) -> None:
        scanner, attributes = self._scanner, self._attributes.setdefault("", {})
        while not scanner.accept("}"):
            if re.fullmatch(_KEYWORDS, scanner.next) or scanner.next in _UNMODELLED:
                self._read_element()
            else:
                self._read_attribute(attributes)

    def _read_element(self) -> None:
        scanner = self._scanner
        line = scanner.line
        if scanner.accept("net"):
            self._attributes[""] = self._read_attributes()
            return
        if scanner.next == "potential":
            self._read_potential(line)
            return
        is_continuous = not scanner.accept("discrete") and scanner.accept("continuous")
        if construct := _UNMODELLED.get(scanner.next):
            scanner.take()
            scanner.accept("node")
            raise not_modelled(line, f"{scanner.name()!r} is {construct}")
        if not scanner.accept("node"):
            raise scanner.unexpected("'net', 'node' or 'potential'")
        name = scanner.name()
        attributes = self._attributes[name] = self._read_attributes()
        with at_line(line):
            variable = Variable(name, None if is_continuous else _states(attributes))
        self._builder.declare(variable, line)

    def _read_potential(self, line: int) -> None:
        name, *parents = read_heading(self._scanner)
        attributes = self._read_attributes()
        if "data" not in attributes and split_names(attributes.get("model_data", "").strip("()")):
            raise not_modelled(line, f"{name!r} has an expression (model_data) and no table")
        self._builder.define(name, parents, partial(self._node, attributes.get("data")), line)

    def _read_attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        self._scanner.expect("{")
        while not self._scanner.accept("}"):
            self._read_attribute(attributes)
        return attributes

    def _read_attribute(self, attributes: dict[str, str]) -> None:
        scanner = self._scanner
        key = scanner.name()
        scanner.expect("=")
        # aGrUM writes intervals such as [0;1[ without quotation marks.
        start = scanner.until(")") + ")" if key == "states" else ""
        attributes[key] = unquoted((start + scanner.until(";")).strip())

    def _node(self, data: str | None, family: Family) -> Node:
        name = family.child.name
        if family.child.is_continuous:
            return read_normals(data, family)
        if data is None:
            self._uniform.append(name)
            return family.uniform()
        rows = family.read_numbers(data, "(),")
        with np.errstate(all="ignore"):  # a row that is not positive and finite is named later
            sums = rows.sum(axis=1, keepdims=True)
            if (is_off := (np.abs(sums - 1) > ROUNDING) & (sums > 0)).any():
                self._rescaled.append(name)
                rows = rows / np.where(is_off, sums, 1)
        return family.table(rows)

    def _annotate(self) -> None:
        points = {
            name: read_point(one.get("position", "")) for name, one in self._attributes.items()
        }
        points = _flipped(points)
        for name, one in self._attributes.items():
            title = one.get("label") or ("" if name else one.get("name", ""))
            self._builder.annotate(name, title, one.get("HR_Desc", ""), points[name])
            self._builder.keep_properties(name, one)


def read(text: str) -> Network:
    return _Reader(text).network()


def _states(attributes: dict[str, str]) -> tuple[str, ...]:
    """Numbered, interval and Boolean nodes may leave their labels empty."""
    states, values = (
        split_names(attributes.get(key, "")[1:-1]) for key in ("states", "state_values")
    )
    if states and all(states):
        return tuple(states)
    subtype = attributes.get("subtype")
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


def write(model: object) -> str:
    spelled = spell(
        plain_network(model, "Hugin NET", lambda node: isinstance(node, Table | Gaussian)), _RULES
    )
    network = spelled.network
    points = _flipped({name: spelled.annotation(name).position for name in network.variables})
    lines = ["net", "{", "  node_size = (80 40);", *_attribute_lines(spelled, ""), "}"]
    for variable in network.schema:
        kind = "continuous node" if variable.is_continuous else "node"
        lines += [f"{kind} {variable.name}", "{"]
        if variable.states:
            lines.append(f"  states = ( {' '.join(map(quoted, variable.states))} );")
        if point := points[variable.name]:
            lines.append(f"  position = {written_point(point, ' ')};")
        lines += [*_attribute_lines(spelled, variable.name), "}"]
    for node in network.nodes:
        if isinstance(node, Gaussian):
            cells = written_normals(node)
        else:
            cells = [f"({row})" for row in written_rows(node.table())]
        data = nested(cells, [len(network.states(name)) for name in node.parents], "\n    ")
        given = f" | {' '.join(node.all_parents)}" if node.all_parents else ""
        lines += [f"potential ( {node.name}{given} )", "{", f"  data = {data};", "}"]
    return "\n".join(lines) + "\n"


def _attribute_lines(spelled: Spelled, name: str) -> Iterator[str]:
    annotation = spelled.annotation(name)
    attributes = {
        "label": annotation.title,
        "HR_Desc": annotation.notes,
        **spelled.properties[name],
    }
    return (f"  {key} = {quoted(text)};" for key, text in attributes.items() if text)
