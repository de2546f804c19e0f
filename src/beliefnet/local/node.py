"""What every local distribution offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable


class Factor(NamedTuple):
    """A conditional table with axes `(*parents, child)`.

    The child is the node's variable, or an auxiliary one that only this node's factors mention.
    """

    child: str
    parents: tuple[str, ...]
    table: Floats


class Node(ABC):
    """A variable and its distribution given its parents. Treat it as immutable.

    A node names its parents without knowing their states; a network `bind`s it to them.
    """

    variable: Variable
    parents: tuple[str, ...]  # the discrete ones
    regressors: tuple[str, ...] = ()  # the continuous ones

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def states(self) -> tuple[str, ...] | None:
        return self.variable.states

    @property
    def all_parents(self) -> tuple[str, ...]:
        return self.parents + self.regressors

    @property
    def has_numbers(self) -> bool:
        """False where an expert declared the variable but gave no probabilities."""
        return True

    @abstractmethod
    def bind(self, schema: Schema) -> Self:
        """This node checked against its parents' states. The methods below need a bound node."""

    @abstractmethod
    def renamed(self, names: dict[str, str]) -> Self:
        """This node with each name, its own too, replaced by `names.get(name, name)`."""

    @abstractmethod
    def table(self) -> Floats:
        """The probabilities with axes `(*parents, name)`; `LimitError` if too large."""

    def factors(self) -> list[Factor]:
        """Small tables, parents first, whose product summed over the auxiliaries is `table()`."""
        return [Factor(self.name, self.parents, self.table())]

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of free parameters."""

    def __copy__(self) -> Self:
        node = object.__new__(type(self))  # several times as fast as the generic copy
        node.__dict__ = self.__dict__.copy()
        return node

    def __repr__(self) -> str:
        given = f" | {', '.join(self.all_parents)}" if self.all_parents else ""
        return f"<{type(self).__name__} {self.name}{given}>"


def parent_names(name: str, parents: str | Iterable[str]) -> tuple[str, ...]:
    is_several = isinstance(parents, Iterable) and not isinstance(parents, str)
    names: tuple[Any, ...] = tuple(parents) if is_several else (parents,)
    for parent in names:
        if not isinstance(parent, str):
            raise InputError(f"The parents of {name!r} must be a list of names, not {parents!r}.")
    if len(set(names)) < len(names):
        raise InputError(f"{name!r} lists a parent twice.")
    return names


def frozen_numbers(values: object, what: str) -> Floats:
    """A private, read-only array of finite numbers."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, in rows of equal length.") from None
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{what} must be finite numbers.")
    array.setflags(write=False)
    return array
