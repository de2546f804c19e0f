"""A dynamic network taken apart into tables and Gaussians, and the steps that it runs over."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from beliefnet.core.graph import topological_order
from beliefnet.core.types import Codes, Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.local.leaves import Linear
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode

PREVIOUS = "[t-1]"

Symbol: TypeAlias = tuple[int, int]
"""A variable's line in the codes or in the numbers, and how many steps ago."""

Scope: TypeAlias = tuple[Symbol, ...]


class ImpossibleStep(Exception):
    """The first step, counted through all sequences, whose observations have probability zero."""

    def __init__(self, step: int) -> None:
        self.step = step


@dataclass(frozen=True, eq=False)
class Steps:
    """Sequences end to end, one line a variable as in `Rows`."""

    codes: Codes
    numbers: Floats
    firsts: Flags  # where a sequence starts

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def starts(self) -> Indexes:
        return np.flatnonzero(self.firsts)

    def extended(self, other: "Steps") -> "Steps":
        return Steps(
            np.hstack([self.codes, other.codes]),
            np.hstack([self.numbers, other.numbers]),
            np.concatenate([self.firsts, other.firsts]),
        )


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """One factor of a slice, over the discrete variables of `scope`."""

    scope: Scope
    in_first: bool
    in_following: bool

    @cached_property
    @abstractmethod
    def signature(self) -> Hashable:
        """All that a plan depends on: equal for other numbers with the same zeros."""

    def used_at(self, firsts: Flags) -> Flags:
        return np.where(firsts, self.in_first, self.in_following)


@dataclass(frozen=True, eq=False)
class TablePart(Part):
    """A conditional table with its child last. A `padded` child has ones first, for a blank."""

    values: Floats
    padded: bool = False
    are_logs: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @cached_property
    def signature(self) -> Hashable:
        zeros = None if self.support is None else np.packbits(self.support).tobytes()
        return self.scope, self.in_first, self.in_following, self.shape, self.padded, zeros

    @cached_property
    def logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.values if self.are_logs else np.log(self.values)

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.values) if self.are_logs else self.values

    @cached_property
    def support(self) -> Flags | None:
        """Which cells are not zero, or `None` if all may count."""
        return None if self.are_logs or self.values.all() else self.values > 0

    @cached_property
    def with_padding(self) -> "TablePart":
        values = np.concatenate([np.ones_like(self.values[..., :1]), self.values], axis=-1)
        return TablePart(self.scope, self.in_first, self.in_following, values, padded=True)


@dataclass(frozen=True, eq=False)
class GaussianPart(Part):
    node: PartitionedNode
    line: int
    regressors: Scope

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.parent_sizes

    @cached_property
    def signature(self) -> Hashable:
        return self.scope, self.in_first, self.in_following, self.shape, self.family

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
        self.sizes: list[int] = schema.sizes[schema.discrete].tolist()
        self.random_auxiliaries: set[int] = set()
        self.all: list[AnyPart] = []
        self.nodes = list(first)
        self.of_node = [
            self._add(node, True, node is later)
            for node, later in zip(first, following, strict=True)
        ]
        later_nodes = list(range(len(first)))
        for position, node in enumerate(following):
            if node is not first[position]:
                later_nodes[position] = len(self.nodes)
                self.nodes.append(node)
                self.of_node.append(self._add(node, False, True))
        self.parents: list[set[int]] = [set() for _ in first]  # by position, in either slice
        self.owners: list[int] = []  # the position of each part's node
        for node, own in zip(self.nodes, self.of_node, strict=True):
            position = schema.positions[node.name]
            self.parents[position].update(map(self._position, node.all_parents))
            self.owners += [position] * len(own)
        self.in_order = (self._ordered(range(len(first))), self._ordered(later_nodes))

    @cached_property
    def gaussians(self) -> list[GaussianPart]:
        return [part for part in self.all if isinstance(part, GaussianPart)]

    def gaussians_in_order(self, is_first: bool) -> list[GaussianPart]:
        listed = (self.all[index] for index in self.in_order[not is_first])
        return [part for part in listed if isinstance(part, GaussianPart)]

    def _position(self, name: str) -> int:
        return self.schema.positions[name.removesuffix(PREVIOUS)]

    def _symbol(self, name: str) -> Symbol:
        return int(self.schema.slots[self._position(name)]), int(name.endswith(PREVIOUS))

    def _add(self, node: Node, in_first: bool, in_following: bool) -> range:
        start = len(self.all)
        symbols = {name: self._symbol(name) for name in (*node.all_parents, node.name)}
        if node.variable.is_continuous:
            assert isinstance(node, PartitionedNode)
            scope = tuple(symbols[name] for name in node.parents)
            regressors = tuple(symbols[name] for name in node.regressors)
            line = symbols[node.name][0]
            self.all.append(GaussianPart(scope, in_first, in_following, node, line, regressors))
            return range(start, start + 1)
        factors = node.factors()
        is_random = any(((table > 0) & (table < 1)).any() for _, _, table in factors[:-1])
        for child, parents, table in factors:
            if child not in symbols:
                symbols[child] = (len(self.sizes), 0)
                if is_random:
                    self.random_auxiliaries.add(len(self.sizes))
                self.sizes.append(table.shape[-1])
            scope = tuple(symbols[name] for name in (*parents, child))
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
