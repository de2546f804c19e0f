"""Names in formats that allow only identifiers.

A name that a format forbids is written as a readable identifier, and the exact text goes into the
node's user-defined properties, which other programs ignore or keep. Reading undoes both.
"""

import heapq
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TypeAlias
from urllib.parse import quote, unquote

from beliefnet.core.graph import children_of
from beliefnet.core.variable import Variable
from beliefnet.data.column import Column
from beliefnet.local.node import Node
from beliefnet.models.about import About, Annotation
from beliefnet.models.network import Network

PREFIX = "beliefnet_"
IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")

Properties: TypeAlias = dict[str, str]

_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "≤": "le_", "≥": "ge_", "+": "_plus"}
_LONGEST_STEM = 24  # Netica allows 30 characters, and a number may follow


@dataclass(frozen=True)
class Rules:
    """What a format allows. `text` gives the nearest title or note that it can hold."""

    name: re.Pattern[str]
    state: re.Pattern[str]
    text: Callable[[str], str]
    parents_first: bool = False


@dataclass(frozen=True)
class Spelled:
    """A network in a format's spelling, and the properties that restore the original."""

    network: Network
    originals: list[Variable]  # in the order of `network`
    properties: dict[str, Properties]  # by variable; the network's own are under ""

    def annotation(self, name: str) -> Annotation:
        return _annotation(self.network.about, name)


def spell(network: Network, rules: Rules) -> Spelled:
    order = _parents_first(network) if rules.parents_first else list(range(len(network.nodes)))
    is_reordered = order != sorted(order)
    names = _identifiers(network.variables, rules.name, "v", str.casefold)
    own, own_properties = _spelled_annotation(network.about.annotation, rules)
    labels, annotations, properties = [], {}, {"": own_properties}
    for index in order:
        node = network.nodes[index]
        name = names.get(node.name, node.name)
        states = _identifiers(node.variable.labels, rules.state, "s", str)
        annotations[name], found = _spelled_annotation(_annotation(network.about, node.name), rules)
        if name != node.name:
            found[PREFIX + "name"] = _packed({node.name: name})
        if states:
            found[PREFIX + "states"] = _packed(states)
        if is_reordered:
            found[PREFIX + "order"] = str(index)
        labels.append(states)
        properties[name] = found
    about = About(annotation=own, annotations=annotations)
    if is_reordered or names or any(labels):
        pairs = zip(order, labels, strict=True)
        spelled = Network([_relabelled(network.nodes[i], names, new) for i, new in pairs], about)
    else:
        spelled = Network.of_bound(network.schema, network.nodes, network.structure, about)
    return Spelled(spelled, [network.schema[index] for index in order], properties)


def restore(network: Network, properties: Mapping[str, Properties], rules: Rules) -> Network:
    """The network before `spell`. What another program has changed since then stays changed."""

    def found(name: str, key: str) -> str:
        return properties.get(name, {}).get(PREFIX + key, "")

    def annotation(name: str) -> Annotation:
        shown = _annotation(network.about, name)
        texts = {"title": shown.title, "notes": shown.notes}
        for key, text in texts.items():
            if (exact := unquote(found(name, key))) and rules.text(exact) == text:
                texts[key] = exact
        title = "" if texts["title"] == rules.text(names.get(name, "")) else texts["title"]
        return Annotation(title, texts["notes"], shown.position)

    names = {name: exact_name(name, properties.get(name, {})) for name in network.variables}
    nodes = [_relabelled(n, names, _unpacked(found(n.name, "states"))) for n in network.nodes]
    places = [found(name, "order").zfill(9) for name in network.variables]
    order = sorted(range(len(nodes)), key=places.__getitem__)
    annotations = {names[name]: annotation(name) for name in network.variables}
    about = About(
        columns=tuple(replace(one, name=names[one.name]) for one in own_readings(network)),
        annotation=annotation(""),
        annotations={name: one for name, one in annotations.items() if one != Annotation()},
    )
    return Network([nodes[index] for index in order], about)


def exact_name(name: str, properties: Properties) -> str:
    return _unpacked(properties.get(PREFIX + "name", "")).get(name, name)


def identifier(text: str, prefix: str) -> str:
    """A readable stand-in: "<7.5" is "lt_7_5", and "[25-50)" is "s25_50" with the prefix "s"."""
    for sign, word in _SIGNS.items():
        text = text.replace(sign, word)
    text = re.sub(r"(?<!\w)-(?=[\d.])", "minus_", text)
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")
    return (stem if stem[:1].isalpha() else prefix + stem)[:_LONGEST_STEM]


def own_readings(network: Network) -> list[Column]:
    """The columns with cut points or a recoding that their states' labels do not imply."""
    return [
        column
        for column in network.about.columns
        if column.recode
        or (column.cuts and column.cuts != Column.of(Variable(column.name, column.states)).cuts)
    ]


def _identifiers(
    texts: Sequence[str], allowed: re.Pattern[str], prefix: str, fold: Callable[[str], str]
) -> dict[str, str]:
    """A stand-in for each text that is not allowed, or that repeats another when folded."""
    if all(map(allowed.fullmatch, texts)) and len(set(map(fold, texts))) == len(texts):
        return {}
    taken: dict[str, str] = {}
    for text in filter(allowed.fullmatch, texts):
        taken.setdefault(fold(text), text)
    changed, numbers = {}, dict[str, int]()
    for text in texts:
        if taken.get(fold(text)) == text:
            continue
        name = stem = identifier(text, prefix)
        while fold(name) in taken or not allowed.fullmatch(name):
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}_{numbers[stem]}"
        changed[text] = name
        taken[fold(name)] = text + name  # no text is that, so none can claim the name
    return changed


def _relabelled(node: Node, names: dict[str, str], states: Mapping[str, str]) -> Node:
    node = copy(node.renamed(names))
    if node.states:
        node.variable = Variable(node.name, tuple(states.get(one, one) for one in node.states))
    return node


def _annotation(about: About, name: str) -> Annotation:
    return about.annotations.get(name, Annotation()) if name else about.annotation


def _spelled_annotation(exact: Annotation, rules: Rules) -> tuple[Annotation, Properties]:
    if not (exact.title or exact.notes):
        return exact, {}
    shown = Annotation(rules.text(exact.title), rules.text(exact.notes), exact.position)
    texts = (("title", exact.title, shown.title), ("notes", exact.notes, shown.notes))
    return shown, {PREFIX + key: _escaped(text) for key, text, held in texts if text != held}


def _parents_first(network: Network) -> list[int]:
    """As near to the network's own order as can be."""
    children = children_of(network.structure)
    waiting = [len(parents) for parents in network.structure]
    ready = [node for node, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return order


def _escaped(text: str) -> str:
    """Text with none of the characters that mean something to a reader of any format."""
    return quote(text, safe="")


def _packed(stand_ins: Mapping[str, str]) -> str:
    return ",".join(f"{name}:{_escaped(text)}" for text, name in stand_ins.items())


def _unpacked(packed: str) -> dict[str, str]:
    pairs = (pair.partition(":") for pair in packed.split(",") if pair)
    return {name: unquote(text) for name, _, text in pairs}
