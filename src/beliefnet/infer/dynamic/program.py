"""From the plans of all kinds of step to their instructions, forward and backward."""

from collections.abc import Callable, Collection, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Floats
from beliefnet.infer.dynamic.assembler import Assembler, Instruction, Operand, Pointers
from beliefnet.infer.dynamic.blocks import padded
from beliefnet.infer.dynamic.parts import AnyPart, Scope
from beliefnet.infer.dynamic.plan import WAY_OUT, StepKind, StepPlan, Tensor
from beliefnet.infer.dynamic.regions import GRADIENTS, PARAMETERS, POSTERIORS
from beliefnet.kernels import time_code
from beliefnet.kernels.vectors import WIDTH

_MOST_CELLS = 2**31 - 1  # addresses are 32-bit


class Task(Enum):
    LIKELIHOOD = "forward sums alone"
    FILTER = "posteriors given the steps so far"
    SMOOTH = "posteriors given all steps"
    DECODE = "maxima and their pointers, then the path that they spell"
    RANK = "maxima, then paths with chosen turns and what other turns would lose"
    DRAW = "sums, then a path drawn backward"

    @property
    def maximizes(self) -> bool:
        return self in (Task.DECODE, Task.RANK)

    @property
    def finds_paths(self) -> bool:
        return self.maximizes or self is Task.DRAW


class Goal(NamedTuple):
    task: Task
    target: int | None = None  # the line whose posterior is wanted at each step
    counted: frozenset[int] = frozenset()  # the parts whose statistics are wanted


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
        self.forward = _spans(assembler, [writer.forward for writer in writers])
        self.backward = _spans(assembler, [writer.backward for writer in writers])
        limit = min(memory_bytes.get(), 8 * _MOST_CELLS)
        check_limit(8 * assembler.cells, limit, "Bytes for one step", WAY_OUT)
        self.code = assembler.code()
        self.slot_lines = slice(assembler.tape_line, assembler.pointer_line + 1)
        self.cells, self.pointer_cells = assembler.cells, assembler.pointer_cells
        self.most_choices = max(len(writer.choices) for writer in writers)
        self.work = max(writer.work for writer in writers)
        self._regions = list(assembler.regions.values())
        self.sum_regions = [r for r in self._regions if r.layout.content != PARAMETERS]

    def memory(self, parts: Sequence[AnyPart], centres: Floats, logs: bool) -> Floats:
        """The cells before the tape, as a pass starts."""
        memory = np.zeros(self.cells)
        memory[: WIDTH + self.message_cells] = 0.0 if logs else 1.0
        for region in self._regions:
            region.fill(memory, parts[region.layout.part], centres, logs)
        return memory


def _spans(assembler: Assembler, writers: Sequence[Callable[[], None]]) -> np.ndarray:
    spans = np.empty((len(writers), 3), dtype=np.uint32)
    for span, write in zip(spans, writers, strict=True):
        span[0] = len(assembler.instructions)
        write()
        span[1] = len(assembler.instructions)
        span[2] = assembler.is_chain(int(span[0]))
    return spans


class _StepWriter:
    """Only messages are kept from the forward pass; the backward pass redoes what else it needs.

    Going backward is differentiation: a tensor's posterior is its value times its gradient.
    """

    def __init__(
        self, out: Assembler, plan: StepPlan, goal: Goal, summed: Collection[int], choice_cells: int
    ) -> None:
        self._out, self._plan, self._goal, self._choice_cells = out, plan, goal, choice_cells
        self._result = plan.products[-1]
        self._alpha = out.message(plan.kind.outgoing, 0)
        self._beta = out.backward_message(plan.kind.outgoing)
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

    def forward(self) -> None:
        work_before = self._out.work
        for product in self._plan.products:
            value = self._value(product)
            if product is self._plan.watched and not self._goal.task.finds_paths:
                self._out.add(time_code.WATCH, value)
        self._out.add(
            time_code.NORMALIZE if self._goal.task is Task.FILTER else time_code.LEVEL, self._alpha
        )
        self.work = self._out.work - work_before
        self._values.clear()

    def backward(self) -> None:
        task = self._goal.task
        if task is Task.DECODE:
            for product in reversed(self.choices):
                self._follow(product)
        elif task.finds_paths:
            self._choose()
        elif task is not Task.LIKELIHOOD:
            self._write_posteriors()
            if task is Task.SMOOTH and self._plan.kind.incoming:
                self._gradient(
                    self._plan.message, self._out.backward_message(self._plan.kind.incoming)
                )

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
            return out.message(tensor.scope, 1)
        if not tensor.operands and not tensor.gaussians:
            return out.one()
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
            out.add(time_code.RESCALE, self._beta, result)
            return result
        assert user.operands
        sibling = self._value(user.operands[user.operands[0] is tensor], tensor.scope)
        out.contract(self._gradient(user), sibling, result, user.terms)
        return result
