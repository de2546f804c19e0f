"""The UAI competitions' model and evidence files. They number variables and states from 0."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import accumulate
from math import prod

import numpy as np

from beliefnet.core.errors import InputError, listing
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.limits import MAX_FILE_CELLS, MAX_FILE_VARIABLES, MAX_TABLE_PARENTS
from beliefnet.formats.lines import LineError, at_line, excerpt, not_modelled
from beliefnet.formats.numbers import (
    from_agrum_order,
    read_blocks,
    read_count,
    read_numbers,
    written_rows,
)
from beliefnet.formats.scanner import Scanner
from beliefnet.formats.writable import plain_network
from beliefnet.local.table import checked_numbers
from beliefnet.models.network import Network

_COMMENT = "#"
_AGRUM_SCOPE = re.compile(r"^[0-9 ]+[0-9]   # \S", re.MULTILINE)


def read(text: str) -> Network:
    scanner = Scanner(text, _COMMENT)
    builder = NetworkBuilder()
    with scanner.placing_errors():
        if scanner.next == "MARKOV":
            raise not_modelled(scanner.line, "The file is a Markov network (MARKOV)")
        scanner.expect("BAYES")
        sizes = _read_variables(scanner, builder)
        scopes = _read_scopes(scanner, len(sizes))
        tables = _read_tables(scanner, [[sizes[index] for index in scope] for scope in scopes])
    is_agrum = "   # " in text and len(_AGRUM_SCOPE.findall(text)) == len(scopes)
    cells = [table.size for table in tables]
    scopes, tables = _with_child_last(scopes, tables, is_agrum)
    for index, (scope, table) in enumerate(zip(scopes, tables, strict=True)):
        *parents, child = map(str, scope)
        builder.define(child, parents, table, partial(_line_after, scanner, cells, index))
    return builder.build()


def _count(scanner: Scanner, what: str, limit: int) -> int:
    word = scanner.take()
    count = read_count(word, f"the number of {what}")
    if count > limit:
        check_limit(count, limit, what.capitalize())
    return count


def _index(scanner: Scanner, what: str, count: int) -> int:
    word = scanner.take()
    if not (word.isdecimal() and len(word) < 9 and int(word) < count):
        raise InputError(f"Expected {what} from 0 to {count - 1}, found {excerpt(word)}.")
    return int(word)


def _read_variables(scanner: Scanner, builder: NetworkBuilder) -> list[int]:
    count = _count(scanner, "variables", MAX_FILE_VARIABLES)
    line = scanner.line
    sizes = [_count(scanner, "states", MAX_STATES) for _ in range(count)]
    check_limit(sum(sizes), MAX_FILE_CELLS, "States of all variables")
    labels = tuple(map(str, range(max(sizes, default=0))))
    states = {size: labels[:size] for size in set(sizes)}
    for index, size in enumerate(sizes):
        builder.declare(str(index), states[size], line)
    return sizes


def _read_scopes(scanner: Scanner, count: int) -> list[list[int]]:
    line = scanner.line
    if _count(scanner, "tables", MAX_FILE_VARIABLES) != count:
        raise LineError(line, f"A Bayesian network of {count} variables needs {count} tables.")
    scopes = []
    for _ in range(count):
        length = _count(scanner, "variables in a table", MAX_TABLE_PARENTS + 1)
        scopes.append([_index(scanner, "a variable", count) for _ in range(length)])
        if not length:
            raise InputError("A table needs at least one variable.")
    return scopes


def _read_tables(scanner: Scanner, shapes: list[list[int]]) -> list[Floats]:
    """Each with an axis for each variable of its scope. The scanner stays before them."""
    cells = list(map(prod, shapes))
    check_limit(sum(cells), MAX_FILE_CELLS, "Cells in all tables")
    *starts, end = accumulate([count + 1 for count in cells], initial=0)
    numbers = read_blocks([scanner.rest()], [end], "")
    if numbers is None or numbers[starts].tolist() != cells:
        _line_after(scanner, cells, len(cells))
        raise scanner.unexpected("the end of the file")
    return [
        numbers[start + 1 : start + 1 + count].reshape(shape)
        for start, count, shape in zip(starts, cells, shapes, strict=True)
    ]


def _line_after(scanner: Scanner, cells: list[int], tables: int) -> int:
    """Pass so many tables, raising the first error in them."""
    for index, count in enumerate(cells[:tables]):
        line = scanner.line
        with at_line(line):
            if read_count(scanner.words(1).strip(), "the number of cells") != count:
                raise InputError(f"The variables of table {index} give it {count:,} cells.")
            read_numbers(scanner.words(count), count, f"Table {index}", "")
    return scanner.line


def _with_child_last(
    scopes: list[list[int]], tables: list[Floats], is_agrum: bool
) -> tuple[list[list[int]], list[Floats]]:
    """The specification puts the child last and lets it change fastest. Three programs differ."""
    if len({scope[-1] for scope in scopes}) < len({scope[0] for scope in scopes}) == len(scopes):
        # BN++ puts the child first. In an acyclic graph only one end can name every variable.
        return [[*rest, child] for child, *rest in scopes], [np.moveaxis(t, 0, -1) for t in tables]
    if is_agrum and any(len(scope) > 2 for scope in scopes):
        warn("The comments show that aGrUM wrote this file, so the first parent changes fastest.")
        return scopes, list(map(from_agrum_order, tables))
    if tables and not _have_rows(tables):
        turned = [table.reshape(table.shape[::-1]).T for table in tables]
        if _have_rows(turned):
            warn("The rows sum to 1 only if the first variable changes fastest, as pgmpy writes.")
            return scopes, turned
    return scopes, tables


def _have_rows(tables: list[Floats]) -> bool:
    shapes = [table.shape for table in tables]
    try:
        checked_numbers(np.concatenate(tables, axis=None), shapes, lambda *_: "")
    except InputError:
        return False
    return True


def read_evidence(text: str, schema: Schema) -> dict[str, str]:
    """A count and that many pairs; older files start with a number of cases, which must be 1."""
    scanner = Scanner(text, _COMMENT)
    evidence: dict[str, str] = {}
    with scanner.placing_errors():
        most = 2 * len(schema) + 3
        words = scanner.rest().split(None, most)[:most]
        count = _count(scanner, "findings", MAX_FILE_VARIABLES)
        if len(words) != 2 * count + 1:
            if count != 1 or len(words) % 2:
                raise LineError(1, "Expected one case: a count, then that many pairs of numbers.")
            count = _count(scanner, "findings", len(schema))
        for _ in range(count):
            line, variable = scanner.line, schema[_index(scanner, "a variable", len(schema))]
            code = _index(scanner, f"a state of {variable.name!r}", variable.size)
            if evidence.setdefault(variable.name, variable.labels[code]) != variable.labels[code]:
                raise LineError(line, f"{variable.name!r} is given two states.")
        if scanner.next:
            raise scanner.unexpected("the end of the file")
    return evidence


def write(model: object) -> Iterator[str]:
    network = plain_network(model, "UAI")
    named = [
        variable.name
        for index, variable in enumerate(network.schema)
        if variable.name != str(index) or variable.labels != tuple(map(str, range(variable.size)))
    ]
    if named:
        warn(
            f"UAI holds no names: {listing(named)} and their states are numbered from 0, in order."
        )
    count = str(len(network.nodes))
    yield from ["BAYES", count, " ".join(map(str, network.schema.sizes.tolist())), count]
    for child, parents in enumerate(network.structure):
        yield " ".join(map(str, (len(parents) + 1, *parents, child)))
    for node in network.nodes:
        yield f"\n{node.table().size}\n{_without_exponents(written_rows(node.table()))}"


def _without_exponents(rows: str) -> str:
    """pgmpy reads none."""
    if "e" not in rows:
        return rows
    return "\n".join(
        " ".join([f"{Decimal(word):f}" if "e" in word else word for word in row.split()])
        if "e" in row
        else row
        for row in rows.split("\n")
    )
