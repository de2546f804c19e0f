"""Which variables are hidden at each step, and so which kind of step it is."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.limits import MAX_TABLE_CELLS
from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.infer.dynamic.parts import (
    AnyPart,
    GaussianPart,
    Parts,
    Scope,
    TablePart,
    any_of,
    values_at,
)
from beliefnet.infer.dynamic.plan import StepKind, elimination
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.kernels.time_code import Series
from beliefnet.kernels.time_setup import number_columns

_FEW_KINDS = 16
_CELLS_WORTH_A_PLAN = 2_000_000  # planning a kind of step takes as long as visiting this many


class Gap(NamedTuple):
    """Log densities that continuous blanks leave over discrete variables, one table a step."""

    group: int  # gaps of one group are never at the same step
    steps: Indexes
    scope: Scope
    logs: Floats
    misses: Indexes | None  # how many fewer values lie on point masses than could
    continues: bool  # whether the next step's gap is over these variables too


class Selection:
    """What follows from which variables are ever seen and ever blank. It holds no numbers.

    Unless `keeps_all`, variables that nothing observed or wanted depends on are left out, and
    those that nothing kept depends on are looked up even where they are blank.
    """

    def __init__(
        self,
        model: Parts,
        has_value: bytes,
        has_blank: bytes,
        target: int | None,
        keeps_all: bool,
        is_open: bool,
    ) -> None:
        schema = model.schema
        kept, looked_up = set(range(len(schema))), set()
        positions = [*schema.discrete.tolist(), *schema.continuous.tolist()]
        if not keeps_all:
            parents, wanted = model.parents(), set() if target is None else {target}
            if not is_open:
                seen = [one for one, own in zip(positions, has_value, strict=True) if own]
                kept = reachable(parents, [*seen, *wanted])
            looked_up = kept - wanted.union(*(parents[position] for position in kept))
        summed = kept - looked_up
        lines = [line for line in range(len(schema.discrete)) if positions[line] in summed]
        self.varying = [line for line in lines if has_value[line] and has_blank[line]]
        self.hidden = {line for line in lines if not has_value[line]}
        self.hidden.update(range(len(schema.discrete), len(model.sizes)))
        self.used: list[int] = []
        self.padded: set[int] = set()
        for node, own in zip(model.nodes, model.of_node, strict=True):
            position = schema.positions[node.name]
            self.used += own if position in kept else ()
            if position in looked_up and not node.variable.is_continuous:
                self.padded.add(own[-1])
        scopes = {index: model.all[index].scope for index in self.used}
        self.interface = sorted({line for scope in scopes.values() for line, lag in scope if lag})
        self.observable = [n for n, own in scopes.items() if self.hidden.isdisjoint(dict(own))]


class Schedule:
    """Each pattern of blanks gets its own plan. Where there are too many patterns and it costs
    less, a variable that is ever blank is hidden at every step, and its cells are likelihoods.
    """

    def __init__(
        self,
        model: Parts,
        steps: Steps,
        selection: Selection,
        children: Floats,
        gaps: Sequence[Gap],
        is_open: bool,
    ) -> None:
        """`children` are the numbers whose densities count. If `is_open`, steps may follow."""
        self.model, self.steps, self.children, self.gaps = model, steps, children, gaps
        self.selection, self._is_open = selection, is_open
        self._hidden, self._varying = selection.hidden, selection.varying
        self.observable = selection.observable  # the parts that may have no hidden variable
        self.extra_parts: list[TablePart] = []  # they follow the model's
        self._extra_keys: list[np.ndarray] = []
        self.gap_parts = range(len(model.all), len(model.all) + len(gaps))
        self._gap_numbers = self._add_gaps() if gaps else []
        self._sort_steps()
        count = len(self._examples)
        if count > _FEW_KINDS and not is_open and self._hide_throughout(count):
            self._sort_steps()

    @property
    def signature(self) -> Hashable:
        """All that a program depends on."""
        if not self.extra_parts:
            return self.selection, self._patterns
        extra = [part.signature for part in self.extra_parts]
        return self.selection, self._patterns, *extra, *[gap.continues for gap in self.gaps]

    def kinds(self) -> list[StepKind]:
        return list(map(self._kind, self._examples.tolist()))

    def parts(self) -> list[AnyPart]:
        """As plans see them: those that are left out are in neither slice."""
        parts = [replace(part, in_first=False, in_following=False) for part in self.model.all]
        for index in self.selection.used:
            part = parts[index] = self.model.all[index]
            if isinstance(part, TablePart) and index in self.selection.padded:
                parts[index] = replace(part, padded=True)
        return [*parts, *self.extra_parts]

    def cells(self, logs: bool, centres: Floats, penalty: float) -> Floats:
        """Those of all parts. Each value that misses a point mass costs `penalty`."""
        cells = self.model.cells(logs, centres)
        if not self.extra_parts:
            return cells
        extra = list(self.extra_parts)
        for index, gap in enumerate(self.gaps):
            if gap.misses is not None:
                costs = np.where(gap.misses, penalty, 0.0) * np.maximum(gap.misses, 1)
                extra[index] = replace(extra[index], values=gap.logs - costs)
        return np.concatenate([cells, *[part.cells(logs, centres) for part in extra]])

    def series(self, centres: Floats) -> Series:
        """Its keys are the codes, room for auxiliary variables, then the extra lines."""
        known, codes, count = len(self.model.sizes), self.steps.codes, len(self.kind_of_step)
        lines = known + len(self._extra_keys)
        room = np.empty((2 + (lines + 1) // 2, count))  # malloc reuses one large block, not several
        keys = room[2:].view(np.int32).reshape(-1, count)
        keys[: len(codes)] = codes
        for line, values in enumerate(self._extra_keys, known):
            keys[line] = values
        numbers = self.steps.numbers
        return Series(self.kind_of_step, keys, numbers, self.children, centres, room[0], room[1])

    def add_observed_logs(self, totals: Floats) -> None:
        """Add to each step the parts that have no hidden variable there, which plans leave out."""
        for part in map(self.model.all.__getitem__, self.observable):
            at = self._observed_steps(part)
            if len(at) and isinstance(part, TablePart):
                totals[at] += part.cells(True, self.model.origin)[self._cells(part, at)]
            elif len(at) and isinstance(part, GaussianPart):
                totals[at] += part.leaves.log_densities(*self._values_and_leaves(part, at))

    def observed_statistics(self, part: AnyPart) -> Statistics:
        """Of an `observable` part."""
        at = self._observed_steps(part)
        if isinstance(part, TablePart):
            counts = np.bincount(self._cells(part, at), minlength=part.values.size)
            return counts.reshape(part.shape).astype(np.float64)
        if not len(at):
            return Moments.zeros(part.node.leaf_count, len(part.family))
        values, leaves = self._values_and_leaves(part, at)
        return Moments.of_rows(values, np.ones(len(at)), leaves, part.node.leaf_count)

    def _observed_steps(self, part: AnyPart) -> Indexes:
        is_free = part.used_at(self.steps.firsts)
        for line, lag in part.scope:
            if self.steps.has_blank[line]:
                is_free[lag:] &= self.steps.codes[line, : len(is_free) - lag] >= 0
        if isinstance(part, GaussianPart):
            is_free &= ~np.isnan(self.children[part.line])
        return is_free.nonzero()[0]

    def _cells(self, part: TablePart, at: Indexes) -> Indexes:
        return np.ravel_multi_index(tuple(values_at(self.steps.codes, part.scope, at)), part.shape)

    def _values_and_leaves(self, part: GaussianPart, at: Indexes) -> tuple[Floats, Indexes]:
        leaves = part.node.leaf_of(values_at(self.steps.codes, part.scope, at))
        return values_at(self.steps.numbers, part.family, at), leaves

    def _new_key(self, values: np.ndarray) -> int:
        self._extra_keys.append(values)
        return len(self.model.sizes) + len(self._extra_keys) - 1

    def _add_gaps(self) -> list[Indexes]:
        """For each group, the number of the gap at each step, counted from 1."""
        groups = sorted({gap.group for gap in self.gaps})
        numbers, instances = np.zeros((2, len(groups), len(self.steps)), dtype=np.int64)
        lines = [self._new_key(line) for line in instances]
        for number, gap in enumerate(self.gaps, 1):
            row = groups.index(gap.group)
            numbers[row, gap.steps], instances[row, gap.steps] = number, np.arange(len(gap.steps))
            scope = ((lines[row], 0), *gap.scope)
            self.extra_parts.append(TablePart(scope, False, False, gap.logs, are_logs=True))
        return list(numbers)

    def _sort_steps(self) -> None:
        """Find the kind of each step, and a step of each kind."""
        firsts, codes, others = self.steps.firsts, self.steps.codes, []
        for line in self._varying:
            others.append(codes[line] < 0)
            if line in self.selection.interface:
                others.append(any_of(others[-1][None], ((0, 1),)) & ~firsts)
        for numbers in self._gap_numbers:
            others += [numbers >> bit & 1 for bit in range(len(self.gaps).bit_length())]
        self._marks = marks = np.empty((2 + len(others), len(firsts)), np.bool_)
        marks[0], marks[1, :-1], marks[1, -1] = firsts, firsts[1:], not self._is_open
        if others:
            marks[2:] = others
        self.kind_of_step, self._examples = sort_columns(marks)
        self._patterns = marks.take(self._examples, 1).tobytes()

    def _hide_throughout(self, kind_count: int) -> bool:
        model, selection = self.model, self.selection
        sizes, open_lines = model.sizes, {*self._hidden, *self._varying}
        scopes = [
            tuple(symbol for symbol in model.all[index].scope if symbol[0] in open_lines)
            for index in selection.used
            if model.all[index].in_following
        ]
        carried = [line for line in selection.interface if line in open_lines]
        if prod(sizes[line] for line in carried) > _CELLS_WORTH_A_PLAN:
            return False
        scopes.append(tuple((line, 1) for line in carried))
        leaving = {symbol for scope in scopes for symbol in scope} - {(line, 0) for line in carried}
        cells = elimination(scopes, sizes, leaving)[1]
        is_too_wide = any(sizes[line] ** 2 > MAX_TABLE_CELLS for line in self._varying)
        if is_too_wide or cells * len(self.steps) > kind_count * _CELLS_WORTH_A_PLAN:
            return False
        for line in self._varying:
            scope = ((line, 0), (self._new_key(self.steps.codes[line]), 0))
            self.extra_parts.append(TablePart(scope, True, True, np.eye(sizes[line]), padded=True))
        self._hidden, self._varying = open_lines, []
        self.observable = [
            n for n in self.observable if open_lines.isdisjoint(dict(model.all[n].scope))
        ]
        return True

    def _kind(self, step: int) -> StepKind:
        is_first, is_last = self._marks[:2, step].tolist()
        codes, interface = self.steps.codes, self.selection.interface
        now, before = (
            self._hidden.union(line for line in self._varying if codes[line, at] < 0)
            for at in (step, step - 1)
        )
        incoming = {(line, 1) for line in interface if line in before and not is_first}
        outgoing = {(line, 0) for line in interface if line in now and not is_last}
        numbers = [int(own[step]) - 1 for own in self._gap_numbers if own[step]]
        for gap in (self.gaps[number] for number in numbers):
            incoming.update(symbol for symbol in gap.scope if symbol[1])
            outgoing.update(gap.scope if gap.continues else ())
        hidden = tuple((line, 0) for line in sorted(now))
        extra = tuple(self.gap_parts[number] for number in numbers)
        return StepKind(is_first, tuple(sorted(incoming)), hidden, tuple(sorted(outgoing)), extra)


def sort_columns(marks: Flags) -> tuple[np.ndarray, np.ndarray]:
    """A number for each column, equal for equal columns, and the first column with each number."""
    count = marks.shape[1]
    numbers, room = np.empty(count, np.uint32), np.empty(2 * count, np.uint32)
    return numbers, room[: number_columns(marks, numbers, room)].copy()
