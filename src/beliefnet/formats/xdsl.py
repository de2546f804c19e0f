"""GeNIe's XDSL, with tables, deterministic nodes and noisy-MAX nodes."""

from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.formats.builder import NetworkBuilder, Source
from beliefnet.formats.family import Family, Written
from beliefnet.formats.lines import not_modelled
from beliefnet.formats.numbers import from_agrum_order, written_rows
from beliefnet.formats.spelling import IDENTIFIER, PREFIX, Rules, Spelled, identifier, spell
from beliefnet.formats.writable import plain_network
from beliefnet.formats.xdsl_noisy import (
    fits_genie,
    noisy_max_lines,
    read_noisy_max,
    with_states_reversed,
)
from beliefnet.formats.xml_tree import (
    DECLARATION,
    attribute,
    escaped,
    only,
    only_text,
    parsed,
    plain_text,
    tagged,
    text_of,
)
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.table import Table
from beliefnet.models.network import Network

# GeNIe writes a line break in a comment as a backslash and an n.
_RULES = Rules(IDENTIFIER, IDENTIFIER, lambda text: plain_text(text.replace("\\n", " n")), True)
_UNMODELLED = {"mau": "multi-attribute utility", "noisyadder": "noisy-adder"}
_HALF_WIDTH, _HALF_HEIGHT = 48, 20
_GRID_COLUMNS = 8
_REVERSED = PREFIX + "reversed"  # marks a noisy node whose states ran from the lowest up


def read(data: bytes) -> Network:
    with parsed(data, "smile", str.lower) as root:
        builder = NetworkBuilder(_RULES)
        for dynamic in root.findall("dynamic"):
            raise not_modelled(dynamic, "The file has a <dynamic> section of temporal arcs")
        drawings = [genie for one in root.findall("extensions") for genie in one.findall("genie")]
        elements = only(root, "nodes")
        is_agrum = any(genie.get("app", "").startswith("aGrUM") for genie in drawings)
        if is_agrum and any(" " in text_of(element, "parents") for element in elements):
            warn("aGrUM wrote this file, so the first parent changes fastest, unlike in GeNIe.")
        for element in elements:
            _add_node(builder, element, is_agrum)
        for properties in root.findall("properties"):
            builder.keep_properties("", _properties(properties))
        for genie in drawings:
            title = genie.get("name", "")
            builder.annotate("", "" if title == "Network" else title, _comment(genie))
            _annotate(builder, genie)
        marked = [one for one in elements.findall("noisymax") if _REVERSED in _properties(one)]
        names = {builder.exact_name(attribute(one, "id")) for one in marked}
        return with_states_reversed(builder.build(), names)


def _add_node(builder: NetworkBuilder, element: Element, is_agrum: bool) -> None:
    name, tag = attribute(element, "id"), element.tag
    parents = element.findtext("parents", "").split()
    source: Source
    if tag == "cpt":
        arrange = from_agrum_order if is_agrum and len(parents) > 1 else None
        source = Written((only(element, "probabilities").text or "",), arrange)
    elif tag == "deterministic":
        source = partial(_deterministic, only_text(element, "resultingstates"))
    elif tag == "noisymax":
        source = partial(read_noisy_max, element)
    else:
        raise not_modelled(element, f"{name!r} is a node of the kind {_UNMODELLED.get(tag, tag)!r}")
    states = [state.get("id") or attribute(state, "id") for state in element.findall("state")]
    builder.declare(name, tuple(states), element)
    builder.define(name, parents, source, element, tag != "noisymax")
    if element.find("property") is not None:
        builder.keep_properties(name, _properties(element))


def _deterministic(outcomes: str, family: Family) -> Floats:
    return family.function(outcomes, family.child.code)


def _properties(element: Element) -> dict[str, str]:
    return {attribute(one, "id"): (one.text or "").strip() for one in element.findall("property")}


def _annotate(builder: NetworkBuilder, group: Element) -> None:
    for node in group.findall("node"):
        if name := attribute(node, "id"):
            corners = node.findtext("position")
            centre = _centre(corners) if corners else None
            builder.annotate(name, text_of(node, "name"), _comment(node), centre)
    for submodel in group.findall("submodel"):
        _annotate(builder, submodel)


def _centre(corners: str) -> tuple[float, float] | None:
    """A position that cannot be read only costs the layout."""
    try:
        left, top, right, bottom = map(float, corners.split(None, 4))
    except ValueError:
        return None
    x, y = (left + right) // 2, (top + bottom) // 2
    return (x, y) if abs(x) < 1e9 and abs(y) < 1e9 else None


def _comment(element: Element) -> str:
    return text_of(element, "comment").replace("\\n", "\n")


def write(model: object) -> Iterator[str]:
    network = plain_network(model, "XDSL", lambda node: isinstance(node, Table) or fits_genie(node))
    rising = {n.name for n in network.nodes if isinstance(n, NoisyMax) and not n.descending}
    spelled = spell(with_states_reversed(network, rising), _RULES)
    for name, original in zip(spelled.network.variables, spelled.originals, strict=True):
        if original.name in rising:
            spelled.properties.setdefault(name, {})[_REVERSED] = "true"
    own = spelled.annotation("")
    title = own.title or "Network"
    yield DECLARATION
    yield f'<smile version="1.0" id="{identifier(title, "N")}" numsamples="10000">'
    if spelled.properties[""]:
        yield from ["  <properties>", *_property_lines(spelled, "", 4), "  </properties>"]
    yield "  <nodes>"
    yield from (_written_node(spelled, node) for node in spelled.network.nodes)
    yield from ["  </nodes>", "  <extensions>"]
    yield f'    <genie version="1.0" app="beliefnet" name="{escaped(title)}">'
    yield from _comment_lines(own.notes, 6)
    for index, name in enumerate(spelled.network.variables):
        yield _drawing(spelled, name, index)
    yield from ["    </genie>", "  </extensions>", "</smile>"]


def _written_node(spelled: Spelled, node: Node) -> str:
    states = '" />\n      <state id="'.join(node.variable.labels)
    lines = [f'<state id="{states}" />']
    if node.parents:
        lines.append(f"<parents>{' '.join(node.parents)}</parents>")
    if isinstance(node, Table):
        tag = "cpt"
        lines.append(f"<probabilities>{written_rows(node.table().ravel())}</probabilities>")
    else:
        assert isinstance(node, NoisyMax)
        tag = "noisymax"
        lines += noisy_max_lines(node)
    if node.name in spelled.properties:
        lines += _property_lines(spelled, node.name, 0)
    inside = "\n      ".join(lines)
    return f'    <{tag} id="{node.name}">\n      {inside}\n    </{tag}>'


def _property_lines(spelled: Spelled, name: str, indent: int) -> Iterator[str]:
    for key, text in spelled.properties[name].items():
        yield f'{" " * indent}<property id="{key}">{text}</property>'


def _comment_lines(notes: str, indent: int) -> list[str]:
    return [" " * indent + tagged("comment", notes.replace("\n", "\\n"))] if notes else []


def _drawing(spelled: Spelled, name: str, index: int) -> str:
    """GeNIe needs a place for every node, so those without one go on a grid."""
    annotation = spelled.annotation(name)
    row, column = divmod(index, _GRID_COLUMNS)
    x, y = map(round, annotation.position or (80 + 140 * column, 50 + 90 * row))
    original = spelled.originals[index].name
    title = annotation.title or (original != name and _RULES.text(original)) or name
    corners = f"{x - _HALF_WIDTH} {y - _HALF_HEIGHT} {x + _HALF_WIDTH} {y + _HALF_HEIGHT}"
    return (
        f'      <node id="{name}">\n        <name>{escaped(title)}</name>\n'
        '        <interior color="e5f6f7" /><outline color="000080" />\n'
        '        <font color="000000" name="Arial" size="8" />\n'
        f"        <position>{corners}</position>\n"
    ) + "\n".join([*_comment_lines(annotation.notes, 8), "      </node>"])
