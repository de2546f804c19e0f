"""Nodes that partition their discrete parents' states, with a distribution in each leaf."""

from abc import abstractmethod
from copy import copy
from math import prod
from operator import attrgetter
from typing import Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.leaves import Categorical, Leaves, cell_of
from beliefnet.local.node import Node

_size = attrgetter("size")


class PartitionedNode(Node):
    """The partition is the full table, last parent fastest, unless a subclass says otherwise."""

    parent_variables: tuple[Variable, ...]

    @property
    @abstractmethod
    def leaves(self) -> Leaves: ...

    @abstractmethod
    def with_leaves(self, leaves: Leaves) -> Self:
        """The same partition with other numbers, which are trusted."""

    @property
    def parent_sizes(self) -> tuple[int, ...]:
        return tuple(map(_size, self.parent_variables))

    @property
    def leaf_count(self) -> int:
        return prod(self.parent_sizes)

    def leaf_of(self, parent_codes: Codes) -> Indexes:
        """The leaf of each row, from parents x rows codes with no blanks."""
        return cell_of(self.parent_sizes, parent_codes)

    def leaf_table(self) -> Indexes:
        """The leaf of every combination of the parents' states, an axis for each parent."""
        return np.arange(self.leaf_count).reshape(self.parent_sizes)

    def leaf_conditions(self, leaf: int) -> dict[str, str]:
        """What the parents must be to reach a leaf, as text for people."""
        codes = np.unravel_index(leaf, self.parent_sizes)
        return {
            p.name: p.labels[code] for p, code in zip(self.parent_variables, codes, strict=True)
        }

    def leaf_sums(self, factor_counts: Floats) -> Floats:
        """Leaves x states, from counts shaped like the table of the last of `factors()`."""
        return factor_counts.reshape(self.leaf_count, -1)

    def table(self) -> Floats:
        leaves = self.leaves
        if not isinstance(leaves, Categorical):
            raise InputError(f"{self.name!r} is continuous, so it has no table.")
        self._check_table_size()
        return leaves.probabilities[self.leaf_table()]

    @property
    def parameter_count(self) -> int:
        return self.leaves.parameter_count

    def renamed(self, names: dict[str, str]) -> Self:
        node = copy(self)
        node.variable = Variable(names.get(self.name, self.name), self.states)
        node.parents = tuple(names.get(name, name) for name in self.parents)
        node.regressors = tuple(names.get(name, name) for name in self.regressors)
        return node

    def _with_parents(self, schema: Schema) -> Self:
        node = copy(self)
        node.parent_variables = tuple(map(schema.named, self.parents))
        return node

    def _check_table_size(self) -> None:
        cells = prod(self.parent_sizes) * max(self.variable.size, 1)
        if cells > MAX_TABLE_CELLS:
            check_limit(cells, MAX_TABLE_CELLS, f"Cells in the table of {self.name!r}")
