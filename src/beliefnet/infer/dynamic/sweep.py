"""Running a program over whole sequences: forward once, then backward from checkpoints."""

from collections.abc import Iterator, Sequence
from math import isqrt

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import spans
from beliefnet.core.progress import Advance
from beliefnet.core.settings import memory_bytes, thread_count
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.dynamic.plan import WAY_OUT
from beliefnet.infer.dynamic.program import Program, Task
from beliefnet.kernels.time_code import Series
from beliefnet.kernels.time_loop import run_steps
from beliefnet.kernels.vectors import WIDTH

NO_ROWS = np.empty((0, 0))
_WORK_BETWEEN_RETURNS = 50_000_000  # a fraction of a second, so that Ctrl-C is heard
_CACHED_BYTES = 1 << 19
_MOST_BATCHES = 16
_LEAST_BATCH = 2048


class Sweep:
    """One thread's pass over the steps `start` to `stop`, in blocks that fit the memory limit.

    Only one block's messages or pointers are held, and the message before each other block.
    """

    def __init__(
        self,
        program: Program,
        series: Series,
        memory: Floats,
        logs: bool,
        steps: slice,
        budget: int,
        advance: Advance,
    ) -> None:
        self._program, self._series, self.logs, self._advance = program, series, logs, advance
        count = steps.stop - steps.start
        length = _block_length(program, count, budget)
        self._blocks = [
            slice(steps.start + span.start, steps.start + span.stop)
            for span in spans(count, length)
        ]
        task = program.goal.task
        self._slots = 2 if task in (Task.LIKELIHOOD, Task.DECODE) else length + 1
        self.memory = _aligned(program.cells + self._slots * program.message_cells + WIDTH)
        self.memory[: program.cells], self.memory[-WIDTH:] = memory, 0.0
        self._tape = self.memory[program.cells : -WIDTH].reshape(self._slots, -1)
        pointer_rows = length if task is Task.DECODE else 1
        self._pointers = np.empty(pointer_rows * program.pointer_cells, dtype=np.uint8)
        slots = series.keys[program.slot_lines, steps]
        self.span = steps
        slots[0] = _cycle(self._slots, 1, count)
        slots[1] = _cycle(pointer_rows, program.pointer_cells, count)
        self._checkpoints: list[Floats] = []
        self._held: slice | None = None

    @property
    def last_message(self) -> Floats:
        return self._before(self._blocks[-1].stop)

    def start_from(self, message: Floats) -> None:
        """Start from the message that the step before the first sent."""
        if self.span.start:
            self._series.keys[self._program.slot_lines.start, self.span.start - 1] = self._slots - 1
            before = self._before(self.span.start)
            before[: len(message)] = message[: len(before)]

    def forward(self, rows: Floats = NO_ROWS) -> bool:
        """False if probabilities would underflow. A filter's results go to `rows` on the way."""
        task = self._program.goal.task
        for block in self._blocks:
            if task not in (Task.LIKELIHOOD, Task.FILTER):
                self._checkpoints.append(self._before(block.start).copy())
            if not self._run(self._program.forward, block, 1):
                return False
            if task is Task.FILTER:
                self.backward(block, rows, 0)
            self._held = block
        return True

    def blocks_backward(self) -> Iterator[slice]:
        """Each block, last first, with its forward pass at hand."""
        for block, checkpoint in zip(self._blocks[::-1], self._checkpoints[::-1], strict=True):
            if block != self._held:
                self._before(block.start)[:] = checkpoint
                self._run(self._program.forward, block, 1)
                self._held = block
            yield block

    def backward(self, block: slice, rows: Floats = NO_ROWS, row_start: int = 0) -> None:
        self._run(self._program.backward, block, -1, rows, row_start)

    def _before(self, step: int) -> Floats:
        return self._tape[(step - 1 - self.span.start) % self._slots]

    def _run(
        self,
        code: np.ndarray,
        block: slice,
        direction: int,
        rows: Floats = NO_ROWS,
        row_start: int = 0,
    ) -> bool:
        steps = range(block.start, block.stop)[::direction]
        for span in spans(len(steps), _WORK_BETWEEN_RETURNS // (self._program.work + 20) + 1):
            some = steps[span]
            arrays = (self._series, self.memory, self._pointers, rows, row_start)
            if not run_steps(
                self._program.code, code, *arrays, some.start, some.stop, direction, self.logs
            ):
                return False
            self._advance(len(some))
        return True


def batches(starts: Sequence[int] | Indexes, stop: int) -> list[slice]:
    """Runs of whole sequences. They depend on the data alone, so sums do not depend on threads."""
    count = min(stop // _LEAST_BATCH, _MOST_BATCHES, len(starts))
    if count <= 1:
        return [slice(0, stop)]
    edges = np.append(starts, stop)
    cuts = np.unique(edges[np.searchsorted(edges, np.linspace(0, stop, count + 1))]).tolist()
    return list(map(slice, cuts, cuts[1:]))


def budget_of_each(batch_count: int) -> int:
    """The bytes that one of so many sweeps may hold."""
    return min(memory_bytes.get() // min(batch_count, thread_count.get()), 1 << 31)


def _block_length(program: Program, count: int, budget: int) -> int:
    task, message = program.goal.task, 8 * program.message_cells
    if task is Task.LIKELIHOOD:
        return count
    if task is Task.FILTER:
        return min(count, _CACHED_BYTES // message + 1)
    if task is Task.DECODE:
        step_bytes = program.pointer_cells
    else:
        step_bytes = message + 32 * program.most_choices * program.choice_cells * task.finds_paths
    length = min(count, max(budget // 2 // max(step_bytes, 1), isqrt(count)))
    needed = length * step_bytes + count // length * message
    check_limit(needed, memory_bytes.get(), "Bytes for the checkpoints", WAY_OUT)
    return length


def _aligned(cells: int) -> Floats:
    """Starting on a cache line, so that no block of cells straddles two."""
    spare = np.empty(cells + WIDTH)
    start = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[start : start + cells]


def _cycle(period: int, stride: int, count: int) -> np.ndarray:
    return np.tile(np.arange(period, dtype=np.int32) * stride, -(-count // period))[:count]
