"""EM for the nodes of both slices, through the loop that every model shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.moments import Statistics
from beliefnet.core.variable import Schema
from beliefnet.infer.dynamic.engine import DynamicEngine
from beliefnet.infer.dynamic.job import Plans
from beliefnet.infer.dynamic.steps import ImpossibleStep, Steps
from beliefnet.learn.em.hidden import is_symmetric, race, shaken
from beliefnet.learn.em.loop import Run, Stopping, continue_em
from beliefnet.learn.em.parameters import leaves_beyond
from beliefnet.learn.em.starts import estimate_allowing, without_zeros
from beliefnet.learn.estimate import Estimable, LeafPrior, estimate, log_prior
from beliefnet.local.leaves import Categorical
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.table import Table
from beliefnet.models.slices import previous

_RACED_STEPS = 20_000
_STAYING = 0.5  # the share of a random start's transitions that keep a hidden state as it is

Nodes: TypeAlias = tuple[Estimable, ...]
"""The first slice's nodes, then the later slices' that are not tied to them."""


class Expected(NamedTuple):
    statistics: list[Statistics]
    log_likelihood: float


SequenceRun: TypeAlias = Run[Nodes, Expected]


@dataclass(frozen=True)
class SequenceEM:
    """`priors` go with the nodes. `plans` are made once, for all rounds."""

    schema: Schema
    steps: Steps
    priors: Sequence[LeafPrior]
    plans: Plans = field(default_factory=dict)

    def engine(self, nodes: Nodes) -> DynamicEngine:
        return DynamicEngine(self.schema, *slices_of(self.schema, nodes), self.plans)

    def fit(self, start: Nodes, stopping: Stopping) -> SequenceRun:
        try:
            run = Run(start, *self._expect(start))
        except ImpossibleStep:
            lifted = tuple(map(without_zeros, start, self.priors))
            found = self._expect(lifted)[0].statistics
            start = tuple(map(estimate_allowing, start, found, self.priors))
            run = Run(start, *self._expect(start))
        rounds, latest = 0, run.statistics

        def maximize(nodes: Nodes, expected: Expected) -> Nodes:
            nonlocal rounds, latest
            rounds, latest = rounds + 1, expected
            return tuple(map(estimate, nodes, expected.statistics, self.priors))

        def expect(nodes: Nodes) -> tuple[Expected, float]:
            return self._expect(nodes, latest if rounds == stopping.iterations else None)

        return continue_em(run, expect, maximize, stopping, _extrapolate)

    def best_start(
        self, nodes: Nodes, hidden: Sequence[str], restarts: int, deadline: float | None, seed: int
    ) -> SequenceRun | None:
        """The winner of a race, if some `hidden` variable has states that nothing tells apart."""
        alike = [name for name in hidden if _is_alike(name, nodes)]
        if not alike:
            return None
        rng = np.random.default_rng(seed)
        names = {*alike, *map(previous, alike)}
        runners = [tuple(_random(node, names, rng) for node in nodes) for _ in range(restarts)]
        if any(node.name in alike and not _is_flat(node) for node in nodes):
            runners.append(nodes)  # its transitions alone may tell the states apart
        sample = _some_sequences(self.steps, rng)
        return race(runners, replace(self, steps=sample).fit, len(sample), deadline)

    def _expect(self, nodes: Nodes, stale: Expected | None = None) -> tuple[Expected, float]:
        """No round follows the last, so it keeps `stale` statistics and needs one pass, not two."""
        engine = self.engine(nodes)
        if stale is None:
            expected = Expected(*engine.expected_statistics(self.steps))
        else:
            expected = stale._replace(
                log_likelihood=float(engine.log_likelihoods(self.steps).sum())
            )
        imaginary = sum(map(log_prior, nodes, expected.statistics, self.priors))
        return expected, expected.log_likelihood + imaginary


def slices_of(schema: Schema, nodes: Nodes) -> tuple[Nodes, Nodes]:
    first = nodes[: len(schema)]
    own = {node.name: node for node in nodes[len(schema) :]}
    return first, tuple(own.get(node.name, node) for node in first)


def _extrapolate(earlier: Nodes, later: Nodes, share: float) -> Nodes:
    pairs = zip(earlier, later, strict=True)
    return tuple(
        new.with_leaves(leaves_beyond(old.leaves, new.leaves, share)) for old, new in pairs
    )


def _is_alike(name: str, nodes: Nodes) -> bool:
    verdicts = []
    for own in (name, previous(name)):
        if children := [node for node in nodes if own in node.all_parents and node.name != name]:
            verdicts.append(is_symmetric(own, children))
    return bool(verdicts) and all(verdicts)


def _is_flat(node: Estimable) -> bool:
    """Whether the node ignores its own previous value."""
    own = previous(node.name)
    return own not in node.all_parents or is_symmetric(own, [node])


def _random(node: Estimable, names: set[str], rng: np.random.Generator) -> Estimable:
    if isinstance(node, NoisyMax):  # its numbers are always given
        return node
    own = previous(node.name)
    if isinstance(node, Table) and own in names and own in node.parents and _is_flat(node):
        table, size = node.table(), node.variable.size
        shape = [size if name in (own, node.name) else 1 for name in (*node.parents, node.name)]
        rows = table + np.eye(size).reshape(shape) * (table > 0) * _STAYING / (1 - _STAYING)
        rows = rows.reshape(-1, size)
        node = node.with_leaves(Categorical(rows / rows.sum(axis=1, keepdims=True)))
    return shaken(node, names, rng)


def _some_sequences(steps: Steps, rng: np.random.Generator) -> Steps:
    if len(steps) <= _RACED_STEPS:
        return steps
    ranks = rng.permutation(len(steps.starts))[steps.firsts.cumsum() - 1]
    at = np.argsort(ranks, kind="stable")[:_RACED_STEPS]
    return Steps(steps.codes.take(at, axis=1), steps.numbers.take(at, axis=1), steps.firsts[at])
