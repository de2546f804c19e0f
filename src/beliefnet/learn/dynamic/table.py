"""A long table as steps, and steps as the ordinary cases of the first slice and of two slices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.rows import Rows
from beliefnet.core.types import Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.cases import Cases
from beliefnet.data.column import Column
from beliefnet.data.frames import read_frame
from beliefnet.data.measurements import NeedsStates
from beliefnet.data.options import ColumnOptions
from beliefnet.data.reading import read_cases
from beliefnet.data.sources import open_source
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.models.sequences import Sequences, arranging_columns, chosen_columns
from beliefnet.models.slices import previous


class SequenceTable(NamedTuple):
    schema: Schema
    columns: tuple[Column, ...]
    steps: Steps
    sequences: Sequences

    def singles(self, at: Indexes) -> Cases:
        """The steps `at`, each as a case."""
        return Cases(self.schema, [self._rows(at)], self.columns)

    def pairs(self, at: Indexes) -> Cases:
        """Each of the steps `at` with the step before it, whose variables come last."""
        earlier = (Variable(previous(variable.name), variable.states) for variable in self.schema)
        renamed = (replace(column, name=previous(column.name)) for column in self.columns)
        now, before = self._rows(at), self._rows(at - 1)
        rows = Rows(
            np.vstack([now.codes, before.codes]),
            np.vstack([now.numbers, before.numbers]),
            now.weights,
        )
        return Cases(Schema([*self.schema, *earlier]), [rows], (*self.columns, *renamed))

    @property
    def later(self) -> Indexes:
        """The steps that follow another."""
        return np.flatnonzero(~self.steps.firsts)

    @property
    def never_seen(self) -> list[str]:
        schema = self.schema
        positions = [*schema.discrete.tolist(), *schema.continuous.tolist()]
        pairs = sorted(zip(positions, self.steps.has_value, strict=True))
        return [schema.names[position] for position, has_value in pairs if not has_value]

    @property
    def has_blanks(self) -> bool:
        return any(self.steps.has_blank)

    def in_order(self, names: Sequence[str]) -> "SequenceTable":
        if self.schema.names == names:
            return self
        schema = Schema(map(self.schema.named, names))
        lines = self.schema.slots_of(names)
        steps = self.steps
        codes, numbers = (
            steps.codes[lines[schema.discrete]],
            steps.numbers[lines[schema.continuous]],
        )
        return self._replace(schema=schema, steps=Steps(codes, numbers, steps.firsts))

    def _rows(self, at: Indexes) -> Rows:
        steps = self.steps
        return Rows(steps.codes.take(at, axis=1), steps.numbers.take(at, axis=1), np.ones(len(at)))


def read_sequences(
    source: Any,
    options: ColumnOptions,
    named: tuple[str | None, str | None],
    declared: Sequence[Column],
    needs_states: NeedsStates | None = None,
    only_declared: bool = False,
) -> SequenceTable:
    """`named` are the sequence and time columns. States are collected over all steps."""
    if options.weights is not None:
        raise InputError("The steps of a sequence cannot have weights. Repeat a sequence instead.")
    variables = [column.name for column in declared if column.kind != "ignored"]
    sequences = None
    expected = dict.fromkeys([*(column.name for column in declared), *filter(None, named)])
    source = open_source(source, options, [*expected], keeps_empty_rows=True)
    claimed = options.mentioned.keys() - expected.keys()
    unclaimed = [name for name in source.names if name not in claimed]
    named = chosen_columns(named, declared, variables, unclaimed)
    if named != (None, None):
        sequences = Sequences.of(read_frame(source), *named)
    known = {column.name: column for column in (*declared, *arranging_columns(*named))}
    ignored = [name for name in options.listed("ignore") if name not in named]
    options = replace(options, ignore=ignored)
    cases = read_cases(source, options, [*known.values()], needs_states, True, only_declared)
    rows = cases.resident
    assert rows is not None
    if not len(rows):
        raise InputError("There are no steps to learn from.")
    for name in named:
        if name in cases.schema.positions:
            raise InputError(f"{name!r} arranges the rows, so no other option may name it.")
    sequences = sequences or Sequences.single(len(rows))
    return SequenceTable(cases.schema, cases.columns, sequences.steps([rows]), sequences)
