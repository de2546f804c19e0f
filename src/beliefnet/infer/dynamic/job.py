"""One question about some sequences: its schedule, its program, and the passes that answer it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import TypeVar

import numpy as np

from beliefnet.core.moments import Statistics
from beliefnet.core.parallel import parallel_map
from beliefnet.core.progress import Advance, progress, silent
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Floats
from beliefnet.data.chunks import add
from beliefnet.infer.dynamic.continuous import Continuous
from beliefnet.infer.dynamic.linear import Normal
from beliefnet.infer.dynamic.parts import ImpossibleStep, Parts, Steps
from beliefnet.infer.dynamic.program import Goal, Program, Task
from beliefnet.infer.dynamic.schedule import Schedule
from beliefnet.infer.dynamic.sweep import NO_ROWS, Sweep, batches, budget_of_each
from beliefnet.kernels.time_code import Series

Result = TypeVar("Result")
Programs = dict[Hashable, Program]

_KEPT_CELLS = 20_000_000  # of the programs that are kept for later calls
_LEAST_CELLS = 20_000  # what a small program counts as
_WORK_WORTH_A_BAR = 1e9


class Job:
    def __init__(
        self,
        model: Parts,
        programs: Programs,
        steps: Steps,
        task: Task,
        target: int | None = None,
        *,
        counts: bool = False,
        is_open: bool = False,
        opening: Normal | None = None,
    ) -> None:
        """`target` is a position. `counts` asks for every part's statistics."""
        slot = None if target is None else int(model.schema.slots[target])
        is_number = target is not None and model.schema[target].is_continuous
        wanted = [slot] if slot is not None and is_number else []
        self.continuous = continuous = Continuous(model, steps, wanted, is_open, opening)
        self.schedule = schedule = Schedule(
            model, steps, continuous.children, continuous.gaps, target, task.finds_paths, is_open
        )
        counted = {*schedule.gap_parts} if counts or is_number else set()
        counted.update(range(len(schedule.sources)) if counts else ())
        goal = Goal(task, None if is_number else slot, frozenset(counted))
        self.program = _program(programs, schedule, goal)
        self.centres = _centres(steps.numbers) if counts else np.zeros(len(steps.numbers))
        self.series = Series(
            schedule.kind_of_step,
            schedule.keys(),
            steps.numbers,
            continuous.children,
            self.centres,
            np.empty(len(steps)),
            np.empty(len(steps)),
        )
        self.step_logs = continuous.logs  # complete once the forward passes have run
        schedule.add_observed_logs(self.step_logs)
        self._memories: dict[bool, Floats] = {}
        self._advance: Advance = lambda count: None

    def each_batch(self, finish: Callable[[Sweep], Result], rows: Floats = NO_ROWS) -> list[Result]:
        """Run forward through each batch of sequences, on all threads, and `finish` it."""
        steps = self.schedule.steps
        spans = (
            [slice(0, len(steps))] if self.continuous.gaps else batches(steps.starts, len(steps))
        )
        budget = budget_of_each(len(spans))
        with self._showing_progress():
            return parallel_map(lambda span: finish(self.forward(span, budget, rows)), spans)

    def forward(
        self, span: slice, budget: int, rows: Floats = NO_ROWS, message: Floats | None = None
    ) -> Sweep:
        """With probabilities where they are safe, else logarithms. `message` is in logarithms."""
        needs_logs = self.program.goal.task.finds_paths or message is not None
        for logs in (True,) if needs_logs else (False, True):
            if logs not in self._memories:
                self._memories[logs] = self.program.memory(self.schedule.parts, self.centres, logs)
            memory = self._memories[logs]
            sweep = Sweep(self.program, self.series, memory, logs, span, budget, self._advance)
            if message is not None:
                sweep.start_from(message)
            if sweep.forward(rows):
                break
        self.step_logs[span] += self.series.logs[span]
        return sweep

    def check_possible(self, span: slice = slice(0, None)) -> None:
        logs = self.step_logs[span]
        if not logs.sum() > -np.inf:
            raise ImpossibleStep(span.start + int(np.argmin(logs > -np.inf)))

    def posteriors(self, rows: Floats = NO_ROWS) -> dict[int, Statistics]:
        """Put the target's posteriors in `rows`, and return the counted parts' statistics."""
        shares = self.each_batch(lambda sweep: self.sums(sweep, rows), rows)
        return self.statistics(reduce(add, shares))

    def sums(self, sweep: Sweep, rows: Floats) -> list[Floats]:
        self.check_possible(sweep.span)
        if self.program.goal.task is Task.SMOOTH:
            for block in sweep.blocks_backward():
                sweep.backward(block, rows)
        parts, regions = self.schedule.parts, self.program.sum_regions
        return [own.sums(sweep.memory, parts[own.layout.part], sweep.logs) for own in regions]

    def statistics(self, sums: list[Floats]) -> dict[int, Statistics]:
        totals: dict[int, Statistics] = {}
        for region, own in zip(self.program.sum_regions, sums, strict=True):
            part = region.layout.part
            share = region.statistics(own, self.schedule.parts[part], self.centres)
            totals[part] = add(totals[part], share) if part in totals else share
        return totals

    def gap_posteriors(self, statistics: dict[int, Statistics]) -> list[Floats]:
        return [np.asarray(statistics[part]) for part in self.schedule.gap_parts]

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        count = len(self.schedule.steps)
        shown = progress if count * self.program.work > _WORK_WORTH_A_BAR else silent
        passes = 1 if self.program.goal.task is Task.LIKELIHOOD else 2
        with shown("Running through time", passes * count) as self._advance:
            yield


def _program(programs: Programs, schedule: Schedule, goal: Goal) -> Program:
    key = (goal, schedule.kinds, memory_bytes.get(), *(part.signature for part in schedule.parts))
    if (program := programs.get(key)) is None:
        model = schedule.model
        program = Program(
            schedule.parts, model.sizes, model.random_auxiliaries, schedule.kinds, goal
        )
        if sum(max(kept.cells, _LEAST_CELLS) for kept in list(programs.values())) > _KEPT_CELLS:
            programs.clear()
        programs[key] = program
    return program


def _centres(numbers: Floats) -> Floats:
    """A value in the middle of each line."""
    seen = (line[~np.isnan(line)] for line in numbers[:, :: numbers.shape[1] // 1000 + 1])
    return np.array([line.mean() if len(line) else 0.0 for line in seen])
