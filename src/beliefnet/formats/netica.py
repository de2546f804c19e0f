"""Netica's DNET-1 text format."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from beliefnet.core.errors import BeliefnetError, InputError, listing, unknown_name
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.progress import warn
from beliefnet.core.variable import Variable, label
from beliefnet.data.column import Column
from beliefnet.formats.builder import NetworkBuilder, Source
from beliefnet.formats.family import Family, Written
from beliefnet.formats.lines import LineError, not_modelled
from beliefnet.formats.numbers import nested, read_count, read_number, written_rows
from beliefnet.formats.properties import read_point, written_point
from beliefnet.formats.scanner import (
    NAME,
    Scanner,
    find_outside_strings,
    phrase,
    quoted,
    run_before,
    split_names,
    unquoted,
)
from beliefnet.formats.spelling import Rules, Spelled, identifier, spell
from beliefnet.formats.writable import plain_network
from beliefnet.models.network import Network

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,29}")
_RULES = Rules(_NAME, _NAME, lambda text: re.sub(r"[^\n -~]", "?", text), parents_first=True)
_ITEM = phrase(rf"\}}\s*+;?|({NAME})\s*+(=)?")  # a block's end, or a field's or block's start
_OPENING = phrase(rf"({NAME})?\s*+(?:\(({run_before(')')})\)\s*+)?(\{{)?")


@dataclass(slots=True)
class _Block:
    """`kind name (classes) { field = value; blocks };`"""

    kind: str
    name: str
    line: int
    classes: list[str]
    fields: dict[str, str]
    blocks: list["_Block"]

    def items(self, key: str) -> list[str]:
        return split_names(self.fields[key].strip("()")) if key in self.fields else []

    def inner_fields(self, kind: str) -> dict[str, str]:
        found = [block.fields for block in reversed(self.blocks) if block.kind == kind]
        return {key: value for fields in found for key, value in fields.items()}


def read(text: str) -> Network:
    scanner = Scanner(text)
    with scanner.placing_errors():
        if scanner.next != "bnet":
            raise scanner.unexpected("'bnet'")
        net = _read_block(scanner, scanner.take(), 1)
        if scanner.next:
            raise scanner.unexpected("the end of the file after one network")
    builder = NetworkBuilder(_RULES, "(),")
    _annotate(builder, "", net)
    nodes = list(_with_inherited_fields(net))
    has_constants = any(node.fields.get("kind", "NATURE") != "NATURE" for node in nodes)
    parents = {name for node in nodes if has_constants for name in node.items("parents")}
    chance = [node for node in nodes if _is_chance(node, parents)]
    for node in chance:
        try:
            _add_node(builder, node)
        except BeliefnetError as error:
            raise LineError(node.line, error) from None
    network = builder.build()
    _warn_of_changes(nodes, chance)
    return network


def _read_block(scanner: Scanner, kind: str, depth: int) -> _Block:
    scanner.check_depth(depth)
    if kind == "define":
        scanner.name()
    line, opening = scanner.line, scanner.match(_OPENING)
    if not (opening and opening[3]):
        raise scanner.unexpected("'{'")
    classes = split_names(opening[2]) if opening[2] else []
    block = _Block(kind, unquoted(opening[1] or ""), line, classes, {}, [])
    while item := scanner.match(_ITEM):
        word, equals = item.groups()
        if not word:
            return block
        if not equals:
            block.blocks.append(_read_block(scanner, unquoted(word), depth + 1))
            continue
        value = scanner.until(";")
        # Such as `font {shape = "Arial"; size = 9;}`
        if "{" in value and find_outside_strings(value, "{", 0) >= 0:
            scanner.until("}")
            scanner.accept(";")
        block.fields[unquoted(word)] = unquoted(value.rstrip())
    raise scanner.unexpected("a name")


def _with_inherited_fields(net: _Block) -> Iterator[_Block]:
    classes: dict[str, _Block] = {}
    for block in net.blocks:
        inherited: dict[str, str] = {}
        for name in block.classes:
            if name not in classes:
                raise LineError(block.line, unknown_name("class", name, classes))
            for key, value in classes[name].fields.items():
                if inherited.setdefault(key, value) != value and key not in block.fields:
                    raise LineError(block.line, f"{block.name!r} inherits two values of {key!r}.")
        block.fields = inherited | block.fields
        if block.kind == "define":
            classes[block.name] = block
        elif block.kind == "node":
            yield block


def _is_chance(node: _Block, parents: set[str]) -> bool:
    """False for a constant that is no parent: a caption, or a number in equations."""
    kind = node.fields.get("kind", "NATURE")
    if kind in ("CONSTANT", "ASSUME") and node.name not in parents:
        return False
    if kind != "NATURE":
        raise not_modelled(node.line, f"{node.name!r} is a {kind.lower()} node")
    if "delays" in node.fields and re.search("[1-9]", node.fields["delays"]):
        raise not_modelled(node.line, f"{node.name!r} has a link with a time delay")
    if "equation" in node.fields and not _has_table(node):
        raise not_modelled(node.line, f"{node.name!r} has an equation and no table")
    if node.fields.get("discrete") == "FALSE" and "levels" not in node.fields:
        raise not_modelled(node.line, f"{node.name!r} is a continuous node without levels")
    return True


def _has_table(node: _Block) -> bool:
    return "probs" in node.fields or "functable" in node.fields


def _add_node(builder: NetworkBuilder, node: _Block) -> None:
    levels = list(map(_level, node.items("levels")))
    is_binned = node.fields.get("discrete") == "FALSE"
    variable = builder.declare(node.name, tuple(_states(node, levels, is_binned)), node.line)
    if levels and len(levels) != variable.size + is_binned:
        raise InputError(f"The levels of {node.name!r} do not match its {variable.size} states.")
    if is_binned and levels == sorted(levels):
        builder.columns.append(Column(node.name, "binned", variable.labels, tuple(levels[1:-1])))
    builder.define(node.name, node.items("parents"), _source(node, variable, levels), node.line)
    _annotate(builder, node.name, node)


def _level(word: str) -> float:
    return float(word) if word in ("INFINITY", "-INFINITY") else read_number(word)


def _states(node: _Block, levels: list[float], is_binned: bool) -> list[str]:
    if states := node.items("states") or node.items("statetitles"):
        return states
    if levels:
        names = list(map(label, levels))
        return [f"{low} to {high}" for low, high in pairwise(names)] if is_binned else names
    count = read_count(node.fields.get("numstates", "0"))
    check_limit(count, MAX_STATES, f"States of {node.name!r}")
    return [f"state{code}" for code in range(count)]


def _source(node: _Block, variable: Variable, levels: list[float]) -> Source:
    if "probs" in node.fields:
        return Written((node.fields["probs"],))
    if "functable" in node.fields:
        code_of = partial(_outcome, variable, levels)
        return partial(Family.function, text=node.fields["functable"], code_of=code_of)
    return Family.uniform


def _outcome(variable: Variable, levels: list[float], word: str) -> int:
    """A function table holds a state's name, its position after "#", or the node's value."""
    if word in variable.codes or not (word[0] == "#" or levels):
        return variable.code(word)
    if word[0] == "#":
        code = read_count(word[1:])
    elif len(levels) == variable.size:
        code = levels.index(value) if (value := _level(word)) in levels else -1
    else:
        sign = 1 if levels[0] < levels[-1] else -1
        value = _level(word)
        code = (
            bisect_right(levels, sign * value, key=lambda x: sign * x) - 1 - (value == levels[-1])
        )
    if not 0 <= code < variable.size:
        raise InputError(f"{word!r} is none of the states of {variable.name!r}.")
    return code


def _annotate(builder: NetworkBuilder, name: str, block: _Block) -> None:
    position = None
    if block.blocks:
        position = read_point(block.inner_fields("visual").get("center", ""))
        builder.keep_properties(name, block.inner_fields("user"))
    builder.annotate(name, block.fields.get("title", ""), block.fields.get("comment", ""), position)


def _warn_of_changes(nodes: list[_Block], chance: list[_Block]) -> None:
    kept = {node.name for node in chance}
    if constants := [node.name for node in nodes if node.name not in kept]:
        warn(f"Constants and captions are not variables, and were left out: {listing(constants)}.")
    if uniform := [node.name for node in chance if not _has_table(node)]:
        warn(f"As in Netica, a table that is not given is uniform: {listing(uniform)}.")
    if observed := [
        node.name for node in chance if node.fields.keys() & {"evidence", "likelihood"}
    ]:
        warn(f"The findings saved for {listing(observed)} are not part of the model.")


def write(model: object) -> Iterator[str]:
    spelled = spell(plain_network(model, "Netica DNE"), _RULES)
    network = spelled.network
    name = identifier(spelled.annotation("").title or "Network", "N")
    yield from ["// ~->[DNET-1]->~", "", f"bnet {name} {{", *_annotation_lines(spelled, "", "")]
    if any(spelled.annotation(name).position for name in spelled.properties if name):
        yield "visual V1 {\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t};"
    for node, original in zip(network.nodes, spelled.originals, strict=True):
        yield f"\nnode {node.name} {{\n\tkind = NATURE;\n\tdiscrete = TRUE;\n\tchance = CHANCE;"
        yield f"\tstates = ({', '.join(node.variable.labels)});"
        if node.states != original.states:
            titles = (quoted(_RULES.text(state)) for state in original.labels)
            yield f"\tstatetitles = ({', '.join(titles)});"
        yield f"\tparents = ({', '.join(node.parents)});"
        rows = written_rows(table := node.table(), b", ", b"(", b")")
        yield "\tprobs =\n\t\t" + nested(rows, table.shape[:-1], ",\n\t\t") + ";"
        if node.name in spelled.properties:
            yield from _annotation_lines(spelled, node.name, "\t")
        yield "\t};"
    yield "};"


def _annotation_lines(spelled: Spelled, name: str, indent: str) -> Iterator[str]:
    annotation = spelled.annotation(name)
    for key, text in (("title", annotation.title), ("comment", annotation.notes)):
        if text:
            yield f"{indent}{key} = {quoted(text)};"
    if properties := spelled.properties[name]:
        fields = " ".join(f'{key} = "{text}";' for key, text in properties.items())
        yield f"{indent}user U1 {{ {fields} }};"
    if name and annotation.position:
        yield f"{indent}visual V1 {{ center = {written_point(annotation.position)}; }};"
