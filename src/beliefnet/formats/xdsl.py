"""GeNIe's XDSL, with tables, deterministic nodes and noisy-MAX nodes."""

from collections.abc import Callable, Iterator
from functools import partial

from beliefnet.core.progress import warn
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import Family, NetworkBuilder
from beliefnet.formats.lines import at_line, not_modelled
from beliefnet.formats.numbers import from_agrum_order, written_rows
from beliefnet.formats.properties import read_point
from beliefnet.formats.spelling import IDENTIFIER, PREFIX, Rules, Spelled, identifier, spell
from beliefnet.formats.writable import plain_network
from beliefnet.formats.xdsl_noisy import (
    fits_genie,
    noisy_max_lines,
    read_noisy_max,
    with_states_reversed,
)
from beliefnet.formats.xml_tree import DECLARATION, Element, escaped, parse, plain_text, tagged
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.table import Table
from beliefnet.models.network import Network

# GeNIe writes a line break in a comment as a backslash and an n.
_RULES = Rules(IDENTIFIER, IDENTIFIER, lambda text: plain_text(text.replace("\\n", " n")), True)
_Reader = Callable[[Element, Family], Node]
_UNMODELLED = {"mau": "multi-attribute utility", "noisyadder": "noisy-adder"}
_HALF_WIDTH, _HALF_HEIGHT = 48, 20
_GRID_COLUMNS = 8
_REVERSED = PREFIX + "reversed"  # marks a noisy node whose states ran from the lowest up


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
        builder.keep_properties("", _properties(properties))
    for genie in drawings:
        title = genie.attributes.get("name", "")
        builder.annotate("", "" if title == "Network" else title, _comment(genie))
        _annotate(builder, genie)
    marked = (one for one in elements if one.tag == "noisymax" and _REVERSED in _properties(one))
    return with_states_reversed(
        builder.build(), {builder.exact_name(one.attribute("id")) for one in marked}
    )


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
    builder.keep_properties(name, _properties(element))


def _table(element: Element, family: Family) -> Node:
    return family.table(family.read_numbers(element.only("probabilities").text))


def _agrum_table(element: Element, family: Family) -> Node:
    rows = family.read_numbers(element.only("probabilities").text)
    return family.table(from_agrum_order(rows.reshape(*family.parent_sizes, -1)))


def _deterministic(element: Element, family: Family) -> Node:
    return family.function(element.only("resultingstates").text, family.child.code)


_READERS: dict[str, _Reader] = {
    "cpt": _table,
    "deterministic": _deterministic,
    "noisymax": read_noisy_max,
}


def _properties(element: Element) -> dict[str, str]:
    return {one.attribute("id"): one.text for one in element.all("property")}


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
    network = plain_network(model, "XDSL", lambda node: isinstance(node, Table) or fits_genie(node))
    rising = {n.name for n in network.nodes if isinstance(n, NoisyMax) and not n.descending}
    spelled = spell(with_states_reversed(network, rising), _RULES)
    for name, original in zip(spelled.network.variables, spelled.originals, strict=True):
        if original.name in rising:
            spelled.properties[name][_REVERSED] = "true"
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
    tag = "noisymax" if isinstance(node, NoisyMax) else "cpt"
    yield f'    <{tag} id="{node.name}">'
    yield from (f'      <state id="{state}" />' for state in node.variable.labels)
    if node.parents:
        yield f"      <parents>{' '.join(node.parents)}</parents>"
    if isinstance(node, NoisyMax):
        yield from (f"      {line}" for line in noisy_max_lines(node))
    else:
        yield f"      <probabilities>{' '.join(written_rows(node.table()))}</probabilities>"
    yield from _property_lines(spelled, node.name, 6)
    yield f"    </{tag}>"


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
