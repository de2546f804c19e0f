"""A plan: the steps for some cases, with a cost that is known before its messages are allocated."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from beliefnet.core.memory import Buffer
from beliefnet.core.parallel import parallel_map
from beliefnet.core.settings import thread_count
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.infer.product import Product
from beliefnet.kernels import propagation
from beliefnet.kernels.planning import plan_cases
from beliefnet.kernels.programs import INPUT, MARK, STEP, TERM, Numbers, Program, Records

NO_FACTOR = 1 << 40
LEAST_TILT = 1e-9
_LARGE_STEP = 1 << 17  # cells that repay waking another thread
_LARGE_MESSAGE = 1 << 12  # cells whose memory is worth using again


class Question(NamedTuple):
    """What to do with each variable, and from which factor on to find the factors' posteriors."""

    roles: Indexes
    width: int = 0  # of the marginals that the roles point into
    counted: int = NO_FACTOR
    patience: float = 0  # more cells than usual that are not worth an order of their own
    is_all_maxima: bool = False  # so that any order will do

    @property
    def goes_outward(self) -> bool:
        return self.width > 0 or self.counted != NO_FACTOR


class _Room(threading.local):
    """Each thread's buffers, so that a small question allocates nothing."""

    def __init__(self) -> None:
        self.make_program(1 << 12)
        self.marks, self.offsets, self.pointers = map(Buffer, (MARK, np.int64, np.int16))
        self.tile, self.messages, self.beliefs = Buffer(), Buffer(), Buffer()

    def make_program(self, size: int) -> None:
        self.program = Program(
            np.empty(size, STEP),
            np.empty(4 * size, INPUT),
            np.empty(8 * size, TERM),
            np.empty(8 * size, np.int64),
        )


_room = _Room()


class Plan:
    """The steps for the cases from `first` to `self.last`, valid until the thread plans again.

    `logs` has an entry for each case. It ends as the log of the case's sum or maximum, or as NaN
    if the case needs more than `most_cells`.
    """

    def __init__(
        self,
        product: Product,
        order: Indexes,
        question: Question,
        codes: Codes,
        logs: Floats,
        first: int = 0,
        most_cells: float = 1e15,
        widest: float = inf,
    ) -> None:
        self.product, self.logs = product, logs
        marks = _room.marks.of(len(product.graph.sizes) + 1)
        while True:
            self.program = _room.program
            self.last, self.step_count, self.message_cells, self._scratch, self.left_out, work = (
                plan_cases(
                    product.graph, order, question.roles, question.counted, codes,
                    first, most_cells, widest, self.program, marks, logs,
                )
            )  # fmt: skip
            if self.last > first:
                break
            _room.make_program(2 * len(self.program.steps))
        self.work: float = work
        self._held_cells: int = self.message_cells

    @property
    def steps(self) -> Records:
        return self.program.steps[: self.step_count]

    @property
    def message_sizes(self) -> Indexes:
        return self.steps["blocks"] * self.steps["run"]

    @property
    def step_cells(self) -> Indexes:
        return self.message_sizes * self.steps["size"]

    @property
    def cells(self) -> float:
        return inf if self.left_out else self.work

    def scope(self, step: int) -> Indexes:
        """The variable that a step eliminates, then those of its message."""
        record = self.steps[step]
        return self.program.terms["variable"][record["axes"] : record["axes"] + record["width"]]

    def recycle(self) -> int:
        """Let large messages use the memory of those already read; returns the cells held."""
        if self.message_cells < _LARGE_STEP:
            return self.message_cells
        sizes = self.message_sizes
        is_large = sizes >= _LARGE_MESSAGE
        small = np.where(is_large, 0, sizes)
        addresses = small.cumsum() - small
        base = self._held_cells = int(small.sum())
        axes, variables = self.steps["axes"], self.program.terms["variable"]
        step_of = np.zeros(len(self.product.graph.sizes), dtype=np.int64)
        step_of[variables[axes[1:]]] = np.arange(1, self.step_count)
        held: list[tuple[int, int, int]] = []  # start, end, and the step that reads it
        for step in np.flatnonzero(is_large).tolist():
            held = sorted(message for message in held if message[2] >= step)
            start, size = base, int(sizes[step])
            for other_start, other_end, _ in held:
                if start + size <= other_start:
                    break
                start = other_end
            held.append((start, start + size, int(step_of[variables[axes[step] + 1]])))
            addresses[step] = start
            self._held_cells = max(self._held_cells, start + size)
        self.steps["message"] = addresses
        return self._held_cells

    def tilt(self, steps: Indexes) -> Indexes:
        """Give some steps one more input, over their variable alone, and ask for its posterior.

        Returns where each one's cells start. They come after the product's own, and start as ones.
        """
        records, sizes = self.steps, self.steps["size"][steps]
        _, tables, floors = self.product[:3]
        starts = len(tables) + sizes.cumsum() - sizes
        added = np.zeros(len(steps), INPUT)
        added["source"], added["next"] = len(floors), records["inputs"][steps]
        added["strides"], added["start"], added["wanted"] = len(self.program.strides), starts, 1
        records["inputs"][steps] = len(self.program.inputs) + np.arange(len(steps))
        records["wanted"] = 1
        inputs = np.concatenate([self.program.inputs, added])
        inputs["wanted"][inputs["source"] < 0] = 1
        strides = np.concatenate([self.program.strides, [1], np.zeros(records["width"].max(), int)])
        self.program = self.program._replace(inputs=inputs, strides=strides)
        self.product = self.product._replace(
            tables=np.append(tables, np.ones(sizes.sum())), floors=np.append(floors, LEAST_TILT)
        )
        self._scratch *= 2
        return starts

    def collect(self, is_large: bool = False) -> None:
        """Send the messages inward. Threads share the large steps of a large plan."""
        graph, tables, floors, _, _ = self.product
        self.numbers = Numbers(graph.sizes, tables, floors, _room.messages.of(self._held_cells))
        self._pointers = _room.pointers.of(self.message_cells)
        if not is_large:
            self._collect(0, self.step_count, 1, 0)
            return
        for first, last, parts in self._stretches():
            _share(partial(self._collect, first, last, parts), parts)
            if parts > 1:
                self._collect(first, last, parts, parts)

    def distribute(
        self, weights: Floats, marginals: Floats, counts: Floats, is_large: bool = False
    ) -> None:
        """Add the posteriors that were asked for to `marginals` and `counts`."""
        beliefs = _room.beliefs.of(self.message_cells)
        beliefs[: self.message_cells] = 0

        def run(first: int, last: int, parts: int, part: int) -> None:
            propagation.distribute(
                self.program, self.numbers, first, last, part, parts,
                _room.offsets.of(self._scratch), _room.tile.of(3 * self._scratch),
                beliefs, self.logs, weights, marginals, counts,
            )  # fmt: skip

        if not is_large:
            run(0, self.step_count, 1, 0)
            return
        for first, last, parts in reversed(list(self._stretches())):
            _share(partial(run, first, last, parts), parts)

    def detach(self) -> None:
        """Keep a collected plan valid whatever the thread plans next."""
        self.program = Program(*(array.copy() for array in self.program))
        self.numbers = self.numbers._replace(messages=self.numbers.messages.copy())

    def follow(self, codes: Codes) -> None:
        """Write each maximised variable's best state."""
        propagation.follow(self.program, self.step_count, self._pointers, codes)

    def _collect(self, first: int, last: int, parts: int, part: int) -> None:
        propagation.collect(
            self.program, self.numbers, first, last, part, parts,
            _room.offsets.of(self._scratch), _room.tile.of(3 * self._scratch),
            self._pointers, self.logs,
        )  # fmt: skip

    def _stretches(self) -> Iterator[tuple[int, int, int]]:
        """Ranges of steps, and the number of threads for each."""
        first = 0
        for step in np.flatnonzero(self.step_cells >= _LARGE_STEP).tolist():
            if first < step:
                yield first, step, 1
            yield step, step + 1, thread_count.get()
            first = step + 1
        yield first, self.step_count, 1


def _share(work: Callable[[int], None], parts: int) -> None:
    parallel_map(work, range(parts))
