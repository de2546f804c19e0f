"""From the plans of all kinds of step to their instructions, forward and backward."""

from collections.abc import Collection, Sequence
from enum import Enum
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Floats
from beliefnet.infer.dynamic.assembler import Area, Assembler, Instruction, Operand, Pointers
from beliefnet.infer.dynamic.blocks import padded
from beliefnet.infer.dynamic.parts import ONE, ZERO, AnyPart, GaussianPart, Scope
from beliefnet.infer.dynamic.plan import WAY_OUT, StepKind, StepPlan, Tensor
from beliefnet.infer.dynamic.regions import GRADIENTS, PARAMETERS, POSTERIORS
from beliefnet.kernels import time_code

_MOST_CELLS = 2**31 - 1  # addresses are 32-bit
_LONGEST_TILE = 128
_TILE_CELLS = 1 << 14  # of a tile's messages and scratch, so that they stay in the cache


class Task(Enum):
    LIKELIHOOD = "forward sums alone"
    FILTER = "posteriors given the steps so far"
    SMOOTH = "posteriors given all steps"
    DECODE = "maxima and their pointers, then the path that they spell"
    RANK = "maxima, then paths with chosen turns and what other turns would lose"
    DRAW = "sums, then a path drawn backward"

    __hash__ = object.__hash__  # an Enum's own is slow, and each call looks up a plan by its task

    def __init__(self, description: str) -> None:
        self.maximizes = self.name in ("DECODE", "RANK")
        self.finds_paths = self.maximizes or self.name == "DRAW"


class Goal(NamedTuple):
    task: Task
    target: int | None = None  # the line whose posterior is wanted at each step
    counted: frozenset[int] = frozenset()  # the parts whose statistics are wanted
    normalizes: bool = False  # whether each forward message must sum to 1


class Program:
    """Holds no numbers of the model, so it serves every round of EM."""

    def __init__(
        self,
        parts: Sequence[AnyPart],
        sizes: Sequence[int],
        summed_lines: Collection[int],
        kinds: Sequence[StepKind],
        goal: Goal,
    ) -> None:
        """`summed_lines` are summed out even where the others are maximised."""
        summed = summed_lines if goal.task.maximizes else ()
        plans = [StepPlan(parts, sizes, kind, summed) for kind in kinds]
        self.goal = goal
        self.message_cells = padded(
            max(
                plan.size(scope)
                for plan in plans
                for scope in (plan.kind.incoming, plan.kind.outgoing)
            )
        )
        self.choice_cells = max(sizes, default=1)
        assembler = Assembler(parts, sizes, self.message_cells)
        writers = [_StepWriter(assembler, plan, goal, summed, self.choice_cells) for plan in plans]
        self.forward = np.array([writer.forward() for writer in writers], dtype=np.uint32)
        self.backward = np.array([writer.backward() for writer in writers], dtype=np.uint32)
        limit = min(memory_bytes.get(), 8 * _MOST_CELLS)
        step_cells = assembler.scratch_cells + 4 * self.message_cells
        check_limit(8 * assembler.message_starts(1)[0], limit, "Bytes for one step", WAY_OUT)
        fitting = min(_TILE_CELLS, limit // 32) // step_cells
        self.tile = min(1 << max(fitting.bit_length() - 1, 0), _LONGEST_TILE)
        self.keeps_messages = goal.task in (Task.SMOOTH, Task.RANK, Task.DRAW)
        self.keeps_pointers, self.finds_paths = goal.task is Task.DECODE, goal.task.finds_paths
        self.code = assembler.code(self.tile, self.keeps_messages, self.keeps_pointers)
        self.messages_start = assembler.message_starts(self.tile)[1]
        self.pointer_cells = assembler.pointer_cells
        spans = np.concatenate([self.forward, self.backward])
        places = spans[:, time_code.END_PLACE] - spans[:, time_code.FIRST_PLACE]
        self.most_places = int(places.max())
        inner = [not kind.is_first and bool(kind.outgoing) for kind in kinds]
        self.is_chain = any(inner) and bool(self.forward[inner, time_code.IS_CHAIN].all())
        self.most_choices = max(len(writer.choices) for writer in writers)
        self.work = max(writer.work for writer in writers)
        self._connect(parts, assembler)

    def table_counts(self, memory: Floats, cells: Floats, logs: bool) -> Floats:
        """The expected count of each of the model's `cells`, from the sums of a pass."""
        places, factors, owners = self._table_sums
        sums, factor = memory.take(places), cells.take(factors)
        counts = np.exp(sums + factor) if logs else sums * factor
        return np.bincount(owners, counts, len(cells)).astype(np.float64, copy=False)

    def _connect(self, parts: Sequence[AnyPart], assembler: Assembler) -> None:
        """Note which of the model's cells each fixed cell starts as, or counts for."""
        self.starts = [*accumulate((part.cell_count for part in parts), initial=ONE + 1)]
        self.sources = np.full(assembler.fixed_cells, ZERO, dtype=np.uint32)
        self.sources[: self.message_cells] = ONE
        self.gaussian_sums = []
        sums = [np.empty((3, 0), dtype=np.int64)]
        for layout, region in assembler.regions.items():
            part = parts[layout.part]
            own = region.sources(part, self.starts[layout.part])
            if layout.content == PARAMETERS or isinstance(part, GaussianPart):
                region.cells(self.sources)[:] = own
                if layout.content != PARAMETERS:
                    self.gaussian_sums.append(region)
                continue
            rows = np.arange(region.start, region.end, padded(region.length))
            places, own = np.add.outer(rows, np.arange(region.length)).ravel(), own.ravel()
            factors = own if layout.content == GRADIENTS else np.full_like(own, ONE)
            sums.append(np.array([places, factors, own]))
        self._table_sums = tuple(np.concatenate(sums, axis=1))


class _StepWriter:
    """Only messages are kept from the forward pass; the backward pass redoes what else it needs.

    Going backward is differentiation: a tensor's posterior is its value times its gradient.
    """

    def __init__(
        self, out: Assembler, plan: StepPlan, goal: Goal, summed: Collection[int], choice_cells: int
    ) -> None:
        self._out, self._plan, self._goal, self._choice_cells = out, plan, goal, choice_cells
        self._result = plan.products[-1]
        self._alpha = out.message(Area.FORWARD, plan.kind.outgoing, 0)
        self._beta = out.ones(plan.kind.outgoing)
        if goal.task is Task.SMOOTH and plan.kind.outgoing:
            self._beta = out.message(Area.BACKWARD, plan.kind.outgoing, 0)
        self._values: dict[Tensor, Operand] = {}
        self._gradients: dict[Tensor, Operand] = {}
        self._pointers: dict[Tensor, Pointers] = {}
        self.choices = [p for p in plan.products if p.over and p.over[0] not in summed]
        self.work = 0
        start = 0
        for product in self.choices if goal.task.maximizes else ():
            assert product.over
            self._pointers[product] = out.pointers(product.scope, product.over, start)
            start = self._pointers[product].end

    def forward(self) -> tuple[int, ...]:
        out, goal, work_before = self._out, self._goal, self._out.work
        for product in self._plan.products:
            value = self._value(product)
            if product is self._plan.watched and not goal.task.finds_paths:
                out.add(time_code.WATCH, value)
        out.add(time_code.NORMALIZE if goal.normalizes else time_code.LEVEL, self._alpha)
        self.work = out.work - work_before
        if goal.task is Task.FILTER:
            self._write_posteriors()
        self._values.clear()
        return out.close_span(out.message(Area.FORWARD, (), 1), self._alpha)

    def backward(self) -> tuple[int, ...]:
        out, task = self._out, self._goal.task
        earlier = out.message(Area.BACKWARD, self._plan.kind.incoming, 1)
        if task is Task.DECODE:
            for product in reversed(self.choices):
                self._follow(product)
        elif task.finds_paths:
            self._choose()
        elif task is Task.SMOOTH:
            self._write_posteriors()
            if earlier.scope:
                self._gradient(self._plan.message, earlier)
        return out.close_span(out.message(Area.BACKWARD, (), 0), earlier)

    def _follow(self, product: Tensor) -> None:
        assert product.over
        low_bytes, high_bytes, _ = self._pointers[product]
        place, link = self._out.chosen_place(low_bytes), self._out.link(product.over)
        self._out.instructions.append(Instruction(time_code.FOLLOW, place, 0, link, high_bytes))

    def _choose(self) -> None:
        out, chosen = self._out, []
        for rank, product in enumerate(reversed(self.choices)):
            assert product.operands and product.over
            operands = [self._value(tensor) for tensor in product.operands]
            left, right = (out.chosen_place(operand, product.over) for operand in operands)
            steps = (out.strides(operand.scope).get(product.over, 0) for operand in operands)
            first = rank * self._choice_cells
            end = first + out.sizes[product.over[0]]
            link = out.link(product.over)
            chosen.append(Instruction(time_code.CHOOSE, left, right, link, 0, first, end, *steps))
        out.instructions += chosen

    def _write_posteriors(self) -> None:
        out, plan, counted = self._out, self._plan, self._goal.counted
        target = (self._goal.target, 0)
        holders = [t for t in (*plan.inputs, *plan.products) if target in t.scope]
        if holders:
            smallest = min(holders, key=lambda tensor: plan.size(tensor.scope))
            scope = tuple(symbol for symbol in smallest.scope if symbol == target)
            out.add(time_code.EMIT, self._posterior(smallest, out.scratch(scope)))
        for tensor in plan.inputs:
            if tensor.table in counted:
                assert tensor.table is not None
                if self._is_outgoing(tensor.scope):
                    self._posterior(tensor, out.part(tensor.table, tensor.scope, POSTERIORS))
                else:
                    self._gradient(tensor, out.part(tensor.table, tensor.scope, GRADIENTS))
            elif counted.intersection(tensor.gaussians):
                weights = self._posterior(tensor, out.scratch(tensor.scope))
                out.gaussians(time_code.MOMENTS, tensor.gaussians, weights)

    def _is_outgoing(self, scope: Scope) -> bool:
        return set(scope) <= set(self._plan.kind.outgoing)

    def _posterior(self, tensor: Tensor, into: Operand) -> Operand:
        if self._is_outgoing(into.scope):
            self._out.contract(self._alpha, self._beta, into)
        else:
            self._out.contract(self._value(tensor, into.scope), self._gradient(tensor), into)
        return into

    def _value(self, tensor: Tensor, last: Scope = ()) -> Operand:
        """A table comes with its variables of `last` as the fastest axes, so lanes are adjacent."""
        out = self._out
        if tensor.table is not None:
            return out.part(tensor.table, tuple(sorted(tensor.scope, key=last.__contains__)))
        if tensor is self._plan.message:
            return out.message(Area.FORWARD, tensor.scope, 1)
        if not tensor.operands and not tensor.gaussians:
            return out.ones()
        if tensor not in self._values:
            value = self._alpha if tensor is self._result else out.scratch(tensor.scope)
            if tensor.operands:
                left, right = (self._value(operand, tensor.scope) for operand in tensor.operands)
                out.contract(left, right, value, tensor.terms, self._pointers.get(tensor))
            else:
                out.gaussians(time_code.DENSITY, tensor.gaussians, value)
            self._values[tensor] = value
        return self._values[tensor]

    def _gradient(self, tensor: Tensor, into: Operand | None = None) -> Operand:
        if into is None and tensor in self._gradients:
            return self._gradients[tensor]
        out, user = self._out, tensor.user
        result = into or self._gradients.setdefault(tensor, out.scratch(tensor.scope))
        if user is None:
            out.add(time_code.RESCALE, self._beta, result, after=self._alpha)
            return result
        assert user.operands
        sibling = self._value(user.operands[user.operands[0] is tensor], tensor.scope)
        out.contract(self._gradient(user), sibling, result, user.terms)
        return result
