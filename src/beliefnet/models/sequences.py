"""A long table as sequences: which rows belong together, and in which order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from beliefnet.core.errors import ImpossibleEvidenceError, InputError, unknown_name
from beliefnet.core.progress import warn
from beliefnet.core.rows import Rows
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.data.column import Column
from beliefnet.infer.dynamic.steps import ImpossibleStep, Steps

if TYPE_CHECKING:
    import polars as pl

SEQUENCE_REASON, TIME_REASON = "tells sequences apart", "orders the steps"
_UNEVEN = 1.5  # a pause this many times the usual one looks like a missing step


@dataclass(eq=False)
class Sequences:
    """`order` lists the table's rows as steps; it is `None` where they already are."""

    firsts: Flags
    order: Indexes | None = None
    labels: Sequence[Any] = ()

    @classmethod
    def single(cls, count: int) -> "Sequences":
        firsts = np.zeros(count, dtype=np.bool_)
        firsts[:1] = True
        return cls(firsts)

    @classmethod
    def of(cls, table: "pl.DataFrame", sequence: str | None, time: str | None) -> "Sequences":
        """Sequences come in the order of their first rows, and steps by time or else by row."""
        for option, name in (("sequence", sequence), ("time", time)):
            if name is not None and name not in table.columns:
                raise unknown_name("column", name, table.columns, f"in {option}")
        labels: list[Any] = []
        numbers = np.zeros(table.height, dtype=np.int64)
        if sequence is not None and table.height:
            labels, numbers = _numbered(table[sequence])
        times = np.arange(float(table.height)) if time is None else _times(table[time])
        firsts, pauses = np.diff(numbers, prepend=-1), np.diff(times)
        order = None
        if (firsts < 0).any() or (pauses[firsts[1:] == 0] < 0).any():
            order = np.lexsort((times, numbers))
            firsts, pauses = np.diff(numbers[order], prepend=-1), np.diff(times[order])
        found = cls(firsts > 0, order, labels)
        if time is not None:
            found._check_pauses(pauses, time)
        return found

    def steps(self, chunks: Sequence[Rows]) -> Steps:
        codes, numbers = chunks[0].codes, chunks[0].numbers
        if len(chunks) > 1:
            codes = np.hstack([chunk.codes for chunk in chunks])
            numbers = np.hstack([chunk.numbers for chunk in chunks])
        if self.order is not None:
            codes, numbers = codes.take(self.order, axis=1), numbers.take(self.order, axis=1)
        if not (numbers.flags.c_contiguous and numbers.flags.writeable):
            numbers = numbers.copy()
        return Steps(codes, numbers, self.firsts)

    def by_row(self, by_step: np.ndarray) -> np.ndarray:
        """Results along the first axis, back in the table's order."""
        if self.order is None:
            return by_step
        result = np.empty_like(by_step)
        result[self.order] = by_step
        return result

    def describe(self, step: int) -> str:
        starts = np.flatnonzero(self.firsts[: step + 1])
        own = f" of sequence {self.labels[len(starts) - 1]!r}" if self.labels else ""
        return f"step {step - starts[-1]:,}{own} (row {self._row(step):,}; steps count from 0)"

    def impossible(self, step: int) -> str:
        return f"The observations at {self.describe(step)} are impossible after those before it."

    @contextmanager
    def naming_impossible_steps(self) -> Iterator[None]:
        try:
            yield
        except ImpossibleStep as error:
            raise ImpossibleEvidenceError(self.impossible(error.step)) from None

    def _row(self, step: int) -> int:
        return 1 + (step if self.order is None else int(self.order[step]))

    def _check_pauses(self, pauses: Floats, time: str) -> None:
        steps = np.flatnonzero(~self.firsts)
        within = pauses[steps - 1]
        if not within.all():
            step = int(steps[within.argmin()])
            raise InputError(
                f"Rows {self._row(step - 1):,} and {self._row(step):,} are in one sequence and "
                f"have the same {time!r}. Name the column that tells sequences apart as sequence."
            )
        if len(within) and len(long := steps[within > _UNEVEN * np.median(within)]):
            warn(
                f"{time!r} jumps further than usual in {len(long):,} places, first before "
                f"{self.describe(int(long[0]))}. Each row counts as one step: add a blank row for "
                "each step that is missing."
            )


def arranging_columns(sequence: str | None, time: str | None) -> list[Column]:
    """How a learned model remembers these columns."""
    named = ((sequence, SEQUENCE_REASON), (time, TIME_REASON))
    return [Column(name, "ignored", reason=reason) for name, reason in named if name is not None]


def chosen_columns(
    named: tuple[str | None, str | None],
    columns: Sequence[Column],
    variables: Sequence[str],
    present: Sequence[str],
) -> tuple[str | None, str | None]:
    """The sequence and time columns as `named`, else the usual ones that are `present`.

    Those are the ones that the model was learned with, or the column that `sample` writes.
    """
    for name in named:
        if name in variables:
            raise InputError(f"{name!r} is a variable, so it cannot also arrange the rows.")
    free = set(present).difference(variables, named)
    if not free:
        return named
    usual = {SEQUENCE_REASON: "sequence"} if "sequence" in free else {}
    usual |= {c.reason: c.name for c in columns if c.kind == "ignored" and c.name in free}
    sequence, time = (
        usual.get(reason) if own is None else own
        for own, reason in zip(named, (SEQUENCE_REASON, TIME_REASON), strict=True)
    )
    return sequence, time


def _numbered(column: "pl.Series") -> tuple[list[Any], Indexes]:
    from beliefnet.data.frames import labels_in

    if not column.dtype.is_integer():
        column = labels_in(column)
    _refuse_blanks(column.is_null().to_numpy(), column.name)
    labels = column.unique(maintain_order=True)
    numbers = column.replace_strict(labels, np.arange(len(labels)))
    return labels.to_list(), numbers.to_numpy().astype(np.int64)


def _times(column: "pl.Series") -> Floats:
    from beliefnet.data.frames import times_in

    times = times_in(column)
    _refuse_blanks(np.isnan(times), column.name)
    return times


def _refuse_blanks(blanks: Flags, name: str) -> None:
    if blanks.any():
        raise InputError(
            f"Row {blanks.argmax() + 1:,} has no {name!r}, so it has no place in a sequence."
        )
