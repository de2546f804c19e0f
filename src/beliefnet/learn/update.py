"""A given network as the prior of its own arcs: what `fit` does to one network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.data.condense import condensed
from beliefnet.learn.arcs import Arcs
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
from beliefnet.local.table import Table
from beliefnet.models.about import About, Training
from beliefnet.models.network import Network


class Update:
    """`given` on the variables and states of the cases, and the imaginary cases that it stands for.

    `nodes` have the order of the cases' schema; a variable that `given` lacks is a lone node.
    """

    def __init__(self, given: Network | Arcs, cases: Cases, ess: float | None) -> None:
        schema = cases.schema
        if isinstance(given, Arcs):
            self.nodes: Sequence[Estimable] = given.nodes(schema)
            self._about = About()
            self._prior = _Unblended.for_cases(cases, None, ess)
        else:
            self._schema_before = given.schema
            self.network = network = _on_schema(given, schema)
            self.nodes, self._about = estimable(network), network.about
            self._prior = _Unblended.for_cases(cases, network, ess)
        self.ess = self._prior.ess

    @cached_property
    def network(self) -> Network:
        """Of `nodes`. From bare arcs it is built only if it is asked for."""
        return network_of(self._prior.schema, self.nodes, self._about)

    @cached_property
    def priors(self) -> list[LeafPrior]:
        """For each of `nodes`."""
        priors = leaf_priors(self._prior, self.nodes)
        for child in np.flatnonzero(self._prior.informed).tolist():
            if isinstance(counts := priors[child], np.ndarray):
                self._open_cells(self.nodes[child], counts)
        return priors

    def fitted(self, cases: Cases, stopping: Stopping, restarts: int, seed: int) -> Network:
        nodes, training = self._numbers(cases, stopping, restarts, seed)
        seen = cases.total + self.ess
        about = replace(self._about, columns=cases.columns, cases_seen=seen, training=training)
        return network_of(cases.schema, nodes, about)

    def _numbers(
        self, cases: Cases, stopping: Stopping, restarts: int, seed: int
    ) -> tuple[Iterable[Estimable], Training]:
        nodes, priors = self.nodes, self.priors
        partitioned = [node for node in nodes if isinstance(node, PartitionedNode)]
        if not cases.blank_weights.any():
            if len(partitioned) == len(nodes):
                found = cases.sum(statistics, cases.schema, partitioned)
                return map(estimate, nodes, found, priors), Training(ess=self.ess)
            cases = cases.derive(condensed, cases.schema)
        start = network_of(cases.schema, first_estimates(nodes, priors, cases))
        if winner := best_start(start, priors, cases, restarts, stopping.deadline, seed):
            if winner.stopped_early:
                training = winner.training(ess=self.ess, objective=None, converged=False)
                return estimable(winner.model), training
            start = winner.model
        run = fit_by_em(start, priors, cases, stopping, seed)
        steps = run.iterations + (winner.iterations if winner else 0)
        return estimable(run.model), run.training(ess=self.ess, iterations=steps)

    def _open_cells(self, node: Estimable, counts: Floats) -> None:
        """New states and open rows get the weak prior of bare arcs, whatever `ess` is."""
        weak, size = min(self.ess, DEFAULT_ESS), node.variable.size
        if self.ess and (known := self._schema_before.named(node.name).size or size) < size:
            counts[:, known:] = counts.sum(1, keepdims=True) * weak / (self.ess * size)
        if isinstance(node, Table) and node.stated is not None:
            counts[~node.stated.ravel()] = weak / counts.size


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


def _on_schema(given: Network, schema: Schema) -> Network:
    given = settled(given, schema)
    nodes = (
        _grown(given.node(name), given, schema).bind(schema)
        if name in given.schema.positions
        else bare_node(schema, child, ())
        for child, name in enumerate(schema.names)
    )
    return network_of(schema, cast(Iterator[Estimable], nodes), given.about)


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
