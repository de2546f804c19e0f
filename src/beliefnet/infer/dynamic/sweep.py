"""Running a program over whole sequences: forward once, then backward from checkpoints."""

import threading
from collections.abc import Iterator
from math import isqrt

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.memory import Buffer
from beliefnet.core.progress import Advance
from beliefnet.core.settings import memory_bytes, thread_count
from beliefnet.core.types import Floats
from beliefnet.infer.dynamic.plan import WAY_OUT
from beliefnet.infer.dynamic.program import Program
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.kernels.time_code import Series
from beliefnet.kernels.time_loop import run_steps
from beliefnet.kernels.time_setup import lay_out
from beliefnet.kernels.vectors import WIDE, WIDTH

NO_ROWS = np.empty((0, 0))
_WORK_BETWEEN_RETURNS = 50_000_000  # a fraction of a second, so that Ctrl-C is heard
_CACHED_BYTES = 1 << 19
_BYTES_WORTH_AN_OPERATION = 4  # of fresh memory
_MOST_BATCHES = 16
_LEAST_BATCH = 2048


class _Room(threading.local):
    def __init__(self) -> None:
        self.memory = Buffer()


_room = _Room()


class Sweep:
    """One thread's pass over the steps `start` to `stop`, in blocks that fit the memory limit.

    Only one block's messages or pointers are held, and the message before each other block.
    Its `memory` is valid until the thread makes its next sweep.
    """

    def __init__(
        self,
        program: Program,
        series: Series,
        cells: Floats,
        logs: bool,
        steps: slice,
        budget: int,
        advance: Advance,
    ) -> None:
        """`cells` are the model's, as probabilities or as `logs`."""
        self._program, self._series, self.logs, self._advance = program, series, logs, advance
        self.span, self.cells = steps, cells
        self._length = length = _block_length(program, steps.stop - steps.start, budget, logs)
        turns = length + 1 if program.keeps_messages else 2 * program.tile
        cells_used = program.messages_start + turns * program.message_cells + WIDTH + WIDE
        spare = _room.memory.of(cells_used)[:cells_used]
        self.memory = spare[lay_out(spare, cells, program.sources) :]
        pointer_rows = length + 1 if program.keeps_pointers else 1
        self._pointers = np.empty(pointer_rows * program.pointer_cells, np.uint8)
        self._addresses = np.empty((program.most_places, program.tile), np.int32)
        self._checkpoints: dict[int, Floats] = {}
        self._held = steps.start  # the first step of the block at hand

    def message_before(self, step: int) -> Floats:
        """For a step of the block at hand, or the one after it."""
        program = self._program
        turn = step - self._held if program.keeps_messages else (step - 1) % (2 * program.tile)
        start = program.messages_start + turn * program.message_cells
        return self.memory[start : start + program.message_cells]

    def forward(self, rows: Floats = NO_ROWS) -> bool:
        """False if probabilities would underflow. A filter's results go to `rows` on the way."""
        for start in range(self.span.start, self.span.stop, self._length):
            if start != self._held:
                self._checkpoints[start] = self.message_before(start).copy()
            if not self._run_block(start, rows):
                return False
        return True

    def blocks_backward(self) -> Iterator[slice]:
        """Each block, last first, with its forward pass at hand."""
        for start in range(self.span.start, self.span.stop, self._length)[::-1]:
            if start != self._held:
                self._run_block(start, NO_ROWS)
            yield slice(start, min(start + self._length, self.span.stop))

    def backward(self, steps: slice, rows: Floats = NO_ROWS, row_start: int = 0) -> None:
        """`steps` are of the block at hand."""
        self._run(steps.start, steps.stop, False, rows, row_start)

    def _run_block(self, start: int, rows: Floats) -> bool:
        self._held = start
        if start in self._checkpoints:
            self.message_before(start)[:] = self._checkpoints[start]
        return self._run(start, min(start + self._length, self.span.stop), True, rows, 0)

    def _run(self, start: int, stop: int, is_forward: bool, rows: Floats, row_start: int) -> bool:
        program = self._program
        length = (_WORK_BETWEEN_RETURNS // (program.work + 20) // program.tile + 1) * program.tile
        for low in range(start, stop, length)[:: 1 if is_forward else -1]:
            high = min(low + length, stop)
            if not run_steps(
                program.code, program.forward if is_forward else program.backward, self._series,
                self.memory, self._pointers, self._addresses, rows, row_start, self._held - 1, low,
                high, is_forward, self.logs,
            ):  # fmt: skip
                return False
            self._advance(high - low)
        return True


def batches(steps: Steps) -> list[slice]:
    """Runs of whole sequences. They depend on the data alone, so sums do not depend on threads."""
    stop = len(steps)
    count = min(stop // _LEAST_BATCH, _MOST_BATCHES)
    if count <= 1 or (count := min(count, len(steps.starts))) == 1:
        return [slice(0, stop)]
    edges = np.append(steps.starts, stop)
    cuts = np.unique(edges[np.searchsorted(edges, np.linspace(0, stop, count + 1))]).tolist()
    return list(map(slice, cuts, cuts[1:]))


def budget_of_each(batch_count: int) -> int:
    """The bytes that one of so many sweeps may hold."""
    return min(memory_bytes.get() // min(batch_count, thread_count.get()), 1 << 31)


def _block_length(program: Program, count: int, budget: int, logs: bool) -> int:
    """All the steps, or a whole number of tiles."""
    message = 8 * program.message_cells
    if program.keeps_pointers:
        step_bytes = program.pointer_cells
    elif program.keeps_messages:
        step_bytes = message + 8 * program.most_choices * program.choice_cells * program.finds_paths
    else:
        return count
    if program.is_chain and not logs and _BYTES_WORTH_AN_OPERATION * program.work < message:
        budget = min(budget, 2 * _CACHED_BYTES)  # a second forward pass costs less than a long tape
    if count * step_bytes + message <= budget // 2:
        return count
    fitting = max(budget // 2 // max(step_bytes, 1), isqrt(count))
    length = min(count, max(fitting // program.tile, 1) * program.tile)
    needed = length * step_bytes + count // length * message
    check_limit(needed, memory_bytes.get(), "Bytes for the checkpoints", WAY_OUT)
    return length
