"""XMLBIF 0.3, as Weka, JavaBayes, aGrUM and pgmpy write it, and the older 0.2."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.family import Family, Written
from beliefnet.formats.lines import not_modelled
from beliefnet.formats.numbers import from_child_slowest, written_rows
from beliefnet.formats.properties import annotate, read_properties, written_properties
from beliefnet.formats.spelling import Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.formats.xml_tree import (
    DECLARATION,
    FORBIDDEN,
    all_tagged,
    escaped,
    only,
    only_text,
    parsed,
    plain_text,
    tagged,
    text_of,
    texts,
)
from beliefnet.models.network import Network

_NAME = re.compile(rf"(?!\s)[^{FORBIDDEN}]+(?<!\s)")
# pgmpy wants one "=" in a property, and a reader may strip quotation marks.
_RULES = Rules(_NAME, _NAME, lambda text: plain_text(re.sub('[="]', " ", text)))


def read(data: bytes) -> Network:
    with parsed(data, "BIF", str.upper) as root:
        network = only(root, "NETWORK")
        builder = NetworkBuilder(_RULES)
        title = text_of(network, "NAME")
        found = read_properties(texts(network, "PROPERTY"))
        annotate(builder, "", found | {"title": "" if title == "unknown" else title})
        for element in network:
            if element.tag == "VARIABLE":
                _declare(builder, element)
            elif element.tag in ("DEFINITION", "PROBABILITY"):
                _define(builder, element)
            elif element.tag not in ("NAME", "PROPERTY"):
                raise not_modelled(element, f"The network has a <{element.tag.lower()}>")
        return builder.build()


def _declare(builder: NetworkBuilder, element: Element) -> None:
    name = only_text(element, "NAME")
    kind = element.get("TYPE") or element.get("type") or text_of(element, "TYPE")
    if kind.lower() not in ("nature", "", "chance", "discrete"):
        raise not_modelled(element, f"{name!r} is a {kind} node")
    states = texts(element, "OUTCOME") or texts(element, "VALUE")
    builder.declare(name, tuple(states), element)
    if len(element) > len(states) + 1:
        annotate(builder, name, read_properties(texts(element, "PROPERTY")))


def _define(builder: NetworkBuilder, element: Element) -> None:
    name, parents = only_text(element, "FOR"), texts(element, "GIVEN")
    table = element.findtext("TABLE")
    if table is None or len(element) > len(parents) + 2:
        for tag in ("ENTRY", "DEFAULT"):
            if element.findall(tag):
                raise not_modelled(element, f"The table of {name!r} has an <{tag.lower()}>")
        table = None if table is None else only_text(element, "TABLE")
    arrange = from_child_slowest if element.tag == "PROBABILITY" else None  # in 0.2, as in BIF
    source = Family.blank if table is None else Written((table,), arrange)
    builder.define(name, parents, source, element)


def write(model: object) -> Iterator[str]:
    spelled = spell(plain_network(model, "XMLBIF"), _RULES)
    yield from [DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>"]
    yield from [
        tagged("NAME", spelled.annotation("").title or "unknown"),
        *_properties(spelled, ""),
    ]
    for variable in spelled.network.schema:
        name, outcomes = escaped(variable.name), all_tagged("OUTCOME", variable.labels)
        if variable.name in spelled.properties:
            outcomes += "".join([f"  {one}\n" for one in _properties(spelled, variable.name)])
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{name}</NAME>\n{outcomes}</VARIABLE>'
    for node in spelled.network.nodes:
        family = f"  <FOR>{escaped(node.name)}</FOR>\n{all_tagged('GIVEN', node.parents)}"
        rows = written_rows(node.table(), start=b"    ")
        yield f"<DEFINITION>\n{family}  <TABLE>\n{rows}\n  </TABLE>\n</DEFINITION>"
    yield from ["</NETWORK>", "</BIF>"]


def _properties(spelled: Spelled, name: str) -> Iterator[str]:
    for key, text in written_properties(spelled, name).items():
        if name or key != "title":
            yield tagged("PROPERTY", f"{key} = {text}")
