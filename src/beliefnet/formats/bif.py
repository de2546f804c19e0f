"""BIF 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.lines import LineError, excerpt, not_modelled
from beliefnet.formats.numbers import read_count, written_rows
from beliefnet.formats.properties import annotate, read_properties, written_properties
from beliefnet.formats.row_blocks import RowBlocks, written_heading
from beliefnet.formats.scanner import Scanner, split_names, split_outside_strings, unquoted
from beliefnet.formats.spelling import PREFIX, Rules, Spelled, spell
from beliefnet.formats.writable import plain_network
from beliefnet.models.network import Network

_TYPE = re.compile(r"discrete\s*+\[\s*+(\w++)\s*+\]\s*+")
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
    builder = NetworkBuilder(_RULES)
    blocks = RowBlocks(builder, _read_key)
    with scanner.placing_errors():
        while scanner.next:
            if scanner.next == "variable":
                _read_variable(scanner, builder)
            elif scanner.next == "probability":
                blocks.read(scanner)
            elif scanner.accept("network"):
                _read_heading(scanner, builder)
            else:
                raise scanner.unexpected("'network', 'variable' or 'probability'")
    return builder.build()


def _read_heading(scanner: Scanner, builder: NetworkBuilder) -> None:
    name = unquoted(scanner.until("{").strip())
    statements = split_outside_strings(scanner.until("}"), ";")
    found = read_properties(text.strip().removeprefix("property") for text in statements)
    annotate(builder, "", {"label": "" if name.lower() == "unknown" else name} | found)


def _read_variable(scanner: Scanner, builder: NetworkBuilder) -> None:
    line = scanner.line
    name = unquoted(scanner.after_word("{").strip())
    variable, properties = None, []
    while scanner.next != "}":
        if variable is None and scanner.next == "type":
            variable = _read_type(scanner, name)
        elif scanner.next == "property":
            properties.append(scanner.after_word(";"))
        else:
            raise scanner.unexpected(f"the type or a property of {excerpt(name)}")
    scanner.take()
    if variable is None:
        raise LineError(line, f"{name!r} has no type.")
    builder.declare(variable, line)
    if properties:
        annotate(builder, name, read_properties(properties))


def _read_type(scanner: Scanner, name: str) -> Variable:
    line = scanner.line
    scanner.take()
    if scanner.next != "discrete":
        raise not_modelled(line, f"{name!r} has the type {excerpt(scanner.next)}")
    if not (match := _TYPE.fullmatch(scanner.until("{"))):
        raise LineError(line, f"Expected 'discrete [ count ] {{ states }}' for {name!r}.")
    states = _names(scanner.until("}"), read_count(match[1]), f"states of {name!r}")
    variable = Variable(name, tuple(states))
    scanner.accept(";")
    return variable


def _read_key(text: str, parents: Sequence[Variable]) -> list[int]:
    names = _names(text, len(parents), "parents' states")
    try:
        return [parent.codes[name] for parent, name in zip(parents, names, strict=True)]
    except KeyError:
        return list(map(Variable.code, parents, names))


def _names(text: str, count: int, what: str) -> list[str]:
    names = split_names(text)
    if len(names) > count:  # pgmpy leaves labels with spaces unquoted, between commas
        phrases = [unquoted(part.strip()) for part in split_outside_strings(text, ",")]
        names = phrases if len(phrases) == count else names
    if len(names) != count:
        raise InputError(f"Expected {count} {what}, found {len(names)}: {excerpt(text)}.")
    return names


def write(model: object) -> str:
    spelled = spell(plain_network(model, "BIF"), _RULES)
    network = spelled.network
    lines = ["network unknown {", *_property_lines(spelled, ""), "}"]
    for variable in network.schema:
        lines += [
            f"variable {variable.name} {{",
            f"  type discrete [ {variable.size} ] {{ {', '.join(variable.labels)} }};",
            *_property_lines(spelled, variable.name),
            "}",
        ]
    for node in network.nodes:
        keys = product(*map(network.states, node.parents))
        lines.append(written_heading(node))
        for key, row in zip(keys, written_rows(node.table(), ", "), strict=True):
            lines.append(f"  ({', '.join(key)}) {row};" if key else f"  table {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _property_lines(spelled: Spelled, name: str) -> Iterator[str]:
    for key, text in written_properties(spelled, name).items():
        if not name and key.startswith(PREFIX):
            text = _HEADINGS.sub(lambda word: f"%{ord(word[0][0]):X}{word[0][1:]}", text)
        yield (
            f"  property {key} = {text};" if key == "position" else f'  property {key} = "{text}";'
        )
