"""An event log and users' profiles as sparse rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.progress import warn
from beliefnet.core.types import Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.column import Column
from beliefnet.data.frames import labels_in, read_frame
from beliefnet.data.options import ColumnOptions
from beliefnet.data.reading import read_cases
from beliefnet.data.states import merge_spellings

Sparse = Any  # a SciPy `csr_array` of ones


class Log(NamedTuple):
    """A row for each user. The traits are the states of the profile's columns, end to end."""

    items: Variable
    columns: tuple[Column, ...]
    choices: Sparse
    traits: Sparse


def ones_at(rows: Indexes, columns: Indexes, shape: tuple[int, int]) -> Sparse:
    matrix = csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
    matrix.data[:] = 1  # a repeated choice counts once
    return matrix


def ones_in(rows: Sequence[Iterable[int]], width: int) -> Sparse:
    distinct = [sorted(set(row)) for row in rows]
    columns = np.array([column for row in distinct for column in row], dtype=np.int64)
    starts = np.cumsum([0, *map(len, distinct)])
    return csr_array((np.ones(len(columns), dtype=np.float32), columns, starts), (len(rows), width))


def read_events(events: Any, user: str, item: str) -> pl.DataFrame:
    """The columns `user` and `item`, as labels."""
    table = read_frame(events, known=[user, item])
    pairs = pl.DataFrame(
        {"user": _labels(table, user, "events"), "item": _labels(table, item, "events")}
    )
    if pairs.is_empty():
        raise InputError("The table of events has no rows.")
    return pairs


def read_profiles(profiles: Any, user: str) -> tuple[pl.Series, pl.DataFrame]:
    """The users, and the other columns."""
    table = read_frame(profiles, known=[user])
    users = _labels(table, user, "profiles")
    if users.is_duplicated().any():
        raise InputError(f"The user {users.filter(users.is_duplicated())[0]!r} has two profiles.")
    return users, table.drop(user)


def read_log(events: Any, user: str, item: str, profiles: Any) -> Log:
    pairs = read_events(events, user, item)
    users, labels = (pairs[name].unique().sort() for name in ("user", "item"))
    items = Variable(item, tuple(labels))
    if others := merge_spellings(dict.fromkeys(labels, 1))[1]:  # in an identifier, case may matter
        warn(
            f"Items that differ from others only in case or spacing stay apart: {listing(others)}."
        )
    rows, columns = places_in(users, pairs["user"]), places_in(labels, pairs["item"])
    choices = ones_at(rows, columns, (len(users), items.size))
    if profiles is None:
        return Log(items, (), choices, choices[:, :0])
    described, table = read_profiles(profiles, user)
    owners = places_in(users, described)
    if (owners < 0).all():
        raise InputError(f"No user of the profiles, such as {described[0]!r}, is in the events.")
    cases = read_cases(table, ColumnOptions(), (), lambda _, numbers: numbers, keep_order=True)
    assert cases.resident is not None
    traits = traits_of(cases.schema, cases.resident.codes, owners, len(users))
    return Log(items, tuple(c for c in cases.columns if c.kind != "ignored"), choices, traits)


def traits_of(schema: Schema, codes: Any, owners: Indexes, users: int) -> Sparse:
    """Users x traits, from coded profiles and the user of each, which is -1 for none."""
    variables, rows = np.nonzero((codes >= 0) & (owners >= 0))
    traits = schema.state_starts[variables] + codes[variables, rows]
    return ones_at(owners[rows], traits, (users, int(schema.state_starts[-1])))


def places_in(distinct: pl.Series, labels: pl.Series) -> Indexes:
    """Where each label is among the distinct ones; -1 if it is not."""
    places = labels.replace_strict(distinct, np.arange(len(distinct)), default=-1)
    return places.cast(pl.Int64).to_numpy()


def _labels(table: pl.DataFrame, name: str, what: str) -> pl.Series:
    if name not in table.columns:
        raise unknown_name("column", name, table.columns, f"in the {what}")
    labels = labels_in(table[name])
    if labels.has_nulls():
        raise InputError(f"Row {labels.is_null().arg_true()[0] + 1} of the {what} has no {name!r}.")
    return labels
