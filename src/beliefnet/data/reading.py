"""A user's table to the `Cases` that learners work on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from beliefnet.core.errors import InputError, listing
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.data.chunks import join
from beliefnet.data.coder import Coder
from beliefnet.data.column import Column
from beliefnet.data.kinds import Typist
from beliefnet.data.measurements import Measurements, NeedsStates
from beliefnet.data.options import USUAL, ColumnOptions
from beliefnet.data.raw import RawTable, Weights
from beliefnet.data.sources import Source, open_source, respelled
from beliefnet.data.states import with_blank_state


def read_cases(
    source: Any,
    options: ColumnOptions | None = None,
    declared: Sequence[Column] = (),
    needs_states: NeedsStates | None = None,
    keep_order: bool = False,
    only_declared: bool = False,
    has_arcs: bool = False,
    named: Sequence[str] = (),
) -> Cases:
    """Type and code a table. Variables come in its order, then `declared` ones that it lacks.

    `declared` are an expert's or an earlier model's columns. With `only_declared`, any other
    column is left out. With `keep_order`, the cases are one chunk with a row for each row.
    With `has_arcs` no search follows: no measurement is binned so that a search finds its links,
    and rows that one pass will count are not merged first. `named` variables, declared or not,
    give their spelling to columns that differ only in letter case or spaces.
    """
    if isinstance(source, Cases):
        return source
    options = options or USUAL
    known = {column.name: column for column in declared}
    opened = open_source(source, options, list(known), keeps_empty_rows=keep_order)
    if not {*opened.names}.issuperset(named):
        opened = replace(opened, names=respelled(opened.names, [*known, *named]))
    options.check_names([*opened.names, *known])
    check_matches(opened, declared)
    columns = _left_out(opened.names, options, known, only_declared)
    used = [name for name in opened.names if name not in columns]
    table = RawTable(opened, [*used, *_weights_column(options, opened)])
    weights = _weights(table, options)
    typist = Typist(table, options)
    for name in used:
        earlier = known.get(name)
        columns[name] = typist.column(name, earlier if earlier and _is_used(earlier) else None)
    columns = {name: columns[name] for name in opened.names}
    ignored = options.listed("ignore")
    columns |= {name: c for name, c in known.items() if name not in columns and name not in ignored}
    if typist.numbers:
        measurements = Measurements(
            table, options, columns, typist.numbers, _sampled(table, weights)
        )
        columns |= measurements.binned(known, needs_states, seeks_links=not has_arcs)
    if options.missing == "state":
        for name in used:
            if _lacks_blank_state(columns[name], table, typist.numbers.get(name)):
                columns[name] = with_blank_state(columns[name])
    schema = Schema(column.variable for column in columns.values() if _is_used(column))
    if not len(schema):
        raise InputError(_nothing_to_learn(table, columns.values()))
    present = set(used)
    coders = [table.coder(columns[v.name], v) for v in schema if v.name in present]
    if keep_order:
        rows = join(list(table.code(schema, coders, weights)))
        return Cases(schema, [rows], tuple(columns.values()))
    chunks = table.code_condensed(schema, coders, weights, merges_complete=not has_arcs)
    return Cases(schema, chunks, tuple(columns.values()))


def check_matches(source: Source, columns: Sequence[Column]) -> None:
    """A variable with no column is blank, so a misspelt header must not pass in silence."""
    names = set(source.names)
    if not (others := names.difference([column.name for column in columns])):
        return
    variables = [
        column.name for column in columns if _is_used(column) and column.reason != "hidden"
    ]
    absent = [name for name in variables if name not in names]
    if variables and absent == variables:
        raise InputError(
            f"No column of {source.where} is named as a variable of the network. Its columns are "
            f"{listing(source.names)}, and the variables are {listing(variables)}. "
            "Correct the header, or give `names`."
        )
    if len(absent) * len(others) <= 10_000:
        for name in absent:
            for near in get_close_matches(name, sorted(others), n=1, cutoff=0.8):
                if near.strip("0123456789") != name.strip("0123456789"):
                    warn(f"{source.where} has no column {name!r}. Is {near!r} meant for it?")


def _is_used(column: Column) -> bool:
    return column.kind != "ignored"


def _left_out(
    names: Sequence[str], options: ColumnOptions, known: dict[str, Column], only_declared: bool
) -> dict[str, Column]:
    mentioned = options.mentioned
    columns = {}
    for name in names:
        if mentioned.get(name) in ("ignore", "weights"):
            reason = "as asked" if mentioned[name] == "ignore" else "the weights of the rows"
            columns[name] = Column(name, "ignored", reason=reason)
        elif (
            name in known and not _is_used(known[name]) and (only_declared or name not in mentioned)
        ):
            columns[name] = known[name]
        elif only_declared and name not in known:
            columns[name] = Column(name, "ignored", reason="not in the network")
    return columns


def _weights_column(options: ColumnOptions, source: Source) -> Collection[str]:
    names = options.listed("weights")
    if not set(names) <= set(source.names):
        raise InputError(f"{source.where} has no column {names[0]!r} for the weights.")
    return names


def _weights(table: RawTable, options: ColumnOptions) -> Weights:
    if options.weights is None:
        return None
    if isinstance(options.weights, str):
        return table.coder(Column(options.weights, "continuous"))
    try:
        return np.array(options.weights, np.float64).reshape(table.length)
    except (TypeError, ValueError):
        raise InputError(
            f"weights must be a column's name or {table.length:,} numbers, one for each row."
        ) from None


def _sampled(table: RawTable, weights: Weights) -> Floats | None:
    if isinstance(weights, Coder):
        return table.sample_numbers(weights)
    rows = table.sample_rows
    if weights is None or rows is None:
        return weights
    return weights[np.concatenate([r + s for r, s in zip(rows, table.starts, strict=True)])]


def _lacks_blank_state(column: Column, table: RawTable, numbers: Floats | None) -> bool:
    if column.kind in ("ignored", "continuous") or column.blank_state is not None:
        return False
    if numbers is not None:
        return bool(np.isnan(numbers).any())
    counts, notation = table.counts(column.name), table.notation(column.name)
    observed = (n for text, n in counts.items() if column.meaning(text, notation) is not None)
    return sum(observed) < table.length


def _nothing_to_learn(table: RawTable, columns: Iterable[Column]) -> str:
    if table.length == 0:
        return f"There are no cases in {table.where}."
    reasons = [f"{column.name!r}: {column.reason}" for column in columns]
    return (
        f"Every column of {table.where} is left out ({'; '.join(reasons[:5])}). "
        "Name those to use in `discrete` or `continuous`."
    )
