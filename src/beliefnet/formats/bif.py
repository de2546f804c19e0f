"""BIF 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import re
from collections.abc import Iterator, Sequence

from beliefnet.core.errors import BeliefnetError, InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import read_count
from beliefnet.formats.properties import annotate, read_properties, written_properties
from beliefnet.formats.row_blocks import SEPARATORS, RowBlocks, written_block
from beliefnet.formats.scanner import (
    WORD_END,
    Scanner,
    phrase,
    run_before,
    split_names,
    split_outside_strings,
    unquoted,
)
from beliefnet.formats.spelling import PREFIX, Properties, Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.models.network import Network

_PROPERTIES = rf"((?:property{WORD_END}{run_before(';')};\s*+)*+)"
_TYPE = rf"type\s++discrete\s*+\[\s*+(\w++)\s*+\]\s*+\{{({run_before('}')})\}}\s*+;?\s*+"
_VARIABLE = phrase(  # as far as it is well formed
    rf"variable{WORD_END}({run_before('{')})\{{\s*+{_PROPERTIES}(?:{_TYPE}{_PROPERTIES})?(\}})?"
)
_SPECIAL = re.compile(r'[\s,"]')
_KEYWORDS = "network|variable|probability|property|type|discrete|default|table"
_HEADINGS = re.compile("variable|probability")
_WORD = rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_.-]*"


def _plain_text(text: str) -> str:
    """Other readers find these signs and words even between quotation marks."""
    spaced = re.sub(r'[";={}\\\x00-\x1f]', " ", text)
    return _HEADINGS.sub(lambda word: word[0].title(), spaced)


_RULES = Rules(re.compile(_WORD), re.compile(rf"{_WORD}|[0-9]+"), _plain_text)


def read(text: str) -> Network:
    scanner = Scanner(text)
    builder = NetworkBuilder(_RULES, SEPARATORS)
    blocks = RowBlocks(_read_key, _plain_labels)
    with scanner.placing_errors():
        while True:
            line = scanner.line
            if match := scanner.match(_VARIABLE):
                _read_variable(scanner, builder, match, line)
            elif blocks.read(scanner, builder, line):
                continue
            elif scanner.accept("network"):
                _read_heading(scanner, builder)
            elif scanner.next == "variable":
                raise scanner.unclosed("{")
            elif scanner.next:
                raise scanner.unexpected("'network', 'variable' or 'probability'")
            else:
                break
    return builder.build()


def _read_heading(scanner: Scanner, builder: NetworkBuilder) -> None:
    name = unquoted(scanner.until("{").strip())
    found = _read_properties(scanner.until("}"))
    annotate(builder, "", {"label": "" if name.lower() == "unknown" else name} | found)


def _read_variable(
    scanner: Scanner, builder: NetworkBuilder, match: re.Match[str], line: int
) -> None:
    name, before, count, listed, after, closer = match.groups()
    name = unquoted(name.rstrip())
    if not closer:
        raise _malformed(scanner, name, has_type=count is not None)
    if count is None:
        raise LineError(line, f"{name!r} has no type.")
    try:
        states = _names(listed, read_count(count), f"states of {name!r}")
    except BeliefnetError as error:
        line += match.string.count("\n", match.start(), match.end(4))
        raise LineError(line, error) from None
    builder.declare(name, tuple(states), line)
    if before or after:
        annotate(builder, name, _read_properties(before + after))


def _malformed(scanner: Scanner, name: str, has_type: bool) -> LineError:
    line = scanner.line
    if scanner.next == "property":
        return scanner.unclosed(";")
    if has_type or not scanner.accept("type"):
        return scanner.unexpected(f"the type or a property of {excerpt(name)}")
    if scanner.next != "discrete":
        return not_modelled(line, f"{name!r} has the type {excerpt(scanner.next)}")
    return LineError(line, f"Expected 'discrete [ count ] {{ states }}' for {name!r}.")


def _read_properties(text: str) -> Properties:
    statements = filter(None, map(str.strip, split_outside_strings(text, ";")))
    return read_properties([one.removeprefix("property") for one in statements])


def _plain_labels(parent: Variable) -> Sequence[str]:
    is_plain = all(parent.labels) and not _SPECIAL.search("".join(parent.labels))
    return parent.labels if is_plain else ()


def _read_key(text: str, parents: Sequence[Variable]) -> list[int]:
    names = _names(text, len(parents), "parents' states")
    return list(map(Variable.code, parents, names))


def _names(text: str, count: int, what: str) -> list[str]:
    names = split_names(text)
    if len(names) > count:  # pgmpy leaves labels with spaces unquoted, between commas
        phrases = [unquoted(part.strip()) for part in split_outside_strings(text, ",")]
        names = phrases if len(phrases) == count else names
    if len(names) != count:
        raise InputError(f"Expected {count} {what}, found {len(names)}: {excerpt(text)}.")
    return names


def write(model: object) -> Iterator[str]:
    spelled = spell(plain_network(model, "BIF"), _RULES)
    network = spelled.network
    yield from ["network unknown {", *_property_lines(spelled, ""), "}"]
    for variable in network.schema:
        name, states = variable.name, ", ".join(variable.labels)
        yield f"variable {name} {{\n  type discrete [ {variable.size} ] {{ {states} }};"
        if name in spelled.properties:
            yield from _property_lines(spelled, name)
        yield "}"
    variables = network.schema.variables
    for node, parents in zip(network.nodes, network.structure, strict=True):
        yield written_block(node, [variables[p].labels for p in parents], b") ", b"table ")


def _property_lines(spelled: Spelled, name: str) -> Iterator[str]:
    for key, text in written_properties(spelled, name).items():
        if not name and key.startswith(PREFIX):
            text = _HEADINGS.sub(lambda word: f"%{ord(word[0][0]):X}{word[0][1:]}", text)
        yield (
            f"  property {key} = {text};" if key == "position" else f'  property {key} = "{text}";'
        )
