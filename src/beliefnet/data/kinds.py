"""Deciding what each column holds: states, measurements, or nothing to learn from."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.progress import warn
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable, label
from beliefnet.data.column import Column, is_pattern
from beliefnet.data.measured import Measured, measure, names_codes
from beliefnet.data.notation import BLANKS, Notation, natural_order, tidy
from beliefnet.data.options import ColumnOptions, as_list
from beliefnet.data.raw import RawTable
from beliefnet.data.states import (
    MOST_PLAIN_CODES,
    meanings,
    merge_spellings,
    plain_states,
    refuse_mismatch,
    unseen_labels,
    warn_of_slips,
)


class Typist:
    """Gives every column a kind. Measurements come out continuous: binning is a later step."""

    def __init__(self, table: RawTable, options: ColumnOptions) -> None:
        self._table, self._options = table, options
        self._mentioned = options.mentioned
        self._discrete = set(options.listed("discrete"))
        self._numeric = {*options.listed("continuous"), *options.listed("bins")}
        self._has_defaults = all(
            value is None or isinstance(value, Mapping) for value in (options.blanks, options.rare)
        )
        self._plain: dict[frozenset[str], tuple[str, ...] | None] = {}
        self.numbers: dict[str, Floats] = {}  # of the continuous columns, in the sampled rows

    def column(self, name: str, declared: Column | None) -> Column:
        few = self._table.few.get(name)
        is_usual = self._has_defaults and name not in self._mentioned
        if is_usual and few and declared is None and (states := self._plain_states(name, few)):
            return Column(name, "discrete", states)
        column = declared or Column(name, "discrete")
        column = column if is_usual else self._with_options(column)
        try:
            return self._declared(column) if column.states or declared else self._inferred(column)
        except InputError as error:
            if repr(name) in str(error):
                raise
            raise InputError(f"Column {name!r}: {error}") from None

    def _plain_states(self, name: str, counts: dict[str, int]) -> tuple[str, ...] | None:
        """What `_inferred` would find, for the usual column whose labels leave no doubt."""
        if (labels := frozenset(counts)) not in self._plain:
            self._plain[labels] = plain_states(labels)
        states = self._plain[labels]
        if not states or len(states) >= self._table.length or self._options.continuous is True:
            return None
        if name in self._table.categorical:
            return tuple(filterfalse(BLANKS.__contains__, counts))
        if len(states) > MOST_PLAIN_CODES:
            words = {state: counts[state] for state in states}
            return None if Measured(np.empty(0), words).why_left_out(name) else states
        return states

    def _with_options(self, column: Column) -> Column:
        name, options = column.name, self._options
        blanks = dict.fromkeys([*column.blanks, *map(_key, as_list(options.of("blanks", name)))])
        column = replace(column, blanks=tuple(blanks))
        if (recode := options.of("recode", name)) is not None:
            column = replace(column, recode=self._recoding(column, recode))
        if (states := options.of("states", name)) is not None and not column.states:
            column = replace(column, states=Variable.discrete(name, states).labels)
        return column

    def _recoding(self, column: Column, recode: Any) -> dict[str, str]:
        if callable(recode):
            found = meanings(replace(column, recode={}), *self._counts(column))
            recode = {text: recode(text) for text in natural_order(found)}
        if not isinstance(recode, Mapping):
            raise InputError(f"recode for {column.name!r} must be a dict or a function.")
        pairs = {_key(old): "" if new is None else label(new) for old, new in recode.items()}
        return dict(sorted(pairs.items(), key=lambda pair: pair[0] == "*"))

    def _counts(self, column: Column) -> tuple[dict[str, int], Notation]:
        return self._table.counts(column.name), self._table.notation(column.name)

    def _declared(self, column: Column) -> Column:
        """The expert's states come first, and labels that only the table has come after them."""
        name = column.name
        if column.kind == "continuous":
            self.numbers[name] = self._measure(column).numbers
            return column
        if name in self._options.listed("continuous"):
            raise InputError(f"{name!r} has states in the given network: it cannot be continuous.")
        if column.kind == "binned" or name in self._numeric:
            self.numbers[name] = self._measure(column).numbers
            return column
        counts, notation = self._counts(column)
        variable = column.variable
        unseen, observed = unseen_labels(column, variable, counts, notation)
        if not unseen:
            return column
        if self._options.of("states", name) is not None:
            text = next(iter(unseen))
            row = self._table.first_row(name, text)
            raise unknown_name("state", text, column.states, f"of {name!r} in row {row}")
        refuse_mismatch(variable, unseen, observed, self._table.where, needs_match=False)
        added = natural_order(merge_spellings(meanings(column, unseen, notation))[0])
        states = (*column.states, *added)
        return replace(column, states=states, reason=f"the table adds {listing(added)}")

    def _inferred(self, column: Column) -> Column:
        name, options = column.name, self._options
        if name in self._numeric:
            self.numbers[name] = self._measure(column).numbers
            return replace(column, kind="continuous", reason="as asked")
        is_asked = name in self._discrete or options.discrete is True
        is_grouped = name in options.listed("rare") or any(map(is_pattern, column.recode))
        if is_asked or is_grouped or name in self._table.categorical:
            return self._with_states(column)
        measured = self._measure(column)
        if measured.is_plainly_fractions and not names_codes(name, is_whole=False):
            self.numbers[name] = measured.numbers
            return Column(name, "continuous", blanks=column.blanks, recode=column.recode)
        if name not in self._mentioned and (why := measured.why_left_out(name)):
            return Column(name, "ignored", reason=why)
        is_asked = options.continuous is True and len(measured.values) > 0
        if not is_asked and not measured.is_measurement:
            return self._with_states(column)
        if not is_asked and names_codes(name, measured.is_whole):
            return replace(self._with_states(column), reason="codes, to judge by its name")
        self.numbers[name] = measured.numbers
        return self._without_words(replace(column, kind="continuous"), measured.words)

    def _without_words(self, column: Column, words: dict[str, int]) -> Column:
        for word in words:
            has_digits = any(map(str.isdigit, word)) and word != "#DIV/0!"
            if has_digits or word.lstrip("+-").lower() in ("inf", "infinity"):
                row = self._table.first_row(column.name, word)
                raise InputError(
                    f"Column {column.name!r} holds measurements, but {word!r}"
                    f"{f' in row {row}' if row else ''} is not a finite number. Correct it, list "
                    "it in `blanks`, `recode` it, or declare the column `discrete`."
                )
        if not words:
            return column
        warn(f"Among the numbers of {column.name!r}, {listing(words)} is read as blank.")
        return replace(column, blanks=(*column.blanks, *words))

    def _with_states(self, column: Column) -> Column:
        name = column.name
        counts, notation = self._counts(column)
        if name in self._table.categorical and not column.recode:
            found = {t: n for t, n in counts.items() if column.meaning(t, notation) is not None}
            states, merged = list(found), list[str]()
        else:
            found, merged = merge_spellings(meanings(column, counts, notation))
            states = natural_order(found)
        reason = f"also spelled {listing(merged)}" if merged else ""
        warn_of_slips(name, found)
        if (least := self._options.of("rare", name)) is not None:
            column, states = _without_rare(column, found, states, whole_number(least, "rare"))
        if not states:
            return Column(name, "ignored", reason="empty")
        way_out = "Group them with `recode` or `rare`, or `ignore` the column."
        check_limit(len(states), MAX_STATES, f"States of {name!r}", way_out)
        return replace(column, states=tuple(states), reason=reason)

    def _measure(self, column: Column) -> Measured:
        name, table = column.name, self._table
        is_asked = name in self._numeric or column.kind != "discrete"
        return measure(table.sample_cells(name), column, table.notation(name), is_asked)


def _key(value: object) -> str:
    return tidy(label(value))


def _without_rare(
    column: Column, counts: dict[str, int], states: list[str], least: int
) -> tuple[Column, list[str]]:
    """Rare labels become "other", and so does any label that a later table brings."""
    rare = {state for state in states if counts[state] < least}
    if not rare:
        return column, states
    recode = {old: "other" if new in rare else new for old, new in column.recode.items()}
    kept = [state for state in states if state not in rare and state != "other"]
    return replace(column, recode={**recode, "*": recode.get("*", "other")}), [*kept, "other"]
