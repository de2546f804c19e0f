"""The numbers and words in a column, and what they suggest that it is."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from beliefnet.core.limits import MAX_STATES
from beliefnet.core.types import Floats
from beliefnet.core.variable import label
from beliefnet.data.cells import Cells, Few, distinct, in_bulk
from beliefnet.data.coder import plain_numbers
from beliefnet.data.column import Column
from beliefnet.data.notation import Notation, is_code, is_date

_MOST_WHOLE_STATES = 20
_MOST_PLACEHOLDERS = 3  # different words that may stand for blanks, however often they occur
_MOST_DATES = 50
_MOST_JUDGED = 2_000  # different words that are looked at one by one
_CODE = re.compile(r"[A-Za-z]+\d|0\d")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "nbr", "nr", "number", "key", "uuid", "guid", "mrn", "identifier"}
_ROW_WORDS = {"row", "index", "unnamed", "no", "no."}
_CODE_WORDS = {"code", "cd", "zip", "zipcode", "postcode", "type", "category", "class", "icd"}
_DOTTED_CODE_WORDS = {"code", "icd"}  # as the diagnosis 250.01


@dataclass(frozen=True)
class Measured:
    """A column in the sampled rows."""

    numbers: Floats  # NaN where a cell is blank or a word
    words: dict[str, int]  # the cells that are not numbers

    @cached_property
    def observed(self) -> Floats:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def values(self) -> Floats:
        return np.unique(self.observed)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())

    @property
    def is_plainly_fractions(self) -> bool:
        """A quick look that settles most measurements."""
        return not self.words and any(number % 1 > 0 for number in self.numbers[:20].tolist())

    @cached_property
    def is_measurement(self) -> bool:
        words, count, different = self.words, len(self.observed), len(self.values)
        is_wordy = len(words) > _MOST_PLACEHOLDERS and 10 * sum(words.values()) > count
        if is_wordy or any(map(_CODE.match, words)):
            return False
        if not self.is_whole:
            return not words or different > _MOST_WHOLE_STATES // 2
        if different > _MOST_WHOLE_STATES:
            return True
        is_short_table = different > 10 and 2 * different > count
        return is_short_table and bool(np.abs(self.values).max() > _MOST_WHOLE_STATES)

    def why_left_out(self, name: str) -> str | None:
        words, values = self.words, self.values
        count, different = len(self.observed) + sum(words.values()), len(values) + len(words)
        if len(words) > _MOST_DATES and all(map(is_date, list(words)[:100])):
            return "dates; recode them into periods to use them"
        is_unique = different == count > 2
        if self.is_whole or not self.is_measurement:
            is_varied = 2 * different > count >= 20 or different > max(100, min(count / 20, 1000))
            if _last_word(name) in _ID_WORDS and (is_varied or is_unique):
                return "an identifier"
            if name.lower().partition(":")[0] in _ROW_WORDS and is_unique:
                return "row numbers"
        if not self.is_measurement:
            is_text = different > _MOST_WHOLE_STATES and 2 * different > count
            if is_text or different > MAX_STATES:
                return "an identifier or free text: most cells differ"
        elif self.is_whole and is_unique and count >= 20 and not words:
            is_dense = values[-1] - values[0] < 1.1 * count
            is_long = values[0] >= 1e8 and len(label(values[0])) == len(label(values[-1]))
            is_rising = count > 1_000 and bool((np.diff(self.observed) > 0).all())
            if is_dense or is_long or is_rising:
                return "an identifier: whole numbers that never repeat"
        return None


def measure(cells: Cells, column: Column, notation: Notation, is_asked: bool) -> Measured:
    """Unless numbers are asked for, digits with a leading zero are words."""
    if isinstance(cells := in_bulk(cells), Few):
        numbers, others = np.empty(len(cells.rows)), np.ones(len(cells.rows), np.bool_)
    else:
        numbers, others = plain_numbers(cells, column, notation)
        if isinstance(cells.dtype, pl.String):
            others |= cells.str.contains(r"^\s*0\d").fill_null(False).to_numpy()
        if not np.count_nonzero(others):
            return Measured(numbers, {})
        numbers, cells = numbers.copy(), cells.filter(others)
    labels, rows = distinct(cells)
    counts = np.bincount(rows.astype(np.intp) + 1, minlength=len(labels) + 1)[1:].tolist()
    found = np.full(len(labels) + 1, np.nan)
    words: dict[str, int] = {}
    for place, (text, count) in enumerate(zip(labels, counts, strict=True)):
        meant = text if len(words) > _MOST_JUDGED else column.meaning(text, notation)
        if meant is None or count == 0:
            continue
        is_word = len(words) > _MOST_JUDGED or (is_code(meant) and not is_asked)
        if is_word or (number := notation.number(meant)) is None:
            words[meant] = words.get(meant, 0) + count
        else:
            found[place] = number
    numbers[others] = found[rows]
    return Measured(numbers, words)


def names_codes(name: str, is_whole: bool) -> bool:
    """Whether numbers under this name stand for kinds of things, not amounts."""
    return _last_word(name) in (_CODE_WORDS | _ID_WORDS if is_whole else _DOTTED_CODE_WORDS)


def _last_word(name: str) -> str:
    return "".join(_WORD.findall(name)[-1:]).lower()
