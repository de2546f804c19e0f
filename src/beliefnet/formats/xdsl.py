"""GeNIe's XDSL, with tables, deterministic nodes and noisy-MAX nodes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import Family, NetworkBuilder, warn
from beliefnet.formats.lines import at_line, not_modelled
from beliefnet.formats.numbers import from_agrum_order, read_numbers, written_rows
from beliefnet.formats.properties import read_point
from beliefnet.formats.spelling import IDENTIFIER, Rules, Spelled, identifier, spell
from beliefnet.formats.writable import plain_network
from beliefnet.formats.xml_tree import DECLARATION, Element, escaped, parse, plain_text, tagged
from beliefnet.local.node import Node
from beliefnet.models.network import Network

# GeNIe writes a line break in a comment as a backslash and an n.
_RULES = Rules(IDENTIFIER, IDENTIFIER, lambda text: plain_text(text.replace("\\n", " n")), True)
_Reader = Callable[[Element, Family], Node]
_UNMODELLED = {"mau": "multi-attribute utility", "noisyadder": "noisy-adder"}
_HALF_WIDTH, _HALF_HEIGHT = 48, 20
_GRID_COLUMNS = 8


def read(data: bytes) -> Network:
    root = parse(data, "smile")
    builder = NetworkBuilder(_RULES)
    for dynamic in root.all("dynamic"):
        raise not_modelled(dynamic.line, "The file has a <dynamic> section of temporal arcs")
    drawings = [genie for extensions in root.all("extensions") for genie in extensions.all("genie")]
    elements, readers = root.only("nodes").children, _READERS
    if any(genie.attributes.get("app", "").startswith("aGrUM") for genie in drawings):
        readers = _READERS | {"cpt": _agrum_table}
        if any(" " in element.text_of("parents") for element in elements):
            warn("aGrUM wrote this file, so the first parent changes fastest, unlike in GeNIe.")
    for element in elements:
        _add_node(builder, element, readers.get(element.tag))
    for properties in root.all("properties"):
        _keep_properties(builder, "", properties)
    for genie in drawings:
        title = genie.attributes.get("name", "")
        builder.annotate("", "" if title == "Network" else title, _comment(genie))
        _annotate(builder, genie)
    return builder.build()


def _add_node(builder: NetworkBuilder, element: Element, reader: _Reader | None) -> None:
    name = element.attribute("id")
    if reader is None:
        kind = _UNMODELLED.get(element.tag, element.tag)
        raise not_modelled(element.line, f"{name!r} is a node of the kind {kind!r}")
    with at_line(element.line):
        variable = Variable(name, tuple([state.attribute("id") for state in element.all("state")]))
    builder.declare(variable, element.line)
    make, parents = partial(reader, element), element.text_of("parents").split()
    builder.define(name, parents, make, element.line, is_table=element.tag != "noisymax")
    _keep_properties(builder, name, element)


def _table(element: Element, family: Family) -> Node:
    return family.table(family.read_numbers(element.only("probabilities").text))


def _agrum_table(element: Element, family: Family) -> Node:
    rows = family.read_numbers(element.only("probabilities").text)
    return family.table(from_agrum_order(rows.reshape(*family.parent_sizes, -1)))


def _deterministic(element: Element, family: Family) -> Node:
    return family.function(element.only("resultingstates").text, family.child.code)


def _noisy_max(element: Element, family: Family) -> Node:
    """<strengths> lists each parent's states in the order of their rows; the leak's row is last."""
    from beliefnet.local.noisy import NoisyMax

    child, count = family.child, sum(family.parent_sizes)
    strengths = read_numbers(element.text_of("strengths"), count, f"<strengths> of {child.name!r}")
    what = f"<parameters> of {child.name!r}"
    numbers = read_numbers(element.only("parameters").text, (count + 1) * child.size, what)
    rows, causes, start = numbers.reshape(-1, child.size), {}, 0
    for parent in family.parents:
        states = strengths[start : start + parent.size]
        if sorted(states) != list(range(parent.size)):
            raise InputError(
                f"<strengths> of {child.name!r} must list each state of {parent.name!r}."
            )
        causes[parent.name] = rows[start + np.argsort(states)]
        start += parent.size
    if len(causes) < len(family.parents):
        raise InputError(f"{child.name!r} lists a parent twice.")
    return NoisyMax(child.name, child.labels, causes, rows[-1], descending=True)


_READERS: dict[str, _Reader] = {
    "cpt": _table,
    "deterministic": _deterministic,
    "noisymax": _noisy_max,
}


def _keep_properties(builder: NetworkBuilder, name: str, element: Element) -> None:
    if found := element.all("property"):
        builder.keep_properties(name, {one.attribute("id"): one.text for one in found})


def _annotate(builder: NetworkBuilder, group: Element) -> None:
    for node in group.all("node"):
        corners = node.text_of("position").split(maxsplit=4)
        first, second = (read_point(f"({' '.join(pair)})") for pair in (corners[:2], corners[2:]))
        centre = first and second and ((first[0] + second[0]) // 2, (first[1] + second[1]) // 2)
        if name := node.attribute("id"):
            builder.annotate(name, node.text_of("name"), _comment(node), centre)
    for submodel in group.all("submodel"):
        _annotate(builder, submodel)


def _comment(element: Element) -> str:
    return element.text_of("comment").replace("\\n", "\n")


def write(model: object) -> str:
    spelled = spell(plain_network(model, "XDSL"), _RULES)
    own = spelled.annotation("")
    title = own.title or "Network"
    lines = [DECLARATION, f'<smile version="1.0" id="{identifier(title, "N")}" numsamples="10000">']
    if spelled.properties[""]:
        lines += ["  <properties>", *_property_lines(spelled, "", 4), "  </properties>"]
    lines.append("  <nodes>")
    for node in spelled.network.nodes:
        lines += _node_lines(spelled, node)
    lines += ["  </nodes>", "  <extensions>"]
    lines += [f'    <genie version="1.0" app="beliefnet" name="{escaped(title)}">']
    lines += _comment_lines(own.notes, 6)
    for index, name in enumerate(spelled.network.variables):
        lines += _drawing_lines(spelled, name, index)
    return "\n".join([*lines, "    </genie>", "  </extensions>", "</smile>", ""])


def _node_lines(spelled: Spelled, node: Node) -> Iterator[str]:
    yield f'    <cpt id="{node.name}">'
    yield from (f'      <state id="{state}" />' for state in node.variable.labels)
    if node.parents:
        yield f"      <parents>{' '.join(node.parents)}</parents>"
    yield f"      <probabilities>{' '.join(written_rows(node.table()))}</probabilities>"
    yield from _property_lines(spelled, node.name, 6)
    yield "    </cpt>"


def _property_lines(spelled: Spelled, name: str, indent: int) -> Iterator[str]:
    for key, text in spelled.properties[name].items():
        yield f'{" " * indent}<property id="{key}">{text}</property>'


def _comment_lines(notes: str, indent: int) -> list[str]:
    return [" " * indent + tagged("comment", notes.replace("\n", "\\n"))] if notes else []


def _drawing_lines(spelled: Spelled, name: str, index: int) -> Iterator[str]:
    """GeNIe needs a place for every node, so those without one go on a grid."""
    annotation = spelled.annotation(name)
    row, column = divmod(index, _GRID_COLUMNS)
    x, y = map(round, annotation.position or (80 + 140 * column, 50 + 90 * row))
    title = annotation.title or _RULES.text(spelled.originals[index].name)
    yield f'      <node id="{name}">'
    yield f"        {tagged('name', title or name)}"
    yield '        <interior color="e5f6f7" /><outline color="000080" />'
    yield '        <font color="000000" name="Arial" size="8" />'
    corners = (x - _HALF_WIDTH, y - _HALF_HEIGHT, x + _HALF_WIDTH, y + _HALF_HEIGHT)
    yield f"        <position>{' '.join(map(str, corners))}</position>"
    yield from _comment_lines(annotation.notes, 8)
    yield "      </node>"
