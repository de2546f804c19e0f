"""A discrete node with one row of probabilities for each combination of its parents' states."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any, Self, TypeAlias, cast

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_TABLE_CELLS
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.leaves import Categorical, Leaves
from beliefnet.local.node import Node, frozen_numbers, parent_names
from beliefnet.local.partitioned import PartitionedNode

ROUNDING = 0.015  # 0.33 + 0.33 + 0.33 is rounding; 0.9 + 0.08 is a mistake
_EXACT = 1e-12  # rows this close to 1 keep their bits, so saving and loading changes nothing

Shape: TypeAlias = tuple[int, ...]


class Table(PartitionedNode):
    """`probabilities` is an array with axes `(*parents, name)`, a dict from parents' states to a
    row, or `None` to declare the states alone. A row is a list, or a dict by state.

    A row given as `None` is open: the expert has no opinion on it. `stated` marks the other rows.
    """

    stated: Flags | None = None  # None: every row is, or none
    _rows_by_key: dict[Any, Floats | None] | None = None
    _array: Floats | None = None
    _is_checked = False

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
    def trusted(
        cls, variable: Variable, parents: tuple[Variable, ...], array: Floats | None
    ) -> "Table":
        """A bound table, unchecked. The array is read-only, with axes `(*parents, variable)`."""
        node = cls.__new__(cls)
        node.variable, node.parent_variables = variable, parents
        node.parents = tuple([parent.name for parent in parents])
        node._array, node._is_checked = array, True
        return node

    @classmethod
    def bare(cls, variable: Variable, parents: tuple[Variable, ...]) -> "Table":
        """A bound table with no numbers yet, from variables that are trusted."""
        node = cls.trusted(variable, parents, None)
        node._check_table_size()
        return node

    @property
    def has_numbers(self) -> bool:
        return self._array is not None and self.stated is None

    def bind(self, schema: Schema) -> Self:
        return cast(Self, bound_nodes([self], schema)[0])

    def table(self) -> Floats:
        if self._array is None or self.stated is not None:
            raise InputError(
                f"{self.name!r} lacks probabilities. Give them, or learn them from cases "
                "with this network as the prior."
            )
        return self._array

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
        node = self.__copy__()
        node.stated = None
        node._array = leaves.probabilities.reshape(*self.parent_sizes, self.variable.size)
        node._array.setflags(write=False)
        return node

    def _placed(self, schema: Schema) -> Self:
        """Bound to its parents, with an array of the right shape whose numbers may be wrong."""
        parents = tuple(map(schema.named, self.parents))
        if self._is_checked and parents == self.parent_variables:
            return self
        node = self.__copy__()
        node.parent_variables = parents
        shape = (*[parent.size for parent in parents], self.variable.size)
        if prod(shape) > MAX_TABLE_CELLS:
            node._check_table_size()
        if self._rows_by_key is not None:
            node._fill_rows(self._rows_by_key)
        if node._array is None:
            node._is_checked = True
        elif node._array.shape != shape:
            axes = ", ".join((*self.parents, self.name))
            raise InputError(
                f"The table of {self.name!r} has shape {node._array.shape}, "
                f"but its axes ({axes}) need {shape}."
            )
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
        array.setflags(write=False)
        self._rows_by_key, self._array = None, array
        self.stated = None if stated.all() else stated

    def _describe_row(self, where: Sequence[int]) -> str:
        return describe_row(self.variable, self.parent_variables, where)


def describe_row(variable: Variable, parents: Sequence[Variable], where: Sequence[int]) -> str:
    pairs = zip(parents, where, strict=True)
    given = ", ".join(f"{parent.name}={parent.labels[code]}" for parent, code in pairs)
    return f"The row of {variable.name!r}" + (f" for {given}" if given else "")


def bound_nodes(nodes: Iterable[Node], schema: Schema) -> tuple[Node, ...]:
    """Each node bound to its parents. New tables are checked in one pass."""
    bound: list[Node] = []
    new: list[Table] = []
    for node in nodes:
        if isinstance(node, Table):
            bound.append(table := node._placed(schema))
            if not table._is_checked:
                table._is_checked = True
                new.append(table)
        else:
            bound.append(node.bind(schema))
    if new:
        arrays = [table.stated_table() for table in new]
        numbers, shapes = np.concatenate(arrays, axis=None), [array.shape for array in arrays]
        checked = checked_numbers(numbers, shapes, lambda index, at: new[index]._describe_row(at))
        if checked is not numbers:
            for table, array in zip(new, split_tables(checked, shapes), strict=True):
                table._array = array
    return tuple(bound)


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
    numbers = checked_numbers(table.ravel(), [table.shape], lambda _, where: describe(where))
    return split_tables(numbers, [table.shape])[0]


def checked_numbers(
    numbers: Floats, shapes: Sequence[Shape], describe: Callable[[int, Sequence[int]], str]
) -> Floats:
    """As `checked_rows`, for tables that lie end to end. `describe` takes a table and a row."""
    counts = [prod(shape[:-1]) for shape in shapes]
    widths = np.array([shape[-1] for shape in shapes]).repeat(counts)
    starts = widths.cumsum() - widths

    def fault(wrong: Flags, reason: str) -> InputError:
        row = int(wrong.argmax())
        index = int(np.searchsorted(np.cumsum(counts), row, "right"))
        where = np.unravel_index(row - sum(counts[:index]), shapes[index][:-1])
        return InputError(f"{describe(index, list(map(int, where)))} {reason}.")

    if numbers[numbers.argmin()] < 0:
        raise fault(np.minimum.reduceat(numbers, starts) < 0, "holds a negative probability")
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(numbers, starts)
    gaps = np.abs(sums - 1)
    worst = gaps[gaps.argmax()]
    if not worst <= ROUNDING:
        wrong = ~(gaps <= ROUNDING)
        raise fault(wrong, f"sums to {sums[wrong][0]:.6g}, not 1")
    if worst > _EXACT:
        return numbers / np.where(gaps > _EXACT, sums, 1.0).repeat(widths)
    return numbers


def split_tables(numbers: Floats, shapes: Iterable[Shape]) -> list[Floats]:
    """Read-only views of tables that lie end to end."""
    numbers.setflags(write=False)
    tables, end = [], 0
    for shape in shapes:
        start, end = end, end + prod(shape)
        tables.append(numbers[start:end].reshape(shape))
    return tables
