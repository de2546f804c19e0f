"""A node whose distribution is a graph of tests on its parents, with shared leaves."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress, islice
from math import prod
from typing import Any, Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.text import printable, probability_text
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.branching import Branching, Step, Test
from beliefnet.local.graph_rules import (
    Condition,
    chain_rules,
    reachable_part,
    read_outcomes,
    read_rules,
    rules_text,
)
from beliefnet.local.leaves import Categorical, Leaves
from beliefnet.local.node import Factor, parent_names
from beliefnet.local.partitioned import PartitionedNode

_SMALL_TABLE = 4096  # combinations of parents' states below which a chain cannot pay


class DecisionGraph(PartitionedNode):
    """`rules` is a list of `(condition, outcome)`, and the first condition that holds decides.

    A condition maps parents to a state or a set of states; `{}` always holds, and a list of
    conditions holds if any does. An outcome is a row of probabilities, as in a `Table`, or, where
    `states` is `None`, `{"mean": 0, "sd": 1, "weights": {"x": 2}}` as in a `Gaussian`.
    """

    branching: Branching
    _rules: list[list[Condition]] | None = None  # until a network supplies the parents' states
    _steps: list[Step] | None = None

    def __init__(self, name: str, states: Iterable[object] | None, rules: Sequence[Any]) -> None:
        self.variable = Variable(name) if states is None else Variable.discrete(name, states)
        self._rules, outcomes = read_rules(name, rules)
        self._leaves, self.regressors = read_outcomes(self.variable, outcomes)
        self.parents = tuple({key: None for rule in self._rules for one in rule for key in one})
        parent_names(name, self.all_parents)

    @classmethod
    def assemble(
        cls,
        variable: Variable,
        parents: Sequence[Variable],
        branching: Branching,
        leaves: Leaves,
        regressors: Sequence[str] = (),
    ) -> Self:
        """A bound node from parts that are trusted."""
        node = cls.__new__(cls)
        node.variable, node.parent_variables = variable, tuple(parents)
        node.parents = tuple(parent.name for parent in parents)
        node.branching, node._leaves, node.regressors = branching, leaves, tuple(regressors)
        return node

    @classmethod
    def from_tests(
        cls,
        variable: Variable,
        parents: Sequence[Variable],
        tests: Sequence[tuple[int, Sequence[int]]],
        outcomes: Sequence[Any],
    ) -> Self:
        """A bound node from `branching.tests` and `outcomes`, which are checked."""
        name = variable.name
        if not outcomes:
            raise InputError(f"{name!r} has no leaves.")
        for index, (parent, targets) in enumerate(tests):
            if not 0 <= parent < len(parents) or not 0 < len(targets) == parents[parent].size:
                raise InputError(f"Test {index} of {name!r} needs a branch for each parent state.")
            if not all(index < at < len(tests) or 0 <= ~at < len(outcomes) for at in targets):
                raise InputError(f"Test {index} of {name!r} must lead to later tests or to leaves.")
        branching = reachable_part(Branching.of([Test(*test) for test in tests], len(outcomes)))
        node = cls.assemble(variable, parents, branching, *read_outcomes(variable, outcomes))
        parent_names(name, node.all_parents)
        return node

    def bind(self, schema: Schema) -> Self:
        """A parent's new state follows the branch that most of its states take."""
        parents = tuple(map(schema.named, self.parents))
        if self._rules is None and parents == self.parent_variables:
            return self
        if self._rules is None:
            branching = Branching.of(
                [self._restated(test, parents[test.parent]) for test in self.branching.tests],
                self.leaf_count,
            )
        else:
            branching = chain_rules(self.name, self._rules, parents)
        return self.assemble(self.variable, parents, branching, self._leaves, self.regressors)

    def renamed(self, names: dict[str, str]) -> Self:
        node = super().renamed(names)
        if self._rules is not None:
            node._rules = [
                [{names.get(key, key): states for key, states in one.items()} for one in rule]
                for rule in self._rules
            ]
        return node

    @property
    def leaves(self) -> Leaves:
        return self._leaves

    def with_leaves(self, leaves: Leaves) -> Self:
        node = copy(self)
        node._leaves = leaves
        return node

    @property
    def outcomes(self) -> list[Any]:
        """Each leaf as plain data, in the form that rules take."""
        leaves = self._leaves
        if isinstance(leaves, Categorical):
            return leaves.probabilities.tolist()
        lines = zip(leaves.intercepts.tolist(), leaves.sds.tolist(), leaves.slopes, strict=True)
        return [
            {
                "mean": mean,
                "sd": sd,
                "weights": dict(zip(self.regressors, slopes.tolist(), strict=True)),
            }
            for mean, sd, slopes in lines
        ]

    @property
    def leaf_count(self) -> int:
        return self.branching.leaf_count

    def leaf_of(self, parent_codes: Codes) -> Indexes:
        return self.branching.leaf_of(parent_codes)

    def leaf_conditions(self, leaf: int) -> dict[str, str]:
        """Of the first path to the leaf; the entry "or" says that there are others."""
        boxes = [*islice((box for own, box in self.branching.paths() if own == leaf), 2)]
        conditions = {
            self.parents[parent]: " or ".join(compress(self.parent_variables[parent].labels, flags))
            for box in boxes[:1]
            for parent, flags in box.items()
        }
        return conditions | ({"or": "other paths to this leaf"} if boxes[1:] else {})

    def leaf_table(self) -> Indexes:
        self._check_table_size()
        sizes = self.parent_sizes
        leaf = np.zeros(prod(sizes), dtype=np.int64)
        combinations = np.arange(len(leaf))
        for step in self._chain():
            states = combinations // prod(sizes[step.parent + 1 :]) % sizes[step.parent]
            leaf = step.moves[leaf, states]
        return leaf.reshape(sizes)

    def factors(self) -> list[Factor]:
        if not self.is_chained:
            return super().factors()
        assert isinstance(self._leaves, Categorical)
        chain = self.leaf_factors()
        return [*chain, Factor(self.name, (chain[-1].child,), self._leaves.probabilities)]

    def leaf_factors(self) -> list[Factor]:
        """Deterministic tables, each of which reads one parent. The last child is the leaf."""
        check_limit(self._chain_cells(), MAX_TABLE_CELLS, f"Cells in the tests of {self.name!r}")
        factors: list[Factor] = []
        for number, step in enumerate(self._chain()):
            table = (step.moves[..., None] == np.arange(step.place_count)).astype(np.float64)
            earlier = (factors[-1].child,) if factors else ()
            parents = (*earlier, self.parents[step.parent])
            factors.append(
                Factor(f"{self.name}\0{number}", parents, table if earlier else table[0])
            )
        return factors

    @property
    def is_chained(self) -> bool:
        """Whether `leaf_factors` are smaller than a table over the parents."""
        combinations = prod(self.parent_sizes)
        if combinations <= _SMALL_TABLE or not len(self.branching.tested):
            return False
        return self._chain_cells() < combinations * max(self.variable.size, 1)

    def leaf_sums(self, factor_counts: Floats) -> Floats:
        counts = factor_counts.reshape(-1, self.variable.size)
        if self.is_chained:
            return counts
        sums = np.zeros((self.leaf_count, self.variable.size))
        np.add.at(sums, self.leaf_table().ravel(), counts)
        return sums

    def describe_leaves(self) -> list[str]:
        """One line of text for each leaf."""
        if isinstance(self._leaves, Categorical):
            labels = self.variable.labels
            return [
                ", ".join(f"{s} {probability_text(p)}" for s, p in zip(labels, row, strict=True))
                for row in self.outcomes
            ]
        return [
            f"mean {leaf['mean']:.4g}"
            + "".join(f" {w:+.4g} * {name}" for name, w in leaf["weights"].items() if w)
            + f", sd {leaf['sd']:.4g}"
            for leaf in self.outcomes
        ]

    def __str__(self) -> str:
        node = self if self._rules is None else self._with_named_states(self._rules)
        rules = rules_text(node.branching, node.parent_variables, self.describe_leaves())
        return f"{printable(self.name)}:\n  " + rules.replace("\n", "\n  ")

    def _with_named_states(self, rules: list[list[Condition]]) -> Self:
        """For printing outside a network, where the parents' other states are not known."""
        named = {parent: dict[object, None]() for parent in self.parents}
        for option in (option for rule in rules for option in rule):
            for parent, states in option.items():
                named[parent].update(dict.fromkeys(states))
        is_open = not rules[-1][-1]
        others = ["any other state"] if is_open else []
        return self.bind(Schema(Variable.discrete(p, [*s, *others]) for p, s in named.items()))

    def _restated(self, test: Test, parent: Variable) -> Test:
        before = self.parent_variables[test.parent].labels
        targets = dict(zip(before, test.targets, strict=True))
        usual = max(test.targets, key=list(test.targets).count)
        return Test(test.parent, [targets.get(state, usual) for state in parent.labels])

    def _chain(self) -> list[Step]:
        if self._steps is None:
            self._steps = self.branching.steps()
        return self._steps

    def _chain_cells(self) -> int:
        return sum(step.moves.size * step.place_count for step in self._chain())
