"""A dynamic network taken apart into tables and Gaussians."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from beliefnet.core.graph import topological_order
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.infer.dynamic.steps import PREVIOUS
from beliefnet.kernels.time_code import PARAMETER_ROWS
from beliefnet.local.leaves import LOG_TWO_PI, Linear
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode

EMPTY, ZERO, ONE = range(3)
"""The cells before the parts' own: 0.0, and the probabilities 0 and 1 or their logarithms."""
_CONSTANTS = np.array([0.0, 0.0, 1.0]), np.array([0.0, -np.inf, 0.0])

Symbol: TypeAlias = tuple[int, int]
"""A variable's line in the codes or in the numbers, and how many steps ago."""

Scope: TypeAlias = tuple[Symbol, ...]


@dataclass(eq=False)
class Part:
    """One factor of a slice, over the discrete variables of `scope`."""

    scope: Scope
    in_first: bool
    in_following: bool

    def used_at(self, firsts: Flags) -> Flags:
        return np.where(firsts, self.in_first, self.in_following)


@dataclass(eq=False)
class TablePart(Part):
    """A conditional table with its child last. A `padded` child has ones first, for a blank."""

    values: Floats
    padded: bool = False
    are_logs: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.values.shape[:-1], self.values.shape[-1] + self.padded)

    @property
    def cell_count(self) -> int:
        return self.values.size

    @property
    def signature(self) -> Hashable:
        """All that a plan depends on: equal for other numbers with the same zeros."""
        support = self.support
        zeros = None if support is None else np.packbits(support).tobytes()
        return self.scope, self.in_first, self.in_following, self.values.shape, zeros

    @property
    def support(self) -> Flags | None:
        """Which cells are not zero, or `None` if all may count."""
        values = self.values
        if self.are_logs or self.padded or np.count_nonzero(values) == values.size:
            return None
        return values > 0

    def cells(self, logs: bool, centres: Floats) -> Floats:
        values = self.values.ravel()
        if logs == self.are_logs:
            return values
        with np.errstate(divide="ignore"):
            return np.log(values) if logs else np.exp(values)


@dataclass(eq=False)
class GaussianPart(Part):
    node: PartitionedNode
    line: int
    regressors: Scope

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.parent_sizes

    @property
    def cell_count(self) -> int:
        return (PARAMETER_ROWS + len(self.regressors)) * self.node.leaf_count

    @property
    def signature(self) -> Hashable:
        leaves = self.node.leaf_table().tobytes() if self.scope else None
        return self.scope, self.in_first, self.in_following, self.shape, self.family, leaves

    def origins(self, centres: Floats) -> Floats:
        """Each leaf's mean at the regressors' centres: sums about it lose no digits."""
        leaves = self.leaves
        return leaves.intercepts + leaves.slopes @ centres[[line for line, _ in self.regressors]]

    def cells(self, logs: bool, centres: Floats) -> Floats:
        """The rows that `kernels.time_code` names, each with a cell for every leaf."""
        leaves = self.leaves
        sds = np.where(leaves.sds > 0, leaves.sds, 1.0)  # points go through the Kalman filter
        constants = -np.log(sds) - 0.5 * LOG_TWO_PI
        rows = leaves.intercepts, 0.5**0.5 / sds, constants, self.origins(centres)
        return np.concatenate([*rows, *leaves.slopes.T])

    @cached_property
    def leaves(self) -> Linear:
        leaves = self.node.leaves
        assert isinstance(leaves, Linear)
        return leaves

    @property
    def family(self) -> Scope:
        return (*self.regressors, (self.line, 0))


AnyPart: TypeAlias = TablePart | GaussianPart


class Parts:
    """`nodes` are the first slice's, then those later ones that are not the very same objects.

    Parts are listed parents first in each slice. Auxiliary variables get lines after the schema's.
    """

    def __init__(self, schema: Schema, first: Sequence[Node], following: Sequence[Node]) -> None:
        self.schema = schema
        self.sizes = [variable.size for variable in schema.variables if variable.size]
        self._symbols: dict[str, Symbol] = {}
        for name, slot in zip(schema.names, schema.slots.tolist(), strict=True):
            self._symbols[name], self._symbols[name + PREVIOUS] = (slot, 0), (slot, 1)
        self.random_auxiliaries: set[int] = set()
        self.all: list[AnyPart] = []
        self.nodes = list(first)
        self.of_node = [
            self._add(node, True, node is later)
            for node, later in zip(first, following, strict=True)
        ]
        self._later_nodes = list(range(len(first)))
        for position, node in enumerate(following):
            if node is not first[position]:
                self._later_nodes[position] = len(self.nodes)
                self.nodes.append(node)
                self.of_node.append(self._add(node, False, True))
        self.gaussians = [part for part in self.all if isinstance(part, GaussianPart)]
        self.has_points = not all(part.leaves.sds.all() for part in self.gaussians)
        self.regressors = {symbol for part in self.gaussians for symbol in part.regressors}
        self.signature = (*[part.signature for part in self.all], *self.random_auxiliaries)
        self.origin = np.zeros(len(schema.continuous))
        self._cells: dict[bool, Floats] = {}

    def cells(self, logs: bool, centres: Floats) -> Floats:
        """The constants, then every part's cells. Those for `centres` at the `origin` are kept."""
        if centres is self.origin and logs in self._cells:
            return self._cells[logs]
        cells = np.concatenate([_CONSTANTS[logs], *[one.cells(logs, centres) for one in self.all]])
        if centres is self.origin:
            self._cells[logs] = cells
        return cells

    @cached_property
    def in_order(self) -> tuple[list[int], list[int]]:
        return self._ordered(range(len(self.schema))), self._ordered(self._later_nodes)

    def parents(self) -> list[list[int]]:
        """By position, in either slice."""
        parents: list[set[int]] = [set() for _ in self.schema]
        for node in self.nodes:
            parents[self._position(node.name)].update(map(self._position, node.all_parents))
        return list(map(list, parents))

    def gaussians_in_order(self, is_first: bool) -> list[GaussianPart]:
        listed = (self.all[index] for index in self.in_order[not is_first])
        return [part for part in listed if isinstance(part, GaussianPart)]

    def _position(self, name: str) -> int:
        return self.schema.positions[name.removesuffix(PREVIOUS)]

    def _add(self, node: Node, in_first: bool, in_following: bool) -> range:
        start, symbols = len(self.all), self._symbols
        if node.variable.is_continuous:
            assert isinstance(node, PartitionedNode)
            scope = tuple(symbols[name] for name in node.parents)
            regressors = tuple(symbols[name] for name in node.regressors)
            line = symbols[node.name][0]
            self.all.append(GaussianPart(scope, in_first, in_following, node, line, regressors))
            return range(start, start + 1)
        factors = node.factors()
        if len(factors) > 1:  # auxiliary names are the node's own
            symbols = {name: symbols[name] for name in (*node.parents, node.name)}
        for child, parents, table in factors:
            if child not in symbols:
                symbols[child] = (len(self.sizes), 0)
                if any(((own > 0) & (own < 1)).any() for _, _, own in factors[:-1]):
                    self.random_auxiliaries.add(len(self.sizes))
                self.sizes.append(table.shape[-1])
            scope = tuple(map(symbols.__getitem__, (*parents, child)))
            self.all.append(TablePart(scope, in_first, in_following, table))
        return range(start, len(self.all))

    def _ordered(self, nodes: Sequence[int]) -> list[int]:
        positions = self.schema.positions
        parents = [
            [positions[name] for name in self.nodes[node].all_parents if name in positions]
            for node in nodes
        ]
        order = topological_order(parents, self.schema.names)
        return [part for position in order for part in self.of_node[nodes[position]]]


def values_at(lines: np.ndarray, scope: Scope, steps: Indexes) -> np.ndarray:
    """Scope x steps, from the codes or the numbers."""
    result = np.empty((len(scope), len(steps)), dtype=lines.dtype)
    for row, (line, lag) in zip(result, scope, strict=True):
        lines[line].take(steps - lag, out=row)
    return result


def any_of(flags: Flags, scope: Scope) -> Flags:
    """At each step, whether a variable of `scope` is flagged; meaningless before a first step."""
    result = np.zeros(flags.shape[1], dtype=np.bool_)
    for line, lag in scope:
        result[lag:] |= flags[line, : max(len(result) - lag, 0)]
    return result
