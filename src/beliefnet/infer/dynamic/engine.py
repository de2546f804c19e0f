"""Exact answers about sequences, in positions and codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema
from beliefnet.data.chunks import add
from beliefnet.infer.dynamic import paths, sampling
from beliefnet.infer.dynamic.continuous import Continuous
from beliefnet.infer.dynamic.job import Job, Message, Plans
from beliefnet.infer.dynamic.linear import Normal
from beliefnet.infer.dynamic.parts import AnyPart, GaussianPart, Parts
from beliefnet.infer.dynamic.program import Task
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.infer.dynamic.sweep import NO_ROWS
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode

_ONE_FIRST = np.ones(1, dtype=np.bool_)


class Carried(NamedTuple):
    """All that an online filter knows of the past.

    `steps` are the last step that the beliefs cover, if any, and the later ones: those after which
    the continuous belief is still a mixture.
    """

    steps: Steps
    message: Message = Message(np.zeros(1))
    numbers: Normal | None = None
    log_likelihood: float = 0.0


class DynamicEngine:
    """Safe to share between threads. Calls that need possible steps raise `ImpossibleStep`."""

    def __init__(
        self,
        schema: Schema,
        first: Sequence[Node],
        following: Sequence[Node],
        plans: Plans | None = None,
    ) -> None:
        """Engines for other numbers on the same variables and arcs may share `plans`."""
        self.parts = Parts(schema, first, following)
        self.plans = {} if plans is None else plans

    def log_likelihoods(self, steps: Steps) -> Floats:
        """A term for each step: they add up over a sequence, and an impossible step's is -inf."""
        job = Job(self.parts, self.plans, steps, Task.LIKELIHOOD)
        job.each_batch(lambda sweep: None)
        return job.step_logs()

    def marginals(self, steps: Steps, target: int, smooths: bool) -> Floats:
        """Steps x states, or steps x (mean, sd)."""
        job = Job(self.parts, self.plans, steps, Task.SMOOTH if smooths else Task.FILTER, target)
        rows = self._rows(steps, target)
        return self._finished(job, target, rows, job.posteriors(rows)[0])

    def forecast(self, past: Steps, target: int, ahead: int) -> Floats:
        blank = Rows.blank(self.parts.schema, ahead)
        firsts = np.arange(len(past), len(past) + ahead) == 0
        steps = past.extended(Steps(blank.codes, blank.numbers, firsts))
        return self.marginals(steps, target, False)[len(past) :].copy()

    def advance(self, carried: Carried, target: int) -> tuple[Floats, float, Carried]:
        """The last step's row of `marginals`, the log-likelihood so far, and what to carry on."""
        steps, message, numbers = carried.steps, carried.message, carried.numbers
        job = Job(self.parts, self.plans, steps, Task.FILTER, target, is_open=True, opening=numbers)
        rows, span = self._rows(steps, target), slice(int(numbers is not None), len(steps))
        sweep = job.forward(span, memory_bytes.get(), rows, message)
        total, *sums = job.sums(sweep, rows)
        statistics, total = job.statistics(sums), carried.log_likelihood + total
        if closing := job.continuous.closing():
            last = Steps(steps.codes[:, -1:].copy(), steps.numbers[:, -1:].copy(), _ONE_FIRST)
            carried = Carried(last, job.last_message(sweep), closing, total)
        return self._finished(job, target, rows, statistics)[-1], total, carried

    def explanations(self, steps: Steps, top: int) -> list[tuple[Steps, float]]:
        """The best completions, with their log joints; numbers are means given the states."""
        job = Job(self.parts, self.plans, steps, Task.DECODE if top == 1 else Task.RANK)
        found = [paths.best_path(job)] if top == 1 else paths.best_paths(job, top)
        filled = [(Steps(codes, steps.numbers, steps.firsts), log) for codes, log in found]
        return [(self._with_means(path), log) for path, log in filled]

    def draw(self, firsts: Flags, rng: np.random.Generator) -> Steps:
        codes = sampling.draw_codes(self.parts, firsts, rng)
        return Steps(codes, sampling.draw_numbers(self.parts, codes, firsts, rng), firsts)

    def completion(self, steps: Steps, rng: np.random.Generator) -> Steps:
        """The blanks drawn from their posterior."""
        codes = paths.drawn_path(Job(self.parts, self.plans, steps, Task.DRAW), rng)
        blank = np.isnan(steps.numbers)
        if not blank.any():
            return Steps(codes, steps.numbers, steps.firsts)
        # A free draw misses its own smoothed mean as a posterior draw would (Durbin and Koopman).
        free = sampling.draw_numbers(self.parts, codes, steps.firsts, rng)
        real, twin = (
            self._with_means(Steps(codes, numbers, steps.firsts)).numbers
            for numbers in (steps.numbers, np.where(blank, np.nan, free))
        )
        return Steps(codes, real + (free - twin), steps.firsts)

    def expected_statistics(self, steps: Steps) -> tuple[list[Statistics], float]:
        """For each of `parts.nodes`, and the log-likelihood. Blanks that drop out add nothing."""
        job = Job(self.parts, self.plans, steps, Task.SMOOTH, counts=True)
        (totals, log_likelihood), parts = job.posteriors(), self.parts.all
        shares = [
            (index, job.schedule.observed_statistics(parts[index]))
            for index in job.schedule.observable
        ]
        for part, moments in job.continuous.statistics(job.gap_posteriors(totals)):
            shares.append((parts.index(part), moments))
        for index, share in shares:
            totals[index] = add(totals[index], share) if index in totals else share
        statistics = [
            _of_leaves(node, parts[own[-1]], [totals.get(index) for index in own])
            for node, own in zip(self.parts.nodes, self.parts.of_node, strict=True)
        ]
        return statistics, log_likelihood

    def _rows(self, steps: Steps, target: int) -> Floats:
        size = self.parts.schema[target].size
        return np.empty((len(steps), size)) if size else NO_ROWS

    def _finished(
        self, job: Job, target: int, rows: Floats, statistics: dict[int, Statistics]
    ) -> Floats:
        slot = int(self.parts.schema.slots[target])
        if rows is NO_ROWS:
            smooths = job.program.goal.task is Task.SMOOTH
            result = job.continuous.moments([slot], job.gap_posteriors(statistics), smooths)[0]
            np.sqrt(result[:, 1], out=result[:, 1])
            return result
        if job.schedule.steps.has_value[slot]:
            codes = job.schedule.steps.codes[slot]
            seen = np.flatnonzero(codes >= 0)
            rows[seen] = 0.0
            rows[seen, codes[seen]] = 1.0
        return rows

    def _with_means(self, steps: Steps) -> Steps:
        lines = [line for line, own in enumerate(steps.has_blank[len(steps.codes) :]) if own]
        if not lines:
            return steps
        numbers = steps.numbers.copy()
        numbers[lines] = Continuous(self.parts, steps, lines).moments(lines, [], True)[..., 0]
        return Steps(steps.codes, numbers, steps.firsts)


def _of_leaves(node: Node, last: AnyPart, counts: list[Any]) -> Statistics:
    """From the statistics of the node's parts, of which a Gaussian's may be `None`."""
    if isinstance(last, GaussianPart):
        found: Moments | None = counts[-1]
        return Moments.zeros(last.node.leaf_count, len(last.family)) if found is None else found
    if isinstance(node, NoisyMax):
        return node.link_sums(counts)
    assert isinstance(node, PartitionedNode)
    return node.leaf_sums(counts[-1])
