"""A discrete node with one row of probabilities for each combination of its parents' states."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.leaves import Categorical, Leaves
from beliefnet.local.node import frozen_numbers, parent_names
from beliefnet.local.partitioned import PartitionedNode

ROUNDING = 0.015  # 0.33 + 0.33 + 0.33 is rounding; 0.9 + 0.08 is a mistake
_EXACT = 1e-12  # rows this close to 1 keep their bits, so saving and loading changes nothing


class Table(PartitionedNode):
    """`probabilities` is an array with axes `(*parents, name)`, a dict from parents' states to a
    row, or `None` to declare the states alone. A row is a list, or a dict by state.

    A row given as `None` is open: the expert has no opinion on it. `stated` marks the other rows.
    """

    stated: Flags | None = None  # None: every row is, or none
    _rows_by_key: dict[Any, Floats | None] | None = None
    _array: Floats | None = None

    def __init__(
        self,
        name: str,
        states: Iterable[object],
        probabilities: Any = None,
        parents: str | Iterable[str] = (),
    ) -> None:
        self.variable = Variable.discrete(name, states)
        self.parents = parent_names(name, parents)
        if isinstance(probabilities, Mapping):
            by_state = not self.parents and () not in probabilities
            rows = {(): probabilities} if by_state else probabilities
            self._rows_by_key = {
                key: None if row is None else state_row(self.variable, row)
                for key, row in rows.items()
            }
        elif probabilities is not None:
            self._array = frozen_numbers(probabilities, f"The probabilities of {name!r}")

    @classmethod
    def bare(cls, variable: Variable, parents: tuple[Variable, ...]) -> "Table":
        """A bound table with no numbers yet, from variables that are trusted."""
        node = cls.__new__(cls)
        node.variable, node.parent_variables = variable, parents
        node.parents = tuple([parent.name for parent in parents])
        node._check_table_size()
        return node

    @property
    def has_numbers(self) -> bool:
        return self._array is not None and self.stated is None

    def bind(self, schema: Schema) -> Self:
        node = self._with_parents(schema)
        node._check_table_size()
        if self._rows_by_key is not None:
            node._fill_rows(self._rows_by_key)
        if node._array is None:
            return node
        shape = (*node.parent_sizes, self.variable.size)
        if node._array.shape != shape:
            axes = ", ".join((*self.parents, self.name))
            raise InputError(
                f"The table of {self.name!r} has shape {node._array.shape}, "
                f"but its axes ({axes}) need {shape}."
            )
        node._array = checked_rows(node._array, node._describe_row)
        return node

    def table(self) -> Floats:
        if not self.has_numbers:
            raise InputError(
                f"{self.name!r} lacks probabilities. Give them, or learn them from cases "
                "with this network as the prior."
            )
        return self.stated_table()

    def stated_table(self) -> Floats:
        """The table, with open rows uniform."""
        if self._array is None:
            return np.full((*self.parent_sizes, self.variable.size), 1 / self.variable.size)
        return self._array

    def stated_rows(self) -> Flags:
        """Whether the expert gave each row, an axis for each parent."""
        if self.stated is None:
            return np.full(self.parent_sizes, self._array is not None)
        return self.stated

    @property
    def leaves(self) -> Categorical:
        return Categorical(self.stated_table().reshape(-1, self.variable.size))

    def with_leaves(self, leaves: Leaves) -> Self:
        assert isinstance(leaves, Categorical)
        node = copy(self)
        node.stated = None
        node._array = leaves.probabilities.reshape(*self.parent_sizes, self.variable.size)
        node._array.flags.writeable = False
        return node

    def _fill_rows(self, rows: Mapping[Any, Floats | None]) -> None:
        array = self.stated_table()
        seen = np.zeros(self.parent_sizes, dtype=np.bool_)
        stated = seen.copy()
        for key, row in rows.items():
            states = key if isinstance(key, tuple) else (key,)
            if len(states) != len(self.parents):
                raise InputError(
                    f"The row {key!r} of {self.name!r} must name a state of each of {self.parents}."
                )
            where = tuple(map(Variable.code, self.parent_variables, states))
            if seen[where]:
                raise InputError(f"{self._describe_row(where)} is given twice.")
            seen[where] = True
            if row is not None:
                array[where], stated[where] = row, True
        if not seen.all():
            raise InputError(f"{self._describe_row(np.argwhere(~seen)[0].tolist())} is missing.")
        self._rows_by_key, self._array = None, array
        self.stated = None if stated.all() else stated

    def _describe_row(self, where: Sequence[int]) -> str:
        given = ", ".join(
            f"{parent.name}={parent.labels[code]}"
            for parent, code in zip(self.parent_variables, where, strict=True)
        )
        return f"The row of {self.name!r}" + (f" for {given}" if given else "")


def state_row(variable: Variable, row: Any) -> Floats:
    """One number for each state, from a list or from a dict in which absent states get 0."""
    what = f"The numbers for the states of {variable.name!r}"
    if isinstance(row, Mapping):
        values = np.zeros(variable.size)
        np.add.at(values, list(map(variable.code, row)), frozen_numbers([*row.values()], what))
        return values
    values = frozen_numbers(row, what)
    if values.shape != (variable.size,):
        raise InputError(f"{what} must be {variable.size} numbers, not {row!r}.")
    return values


def checked_rows(table: Floats, describe: Callable[[Sequence[int]], str]) -> Floats:
    """Read-only rows that sum to 1: rounding is rescaled, and larger errors name the row."""
    sums = table @ np.ones(table.shape[-1])
    gaps = np.abs(sums - 1)
    worst = gaps.max()
    if table.min() < 0:
        where = np.argwhere(table < 0)[0].tolist()[:-1]
        raise InputError(f"{describe(where)} holds a negative probability.")
    if worst > ROUNDING:
        where = np.argwhere(gaps > ROUNDING)[0].tolist()
        raise InputError(f"{describe(where)} sums to {sums[tuple(where)]:.6g}, not 1.")
    if worst > _EXACT:
        table = table / np.where(gaps > _EXACT, sums, 1.0)[..., None]
    table.flags.writeable = False
    return table
