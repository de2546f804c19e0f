"""Microsoft's DSC, as MSBNx, GeNIe and bnlearn write it."""

import re
from collections.abc import Sequence
from itertools import product

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import read_count, written_rows
from beliefnet.formats.properties import annotate, written_point
from beliefnet.formats.row_blocks import RowBlocks, written_heading
from beliefnet.formats.scanner import Scanner, quoted, split_names, unquoted
from beliefnet.formats.spelling import IDENTIFIER, PREFIX, Rules, spell
from beliefnet.formats.writable import plain_network
from beliefnet.models.network import Network

_FIELD = re.compile(r"(?:property\s++)?(\w++)\s*+(?:[:=]|is\b)?\s*+(.*)", re.DOTALL)
_TYPE = re.compile(r"discrete\s*+\[\s*+(\w++)\s*+\][\s:=]*+(?:is\s*+)?(?:\{(.*)\})?", re.DOTALL)
_RULES = Rules(
    IDENTIFIER,
    re.compile(r'[^"\\,;{}\x00-\x1f]+'),
    lambda text: re.sub(r'["\\{}\x00-\x1f]', " ", text),
)


def read(text: str) -> Network:
    scanner = Scanner(text)
    builder = NetworkBuilder(_RULES)
    blocks = RowBlocks(builder, _read_key)
    with scanner.placing_errors():
        scanner.accept("belief")
        scanner.expect("network")
        title = "" if scanner.next == "{" else scanner.name()
        builder.annotate("", "" if title == "unknown" else title)
        while scanner.next:
            if scanner.accept("node"):
                _read_node(scanner, builder)
            elif scanner.next == "probability":
                blocks.read(scanner)
            elif scanner.accept("properties") or scanner.next == "{":
                scanner.skip_block()
            else:
                raise scanner.unexpected("'properties', 'node' or 'probability'")
    return builder.build()


def _read_node(scanner: Scanner, builder: NetworkBuilder) -> None:
    line, name = scanner.line, scanner.name()
    scanner.expect("{")
    fields = {}
    while not scanner.accept("}"):
        field_line = scanner.line
        if not (match := _FIELD.fullmatch(scanner.until(";").strip())):
            raise LineError(field_line, f"Expected a field of {name!r}, such as its type.")
        fields[match[1]] = unquoted(match[2])
        if match[1] == "type":
            builder.declare(_read_type(name, match[2], field_line), line)
    if "type" not in fields:
        raise LineError(line, f"{name!r} has no type.")
    annotate(builder, name, fields | {"title": fields.get("name", "")})


def _read_type(name: str, text: str, line: int) -> Variable:
    if not (match := _TYPE.fullmatch(text)):
        raise not_modelled(line, f"{name!r} has the type {excerpt(text)}")
    states = split_names(match[2] or "")
    if len(states) != read_count(match[1]):
        raise LineError(line, f"Expected {match[1]} states of {name!r}, found {len(states)}.")
    return Variable(name, tuple(states))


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


def write(model: object) -> str:
    spelled = spell(plain_network(model, "DSC"), _RULES)
    network = spelled.network
    lines = [f"belief network {quoted(spelled.annotation('').title or 'unknown')}"]
    held = {
        name: {
            key: text for key, text in spelled.properties[name].items() if key != PREFIX + "notes"
        }
        for name in network.variables
    }
    if keys := sorted({key for properties in held.values() for key in properties}):
        lines += ["properties {", *(f"  type {key} = string;" for key in keys), "}"]
    for variable in network.schema:
        annotation = spelled.annotation(variable.name)
        states = ", ".join(map(quoted, variable.labels))
        lines += [
            f"node {variable.name} {{",
            f"  type : discrete [ {variable.size} ] = {{ {states} }};",
        ]
        if annotation.title:
            lines.append(f"  name : {quoted(annotation.title)};")
        if annotation.position:
            lines.append(f"  position : {written_point(annotation.position)};")
        lines += [f'  property {key} = "{text}";' for key, text in held[variable.name].items()]
        lines.append("}")
    for node in network.nodes:
        codes = product(*(map(str, range(len(network.states(name)))) for name in node.parents))
        lines.append(written_heading(node))
        for key, row in zip(codes, written_rows(node.table(), ", "), strict=True):
            lines.append(f"  ({', '.join(key)}) : {row};" if key else f"   {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"
