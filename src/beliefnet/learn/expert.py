"""The expert's network, brought onto the variables and states of the cases."""

from collections.abc import Collection
from math import prod

import numpy as np

from beliefnet.core.errors import InputError, LimitError, unknown_name
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.sketch import OpenVariable, Sketch, partly_stated
from beliefnet.local.table import Table
from beliefnet.models.network import Network

ZERO_BLEND = 1e-4  # the share of uniform in a row that holds a zero
LARGEST_EXPANDED = 1 << 18  # cells; a short form whose table is larger stays as it is


def declared_columns(expert: Network) -> list[Column]:
    """How the expert's variables are read; the cases decide for those without states."""
    undecided = {variable.name for variable in expert.schema if isinstance(variable, OpenVariable)}
    return [column for column in expert.columns.values() if column.name not in undecided]


def needing_states(expert: Network, discrete: Collection[str]) -> set[str]:
    """The variables that cannot be continuous, given those that are `discrete`."""
    sketches = [node for node in expert.nodes if isinstance(node, Sketch)]
    parents = {name for node in sketches if node.name in discrete for name in node.parents}
    return parents | {node.name for node in sketches if node.opinions}


def settled(expert: Network, schema: Schema) -> Network:
    """The expert's network with the states that it left open taken from `schema`."""
    if not any(isinstance(node, Sketch) for node in expert.nodes):
        return expert
    for name in expert.variables:
        if name not in schema.positions:
            raise unknown_name("column", name, schema.names, "in the expert's network")
    nodes = [node.settled(schema) if isinstance(node, Sketch) else node for node in expert.nodes]
    extended = (
        new if isinstance(old, Sketch) else widened(old, expert, schema)
        for old, new in zip(expert.nodes, nodes, strict=True)
    )
    return Network(extended, expert.about)


def is_too_large(node: Node, schema: Schema) -> bool:
    """Whether the node is a short form for a table that is too large to write out."""
    cells = prod(schema.named(name).size for name in (*node.parents, node.name))
    return not isinstance(node, Table) and cells > LARGEST_EXPANDED


def imagined_network(expert: Network, schema: Schema) -> Network:
    """The expert's network over `schema`: uniform where it has no opinion, and with no zeros.

    Continuous variables that the expert left out stay out.
    """
    nodes: list[Node] = []
    for variable in schema:
        if variable.name not in expert.schema.positions:
            if not variable.is_continuous:
                nodes.append(Table(variable.name, variable.labels, _uniform((variable.size,))))
            continue
        node = widened(expert.node(variable.name), expert, schema)
        if not variable.is_continuous and not is_too_large(node, schema):
            table, _ = _stated(node.bind(schema))
            blend = ZERO_BLEND * (table == 0).any(axis=-1, keepdims=True)
            table = (1 - blend) * table + blend / variable.size
            node = Table(node.name, variable.labels, table, node.parents)
        nodes.append(node)
    return Network(nodes)


def widened(node: Node, expert: Network, schema: Schema) -> Node:
    """The node over the states of `schema`, which start with its own.

    A new state of its own has probability zero. A parent's new state leaves the row open.
    """
    family = (*node.parents, node.name)
    grown = [name for name in family if schema.named(name).size > expert.schema.named(name).size]
    if not grown:
        return node
    for name in grown:
        if expert.schema.named(name).is_continuous and expert.node(name).has_numbers:
            raise InputError(f"{name!r} is continuous in the given network, and cannot get states.")
    if node.variable.is_continuous:
        return _widened_gaussian(node, schema)
    if is_too_large(node, schema):
        state = schema.named(grown[0]).labels[-1]
        raise LimitError(
            f"The cases hold the state {state!r} of {grown[0]!r}, which the expert's node "
            f"{node.name!r} lacks, and its table is too large to extend. Add the state to it."
        )
    old, was_stated = _stated(node)
    table = _uniform(tuple(schema.named(name).size for name in family))
    stated = np.zeros(table.shape[:-1], dtype=np.bool_)
    stated[tuple(map(slice, was_stated.shape))] = was_stated
    given = np.pad(old, [(0, new - size) for new, size in zip(table.shape, old.shape, strict=True)])
    table = np.where(stated[..., None], given, table)
    return partly_stated(schema.named(node.name), node.parents, table, stated)


def _widened_gaussian(node: Node, schema: Schema) -> Gaussian:
    """A parent's new state gets the mean of the numbers for its other states."""
    if not (isinstance(node, Gaussian) and node.has_numbers):
        return Gaussian(node.name, None, None, dict.fromkeys(node.regressors), node.parents)
    room = [(0, schema.named(old.name).size - old.size) for old in node.parent_variables]
    weights = {name: np.pad(slopes, room, "mean") for name, slopes in node.weights.items()}
    mean, sd = np.pad(node.mean, room, "mean"), np.pad(node.sd, room, "mean")
    return Gaussian(node.name, mean, sd, weights, node.parents)


def _stated(node: Node) -> tuple[Floats, Flags]:
    if isinstance(node, Table):
        return node.stated_table(), node.stated_rows()
    table = node.table()
    return table, np.ones(table.shape[:-1], dtype=np.bool_)


def _uniform(shape: tuple[int, ...]) -> Floats:
    return np.full(shape, 1 / shape[-1])
