"""A given network as the prior of its own arcs: what `fit` does to one network."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.learn.em.hidden import best_start
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.parameters import fit_by_em
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.estimate import (
    Estimable,
    LeafPrior,
    bare_node,
    estimate,
    leaf_priors,
    probabilities,
    statistics,
)
from beliefnet.learn.expert import settled, widened
from beliefnet.learn.networks import estimable, network_of
from beliefnet.learn.prior import DEFAULT_ESS, Prior
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.sketch import Sketch
from beliefnet.local.table import Table
from beliefnet.models.about import Training
from beliefnet.models.network import Network


def network_of_arcs(arcs: object) -> Network | None:
    """`(parent, child)` pairs as a network whose states the cases will give; None for no arcs."""
    if isinstance(arcs, str | bytes | Mapping) or not isinstance(arcs, Iterable):
        raise InputError(f"Give a model or a list of (parent, child) arcs, not {arcs!r}.")
    parents: dict[str, dict[str, None]] = {}
    for arc in arcs:
        names = tuple(arc) if isinstance(arc, tuple | list | np.ndarray) else ()
        if len(names) != 2 or not all(isinstance(name, str) for name in names):
            raise InputError(f"An arc is a pair of names, (parent, child), not {arc!r}.")
        parent, child = map(str, names)
        parents.setdefault(parent, {})
        parents.setdefault(child, {})[parent] = None
    return Network(Sketch(name, None, own) for name, own in parents.items()) if parents else None


class Update:
    """`given` on the variables and states of the cases, and the imaginary cases that it stands for.

    `network` has the order of the cases' schema; a variable that `given` lacks is a lone node.
    """

    def __init__(self, given: Network | None, cases: Cases, ess: float | None) -> None:
        schema = cases.schema
        self._sizes_before = {v.name: v.size for v in given.schema} if given else {}
        given = given and settled(given, schema)
        nodes = (
            _grown(given.node(name), given, schema).bind(schema)
            if given and name in given.schema.positions
            else bare_node(schema, child, ())
            for child, name in enumerate(schema.names)
        )
        self.network = network_of(
            schema, cast(Iterator[Estimable], nodes), given.about if given else None
        )
        self._prior = _Unblended.for_cases(cases, self.network, ess)
        self.ess = self._prior.ess

    @cached_property
    def priors(self) -> list[LeafPrior]:
        """For each node of `network`."""
        nodes = estimable(self.network)
        return list(map(self._with_open_cells, nodes, leaf_priors(self._prior, nodes)))

    def fitted(self, cases: Cases, stopping: Stopping, restarts: int, seed: int) -> Network:
        network, training = self._numbers(cases, stopping, restarts, seed)
        seen = cases.total + self.ess
        about = replace(
            self.network.about, columns=cases.columns, cases_seen=seen, training=training
        )
        return network_of(cases.schema, estimable(network), about)

    def _numbers(
        self, cases: Cases, stopping: Stopping, restarts: int, seed: int
    ) -> tuple[Network, Training]:
        nodes, priors = estimable(self.network), self.priors
        partitioned = [node for node in nodes if isinstance(node, PartitionedNode)]
        if len(partitioned) == len(nodes) and not cases.blank_weights.any():
            found = cases.sum(statistics, cases.schema, partitioned)
            fitted = network_of(cases.schema, map(estimate, nodes, found, priors))
            return fitted, Training(ess=self.ess)
        start = network_of(cases.schema, first_estimates(nodes, priors, cases))
        if winner := best_start(start, priors, cases, restarts, stopping.deadline, seed):
            if winner.stopped_early:
                return winner.model, winner.training(ess=self.ess, objective=None, converged=False)
            start = winner.model
        run = fit_by_em(start, priors, cases, stopping, seed)
        steps = run.iterations + (winner.iterations if winner else 0)
        return run.model, run.training(ess=self.ess, iterations=steps)

    def _with_open_cells(self, node: Estimable, counts: LeafPrior) -> LeafPrior:
        """New states and open rows get the weak prior of bare arcs, whatever `ess` is."""
        if not isinstance(counts, np.ndarray) or not self._prior.informed[self._position(node)]:
            return counts
        weak, size = min(self.ess, DEFAULT_ESS), node.variable.size
        if self.ess and (known := self._sizes_before[node.name] or size) < size:
            counts[:, known:] = counts.sum(1, keepdims=True) * weak / (self.ess * size)
        if isinstance(node, Table) and node.stated is not None:
            counts[~node.stated.ravel()] = weak / counts.size
        return counts

    def _position(self, node: Node) -> int:
        return self.network.schema.positions[node.name]


class _Unblended(Prior):
    """The given zeros stay zeros: no score has to take their logarithm."""

    @cached_property
    def network(self) -> Network | None:
        if self.expert is None or not self.informed[self.schema.discrete].any():
            return None
        nodes = [node for node in estimable(self.expert) if not node.variable.is_continuous]
        return network_of(
            Schema(node.variable for node in nodes),
            (node.with_leaves(node.leaves) for node in nodes),
        )


def _grown(node: Node, given: Network, schema: Schema) -> Node:
    """The node over the states of `schema`; a new state of its own has probability zero."""
    if not isinstance(node, DecisionGraph):
        return widened(node, given, schema)
    variable, leaves = schema.named(node.name), node.leaves
    if variable.size > node.variable.size:
        room = variable.size - node.variable.size
        leaves = Categorical(np.pad(probabilities(node), [(0, 0), (0, room)]))
    parents = node.parent_variables
    return DecisionGraph.assemble(variable, parents, node.branching, leaves, node.regressors)
