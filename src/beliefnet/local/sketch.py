"""A node as an expert first writes it: its arcs, and maybe some probabilities by name.

Its states or its parents' are not known yet. Once cases supply them, it settles into a node.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node, parent_names
from beliefnet.local.table import ROUNDING, Table


@dataclass(frozen=True)
class OpenVariable(Variable):
    """A name alone: the cases decide its states, and whether it has any."""

    states: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Variable(self.name)


@dataclass(frozen=True)
class Opinion:
    """Probabilities of some states, in every row that agrees with `given`.

    The other states share the rest evenly. An opinion that names more parents takes precedence.
    """

    given: dict[str, str]
    probabilities: dict[str, float]

    def describe(self, name: str) -> str:
        given = ", ".join(f"{parent} = {state}" for parent, state in self.given.items())
        return f"P({name} | {given})" if given else f"P({name})"

    def row(self, variable: Variable) -> list[float]:
        codes = list(map(variable.code, self.probabilities))
        if len(set(codes)) < len(codes):
            raise InputError(f"{self.describe(variable.name)} names a state twice.")
        total, others = sum(self.probabilities.values()), variable.size - len(codes)
        if not (0 if others else 1 - ROUNDING) <= total <= 1 + ROUNDING:
            raise InputError(f"{self.describe(variable.name)} sums to {total:.6g}, not 1.")
        row = [(1 - total) / others if others and total < 1 else 0.0] * variable.size
        for code, value in zip(codes, self.probabilities.values(), strict=True):
            row[code] = value
        return row


class Sketch(Node):
    def __init__(
        self,
        name: str,
        states: Iterable[object] | None = None,
        parents: str | Iterable[str] = (),
        opinions: Iterable[Opinion] = (),
    ) -> None:
        self.variable = OpenVariable(name) if states is None else Variable.discrete(name, states)
        self.parents = parent_names(name, parents)
        self.opinions = tuple(opinions)
        for opinion in self.opinions:
            if strangers := [other for other in opinion.given if other not in self.parents]:
                raise InputError(
                    f"{opinion.describe(name)} needs the arc {strangers[0]} -> {name}."
                )

    @property
    def has_numbers(self) -> bool:
        return False

    @property
    def parameter_count(self) -> int:
        return 0

    def bind(self, schema: Schema) -> Self:
        return self

    def renamed(self, names: dict[str, str]) -> Self:
        node = copy(self)
        node.variable = type(self.variable)(names.get(self.name, self.name), self.variable.labels)
        node.parents = tuple(names.get(name, name) for name in self.parents)
        node.opinions = tuple(
            Opinion({names.get(name, name): s for name, s in old.given.items()}, old.probabilities)
            for old in self.opinions
        )
        return node

    def table(self) -> Floats:
        raise InputError(
            f"{self.name!r} or one of its parents has no states yet. List them, or learn from "
            "cases with this network as the prior."
        )

    def settled(self, schema: Schema) -> Node:
        """An unbound `Table` or `Gaussian` over the variables of `schema`."""
        variable, parents = schema.named(self.name), list(map(schema.named, self.parents))
        measured = [parent.name for parent in parents if parent.is_continuous]
        if variable.is_continuous and not self.opinions:
            discrete = [name for name in self.parents if name not in measured]
            return Gaussian(self.name, None, None, dict.fromkeys(measured), discrete)
        if variable.is_continuous or measured:
            culprit = self.name if variable.is_continuous else measured[0]
            raise InputError(
                f"{culprit!r} is continuous, but the table of {self.name!r} needs states."
            )
        return table_of_opinions(variable, parents, self.opinions)


def table_of_opinions(
    variable: Variable, parents: Sequence[Variable], opinions: Sequence[Opinion]
) -> Table:
    """A table in which the rows that no opinion covers are open."""
    if not opinions:
        return Table(variable.name, variable.labels, None, [parent.name for parent in parents])
    blank = Table.bare(variable, tuple(parents))
    rows = [[1 / variable.size] * variable.size]
    chosen = np.zeros(blank.leaf_count, dtype=np.int64)  # each row's place in `rows`
    named = [0]  # for each of `rows`, a bit for each parent that its opinion names
    for opinion in sorted(opinions, key=lambda opinion: -len(opinion.given)):
        given = opinion.given
        if len(given) == len(parents):
            cell, bits = 0, -1
            for parent in parents:
                cell = cell * parent.size + parent.code(given[parent.name])
            clashes, chosen[cell] = chosen[cell], len(rows)
        else:
            region = [p.code(given[p.name]) if p.name in given else slice(None) for p in parents]
            bits = sum(1 << axis for axis, parent in enumerate(parents) if parent.name in given)
            earlier = chosen.reshape(blank.parent_sizes)[tuple(region)]
            others = {named[index] for index in np.unique(earlier).tolist() if index}
            clashes = any(other == bits or other & bits != bits for other in others)
            earlier[earlier == 0] = len(rows)
        if clashes:
            raise InputError(
                f"{opinion.describe(variable.name)} covers a row that another line covers too. "
                "Give that row one line of its own, which names the parents of both."
            )
        rows.append(opinion.row(variable))
        named.append(bits)
    chosen = chosen.reshape(blank.parent_sizes)
    return partly_stated(variable, blank.parents, np.array(rows)[chosen], np.asarray(chosen > 0))


def partly_stated(
    variable: Variable, parents: Sequence[str], table: Floats, stated: Flags
) -> Table:
    node = Table(variable.name, variable.labels, table, parents)
    node.stated = None if stated.all() else stated
    return node
