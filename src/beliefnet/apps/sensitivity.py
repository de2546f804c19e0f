"""The derivative of one posterior probability by every probability in the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from math import exp

import numpy as np

from beliefnet.core.text import conditional_text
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

    The other states of that row give way in proportion. In a mixture, `part` is the network's
    place in `mixture.parts`.
    """

    variable: str
    state: str
    parents: dict[str, str]
    value: float
    derivative: float
    part: int | None = None

    def __str__(self) -> str:
        part = "" if self.part is None else f" in network {self.part}"
        return conditional_text(self.variable, self.state, self.parents) + part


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
    for position, (network, weight) in enumerate(networks_in(model)):
        before = _derivatives(network, plain, weight, log_plain)
        after = _derivatives(network, doubled, weight, log_doubled)
        part = None if network is model else position
        for node, low, high in zip(network.nodes, before, after, strict=False):
            if isinstance(node, PartitionedNode) and isinstance(node.leaves, Categorical):
                slopes = exp(log_doubled - log_plain) * node.leaf_sums(high - low)
                found += _steepest(node, node.leaves.probabilities, slopes, top, part)
    return nlargest(top, found, key=lambda one: abs(one.derivative))


def networks_in(model: Model) -> list[tuple[Network, float]]:
    """The networks that a model is a weighted sum of, with their weights."""
    if isinstance(model, Mixture):
        return [(part.network, part.weight) for part in model.parts]
    assert isinstance(model, Network)
    return [(model, 1.0)]


def _log_evidence(model: Model, given: Given) -> float:
    return model.engine.log_evidence(model.findings.read(given))


def _derivatives(network: Network, given: Given, weight: float, log_total: float) -> list[Floats]:
    share = weight * exp(_log_evidence(network, given) - log_total) if weight else 0.0
    if not share:
        return []
    return [share * one for one in network.engine.derivatives(network.findings.read(given))]


def _steepest(
    node: PartitionedNode, rows: Floats, slopes: Floats, top: int, part: int | None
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
                part,
            )
