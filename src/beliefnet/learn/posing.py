"""From a table and the learners' shared options to a `Problem` and its `Cases`."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from beliefnet.core.checks import one_of, whole_number
from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.types import Flags
from beliefnet.core.variable import Variable
from beliefnet.data.cases import Cases
from beliefnet.data.column import Column
from beliefnet.data.reading import read_cases
from beliefnet.learn.expert import declared_columns, needing_states
from beliefnet.learn.options import (
    LOCALS,
    SCORES,
    SEARCHES,
    LearnOptions,
    amount,
    check_names,
    column_options,
)
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import MOST_PARENTS, Problem
from beliefnet.learn.rules import Rule, Rules, tier_rules
from beliefnet.models.network import Network

MAX_SEARCHED_VARIABLES = 10_000
_LEAST_KAPPA = 1e-4  # so that new cases can still revise a learned network


def pose(source: Any, **options: Unpack[LearnOptions]) -> tuple[Problem, Cases]:
    """Check the options, read the table, and bring the expert and the rules onto its variables."""
    check_names(options, LearnOptions.__annotations__)
    settings = search_settings(options)
    expert, ess = checked_expert(options.get("prior")), amount(options.get("ess"), "ess")
    given = options.get("rules")
    is_bare_matrix = isinstance(given, np.ndarray | list)
    rules = rules_of(None if is_bare_matrix else given, options)

    hidden = hidden_columns(options.get("hidden"), expert)
    declared = [*(declared_columns(expert) if expert else ()), *hidden]
    needs_states = partial(binned_by_need, expert, rules)
    named = expert.variables if expert else ()
    cases = read_cases(source, column_options(options), declared, needs_states, named=named)
    check_hidden(hidden, cases)
    _check_used(options.get("target"), "the target", cases)
    for name in named:
        _check_used(name, "a variable of the expert's network", cases)
    if is_bare_matrix:
        from beliefnet.learn.rules_reader import matrix_rules

        names = cases.schema.names
        if np.array(given, object).shape[:1] == (len(cases.columns),):  # left-out columns too
            names = tuple(column.name for column in cases.columns)
        rules = rules_of(matrix_rules(given, names, names, "the matrix of rules"), options)
    return problem_for(cases, Prior.for_cases(cases, expert, ess), rules, settings), cases


def search_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """The checked options that do not depend on the table, for `problem_for`. Starts the clock."""
    given = {name: value for name, value in options.items() if value is not None}
    limit, kappa = amount(given.get("time_limit"), "time_limit"), given.get("kappa")
    if kappa is not None and not 0 < (amount(kappa, "kappa") or 0) <= 1:
        raise InputError(f"kappa must be above 0 and at most 1, not {kappa!r}.")
    search = one_of(given.get("search", "auto"), "search", SEARCHES)
    orders = whole_number(given["orders"], "orders") if "orders" in given else None
    if orders is not None and search not in ("auto", "k2"):
        raise InputError(f"orders counts the orders of search='k2', but search is {search!r}.")
    if not isinstance(given.get("target", ""), str):
        raise InputError(f"target must be the name of one column, not {given['target']!r}.")
    return {
        "search": "k2" if orders else "orders" if search == "auto" else search,
        "score": one_of(given.get("score", "auto"), "score", SCORES),
        "local": one_of(given.get("local", "table"), "local", LOCALS),
        "kappa": kappa,
        "orders": orders,
        "seed": whole_number(given.get("seed", 0), "seed", least=0),
        "effort": amount(given.get("effort", 1), "effort"),
        "deadline": None if limit is None else time.monotonic() + limit,
        "target": given.get("target"),
    }


def problem_for(cases: Cases, prior: Prior, rules: Rules, settings: Mapping[str, Any]) -> Problem:
    schema = cases.schema
    check_limit(len(schema), MAX_SEARCHED_VARIABLES, "Variables to search", "Ignore some columns.")
    left_out = {column.name for column in cases.columns} - set(schema.names)
    expert_arcs = () if prior.expert is None else prior.expert.arcs
    forbidden, required = rules.constraints(schema.names, expert_arcs, left_out)
    for parent, child in np.argwhere(required[np.ix_(schema.continuous, schema.discrete)]):
        ends = schema.names[schema.continuous[parent]], schema.names[schema.discrete[child]]
        rule = rules.covering(*ends, requires=True)
        assert rule is not None
        raise InputError(
            f"The rule {rule.text} makes continuous {ends[0]!r} a parent of discrete {ends[1]!r}. "
            f"Give {ends[0]!r} bins."
        )
    _check_kept(prior, rules, required)
    problem = Problem(
        schema,
        prior,
        forbidden,
        required,
        MOST_PARENTS if rules.max_parents is None else min(rules.max_parents, MOST_PARENTS),
    )
    chosen = {
        "score": chosen_score(settings["score"], prior),
        "is_prior_default": prior.is_default and settings["score"] == "auto",
        "kappa": float(settings["kappa"] or _default_kappa(prior, settings["score"])),
        "target": None if settings["target"] is None else schema.index(settings["target"]),
    }
    return replace(problem, **{**settings, **chosen})


def chosen_score(asked: object, prior: Prior) -> str:
    score = one_of(asked, "score", SCORES)
    if score == "auto":
        return "bic" if prior.ess == 0 else "bde" if prior.informed.any() else "bdeu"
    if score in ("bde", "bdeu") and prior.ess == 0:
        raise InputError(f"The score {score!r} needs an ess above 0; 'bic' needs none.")
    return score


def checked_expert(prior: object) -> Network | None:
    if prior is not None and not isinstance(prior, Network):
        raise InputError(f"prior must be a Network, not a {type(prior).__name__}.")
    return prior


def rules_of(given: Any, options: Mapping[str, Any]) -> Rules:
    """The rules, with those that the options `order` and `max_parents` stand for."""
    rules = Rules() if given is None else given if isinstance(given, Rules) else Rules.read(given)
    arcs: list[Rule] = [*rules.arcs]
    if (order := options.get("order")) is not None:
        if isinstance(order, str) or not isinstance(order, Collection):
            raise InputError(f"order must be a list of names, not {order!r}.")
        arcs += tier_rules([(name,) for name in order], "that order gives")
    limits = [rules.max_parents, Rules(max_parents=options.get("max_parents")).max_parents]
    return Rules.of(arcs, rules.root, min((n for n in limits if n is not None), default=None))


def hidden_columns(hidden: object, expert: Network | None) -> list[Column]:
    """The hidden variables that the expert has not given states."""
    if hidden is None:
        return []
    if not isinstance(hidden, Mapping):
        raise InputError(f"hidden must map names to numbers of states, not {hidden!r}.")
    known = {column.name: column for column in declared_columns(expert)} if expert else {}
    columns = []
    for name, count in hidden.items():
        size = whole_number(count, f"The number of states of {name!r}", least=2)
        check_limit(size, MAX_STATES, f"States of {name!r}")
        if name not in known:
            column = Column.of(Variable.discrete(name, range(size)))
            columns.append(replace(column, reason="hidden"))
        elif len(known[name].states) != size:
            raise InputError(
                f"hidden gives {name!r} {size} states, but the expert's network gives it "
                f"{len(known[name].states)}."
            )
    return columns


def check_hidden(hidden: Sequence[Column], cases: Cases) -> None:
    if not hidden:
        return
    blank, total = cases.blank_weights, cases.total
    for column in hidden:
        if column.name not in cases.schema.positions:
            raise unknown_name("hidden variable", column.name, cases.schema.names)
        if not np.isclose(blank[cases.schema.index(column.name)], total, rtol=1e-12, atol=0):
            raise InputError(f"{column.name!r} cannot be hidden: the table has such a column.")


def _check_used(name: str | None, role: str, cases: Cases) -> None:
    if name is None or name in cases.schema.positions:
        return
    reasons = {column.name: column.reason for column in cases.columns}
    raise InputError(f"{name!r} is {role}, but it is left out ({reasons.get(name, 'as asked')}).")


def _check_kept(prior: Prior, rules: Rules, required: Flags) -> None:
    names = prior.schema.names
    for child in prior.kept:
        for parent in sorted(set(np.flatnonzero(required[:, child])) - set(prior.structure[child])):
            rule = rules.covering(names[parent], names[child], requires=True)
            assert rule is not None
            raise InputError(
                f"The rule {rule.text} adds the parent {names[parent]!r} to the expert's node "
                f"{names[child]!r}, whose table is too large to extend. Add it to the node itself."
            )


def _default_kappa(prior: Prior, score: str) -> float:
    """About even odds that a variable has some arc that nobody expected.

    The more cases an expert is worth, the more a change must gain. With no expert, a score
    that was asked for by name is maximised as it is.
    """
    even = 1 / len(prior.schema)
    if prior.informed.any() and (score in ("auto", "bde") or any(prior.structure)):
        return min(even, max(even / (1 + prior.ess), _LEAST_KAPPA))
    return even if score == "auto" or any(prior.structure) else 1.0


def binned_by_need(
    expert: Network | None, rules: Rules, discrete: Collection[str], continuous: Collection[str]
) -> set[str]:
    """The measurements that can be linked with some discrete variable only as its parent."""
    needed = needing_states(expert, discrete) if expert else set()
    if rules.arcs and discrete and continuous:
        names = [*continuous, *discrete]
        forbidden, required = rules.marked(names)
        own, others = slice(len(continuous)), slice(len(continuous), None)
        one_way = forbidden[others, own].T & ~forbidden[own, others]
        needed |= {names[row] for row in np.flatnonzero((one_way | required[own, others]).any(1))}
    return needed & set(continuous)
