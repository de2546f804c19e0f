"""Microsoft's DSC, as MSBNx, GeNIe and bnlearn write it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import read_count
from beliefnet.formats.properties import annotate, written_point
from beliefnet.formats.row_blocks import SEPARATORS, RowBlocks, written_block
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
from beliefnet.formats.spelling import IDENTIFIER, PREFIX, Rules, spell
from beliefnet.formats.writable import plain_network
from beliefnet.models.network import Network

_NODE = phrase(rf"node{WORD_END}({NAME})\s*+\{{")
_FIELD = phrase(rf"\}}|(?:property\s++)?(\w++)\s*+(?:[:=]|is\b)?\s*+({run_before(';')});")
_TYPE = re.compile(r"discrete\s*+\[\s*+(\w++)\s*+\][\s:=]*+(?:is\s*+)?(?:\{(.*)\})?", re.DOTALL)
_RULES = Rules(
    IDENTIFIER,
    re.compile(r'[^"\\,;{}\x00-\x1f]+'),
    lambda text: re.sub(r'["\\{}\x00-\x1f]', " ", text),
)


def read(text: str) -> Network:
    scanner = Scanner(text)
    builder = NetworkBuilder(_RULES, SEPARATORS)
    blocks = RowBlocks(_read_key, lambda parent: _positions(parent.size))
    with scanner.placing_errors():
        scanner.accept("belief")
        scanner.expect("network")
        title = "" if scanner.next == "{" else scanner.name()
        builder.annotate("", "" if title == "unknown" else title)
        while True:
            line = scanner.line
            if match := scanner.match(_NODE):
                _read_node(scanner, builder, unquoted(match[1]), line)
            elif blocks.read(scanner, builder, line):
                continue
            elif scanner.accept("properties") or scanner.next == "{":
                scanner.skip_block()
            elif scanner.accept("node"):
                scanner.name()
                raise scanner.unexpected("'{'")
            elif scanner.next:
                raise scanner.unexpected("'properties', 'node' or 'probability'")
            else:
                break
    return builder.build()


def _read_node(scanner: Scanner, builder: NetworkBuilder, name: str, line: int) -> None:
    fields, has_type = {}, False
    while True:
        field_line = scanner.line
        if not (match := scanner.match(_FIELD)):
            scanner.until(";")
            raise LineError(field_line, f"Expected a field of {name!r}, such as its type.")
        if not match[1]:
            break
        if match[1] == "type":
            builder.declare(name, _read_type(name, match[2].rstrip(), field_line), line)
            has_type = True
        else:
            fields[match[1]] = unquoted(match[2].rstrip())
    if not has_type:
        raise LineError(line, f"{name!r} has no type.")
    if fields:
        annotate(builder, name, fields | {"title": fields.get("name", "")})


def _read_type(name: str, text: str, line: int) -> tuple[str, ...]:
    if not (match := _TYPE.fullmatch(text)):
        raise not_modelled(line, f"{name!r} has the type {excerpt(text)}")
    states = split_names(match[2] or "")
    if len(states) != read_count(match[1]):
        raise LineError(line, f"Expected {match[1]} states of {name!r}, found {len(states)}.")
    return tuple(states)


@lru_cache(64)
def _positions(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _read_key(text: str, parents: Sequence[Variable]) -> list[int]:
    """Each state is a position, or a label in quotation marks."""
    words = split_names(text, keep_quotes=True)
    if len(words) != len(parents):
        raise InputError(f"Expected {len(parents)} parents' states, found {excerpt(text)}.")
    return list(map(_code, parents, words))


def _code(parent: Variable, word: str) -> int:
    if not word.isdigit():
        return parent.code(unquoted(word))
    if (code := read_count(word)) >= parent.size:
        raise InputError(
            f"The states of {parent.name!r} run from 0 to {parent.size - 1}, not {code}."
        )
    return code


def write(model: object) -> Iterator[str]:
    spelled = spell(plain_network(model, "DSC"), _RULES)
    network = spelled.network
    yield f"belief network {quoted(spelled.annotation('').title or 'unknown')}"
    held = {
        name: {key: text for key, text in properties.items() if key != PREFIX + "notes"}
        for name, properties in spelled.properties.items()
        if name
    }
    if keys := sorted({key for properties in held.values() for key in properties}):
        yield from ["properties {", *(f"  type {key} = string;" for key in keys), "}"]
    for variable in network.schema:
        name, states = variable.name, quoted_all(variable.labels, ", ")
        yield f"node {name} {{\n  type : discrete [ {variable.size} ] = {{ {states} }};"
        if name in held:
            annotation = spelled.annotation(name)
            if annotation.title:
                yield f"  name : {quoted(annotation.title)};"
            if annotation.position:
                yield f"  position : {written_point(annotation.position)};"
            yield from [f'  property {key} = "{text}";' for key, text in held[name].items()]
        yield "}"
    for node in network.nodes:
        yield written_block(node, list(map(_positions, node.table().shape[:-1])), b") : ", b" ")
