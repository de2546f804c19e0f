"""A Bayesian network: nodes bound to their parents, and questions about its graph."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from beliefnet.core.engine import NetworkEngine
from beliefnet.core.equivalence import equivalence_class
from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.graph import check_acyclic, topological_order
from beliefnet.core.memory import collector_paused
from beliefnet.core.separation import d_separated, markov_blanket
from beliefnet.core.types import Floats, Structure
from beliefnet.core.variable import Schema
from beliefnet.local.node import Node
from beliefnet.local.table import bound_nodes
from beliefnet.models.about import About
from beliefnet.models.findings import Given, items_of
from beliefnet.models.model import Model, Names

if TYPE_CHECKING:
    from beliefnet.infer.schedule import Cost


class ArcsByDirection(NamedTuple):
    """An equivalence class, as the network's own `(parent, child)` arcs."""

    directed: tuple[tuple[str, str], ...]
    undirected: tuple[tuple[str, str], ...]


class Network(Model):
    """Nodes in any order. `nodes`, `schema` and `variables` keep the order given."""

    def __init__(self, nodes: Iterable[Node], about: About | None = None) -> None:
        if not isinstance(nodes, Iterable):
            raise InputError(f"A network takes a list of nodes, not {nodes!r}.")
        declared = tuple(nodes)
        for node in declared:
            if not isinstance(node, Node):
                raise InputError(f"A network is made of nodes such as bn.Table, not {node!r}.")
        if not declared:
            raise InputError("A network needs at least one node.")
        schema = Schema([node.variable for node in declared])
        super().__init__(schema, about)
        self.structure: Structure = _structure(declared, schema)
        check_acyclic(self.structure, schema.names)
        self.nodes = bound_nodes(declared, schema)

    @classmethod
    def of_bound(
        cls, schema: Schema, nodes: Iterable[Node], structure: Structure, about: About | None = None
    ) -> "Network":
        """A network from bound nodes in schema order and their acyclic structure, unchecked."""
        network = cls.__new__(cls)
        Model.__init__(network, schema, about)
        network.nodes, network.structure = tuple(nodes), structure
        return network

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The positions of the variables, parents before children."""
        return tuple(topological_order(self.structure, self.schema.names))

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """`(parent, child)` pairs."""
        return tuple((parent, node.name) for node in self.nodes for parent in node.all_parents)

    def node(self, name: str) -> Node:
        return self.nodes[self.schema.index(name)]

    def parents(self, name: str) -> tuple[str, ...]:
        return self.node(name).all_parents

    def children(self, name: str) -> tuple[str, ...]:
        self.schema.index(name)
        return tuple(child for parent, child in self.arcs if parent == name)

    def d_separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the arcs alone make `first` and `second` independent once `given` is known."""
        sets = [self.positions(names) for names in (first, second, given)]
        return d_separated(self.structure, *sets)

    def markov_blanket(self, name: str) -> tuple[str, ...]:
        """Its parents, its children, and their other parents."""
        blanket = markov_blanket(self.structure, self.schema.index(name))
        return tuple(self.variables[index] for index in sorted(blanket))

    def equivalence_class(self) -> ArcsByDirection:
        """The arcs whose direction the independences determine, and those that they leave open."""
        names = self.variables
        directed, undirected = (
            tuple((names[a], names[b]) for a, b in sorted(arcs))
            for arcs in equivalence_class(self.structure)
        )
        return ArcsByDirection(directed, undirected)

    def table(self, name: str) -> Floats:
        """The probabilities with axes `(*parents, name)`."""
        return self.node(name).table()

    @property
    def parameter_count(self) -> int:
        return sum(node.parameter_count for node in self.nodes)

    @cached_property
    def engine(self) -> NetworkEngine:
        lacking = [node.name for node in self.nodes if not node.has_numbers]
        if lacking:
            raise InputError(
                f"The network lacks probabilities for {listing(lacking)}. Give them, or learn "
                "them from cases with `fit`, or with `learn` and this network as the prior."
            )
        if len(self.schema.continuous):
            from beliefnet.infer.hybrid import HybridEngine

            with collector_paused():
                return HybridEngine(self.schema, self.nodes)
        from beliefnet.infer.discrete import DiscreteEngine

        return DiscreteEngine(self.schema, self.nodes)

    def cost(self, targets: Names | None = None, given: Given = None) -> "Cost":
        """The `.cells` of work and `.bytes` of memory that `query` would need, without asking."""
        from beliefnet.infer.discrete import DiscreteEngine

        if not isinstance(self.engine, DiscreteEngine):
            raise InputError("`cost` takes a network whose variables are all discrete.")
        return self.engine.cost(self.findings.read(given), self._targets(targets)[1])

    def do(self, interventions: Mapping[str, Any]) -> "Network":
        pairs = items_of(interventions, "An intervention")
        replaced = {name: self.intervention(name, value) for name, value in pairs}
        return Network((replaced.get(node.name, node) for node in self.nodes), self.about)

    def __repr__(self) -> str:
        return f"<Network: {len(self.nodes)} variables, {len(self.arcs)} arcs>"


def _structure(nodes: tuple[Node, ...], schema: Schema) -> Structure:
    position = schema.positions.__getitem__
    structure = []
    for node in nodes:
        try:
            structure.append(tuple(map(position, node.parents + node.regressors)))
        except KeyError as error:
            raise unknown_name("parent", error.args[0], schema.names, f"of {node.name!r}") from None
    if None in [variable.states for variable in schema.variables]:
        for node in nodes:
            _check_kinds_of_parents(node, schema)
    return tuple(structure)


def _check_kinds_of_parents(node: Node, schema: Schema) -> None:
    for name in node.all_parents:
        is_continuous = schema.named(name).is_continuous
        if is_continuous and not node.variable.is_continuous:
            raise InputError(f"Continuous {name!r} cannot be a parent of discrete {node.name!r}.")
        if is_continuous != (name in node.regressors):
            kind, place = ("continuous", "weights") if is_continuous else ("discrete", "parents")
            raise InputError(f"{name!r} is {kind}, so {node.name!r} must list it under {place}.")
