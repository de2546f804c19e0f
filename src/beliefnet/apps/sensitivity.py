"""The derivative of one posterior probability by every probability in the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from math import exp, inf, log

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.local.leaves import Categorical
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.models.findings import Given
from beliefnet.models.mixture import Mixture
from beliefnet.models.model import Model
from beliefnet.models.network import Network

_NOISE = 1e-12


@dataclass(frozen=True)
class Sensitivity:
    """How fast the answer moves with P(variable = state | parents).

    The other states of that row give way in proportion. `component` is the path to the network
    inside a mixture.
    """

    variable: str
    state: str
    parents: dict[str, str]
    value: float
    derivative: float
    component: tuple[int, ...] = ()

    def __str__(self) -> str:
        given = ", ".join(f"{name}={state}" for name, state in self.parents.items())
        component = "".join(f" in component {part}" for part in reversed(self.component))
        return f"P({self.variable}={self.state}{' | ' if given else ''}{given}){component}"


def sensitivities(
    model: Model, given: Given, target: str, code: int, top: int
) -> list[Sensitivity]:
    """The `top` rows, each by its most telling state, that P(target = code | given) depends on.

    With e' the evidence e in which that state counts double, the answer is P(e') / P(e) - 1. So
    its derivative is P(e') / P(e) times the difference of the two log derivatives, also at zeros.
    """
    plain, index = dict(given or {}), model.schema.index(target)
    evidence = model.findings.read(plain)
    if index not in model.unobserved(evidence):
        return []
    weights = evidence.likelihoods.get(index, np.ones(model.schema[index].size)).copy()
    weights[code] *= 2
    doubled = plain | {target: dict(zip(model.states(target), weights, strict=True))}
    log_plain, log_doubled = _log_evidence(model, plain), _log_evidence(model, doubled)
    found: list[Sensitivity] = []
    for path, log_weight, network in weighted_networks(model):
        before = _derivatives(network, plain, log_weight - log_plain)
        after = _derivatives(network, doubled, log_weight - log_doubled)
        for node, low, high in zip(network.nodes, before, after, strict=False):
            if isinstance(node, PartitionedNode) and isinstance(node.leaves, Categorical):
                slopes = exp(log_doubled - log_plain) * node.leaf_sums(high - low)
                found += _steepest(node, node.leaves.probabilities, slopes, top, path)
    return nlargest(top, found, key=lambda one: abs(one.derivative))


def weighted_networks(model: Model) -> Iterator[tuple[tuple[int, ...], float, Network]]:
    """The networks in a model, each with its path and the log of its weight."""
    if isinstance(model, Network):
        yield (), 0.0, model
        return
    assert isinstance(model, Mixture)
    for position, (weight, component) in enumerate(
        zip(model.weights, model.components, strict=True)
    ):
        for path, log_weight, network in weighted_networks(component) if weight > 0 else ():
            yield (position, *path), log(weight) + log_weight, network


def _log_evidence(model: Model, given: Given) -> float:
    return model.engine.log_evidence(model.findings.read(given))


def _derivatives(network: Network, given: Given, log_scale: float) -> list[Floats]:
    log_share = _log_evidence(network, given) + log_scale
    if log_share == -inf:
        return []
    derivatives = network.engine.derivatives(network.findings.read(given))
    return [exp(log_share) * part for part in derivatives]


def _steepest(
    node: PartitionedNode, rows: Floats, slopes: Floats, top: int, path: tuple[int, ...]
) -> Iterator[Sensitivity]:
    states = rows.shape[1]
    if states == 1 or np.abs(slopes).max() < _NOISE:
        return
    others = 1 - np.eye(states)
    rest = rows @ others
    giving_way = np.where(
        rest > 0,
        (rows * slopes) @ others / np.where(rest > 0, rest, 1.0),
        slopes @ others / (states - 1),
    )
    net = slopes - giving_way
    steepness = np.abs(net).max(axis=1)
    for leaf in np.argsort(-steepness, kind="stable")[:top].tolist():
        if steepness[leaf] >= _NOISE:
            # Of equally steep states (a binary row has two), name the one that raises the answer.
            state = int(np.argmax(np.abs(net[leaf]) + 1e-9 * net[leaf]))
            yield Sensitivity(
                node.name,
                node.variable.labels[state],
                node.leaf_conditions(leaf),
                float(rows[leaf, state]),
                float(net[leaf, state]),
                path,
            )
