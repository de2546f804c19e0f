"""Decision graphs from the rules that people write, and back to text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.text import printable
from beliefnet.core.variable import Variable
from beliefnet.local.branching import Branching, Test
from beliefnet.local.leaves import Categorical, Leaves, Linear
from beliefnet.local.node import frozen_numbers
from beliefnet.local.table import checked_rows, state_row

Condition: TypeAlias = dict[str, tuple[object, ...]]
"""The states that each named parent may have."""


def read_rules(name: str, rules: object) -> tuple[list[list[Condition]], list[Any]]:
    """Each rule's alternative conditions, and each rule's outcome as it was written."""
    if not isinstance(rules, list | tuple) or not rules:
        raise InputError(f"The rules of {name!r} must be a list of (condition, outcome) pairs.")
    conditions, outcomes = [], []
    for number, rule in enumerate(rules, 1):
        is_pair = isinstance(rule, list | tuple) and len(rule) == 2
        written: Any = rule[0] if is_pair else None
        options: Sequence[Any] = (
            written if isinstance(written, list | tuple) and written else [written]
        )
        if not all(isinstance(option, Mapping) for option in options):
            raise InputError(
                f"Rule {number} of {name!r} must pair a condition such as {{'Fever': 'yes'}}, "
                f"or a list of them, with an outcome; found {rule!r}."
            )
        if not all(options) and (number < len(rules) or not all(options[:-1])):
            raise InputError(f"Rule {number} of {name!r} always holds, so nothing may follow it.")
        conditions.append([{key: _states(one[key]) for key in one} for one in options])
        outcomes.append(rule[1])
    return conditions, outcomes


def _states(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, set | frozenset | list | tuple) else (value,)


def read_outcomes(variable: Variable, outcomes: Sequence[Any]) -> tuple[Leaves, tuple[str, ...]]:
    """The leaves, and the continuous parents that they name."""
    name = variable.name
    if not variable.is_continuous:
        rows = np.array([state_row(variable, outcome) for outcome in outcomes])
        return Categorical(checked_rows(rows, lambda at: f"Rule {at[0] + 1} of {name!r}")), ()
    for number, outcome in enumerate(outcomes, 1):
        place = f"in rule {number} of {name!r}"
        for key in outcome if isinstance(outcome, Mapping) else ():
            if key not in ("mean", "sd", "weights"):
                raise unknown_name("key", key, ("mean", "sd", "weights"), place)
        is_normal = isinstance(outcome, Mapping) and {"mean", "sd"} <= outcome.keys()
        if not is_normal or not isinstance(outcome.get("weights", {}), Mapping):
            raise InputError(
                f"The outcome {place} must be like {{'mean': 0, 'sd': 1, 'weights': {{'x': 2}}}}."
            )
    regressors = tuple({key: None for one in outcomes for key in one.get("weights", ())})
    what = f"The mean, sd and weights of {name!r}"
    numbers = frozen_numbers(
        [
            [one["mean"], one["sd"], *(one.get("weights", {}).get(key, 0) for key in regressors)]
            for one in outcomes
        ],
        what,
    )
    if numbers.ndim != 2:
        raise InputError(f"{what} must be single numbers.")
    if (numbers[:, 1] < 0).any():
        raise InputError(f"The sd of {name!r} is negative.")
    return Linear(numbers[:, 0].copy(), numbers[:, 2:].copy(), numbers[:, 1].copy()), regressors


def chain_rules(
    name: str, rules: Sequence[Sequence[Condition]], parents: Sequence[Variable]
) -> Branching:
    """Tests that try each rule in turn; rule `i` leads to leaf `i`."""
    positions = {parent.name: position for position, parent in enumerate(parents)}
    options = [(leaf, option) for leaf, rule in enumerate(rules) for option in rule]
    uncovered = ~len(rules)
    tests: list[Test] = []
    for index, (leaf, option) in enumerate(options):
        end = len(tests) + len(option)
        failure = uncovered
        if index + 1 < len(options):
            next_leaf, next_option = options[index + 1]
            failure = end if next_option else ~next_leaf
        for parent, states in option.items():
            variable = parents[positions[parent]]
            allowed = set(map(variable.code, states))
            success = len(tests) + 1 if len(tests) + 1 < end else ~leaf
            targets = [success if code in allowed else failure for code in range(variable.size)]
            if not allowed:
                raise InputError(f"Rule {leaf + 1} of {name!r} allows no state of {parent!r}.")
            tests.append(Test(positions[parent], targets))
    branching = Branching.of(tests, len(rules))
    if options[-1][1]:
        _check_covered(name, branching, parents)
        branching.targets[branching.targets == uncovered] = ~options[-1][0]
    return reachable_part(branching)


def _check_covered(name: str, branching: Branching, parents: Sequence[Variable]) -> None:
    for leaf, box in branching.paths():
        if leaf == branching.leaf_count:
            case = ", ".join(
                f"{parents[parent].name}={parents[parent].labels[allowed.argmax()]}"
                for parent, allowed in box.items()
            )
            raise InputError(
                f"No rule of {name!r} holds for {case}. Add one, or end with the condition {{}}."
            )


def reachable_part(branching: Branching) -> Branching:
    """Without the tests that no other test leads to."""
    tests, reached, numbers = branching.tests, {0}, dict[int, int]()
    for index, test in enumerate(tests):
        if index in reached:
            numbers[index] = len(numbers)
            reached.update(test.targets)
    kept = [tests[index] for index in numbers]
    return Branching.of(
        [Test(parent, [numbers.get(at, at) for at in targets]) for parent, targets in kept],
        branching.leaf_count,
    )


def rules_text(branching: Branching, parents: Sequence[Variable], leaves: Sequence[str]) -> str:
    """Nested if and else. A part that several paths reach is numbered, and written once."""
    tests = branching.tests
    entrances = Counter(target for test in tests for target in set(test.targets))
    numbers: dict[int, int] = {}
    lines = []
    pending = [(0, "", branching.root)]
    while pending:
        depth, heading, at = pending.pop()
        indent = "  " * depth
        if at in numbers:
            lines.append(f"{indent}{heading}: as [{numbers[at]}]")
            continue
        start = f"{indent}{heading}:" if heading else ""
        if entrances[at] > 1:
            numbers[at] = len(numbers) + 1
            start += f" [{numbers[at]}]"
        if at < 0:
            lines.append(f"{start} {leaves[~at]}" if start else leaves[~at])
            continue
        branches = _branches(tests[at], parents[tests[at].parent])
        if heading == "else" and at not in numbers:
            branches[0] = (f"else {branches[0][0]}", branches[0][1])
        elif heading:
            lines.append(start)
            depth += 1
        pending += [(depth, text, target) for text, target in reversed(branches)]
    return "\n".join(map(printable, lines))


def _branches(test: Test, parent: Variable) -> list[tuple[str, int]]:
    states: dict[int, list[str]] = {}
    for state, target in zip(parent.labels, test.targets, strict=True):
        states.setdefault(target, []).append(state)
    # The widest branch is the "else"; between equals, one that goes on to another test.
    targets = sorted(states, key=lambda target: (len(states[target]), max(target, -1)))
    headings = [f"else if {parent.name} is {' or '.join(states[target])}" for target in targets]
    headings[-1] = "else"
    headings[0] = f"if {parent.name} is {' or '.join(states[targets[0]])}"
    return list(zip(headings, targets, strict=True))
