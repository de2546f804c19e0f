"""Nodes with many causes that act independently: a few numbers a cause instead of a table."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from math import prod
from numbers import Real
from typing import Any, Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.leaves import Categorical, Leaves
from beliefnet.local.node import Factor, Node, frozen_numbers
from beliefnet.local.table import checked_rows, state_row

_ABSENT = frozenset(["no", "n", "false", "f", "0", "absent", "off", "none", "negative"])
_PRESENT = frozenset(["yes", "y", "true", "t", "1", "present", "on", "positive"])


class NoisyMax(Node):
    """The highest of the levels that the causes and a leak produce, each on its own.

    `states` run from the lowest level to the highest, or the other way if `descending`. `causes`
    maps each parent to its distribution over the levels in each of its states: an array of
    parent's states x levels, or a dict by state in which those left out have no effect. `leak` is
    the distribution when no cause has an effect.
    """

    parent_variables: tuple[Variable, ...]  # once it is bound

    def __init__(
        self,
        name: str,
        states: Iterable[object],
        causes: Mapping[str, Any],
        leak: Any = None,
        descending: bool = False,
    ) -> None:
        self.variable = Variable.discrete(name, states)
        self.descending = bool(descending)
        self.causes: dict[str, Any] = {
            parent: self._read_cause(parent, cause) for parent, cause in _items(name, causes)
        }
        self.parents = tuple(self.causes)
        row = self._no_effect if leak is None else state_row(self.variable, leak)
        self.leak = checked_rows(row, lambda _: f"The leak of {name!r}")

    def bind(self, schema: Schema) -> Self:
        check_limit(self.variable.size**2, MAX_TABLE_CELLS, f"Pairs of levels of {self.name!r}")
        node = copy(self)
        node.parent_variables = tuple(map(schema.named, self.parents))
        node.causes = {parent.name: self._bound_cause(parent) for parent in node.parent_variables}
        return node

    def renamed(self, names: dict[str, str]) -> Self:
        node = copy(self)
        node.variable = Variable(names.get(self.name, self.name), self.states)
        node.causes = {names.get(name, name): cause for name, cause in self.causes.items()}
        node.parents = tuple(node.causes)
        return node

    def table(self) -> Floats:
        cells = prod(map(len, self.causes.values())) * self.variable.size
        check_limit(cells, MAX_TABLE_CELLS, f"Cells in the table of {self.name!r}")
        table = self.leak
        for cause in self.causes.values():
            table = np.tensordot(table, self._link(cause), axes=1)
        return table

    def factors(self) -> list[Factor]:
        """A chain: each auxiliary is the highest level so far, starting from the leak's."""
        names = [*(f"{self.name}\0{place}" for place in range(len(self.causes))), self.name]
        return [
            Factor(names[0], (), self.leak),
            *(
                Factor(names[place + 1], (names[place], parent), self._link(cause))
                for place, (parent, cause) in enumerate(self.causes.items())
            ),
        ]

    @property
    def leaves(self) -> Categorical:
        """The leak, then each cause's row for each of its states."""
        return Categorical(np.vstack([self.leak, *self.causes.values()]))

    def with_leaves(self, leaves: Leaves) -> Self:
        assert isinstance(leaves, Categorical)
        rows = frozen_numbers(leaves.probabilities, f"The probabilities of {self.name!r}")
        ends = np.cumsum([1, *map(len, self.causes.values())])
        node = copy(self)
        (node.leak,), *causes = np.split(rows, ends[:-1])
        node.causes = dict(zip(self.parents, causes, strict=True))
        return node

    def link_sums(self, factor_counts: Sequence[Floats]) -> Floats:
        """Expected counts shaped like `leaves`, from counts shaped like each of `factors()`."""
        sums = [factor_counts[0]]
        for counts, cause in zip(factor_counts[1:], self.causes.values(), strict=True):
            link = self._link(cause)
            ratios = np.divide(counts, link, out=np.zeros_like(link), where=link > 0)
            levels = np.arange(self.variable.size)
            # Producing a level after an earlier one leads to the higher of the two.
            sums.append(cause * ratios[levels[:, None], :, self._higher].sum(axis=0).T)
        return np.vstack(sums)

    @property
    def parameter_count(self) -> int:
        rows = self.leaves.probabilities
        return int((rows != self._no_effect).any(axis=1).sum()) * (self.variable.size - 1)

    @property
    def _no_effect(self) -> Floats:
        row = np.zeros(self.variable.size)
        row[-1 if self.descending else 0] = 1
        return row

    @property
    def _higher(self) -> Any:
        levels = np.arange(self.variable.size)
        return (np.minimum if self.descending else np.maximum).outer(levels, levels)

    def _link(self, cause: Floats) -> Floats:
        """P(highest level | highest level before, the cause's state)."""
        size = self.variable.size
        check_limit(size * cause.size, MAX_TABLE_CELLS, f"Cells in a link of {self.name!r}")
        link = np.zeros((size, len(cause), size))
        for before, higher in enumerate(self._higher):
            np.add.at(link[before].T, higher, cause.T)
        return link

    def _read_cause(self, parent: str, cause: Any) -> Any:
        if isinstance(cause, Mapping):
            return {state: state_row(self.variable, row) for state, row in cause.items()}
        return frozen_numbers(cause, f"The effects of {parent!r} on {self.name!r}")

    def _bound_cause(self, parent: Variable) -> Floats:
        rows = cause = self.causes[parent.name]
        if isinstance(cause, Mapping):
            codes = [parent.code(state) for state in cause]
            if len(set(codes)) < len(codes):
                raise InputError(f"{self.name!r} names a state of {parent.name!r} twice.")
            rows = np.tile(self._no_effect, (parent.size, 1))
            for code, row in zip(codes, cause.values(), strict=True):
                rows[code] = row
        if rows.shape != (parent.size, self.variable.size):
            raise InputError(
                f"The effects of {parent.name!r} on {self.name!r} have shape {rows.shape}, but "
                f"need a row for each of its states: {(parent.size, self.variable.size)}."
            )
        return checked_rows(
            rows, lambda at: f"The row of {self.name!r} for {parent.name}={parent.labels[at[0]]}"
        )


class NoisyOr(NoisyMax):
    """An effect that each present cause produces with its own probability, its strength.

    `causes` maps a parent to its strength, or to a dict of strengths by state. `leak` is the
    probability of the effect with no cause. Of two states, the one named like "yes", "true" or
    "present" is the present one, in any order; with other names it is the second.
    """

    def __init__(
        self,
        name: str,
        causes: Mapping[str, Any],
        leak: float = 0.0,
        states: Iterable[object] = ("no", "yes"),
    ) -> None:
        self.variable = Variable.discrete(name, states)
        if self.variable.size != 2:
            raise InputError(f"The noisy-OR {name!r} needs two states; use NoisyMax for more.")
        self.descending = _present_state(self.variable) == 0
        row = self._row(leak, f"The leak of {name!r}")
        super().__init__(name, self.variable.labels, causes, row, self.descending)

    def _read_cause(self, parent: str, cause: Any) -> Any:
        what = f"The strength of {parent!r} on {self.name!r}"
        if isinstance(cause, Mapping):
            return {state: self._row(strength, what) for state, strength in cause.items()}
        return self._row(cause, what)

    def _bound_cause(self, parent: Variable) -> Floats:
        cause = self.causes[parent.name]
        if isinstance(cause, Mapping) or cause.ndim == 2:
            return super()._bound_cause(parent)
        if parent.size != 2:
            raise InputError(
                f"{parent.name!r} has {parent.size} states, so {self.name!r} needs its strengths "
                f"by state, such as {{{parent.labels[-1]!r}: 0.8}}."
            )
        rows = np.tile(self._no_effect, (2, 1))
        rows[_present_state(parent)] = cause
        rows.flags.writeable = False
        return rows

    def _row(self, strength: Any, what: str) -> Floats:
        if not (isinstance(strength, Real) and 0 <= float(strength) <= 1):
            raise InputError(f"{what} must be a probability, not {strength!r}.")
        row = [1 - float(strength), float(strength)]
        return np.array(row[::-1] if self.descending else row)


def _items(name: str, causes: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    if not isinstance(causes, Mapping):
        raise InputError(f"The causes of {name!r} must be a dict by parent, not {causes!r}.")
    return causes.items()


def _present_state(variable: Variable) -> int:
    first, second = (label.casefold() for label in variable.labels)
    is_reversed = (first in _PRESENT) + (second in _ABSENT) > (first in _ABSENT) + (
        second in _PRESENT
    )
    return 0 if is_reversed else 1
