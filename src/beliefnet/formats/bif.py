"""BIF 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import re
from collections.abc import Sequence

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.lines import LineError, at_line, excerpt, not_modelled
from beliefnet.formats.numbers import read_count
from beliefnet.formats.row_blocks import RowBlocks
from beliefnet.formats.scanner import Scanner, split_names, split_outside_strings, unquoted
from beliefnet.models.network import Network

_TYPE = re.compile(r"(\w*+)\s*+(?:\[\s*+(\w++)\s*+\])?\s*+")


def read(text: str) -> Network:
    scanner = Scanner(text)
    builder = NetworkBuilder()
    blocks = RowBlocks(builder, _read_key)
    while scanner.next:
        if scanner.accept("variable"):
            _read_variable(scanner, builder)
        elif scanner.accept("probability"):
            blocks.read(scanner)
        elif scanner.accept("network"):
            scanner.until("{")
            scanner.until("}")
        else:
            raise scanner.unexpected("'network', 'variable' or 'probability'")
    return builder.build()


def _read_variable(scanner: Scanner, builder: NetworkBuilder) -> None:
    line = scanner.line
    name = unquoted(scanner.until("{").strip())
    variable = None
    while not scanner.accept("}"):
        if variable is None and scanner.accept("type"):
            variable = _read_type(scanner, name)
        elif scanner.accept("property"):
            scanner.until(";")
        else:
            raise scanner.unexpected(f"the type or a property of {name!r}")
    if variable is None:
        raise LineError(line, f"{name!r} has no type.")
    builder.declare(variable, line)


def _read_type(scanner: Scanner, name: str) -> Variable:
    line = scanner.line
    if scanner.next != "discrete":
        raise not_modelled(line, f"{name!r} has the type {excerpt(scanner.next)}")
    match = _TYPE.fullmatch(scanner.until("{"))
    if not match or not match[2]:
        raise LineError(line, f"Expected 'discrete [ count ] {{ states }}' for {name!r}.")
    with at_line(line):
        states = _names(scanner.until("}"), read_count(match[2]), f"states of {name!r}")
        scanner.accept(";")
        return Variable(name, tuple(states))


def _read_key(text: str, parents: Sequence[Variable]) -> list[int]:
    return list(map(Variable.code, parents, _names(text, len(parents), "parents' states")))


def _names(text: str, count: int, what: str) -> list[str]:
    names = split_names(text)
    if len(names) > count:  # pgmpy leaves labels with spaces unquoted, between commas
        phrases = [unquoted(part.strip()) for part in split_outside_strings(text, ",")]
        names = phrases if len(phrases) == count else names
    if len(names) != count:
        raise InputError(f"Expected {count} {what}, found {len(names)}: {excerpt(text)}.")
    return names
