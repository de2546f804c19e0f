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

from beliefnet.core.graph import children_of, lists_parents_first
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
_NO_ANNOTATION = Annotation()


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
    annotations: dict[str, Annotation]  # by variable; the network's own is under ""
    # Of the network, under "", and of each variable that has any, or an annotation.
    properties: dict[str, Properties]

    def annotation(self, name: str) -> Annotation:
        return self.annotations.get(name, _NO_ANNOTATION)


def spell(network: Network, rules: Rules) -> Spelled:
    variables, exact = network.schema.variables, network.about.annotations
    is_reordered = rules.parents_first and not lists_parents_first(network.structure)
    order = _parents_first(network) if is_reordered else range(len(variables))
    names = _identifiers(network.variables, rules.name, "v", str.casefold)
    lists = {variable.labels for variable in variables}
    stand_ins = {labels: _identifiers(labels, rules.state, "s", str) for labels in lists}
    is_changed = is_reordered or names or any(stand_ins.values())
    own, own_properties = _spelled_annotation(network.about.annotation, rules)
    annotations, properties = {"": own}, {"": own_properties}
    for index in order if is_changed or exact else ():
        original, states = variables[index].name, stand_ins[variables[index].labels]
        name = names.get(original, original)
        annotations[name], found = _spelled_annotation(exact.get(original, _NO_ANNOTATION), rules)
        if name != original:
            found[PREFIX + "name"] = _packed({original: name})
        if states:
            found[PREFIX + "states"] = _packed(states)
        if is_reordered:
            found[PREFIX + "order"] = str(index)
        if found or original in exact:
            properties[name] = found
    if is_changed:
        nodes = [network.nodes[index] for index in order]
        network = Network([_relabelled(n, names, stand_ins[n.variable.labels]) for n in nodes])
    return Spelled(network, [variables[index] for index in order], annotations, properties)


def restore(network: Network, properties: Mapping[str, Properties], rules: Rules) -> Network:
    """The network before `spell`. What another program has changed since then stays changed."""

    def found(name: str, key: str) -> str:
        return properties.get(name, {}).get(PREFIX + key, "")

    def annotation(name: str) -> Annotation:
        about = network.about
        shown = about.annotations.get(name, _NO_ANNOTATION) if name else about.annotation
        if name not in properties:
            return shown
        texts = {"title": shown.title, "notes": shown.notes}
        for key, text in texts.items():
            if (exact := unquote(found(name, key))) and rules.text(exact) == text:
                texts[key] = exact
        title = "" if texts["title"] == rules.text(originals.get(name, "")) else texts["title"]
        return Annotation(title, texts["notes"], shown.position)

    originals = {name: exact_name(name, one) for name, one in properties.items() if name}
    names = {name: other for name, other in originals.items() if other != name}
    nodes = [_relabelled(n, names, _unpacked(found(n.name, "states"))) for n in network.nodes]
    places = [found(name, "order").zfill(9) for name in network.variables]
    order = sorted(range(len(nodes)), key=places.__getitem__)
    annotations = {names.get(name, name): annotation(name) for name in network.variables}
    about = About(
        columns=tuple(
            replace(one, name=names.get(one.name, one.name)) for one in own_readings(network)
        ),
        annotation=annotation(""),
        annotations={name: one for name, one in annotations.items() if one != _NO_ANNOTATION},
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
    if names and not names.keys().isdisjoint((node.name, *node.all_parents)):
        node = node.renamed(names)
    if states and node.states:
        node = copy(node)
        node.variable = Variable(
            node.name, tuple([states.get(one, one) for one in node.variable.labels])
        )
    return node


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
    pairs = [pair.partition(":") for pair in packed.split(",") if pair]
    return {name: unquote(text) for name, _, text in pairs}
