"""XMLBIF 0.3, as Weka, JavaBayes, aGrUM and pgmpy write it, and the older 0.2."""

import re
from collections.abc import Iterator
from functools import partial

from beliefnet.core.variable import Variable
from beliefnet.formats.builder import Family, NetworkBuilder
from beliefnet.formats.lines import at_line, not_modelled
from beliefnet.formats.numbers import written_rows
from beliefnet.formats.properties import annotate, read_properties, written_properties
from beliefnet.formats.spelling import Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.formats.xml_tree import DECLARATION, FORBIDDEN, Element, parse, plain_text, tagged
from beliefnet.local.node import Node
from beliefnet.models.network import Network

_NAME = re.compile(rf"(?!\s)[^{FORBIDDEN}]+(?<!\s)")
# pgmpy wants one "=" in a property, and a reader may strip quotation marks.
_RULES = Rules(_NAME, _NAME, lambda text: plain_text(re.sub('[="]', " ", text)))


def read(data: bytes) -> Network:
    network = parse(data, "bif").only("network")
    builder = NetworkBuilder(_RULES)
    title = network.text_of("name")
    found = read_properties(network.texts("property"))
    annotate(builder, "", found | {"title": "" if title == "unknown" else title})
    for element in network.children:
        if element.tag == "variable":
            _declare(builder, element)
        elif element.tag in ("definition", "probability"):
            name = element.only("for").text
            for tag in ("entry", "default"):
                if element.all(tag):
                    raise not_modelled(element.line, f"The table of {name!r} has an <{tag}>")
            builder.define(name, element.texts("given"), partial(_node, element), element.line)
        elif element.tag not in ("name", "property"):
            raise not_modelled(element.line, f"The network has a <{element.tag}>")
    return builder.build()


def _declare(builder: NetworkBuilder, element: Element) -> None:
    name = element.only("name").text
    kind = (
        element.attributes.get("TYPE") or element.attributes.get("type") or element.text_of("type")
    )
    if kind.lower() not in ("", "nature", "chance", "discrete"):
        raise not_modelled(element.line, f"{name!r} is a {kind} node")
    with at_line(element.line):
        variable = Variable(name, tuple(element.texts("outcome") or element.texts("value")))
    builder.declare(variable, element.line)
    annotate(builder, name, read_properties(element.texts("property")))


def _node(element: Element, family: Family) -> Node:
    if not element.all("table"):
        return family.table(None)
    rows = family.read_numbers(element.only("table").text)
    is_old = element.tag == "probability"  # in 0.2, as in BIF, the child changes slowest
    return family.table(rows.reshape(family.child.size, -1).T if is_old else rows)


def write(model: object) -> str:
    spelled = spell(plain_network(model, "XMLBIF"), _RULES)
    lines = [DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>"]
    lines += [tagged("NAME", spelled.annotation("").title or "unknown"), *_properties(spelled, "")]
    for variable in spelled.network.schema:
        parts = [tagged("NAME", variable.name), *(tagged("OUTCOME", s) for s in variable.labels)]
        parts += _properties(spelled, variable.name)
        lines += ['<VARIABLE TYPE="nature">', *(f"  {part}" for part in parts), "</VARIABLE>"]
    for node in spelled.network.nodes:
        parts = [tagged("FOR", node.name), *(tagged("GIVEN", name) for name in node.parents)]
        parts += ["<TABLE>", *(f"  {row}" for row in written_rows(node.table())), "</TABLE>"]
        lines += ["<DEFINITION>", *(f"  {part}" for part in parts), "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _properties(spelled: Spelled, name: str) -> Iterator[str]:
    for key, text in written_properties(spelled, name).items():
        if name or key != "title":
            yield tagged("PROPERTY", f"{key} = {text}")
