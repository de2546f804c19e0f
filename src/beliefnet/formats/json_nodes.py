"""How each kind of node is stored in our JSON. Arrays are flat, with the last axis fastest."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable
from beliefnet.formats.family import Family
from beliefnet.formats.json_records import Record
from beliefnet.formats.numbers import as_array
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.sketch import OpenVariable, Opinion, Sketch, partly_stated
from beliefnet.local.table import Table, checked_numbers, split_tables


class _NodeRecord(Record):
    name: str
    states: tuple[str, ...] | None = None
    parents: tuple[str, ...] = ()  # the discrete ones

    def variable(self) -> Variable:
        return Variable(self.name, self.states)

    def family(self, variables: Mapping[str, Variable]) -> Family:
        for name in self.parents:
            if name not in variables:
                raise unknown_name("parent", name, variables, f"of {self.name!r}")
            if not variables[name].states:
                raise InputError(f"The parent {name!r} of {self.name!r} has no states.")
        return Family(self.name, self.parents, variables)

    def check_count(self, values: Sequence[float], count: int) -> None:
        if len(values) != count:
            raise InputError(f"{self.name!r} needs {count:,} values, not {len(values):,}.")

    def shaped(self, values: Sequence[float], shape: Sequence[int]) -> Any:
        self.check_count(values, prod(shape))
        return np.array(values).reshape(shape)


class TableRecord(_NodeRecord, tag="table"):
    probabilities: list[float] | None = None
    stated: list[bool] | None = None  # for each row, where some are open

    @classmethod
    def of(cls, node: Table) -> "TableRecord":
        record = cls(node.name, node.states, node.parents)
        if node.stated is not None:
            record.stated = node.stated.ravel().tolist()
        if node.has_numbers or node.stated is not None:
            record.probabilities = node.stated_table().ravel().tolist()
        return record

    def node(self, variables: Mapping[str, Variable]) -> Node:
        """A table with open rows. `nodes_of` makes the others together."""
        family = self.family(variables)
        family.table_cells()
        if self.probabilities is None:
            return Table(self.name, family.child.labels, None, self.parents)
        table = self.shaped(self.probabilities, family.shape)
        stated = self.shaped(self.stated or [], family.parent_sizes)
        return partly_stated(family.child, self.parents, table, stated)


class GaussianRecord(_NodeRecord, tag="gaussian"):
    mean: list[float] | None = None
    sd: list[float] | None = None
    weights: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, node: Gaussian) -> "GaussianRecord":
        if not node.has_numbers:
            return cls(node.name, None, node.parents, weights={x: [] for x in node.regressors})
        weights = {name: values.ravel().tolist() for name, values in node.weights.items()}
        mean, sd = node.mean.ravel().tolist(), node.sd.ravel().tolist()
        return cls(node.name, None, node.parents, mean, sd, weights)

    def node(self, variables: Mapping[str, Variable]) -> Node:
        family = self.family(variables)
        family.table_cells()
        if self.mean is None and self.sd is None:
            return Gaussian(self.name, None, None, self.weights, self.parents)
        shape = family.parent_sizes
        mean, sd = self.shaped(self.mean or [], shape), self.shaped(self.sd or [], shape)
        weights = {name: self.shaped(values, shape) for name, values in self.weights.items()}
        return Gaussian(self.name, mean, sd, weights, self.parents)


class _NormalLeaf(Struct, forbid_unknown_fields=True):
    mean: float
    sd: float
    weights: dict[str, float]


class GraphRecord(_NodeRecord, tag="graph", kw_only=True):
    tests: list[tuple[int, list[int]]]
    leaves: list[list[float] | _NormalLeaf]

    @classmethod
    def of(cls, node: DecisionGraph) -> "GraphRecord":
        tests = [(parent, list(targets)) for parent, targets in node.branching.tests]
        return cls(node.name, node.states, node.parents, tests=tests, leaves=node.outcomes)

    def node(self, variables: Mapping[str, Variable]) -> Node:
        outcomes = [leaf if isinstance(leaf, list) else asdict(leaf) for leaf in self.leaves]
        family = self.family(variables)
        return DecisionGraph.from_tests(family.child, family.parents, self.tests, outcomes)


class NoisyRecord(_NodeRecord, tag="noisy_max", kw_only=True):
    causes: list[list[float]]  # for each parent
    leak: list[float]
    descending: bool = False

    @classmethod
    def of(cls, node: NoisyMax) -> "NoisyRecord":
        causes, leak = [rows.ravel().tolist() for rows in node.causes.values()], node.leak.tolist()
        return cls(
            node.name,
            node.states,
            node.parents,
            causes=causes,
            leak=leak,
            descending=node.descending,
        )

    def node(self, variables: Mapping[str, Variable]) -> Node:
        family = self.family(variables)
        if len(self.parents) != len(self.causes):
            raise InputError(f"{self.name!r} needs a list of effects for each parent.")
        causes = {
            parent.name: self.shaped(values, [parent.size, family.child.size])
            for parent, values in zip(family.parents, self.causes, strict=True)
        }
        return NoisyMax(self.name, family.child.labels, causes, self.leak, self.descending)


class SketchRecord(_NodeRecord, tag="sketch"):
    opinions: tuple[Opinion, ...] = ()

    @classmethod
    def of(cls, node: Sketch) -> "SketchRecord":
        return cls(node.name, node.states or None, node.parents, node.opinions)

    def variable(self) -> Variable:
        return super().variable() if self.states else OpenVariable(self.name)

    def node(self, variables: Mapping[str, Variable]) -> Node:
        return Sketch(self.name, self.states, self.parents, self.opinions)


NodeRecord: TypeAlias = TableRecord | GaussianRecord | GraphRecord | NoisyRecord | SketchRecord

_RECORDS: dict[type, Any] = {
    Table: TableRecord,
    Gaussian: GaussianRecord,
    DecisionGraph: GraphRecord,
    NoisyMax: NoisyRecord,
    Sketch: SketchRecord,
}


def node_record(node: Node) -> NodeRecord:
    for kind, record in _RECORDS.items():
        if isinstance(node, kind):
            return record.of(node)
    raise InputError(f"JSON cannot hold {node.name!r}, which is a {type(node).__name__}.")


def variables_of(records: Sequence[NodeRecord]) -> dict[str, Variable]:
    return {record.name: record.variable() for record in records}


def nodes_of(records: Sequence[NodeRecord], variables: Mapping[str, Variable]) -> list[Node]:
    nodes: dict[int, Node] = {}
    families: dict[int, Family] = {}
    parts: list[Floats] = []
    for index, record in enumerate(records):
        if isinstance(record, TableRecord) and record.probabilities and record.stated is None:
            family = families[index] = record.family(variables)
            if not family.child.states:
                raise InputError(f"{record.name!r} has no states.")
            record.check_count(record.probabilities, family.table_cells())
            parts.append(as_array(record.probabilities))
        else:
            nodes[index] = record.node(variables)
    if parts:
        listed = list(families.values())
        shapes = [family.shape for family in listed]
        numbers = checked_numbers(
            np.concatenate(parts), shapes, lambda i, at: listed[i].describe(at)
        )
        for index, family, table in zip(
            families, listed, split_tables(numbers, shapes), strict=True
        ):
            nodes[index] = Table.trusted(family.child, family.parents, table)
    return [nodes[index] for index in range(len(records))]
