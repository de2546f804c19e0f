"""Hidden variables: finding them, and random restarts where their states are still alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from math import isnan, prod
from typing import Any

import numpy as np

from beliefnet.core.graph import children_of
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import display, progress, silent
from beliefnet.core.types import Flags, Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.em.loop import Expected, Model, Run, Stopping
from beliefnet.learn.em.parameters import NetworkRun, fit_by_em
from beliefnet.learn.estimate import Estimable, LeafPrior
from beliefnet.learn.networks import estimable, with_nodes
from beliefnet.local.leaves import Categorical, Linear
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.models.network import Network

RESTARTS = 12
_FIRST_STEPS = 8
_FINALISTS = 3
_RACED_ROWS = 5_000
_RACE_GAIN = 1e-6  # nats a case
_SHAKE = 0.7  # the spread of a random effect, in log odds or in standard deviations
_ALIKE = 1e-9  # relative
_LARGEST_COMPARED = 1 << 20  # combinations of parents' states


def hidden_flags(cases: Cases) -> Flags:
    """The variables that no case shows."""
    return np.isclose(cases.blank_weights, cases.total, rtol=1e-12, atol=0)


def symmetric_variables(network: Network, cases: Cases) -> set[str]:
    """The hidden variables with two values that no child tells apart, as EM never would."""
    children = children_of(network.structure)
    nodes = estimable(network)
    return {
        network.variables[variable]
        for variable in np.flatnonzero(hidden_flags(cases)).tolist()
        if children[variable]
        and is_symmetric(network.variables[variable], [nodes[c] for c in children[variable]])
    }


def best_start(
    network: Network,
    priors: Sequence[LeafPrior],
    cases: Cases,
    restarts: int,
    deadline: float | None,
    seed: int,
) -> NetworkRun | None:
    """The winner of a race between random starts on a sample; None if none is needed."""
    names = symmetric_variables(network, cases)
    if not names:
        return None
    rng = np.random.default_rng(seed)
    rows = cases.sample(_RACED_ROWS, seed)
    sample = Cases(cases.schema, [rows.reweighted(rows.weights * cases.total / rows.weights.sum())])
    runners = [
        with_nodes(network, (shaken(node, names, rng) for node in estimable(network)))
        for _ in range(restarts)
    ]

    def fit(start: Network, stopping: Stopping) -> NetworkRun:
        return fit_by_em(start, priors, sample, stopping, seed)

    return race(runners, fit, cases.total, deadline, cases.run_jobs)


def race(
    runners: Sequence[Model],
    fit: Callable[[Model, Stopping], Run[Model, Expected]],
    cases: float,
    deadline: float | None,
    run_jobs: Callable[..., list[Any]] = parallel_map,
) -> Run[Model, Expected]:
    """The best of several starts. Each heat drops the worse half and doubles the steps."""
    stopping = Stopping(_RACE_GAIN * cases, _FIRST_STEPS, deadline)
    with progress("Trying random starts", 2 * len(runners)) as advance:
        while True:
            runs = sorted(run_jobs(partial(_quietly, fit, stopping), runners), key=_merit)[::-1]
            advance(len(runs))
            if any(run.stopped_early for run in runs):
                return replace(runs[0], stopped_early=True)
            if len(runs) <= _FINALISTS:
                return runs[0]
            runners = [run.model for run in runs[: (len(runs) + 1) // 2]]
            stopping = replace(stopping, iterations=2 * stopping.iterations)


def _quietly(
    fit: Callable[[Model, Stopping], Run[Model, Expected]], stopping: Stopping, start: Model
) -> Run[Model, Expected]:
    before = display.set(silent)
    try:
        return fit(start, stopping)
    finally:
        display.reset(before)


def _merit(run: Run[Model, Expected]) -> float:
    return -np.inf if isnan(run.objective) else run.objective


def is_symmetric(name: str, children: Sequence[Estimable]) -> bool:
    """Whether two values of `name` have the same effect on all of its children."""
    effects = []
    for node in children:
        if not isinstance(node, PartitionedNode) or prod(node.parent_sizes) > _LARGEST_COMPARED:
            return False
        leaves = node.leaves
        if name in node.regressors:
            assert isinstance(leaves, Linear)
            if leaves.slopes[:, node.regressors.index(name)].any():
                return False
            continue
        by_state = np.moveaxis(_numbers(node)[node.leaf_table()], node.parents.index(name), 0)
        effects.append(by_state.reshape(len(by_state), -1))
    if not effects:
        return True
    states = np.hstack(effects)
    weights = np.sqrt(np.arange(2.0, 2 + states.shape[1]))  # rows that agree have close keys
    keys = abs(states) @ weights
    order = keys.argsort()
    ends = keys[order].searchsorted(keys[order] * (1 + 4 * _ALIKE), side="right").tolist()
    return any(
        np.isclose(states[order[rank + 1 : end]], states[order[rank]], _ALIKE, 0).all(1).any()
        for rank, end in enumerate(ends)
        if end > rank + 1
    )


def _numbers(node: PartitionedNode) -> Floats:
    leaves = node.leaves
    if isinstance(leaves, Categorical):
        return leaves.probabilities
    return np.column_stack([leaves.intercepts, leaves.slopes, leaves.sds])


def shaken(node: Estimable, names: Collection[str], rng: np.random.Generator) -> Estimable:
    """The node with a random effect of each parent in `names`. Zeros stay."""
    if not any(parent in names for parent in node.all_parents):
        return node
    assert isinstance(node, PartitionedNode)
    leaves, width = node.leaves, max(node.variable.size, 1)
    effects = np.zeros((*node.parent_sizes, width))
    for axis, name in enumerate(node.parents):
        if name in names:
            by_state = np.moveaxis(effects, axis, -2)
            by_state += rng.normal(0, _SHAKE, by_state.shape[-2:])
    by_leaf = np.zeros((node.leaf_count, width))
    by_leaf[node.leaf_table()] = effects
    if isinstance(leaves, Categorical):
        rows = leaves.probabilities * np.exp(by_leaf)
        return node.with_leaves(Categorical(rows / rows.sum(1, keepdims=True)))
    tilts = rng.normal(0, _SHAKE, len(node.regressors)) * [n in names for n in node.regressors]
    intercepts = leaves.intercepts + leaves.sds * by_leaf[:, 0]
    slopes = leaves.slopes + np.outer(leaves.sds, tilts)
    return node.with_leaves(Linear(intercepts, slopes, leaves.sds))
