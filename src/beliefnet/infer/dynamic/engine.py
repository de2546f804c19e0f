"""Exact answers about sequences, in positions and codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Flags, Floats
from beliefnet.core.variable import Schema
from beliefnet.data.chunks import add
from beliefnet.infer.dynamic import paths, sampling
from beliefnet.infer.dynamic.continuous import Continuous
from beliefnet.infer.dynamic.job import Job, Programs
from beliefnet.infer.dynamic.linear import Normal
from beliefnet.infer.dynamic.parts import AnyPart, GaussianPart, Parts, Steps
from beliefnet.infer.dynamic.program import Task
from beliefnet.infer.dynamic.sweep import NO_ROWS
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode


@dataclass(frozen=True)
class Carried:
    """All that an online filter knows of the past.

    `steps` are the last step that the beliefs cover, if any, and the later ones: those after which
    the continuous belief is still a mixture.
    """

    steps: Steps
    message: Floats | None = None
    numbers: Normal | None = None
    log_likelihood: float = 0.0


class DynamicEngine:
    """Safe to share between threads. Calls that need possible steps raise `ImpossibleStep`."""

    def __init__(
        self,
        schema: Schema,
        first: Sequence[Node],
        following: Sequence[Node],
        programs: Programs | None = None,
    ) -> None:
        """Engines for other numbers on the same variables and arcs may share `programs`."""
        self.parts = Parts(schema, first, following)
        self._programs = {} if programs is None else programs

    def log_likelihoods(self, steps: Steps) -> Floats:
        """A term for each step: they add up over a sequence, and an impossible step's is -inf."""
        job = Job(self.parts, self._programs, steps, Task.LIKELIHOOD)
        job.each_batch(lambda sweep: None)
        return job.step_logs

    def marginals(self, steps: Steps, target: int, smooths: bool) -> Floats:
        """Steps x states, or steps x (mean, sd)."""
        job = Job(
            self.parts, self._programs, steps, Task.SMOOTH if smooths else Task.FILTER, target
        )
        rows = self._rows(steps, target)
        return self._finished(job, target, rows, job.posteriors(rows))

    def forecast(self, past: Steps, target: int, ahead: int) -> Floats:
        blank = Rows.blank(self.parts.schema, ahead)
        firsts = np.arange(len(past), len(past) + ahead) == 0
        steps = past.extended(Steps(blank.codes, blank.numbers, firsts))
        return self.marginals(steps, target, False)[len(past) :].copy()

    def advance(self, carried: Carried, target: int) -> tuple[Floats, float, Carried]:
        """The last step's row of `marginals`, the log-likelihood so far, and what to carry on."""
        steps, message, numbers = carried.steps, carried.message, carried.numbers
        job = Job(
            self.parts, self._programs, steps, Task.FILTER, target, is_open=True, opening=numbers
        )
        rows, span = self._rows(steps, target), slice(int(numbers is not None), len(steps))
        sweep = job.forward(
            span, memory_bytes.get(), rows, np.zeros(1) if message is None else message
        )
        statistics = job.statistics(job.sums(sweep, rows))
        total = carried.log_likelihood + float(job.step_logs[span].sum())
        if closing := job.continuous.closing():
            last = Steps(steps.codes[:, -1:], steps.numbers[:, -1:], np.ones(1, dtype=np.bool_))
            carried = Carried(last, sweep.last_message.copy(), closing, total)
        return self._finished(job, target, rows, statistics)[-1], total, carried

    def explanations(self, steps: Steps, top: int) -> list[tuple[Steps, float]]:
        """The best completions, with their log joints; numbers are means given the states."""
        job = Job(self.parts, self._programs, steps, Task.DECODE if top == 1 else Task.RANK)
        found = [paths.best_path(job)] if top == 1 else paths.best_paths(job, top)
        return [(self._with_means(replace(steps, codes=codes)), log) for codes, log in found]

    def draw(self, firsts: Flags, rng: np.random.Generator) -> Steps:
        codes = sampling.draw_codes(self.parts, firsts, rng)
        return Steps(codes, sampling.draw_numbers(self.parts, codes, firsts, rng), firsts)

    def completion(self, steps: Steps, rng: np.random.Generator) -> Steps:
        """The blanks drawn from their posterior."""
        codes = paths.drawn_path(Job(self.parts, self._programs, steps, Task.DRAW), rng)
        blank = np.isnan(steps.numbers)
        if not blank.any():
            return replace(steps, codes=codes)
        # A free draw misses its own smoothed mean as a posterior draw would (Durbin and Koopman).
        free = sampling.draw_numbers(self.parts, codes, steps.firsts, rng)
        real, twin = (
            self._with_means(Steps(codes, numbers, steps.firsts)).numbers
            for numbers in (steps.numbers, np.where(blank, np.nan, free))
        )
        return Steps(codes, real + (free - twin), steps.firsts)

    def expected_statistics(self, steps: Steps) -> tuple[list[Statistics], float]:
        """For each of `parts.nodes`, and the log-likelihood. Blanks that drop out add nothing."""
        job = Job(self.parts, self._programs, steps, Task.SMOOTH, counts=True)
        found, schedule = job.posteriors(), job.schedule
        totals: dict[AnyPart, Statistics] = {}
        for index, source in enumerate(schedule.sources):
            part = schedule.parts[index]
            total = schedule.observed_statistics(part)
            if index in found:
                total = add(total, found[index])
            original = self.parts.all[source]
            totals[original] = total if part is original else np.asarray(total)[..., 1:]
        for part, share in job.continuous.statistics(job.gap_posteriors(found)):
            totals[part] = add(totals[part], share)
        statistics = [
            _of_leaves(node, [self.parts.all[index] for index in own], totals)
            for node, own in zip(self.parts.nodes, self.parts.of_node, strict=True)
        ]
        return statistics, float(job.step_logs.sum())

    def _rows(self, steps: Steps, target: int) -> Floats:
        size = self.parts.schema[target].size
        return np.zeros((len(steps), size)) if size else NO_ROWS

    def _finished(
        self, job: Job, target: int, rows: Floats, statistics: dict[int, Statistics]
    ) -> Floats:
        slot = int(self.parts.schema.slots[target])
        if rows is NO_ROWS:
            smooths = job.program.goal.task is Task.SMOOTH
            result = job.continuous.moments([slot], job.gap_posteriors(statistics), smooths)[0]
            np.sqrt(result[:, 1], out=result[:, 1])
            return result
        codes = job.schedule.steps.codes[slot]
        seen = np.flatnonzero(codes >= 0)
        rows[seen, codes[seen]] = 1.0
        return rows

    def _with_means(self, steps: Steps) -> Steps:
        lines = np.flatnonzero(np.isnan(steps.numbers).any(axis=1)).tolist()
        if not lines:
            return steps
        numbers = steps.numbers.copy()
        numbers[lines] = Continuous(self.parts, steps, lines).moments(lines, [], True)[..., 0]
        return replace(steps, numbers=numbers)


def _of_leaves(node: Node, parts: list[AnyPart], totals: dict[AnyPart, Statistics]) -> Statistics:
    last = parts[-1]
    if isinstance(last, GaussianPart):
        return totals.get(last, Moments.zeros(last.node.leaf_count, len(last.family)))
    counts = [np.ascontiguousarray(totals.get(part, np.zeros(part.shape))) for part in parts]
    if isinstance(node, NoisyMax):
        return node.link_sums(counts)
    assert isinstance(node, PartitionedNode)
    return node.leaf_sums(counts[-1])
