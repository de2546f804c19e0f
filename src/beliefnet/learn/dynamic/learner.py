"""Arcs inside and between slices, and their numbers, from sequences."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from beliefnet.core.errors import InputError, LimitError
from beliefnet.core.progress import warn
from beliefnet.core.settings import settings
from beliefnet.data.column import Column
from beliefnet.infer.dynamic.steps import PREVIOUS
from beliefnet.learn.dynamic.arcs import Problems, Slices, learn_slices
from beliefnet.learn.dynamic.em import SequenceEM, slices_of
from beliefnet.learn.dynamic.expert import typical_slices
from beliefnet.learn.dynamic.hidden import learn_with_hidden
from beliefnet.learn.dynamic.table import SequenceTable, read_sequences
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.expert import declared_columns
from beliefnet.learn.networks import about_learned
from beliefnet.learn.options import LearnOptions, amount, check_names, column_options
from beliefnet.learn.posing import (
    binned_by_need,
    checked_expert,
    hidden_columns,
    problem_for,
    rules_of,
    search_settings,
)
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import Problem
from beliefnet.learn.rules import ANY, Rules
from beliefnet.models.about import Training
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.network import Network
from beliefnet.models.slices import previous

_FINAL_GAIN = 1e-6  # nats a step


def learn_dynamic(
    cases: Any,
    sequence: str | None = None,
    time: str | None = None,
    *,
    threads: int | None = None,
    **options: Unpack[LearnOptions],
) -> DynamicNetwork:
    """Learn a dynamic network from a table with one row a step.

    sequence: the column that tells sequences apart; without it the table is one sequence.
    time: the column that orders each sequence's rows; without it they are in order.
    prior: a dynamic network, or a network of one slice that may have parents such as "X[t-1]".
    rules: as for `learn`; they may name "X[t-1]" too.

    The other options are those of `learn`.
    """
    check_names(options, [*LearnOptions.__annotations__, "sequence", "time", "threads"])
    chosen, given = search_settings(options), options.get("prior")
    expert = given.two_slices if isinstance(given, DynamicNetwork) else checked_expert(given)
    rules = rules_of(options.get("rules"), options)
    hidden = hidden_columns(options.get("hidden"), expert)
    known = given.about.columns if isinstance(given, DynamicNetwork) else _declared(expert)
    with settings(threads):
        needs_states = partial(_needing_states_in_either_slice, expert, rules)
        reading = column_options(options)
        table = read_sequences(cases, reading, (sequence, time), [*known, *hidden], needs_states)
        _check(table, hidden)
        problems = _problems(table, given, amount(options.get("ess"), "ess"), rules, chosen)
        with table.sequences.naming_impossible_steps():
            slices = (learn_with_hidden if table.never_seen else learn_slices)(problems, table)
            slices, training = _refined(problems.later, table, slices)
    about = about_learned(problems.later, table.singles(np.arange(len(table.steps))), training)
    return DynamicNetwork(*slices_of(table.schema, slices.nodes), about)


def _declared(expert: Network | None) -> list[Column]:
    """The expert's variables, each once, whichever slice names it."""
    if expert is None:
        return []
    columns: dict[str, Column] = {}
    for column in declared_columns(expert):
        name = column.name.removesuffix(PREVIOUS)
        if columns.setdefault(name, replace(column, name=name)).states != column.states:
            raise InputError(f"The prior gives {name!r} and {previous(name)!r} different states.")
    for parent, child in expert.arcs:
        _check_forward(parent, child, "The prior")
    return list(columns.values())


def _check_forward(parent: str, child: str, source: str) -> None:
    if child.endswith(PREVIOUS):
        raise InputError(f"{source} asks for {parent} -> {child}, but no arc may end in the past.")


def _forward_rules(rules: Rules, names: tuple[str, ...]) -> Rules:
    """A required child "*" is any variable of this step, so a root may still have a past."""
    arcs = []
    for rule in rules.arcs:
        for child in rule.children if rule.requires else ():
            _check_forward(rule.parents[0], child, f"The rule {rule.text}")
        is_open = rule.requires and ANY in rule.children
        arcs.append(rule._replace(children=names) if is_open else rule)
    return Rules.of(arcs, rules.root, rules.max_parents)


def _needing_states_in_either_slice(
    expert: Network | None, rules: Rules, discrete: Collection[str], continuous: Collection[str]
) -> set[str]:
    needed = binned_by_need(expert, rules, discrete, [*continuous, *map(previous, continuous)])
    return {name.removesuffix(PREVIOUS) for name in needed}


def _check(table: SequenceTable, hidden: list[Column]) -> None:
    if not len(table.later):
        raise InputError("Every sequence has one step only, so nothing links one step to the next.")
    for name in table.schema.names:
        if name.endswith(PREVIOUS):
            raise InputError(f"The column {name!r} is named like a parent in the slice before.")
    for column in hidden:
        if column.name not in table.never_seen:
            raise InputError(f"{column.name!r} cannot be hidden: the table has such a column.")


def _problems(
    table: SequenceTable, given: Any, ess: float | None, rules: Rules, chosen: Mapping[str, Any]
) -> Problems:
    rules = _forward_rules(rules, table.schema.names)
    first_expert, later_expert, first_ess = None, given, ess
    if isinstance(given, DynamicNetwork):
        first_expert, later_expert = Network(given.first), typical_slices(given, table.steps)
        if ess is None and given.cases_seen:
            ess = given.cases_seen
            first_ess = ess * len(table.steps.starts) / len(table.steps)
    elif given is not None and not any(name.endswith(PREVIOUS) for name in given.variables):
        first_expert = given
    count, pairs = len(table.schema), table.pairs(table.later)
    later = problem_for(pairs, Prior.for_cases(pairs, later_expert, ess), rules, chosen)
    is_past = np.arange(2 * count) >= count
    later = replace(later, forbidden=later.forbidden | is_past)
    prior = Prior.for_cases(table.singles(np.arange(len(table.steps))), first_expert, first_ess)
    first = replace(
        later,
        schema=table.schema,
        prior=prior,
        forbidden=later.forbidden[:count, :count].copy(),
        required=later.required[:count, :count].copy(),
        target=None,
    )
    return Problems(first, later)


def _refined(problem: Problem, table: SequenceTable, slices: Slices) -> tuple[Slices, Training]:
    """With blanks, numbers from whole sequences in place of those from pairs of steps."""
    if not table.has_blanks or problem.must_stop():
        return slices, Training()
    stopping = Stopping(_FINAL_GAIN * len(table.steps), deadline=problem.deadline)
    try:
        run = SequenceEM(table.schema, table.steps, slices.priors).fit(slices.nodes, stopping)
    except LimitError as error:
        warn(f"The numbers rest on pairs of steps, not on whole sequences. {error}")
        return slices, Training(converged=False)
    if run.stopped_early:
        problem.stops.append("stopped")
    return slices._replace(nodes=run.model), run.training()
