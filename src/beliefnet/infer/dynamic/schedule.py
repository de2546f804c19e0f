"""Which variables are hidden at each step, and so which kind of step it is."""

from collections.abc import Sequence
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
    Steps,
    TablePart,
    any_of,
    values_at,
)
from beliefnet.infer.dynamic.plan import StepKind, elimination

_FEW_KINDS = 16
_CELLS_WORTH_A_PLAN = 2_000_000  # planning a kind of step takes as long as visiting this many


class Gap(NamedTuple):
    """Log densities that continuous blanks leave over discrete variables, one table a step."""

    group: int  # gaps of one group are never at the same step
    steps: Indexes
    scope: Scope
    logs: Floats
    continues: bool  # whether the next step's gap is over these variables too


class Schedule:
    """Each pattern of blanks gets its own plan. Where there are too many patterns and it costs
    less, a variable that is ever blank is hidden at every step, and its cells are likelihoods.
    """

    def __init__(
        self,
        model: Parts,
        steps: Steps,
        children: Floats,
        gaps: Sequence[Gap],
        target: int | None,
        keeps_all: bool,
        is_open: bool = False,
    ) -> None:
        """`children` are the numbers whose densities count. `target` is a position.

        Unless `keeps_all`, variables that nothing observed or wanted depends on are left out.
        If `is_open`, the last sequence may go on.
        """
        self.model, self.steps, self.children, self._gaps = model, steps, children, gaps
        self.hidden: Flags = steps.codes < 0
        self.parts: list[AnyPart] = []
        self.sources: list[int] = []  # the index in `model.all` of each of the first `parts`
        self._select(target, keeps_all, is_open)
        self._interface = sorted({line for part in self.parts for line, lag in part.scope if lag})
        self._lasts = np.append(steps.firsts[1:], not is_open)
        self._extra_keys: list[np.ndarray] = []
        self.gap_parts = range(len(self.parts), len(self.parts) + len(gaps))
        self._gap_numbers = self._add_gaps()
        self.kind_of_step, examples = self._sort_steps()
        if len(examples) > _FEW_KINDS and not is_open and self._hide_throughout(len(examples)):
            self.kind_of_step, examples = self._sort_steps()
        self.kinds = tuple(map(self._kind, examples.tolist()))

    def keys(self) -> np.ndarray:
        """The codes, room for auxiliary variables and for two slots, then the extra lines."""
        known = len(self.model.sizes) + 2
        keys = np.empty((known + len(self._extra_keys), len(self.steps)), dtype=np.int32)
        keys[: len(self.steps.codes)] = self.steps.codes
        for line, values in zip(keys[known:], self._extra_keys, strict=True):
            line[:] = values
        return keys

    def add_observed_logs(self, totals: Floats) -> None:
        """Add to each step the parts that have no hidden variable there, which plans leave out."""
        for part in self.parts[: len(self.sources)]:
            at = self._observed_steps(part)
            if len(at) and isinstance(part, TablePart):
                totals[at] += part.logs.ravel()[self._cells(part, at)]
            elif len(at) and isinstance(part, GaussianPart):
                totals[at] += part.leaves.log_densities(*self._values_and_leaves(part, at))

    def observed_statistics(self, part: AnyPart) -> Statistics:
        at = self._observed_steps(part)
        if not len(at) and isinstance(part, GaussianPart):
            return Moments.zeros(part.node.leaf_count, len(part.family))
        if isinstance(part, TablePart):
            counts = np.bincount(self._cells(part, at), minlength=part.values.size)
            return counts.reshape(part.shape).astype(np.float64)
        values, leaves = self._values_and_leaves(part, at)
        return Moments.of_rows(values, np.ones(len(at)), leaves, part.node.leaf_count)

    def _observed_steps(self, part: AnyPart) -> Indexes:
        if any(line >= len(self.hidden) or self._is_always_hidden[line] for line, _ in part.scope):
            return np.empty(0, dtype=np.int64)
        is_free = part.used_at(self.steps.firsts) & ~any_of(self.hidden, part.scope)
        if isinstance(part, GaussianPart):
            is_free &= ~np.isnan(self.children[part.line])
        return np.flatnonzero(is_free)

    def _cells(self, part: TablePart, at: Indexes) -> Indexes:
        if not len(at):
            return at
        codes = values_at(self.steps.codes, part.scope, at).astype(np.int64)
        codes[-1] += part.padded
        return np.ravel_multi_index(tuple(codes), part.shape)

    def _values_and_leaves(self, part: GaussianPart, at: Indexes) -> tuple[Floats, Indexes]:
        leaves = part.node.leaf_of(values_at(self.steps.codes, part.scope, at))
        return values_at(self.steps.numbers, part.family, at), leaves

    def _select(self, target: int | None, keeps_all: bool, is_open: bool) -> None:
        model, schema = self.model, self.model.schema
        kept, looked_up = set(range(len(schema))), set()
        if not keeps_all:
            wanted = set() if target is None else {target}
            if not is_open:
                seen = schema.discrete[~self.hidden.all(axis=1)].tolist()
                seen += schema.continuous[~np.isnan(self.steps.numbers).all(axis=1)].tolist()
                kept = reachable([[*own] for own in model.parents], [*seen, *wanted])
            looked_up = kept - wanted.union(*(model.parents[position] for position in kept))
        for line, position in enumerate(schema.discrete.tolist()):
            if position not in kept or position in looked_up:
                self.hidden[line] = False
        ends = {own[-1] for own in model.of_node}
        for index, (part, owner) in enumerate(zip(model.all, model.owners, strict=True)):
            if owner in kept:
                is_leaf = owner in looked_up and index in ends
                self.parts.append(
                    part.with_padding if is_leaf and isinstance(part, TablePart) else part
                )
                self.sources.append(index)

    def _new_key(self, values: np.ndarray) -> int:
        self._extra_keys.append(values)
        return len(self.model.sizes) + 1 + len(self._extra_keys)

    def _add_gaps(self) -> Indexes:
        """Groups x steps: the number of the gap there, counted from 1."""
        groups = sorted({gap.group for gap in self._gaps})
        numbers, instances = np.zeros((2, len(groups), len(self.steps)), dtype=np.int64)
        lines = [self._new_key(line) for line in instances]
        for number, gap in enumerate(self._gaps, 1):
            row = groups.index(gap.group)
            numbers[row, gap.steps], instances[row, gap.steps] = number, np.arange(len(gap.steps))
            scope = ((lines[row], 0), *gap.scope)
            self.parts.append(TablePart(scope, False, False, gap.logs, are_logs=True))
        return numbers

    def _sort_steps(self) -> tuple[np.ndarray, Indexes]:
        """The kind of each step, and a step of each kind."""
        self._is_always_hidden = np.asarray(self.hidden.all(axis=1))
        self._varying = np.flatnonzero(self.hidden.any(axis=1) & ~self._is_always_hidden).tolist()
        firsts = self.steps.firsts
        before = [
            any_of(self.hidden, ((line, 1),)) & ~firsts
            for line in self._varying
            if line in self._interface
        ]
        marks = [firsts, self._lasts, *self.hidden[self._varying], *before, *self._gap_numbers]
        return sort_columns(marks)

    def _hide_throughout(self, kind_count: int) -> bool:
        sizes, lines = self.model.sizes, np.flatnonzero(self.hidden.any(axis=1)).tolist()
        open_lines = {*lines, *range(len(self.hidden), len(sizes))}
        scopes = [
            tuple(symbol for symbol in part.scope if symbol[0] in open_lines)
            for part in self.parts
            if part.in_following
        ]
        carried = [line for line in self._interface if line in open_lines]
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
            self.parts.append(TablePart(scope, True, True, np.eye(sizes[line])).with_padding)
            self.hidden[line] = True
        return True

    def _kind(self, step: int) -> StepKind:
        is_first = bool(self.steps.firsts[step])
        now, before = self.hidden[:, step].tolist(), self.hidden[:, step - 1].tolist()
        incoming = {(line, 1) for line in self._interface if before[line] and not is_first}
        outgoing = {(line, 0) for line in self._interface if now[line] and not self._lasts[step]}
        numbers = [number - 1 for number in self._gap_numbers[:, step].tolist() if number]
        for gap in (self._gaps[number] for number in numbers):
            incoming.update(symbol for symbol in gap.scope if symbol[1])
            outgoing.update(gap.scope if gap.continues else ())
        lines = [line for line, is_hidden in enumerate(now) if is_hidden]
        hidden = tuple((line, 0) for line in (*lines, *range(len(now), len(self.model.sizes))))
        extra = tuple(self.gap_parts[number] for number in numbers)
        return StepKind(is_first, tuple(sorted(incoming)), hidden, tuple(sorted(outgoing)), extra)


def sort_columns(lines: Sequence[np.ndarray]) -> tuple[np.ndarray, Indexes]:
    """A number for each column, equal for equal columns, and the first column with each number."""
    is_new = np.zeros(len(lines[0]), dtype=np.bool_)
    is_new[0] = True
    for line in lines:
        is_new[1:] |= line[1:] != line[:-1]
    starts = np.flatnonzero(is_new)
    numbers, bound = np.zeros(len(starts), dtype=np.int64), 1
    for line in lines:
        values = line[starts]
        radix = int(values.max()) + 1
        if bound * radix >= 2**62:
            numbers, bound = np.unique(numbers, return_inverse=True)[1], len(starts)
        numbers, bound = numbers * radix + values, bound * radix
    _, examples, numbers = np.unique(numbers, return_index=True, return_inverse=True)
    lengths = np.diff(starts, append=len(is_new))
    return np.repeat(numbers.astype(np.uint32), lengths), starts[examples]
