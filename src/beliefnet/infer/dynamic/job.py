"""One question about some sequences: its schedule, its program, and the passes that answer it."""

from collections.abc import Callable, Hashable
from functools import reduce
from math import inf
from typing import Any, NamedTuple, TypeVar

import numpy as np

from beliefnet.core.moments import Statistics
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import Advance, progress
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Floats
from beliefnet.data.chunks import add
from beliefnet.infer.dynamic.continuous import Continuous
from beliefnet.infer.dynamic.linear import Normal
from beliefnet.infer.dynamic.parts import GaussianPart, Parts, TablePart
from beliefnet.infer.dynamic.program import Goal, Program, Task
from beliefnet.infer.dynamic.schedule import Schedule, Selection
from beliefnet.infer.dynamic.steps import ImpossibleStep, Steps
from beliefnet.infer.dynamic.sweep import NO_ROWS, Sweep, batches, budget_of_each

Result = TypeVar("Result")
Plans = dict[Hashable, Any]
"""The selections and programs of one set of variables. They hold none of its numbers."""

_KEPT_CELLS = 20_000_000  # of the plans that are kept for later calls
_LEAST_CELLS = 20_000  # what a small plan counts as
_WORK_WORTH_A_BAR = 1e9
_BEYOND_ANY_LOG = 2.0**44


class Message(NamedTuple):
    """What a step sends to the next: for each state, a logarithm and its missed point masses."""

    logs: Floats
    misses: Floats | float = 0.0


class Job:
    def __init__(
        self,
        model: Parts,
        plans: Plans,
        steps: Steps,
        task: Task,
        target: int | None = None,
        *,
        counts: bool = False,
        is_open: bool = False,
        opening: Normal | None = None,
    ) -> None:
        """`target` is a position. `counts` asks for every part's statistics."""
        is_number = target is not None and model.schema[target].is_continuous
        wanted = [int(model.schema.slots[target])] if is_number else []
        self.continuous = continuous = Continuous(model, steps, wanted, is_open, opening)
        question = steps.has_value, steps.has_blank, target, task.finds_paths, is_open
        key: Hashable = model.signature, question
        selection = plans.get(key) or _kept(plans, key, Selection(model, *question))
        self.schedule = schedule = Schedule(
            model, steps, selection, continuous.children, continuous.gaps, is_open
        )
        key = schedule.signature, task, counts, memory_bytes.get()
        self.program: Program = plans.get(key) or _kept(
            plans, key, _program(schedule, task, target, counts, is_open)
        )
        self.centres = _centres(steps.numbers) if counts and model.gaussians else model.origin
        self.series = schedule.series(self.centres)
        self._other_logs = continuous.logs  # what the passes leave out
        if schedule.observable:
            self._other_logs = np.zeros(len(steps)) if continuous.logs is None else continuous.logs
            schedule.add_observed_logs(self._other_logs)
        self.penalty = inf  # for each value that has a density where it could be on a point mass
        self._misses: Floats | float = 0.0
        self._advance: Advance = _unseen

    def step_logs(self, span: slice = slice(None)) -> Floats:
        """Each step's term of the log-likelihood or log joint, once the forward pass has run."""
        logs: Floats = self.series.logs[span]
        return logs if self._other_logs is None else logs + self._other_logs[span]

    def total(self, span: slice = slice(0, None)) -> float:
        """Their sum. Raises `ImpossibleStep`."""
        logs = self.step_logs(span)
        total = float(np.add.reduce(logs))
        if not total > -inf:
            raise ImpossibleStep(span.start + int(np.argmin(logs > -inf)))
        return total

    def each_batch(self, finish: Callable[[Sweep], Result], rows: Floats = NO_ROWS) -> list[Result]:
        """Run forward through each batch of sequences, on all threads, and `finish` it."""
        steps = self.schedule.steps
        spans = [slice(0, len(steps))] if self.continuous.gaps else batches(steps)
        budget = budget_of_each(len(spans))

        def run(span: slice) -> Result:
            return finish(self.forward(span, budget, rows))

        if len(steps) * self.program.work <= _WORK_WORTH_A_BAR:
            return parallel_map(run, spans)
        passes = 1 + (self.program.keeps_messages or self.program.keeps_pointers)
        with progress("Running through time", passes * len(steps)) as self._advance:
            return parallel_map(run, spans)

    def forward(
        self, span: slice, budget: int, rows: Floats = NO_ROWS, message: Message | None = None
    ) -> Sweep:
        """With probabilities where they are safe, else logarithms."""
        if message is None:
            sweep = None if self.program.finds_paths else self._sweep(span, budget, rows, False)
            sweep = sweep or self._sweep(span, budget, rows, True)
            if not self._is_stuck_on_points(span):
                assert sweep
                return sweep
        if self.schedule.model.has_points:
            self._weigh_points(span, budget, rows, message)
        sweep = self._sweep(span, budget, rows, True, message)
        assert sweep
        return sweep

    def last_message(self, sweep: Sweep) -> Message:
        logs = sweep.message_before(sweep.span.stop).copy()
        if self.penalty == inf:
            return Message(logs)
        return Message(logs + self.penalty * self._misses, self._misses)

    def posteriors(self, rows: Floats = NO_ROWS) -> tuple[dict[int, Statistics], float]:
        """Put the target's in `rows`; return the counted parts' statistics, and the `total`."""
        total, *sums = reduce(add, self.each_batch(lambda sweep: self.sums(sweep, rows), rows))
        return self.statistics(sums), total

    def sums(self, sweep: Sweep, rows: Floats) -> list[Any]:
        """The `total`, then what `statistics` takes. They add up over batches."""
        total, program = self.total(sweep.span), self.program
        if program.keeps_messages:
            for block in sweep.blocks_backward():
                sweep.backward(block, rows)
        if not program.goal.counted:
            return [total]
        gaussians = [region.cells(sweep.memory).copy() for region in program.gaussian_sums]
        return [total, program.table_counts(sweep.memory, sweep.cells, sweep.logs), *gaussians]

    def statistics(self, sums: list[Floats]) -> dict[int, Statistics]:
        """Expected counts shaped like each table, or each leaf's moments."""
        totals: dict[int, Statistics] = {}
        if not sums:
            return totals
        parts, starts = [*self.schedule.model.all, *self.schedule.extra_parts], self.program.starts
        for index in self.program.goal.counted:
            if isinstance(table := parts[index], TablePart):
                own = sums[0][starts[index] : starts[index + 1]]
                totals[index] = own.reshape(table.values.shape)
        for region, own in zip(self.program.gaussian_sums, sums[1:], strict=True):
            index = region.layout.part
            part = parts[index]
            assert isinstance(part, GaussianPart)
            share = region.moments(own, part, self.centres)
            totals[index] = add(totals[index], share) if index in totals else share
        return totals

    def gap_posteriors(self, statistics: dict[int, Statistics]) -> list[Floats]:
        return [np.asarray(statistics[part]) for part in self.schedule.gap_parts]

    def _sweep(
        self, span: slice, budget: int, rows: Floats, logs: bool, message: Message | None = None
    ) -> Sweep | None:
        cells = self.schedule.cells(logs, self.centres, self.penalty)
        sweep = Sweep(self.program, self.series, cells, logs, span, budget, self._advance)
        if message is not None and span.start:
            sent = message.logs - (self.penalty * message.misses if self.penalty < inf else 0.0)
            before = sweep.message_before(span.start)
            before[: len(sent)] = sent[: len(before)]
        return sweep if sweep.forward(rows) else None

    def _is_stuck_on_points(self, span: slice) -> bool:
        """Whether no path puts every value on a point mass that could hold it."""
        for gap in self.continuous.gaps:
            if gap.misses is not None:
                return bool(self.series.logs[span].min() == -inf)
        return False

    def _weigh_points(
        self, span: slice, budget: int, rows: Floats, message: Message | None
    ) -> None:
        """Set a penalty that leaves only the paths that miss the fewest point masses.

        A huge one counts the misses but drowns the other digits. The one that stays exceeds the
        most that a path could gain by missing more, and is given back in each step's term.
        """
        gain = 100.0
        for self.penalty in (0.0, _BEYOND_ANY_LOG):
            sweep = self._sweep(span, budget, rows, True, message)
            logs = self.series.logs[span]
            misses = _misses_in(logs)
            gain += abs(logs + _BEYOND_ANY_LOG * misses).sum(where=np.isfinite(logs))
        assert sweep and self._other_logs is not None
        self.penalty, self._misses = 4 * gain, _misses_in(sweep.message_before(span.stop))
        self._other_logs[span] += self.penalty * misses


def _misses_in(logs: Floats) -> Floats:
    return np.where(abs(logs) < 1e30, logs / -_BEYOND_ANY_LOG, 0.0).round()


def _unseen(count: int) -> None:
    """The progress of work that is too short for a bar."""


def _program(
    schedule: Schedule, task: Task, target: int | None, counts: bool, is_open: bool
) -> Program:
    model = schedule.model
    is_number = target is not None and model.schema[target].is_continuous
    counted = {*schedule.gap_parts} if counts or is_number else set()
    counted.update(range(len(model.all)) if counts else ())
    line = None if target is None or is_number else int(model.schema.slots[target])
    goal = Goal(task, line, frozenset(counted), task is Task.FILTER and (is_open or is_number))
    return Program(schedule.parts(), model.sizes, model.random_auxiliaries, schedule.kinds(), goal)


def _kept(plans: Plans, key: Hashable, plan: Result) -> Result:
    sizes = [kept.messages_start if isinstance(kept, Program) else 0 for kept in [*plans.values()]]
    if sum(max(size, _LEAST_CELLS) for size in sizes) > _KEPT_CELLS:
        plans.clear()
    plans[key] = plan
    return plan


def _centres(numbers: Floats) -> Floats:
    """A value in the middle of each line."""
    seen = (line[~np.isnan(line)] for line in numbers[:, :: numbers.shape[1] // 1000 + 1])
    return np.array([line.mean() if len(line) else 0.0 for line in seen])
