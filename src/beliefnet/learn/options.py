"""The keyword options that the learners share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any, TypedDict

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.data.options import USUAL, ColumnOptions

SEARCHES = ("auto", "tree", "greedy", "k2", "orders", "exact")
SCORES = ("auto", "bde", "bdeu", "k2", "bic")
LOCALS = ("table", "tree", "graph")


class ReadingOptions(TypedDict, total=False):
    """The fields of `ColumnOptions`: how to read columns where the inferred way is not wanted."""

    discrete: Iterable[str] | None
    continuous: Iterable[str] | None
    bins: Any
    states: Mapping[str, Sequence[object]] | None
    blanks: Any
    recode: Mapping[str, Mapping[Any, Any]] | None
    rare: Any
    names: Sequence[str] | None
    ignore: Iterable[str] | None
    weights: Any
    missing: str | None
    decimal: str | None
    encoding: str | None
    sheet: Any
    target: str | None


class LearnOptions(ReadingOptions, total=False):
    """`None` stands for an option's default."""

    prior: Any  # the expert's Network
    ess: float | None  # how many cases the prior is worth
    kappa: float | None  # the factor, in (0, 1], for each arc that differs from the expert's
    rules: Any  # Rules, a path, or a matrix in which 1 forbids row -> column
    max_parents: int | None
    search: str | None  # one of SEARCHES
    score: str | None  # one of SCORES
    local: str | None  # one of LOCALS
    order: Sequence[str] | None  # parents come before their children in it
    orders: int | None  # how many random orders search="k2" tries
    effort: float | None  # multiplies the steps of a search
    time_limit: float | None  # seconds
    hidden: Mapping[str, int] | None  # the number of states of each variable without a column
    seed: int | None


def check_names(options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)


def column_options(options: Mapping[str, Any]) -> ColumnOptions:
    names = options.keys() & ReadingOptions.__annotations__
    given = {name: options[name] for name in names if options[name] is not None}
    return ColumnOptions(**given) if given else USUAL


def amount(value: object, what: str) -> float | None:
    """A finite number of zero or more, or `None`."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value) or value < 0:
        raise InputError(f"{what} must be a number of 0 or more, not {value!r}.")
    return float(value)
