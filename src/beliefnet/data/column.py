"""How one column is read. Saved with a model, and applied to every later table and finding."""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.types import BLANK
from beliefnet.core.variable import Variable, label, loose_label
from beliefnet.data.notation import BLANKS, Notation, is_bare_number, tidy

_USUAL = Notation()
_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.(\d+))?)")


@dataclass(frozen=True)
class Column:
    """Plain fields only, as they are stored in model files."""

    name: str
    kind: str  # "discrete", "binned", "continuous", or "ignored" (not a variable)
    states: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()  # of a binned column: bin i is cuts[i - 1] <= x < cuts[i]
    blanks: tuple[str, ...] = ()  # spellings of a blank beside the usual ones
    blank_state: str | None = None  # the state that a blank is, with missing="state"
    recode: dict[str, str] = field(default_factory=dict)  # keys may be "1..9" or hold "*"
    reason: str = ""  # why it is read this way, for the summary
    medians: tuple[float, ...] = ()  # of each bin: what fills a blank among numbers

    @classmethod
    def of(cls, variable: Variable) -> "Column":
        """The reading of a variable that was declared, not learned from a table."""
        if variable.is_continuous:
            return cls(variable.name, "continuous")
        cuts = _cuts_named_by(variable.labels)
        return cls(variable.name, "binned" if cuts else "discrete", variable.labels, cuts)

    @property
    def variable(self) -> Variable:
        return Variable(self.name, None if self.kind == "continuous" else self.states)

    @property
    def _is_plain(self) -> bool:
        return self.kind == "discrete" and not self.recode and not self.blanks

    @cached_property
    def _loose_states(self) -> frozenset[str]:
        return frozenset(map(loose_label, self.states))

    def code(self, variable: Variable, value: object) -> int:
        """The state that one finding names, or BLANK; the same conversion as for a cell."""
        text = "" if value is None and "None" not in variable.codes else label(value)
        code = self.find(variable, text)
        if code is None:
            raise unknown_name("state", text, variable.labels, f"of {self.name!r}")
        return code

    def number(self, value: object, notation: Notation = _USUAL) -> float:
        """The number that one finding names, or NaN for a blank."""
        if isinstance(value, float) and math.isfinite(value) and not (self.blanks or self.recode):
            return float(value)
        text = self.meaning("" if value is None else label(value), notation)
        number = math.nan if text is None else notation.number(text)
        if number is None:
            raise InputError(f"{self.name!r} takes a finite number, not {value!r}.")
        return number

    def find(self, variable: Variable, text: str, notation: Notation = _USUAL) -> int | None:
        """The code of a cell: a state's, BLANK, or `None` for a label that names no state."""
        if self._is_plain and text in variable.codes:
            return variable.codes[text]
        meant = self.meaning(text, notation)
        if meant is None:
            return BLANK if self.blank_state is None else variable.codes[self.blank_state]
        if self.kind == "binned" and (number := notation.number(meant)) is not None:
            return bisect_right(self.cuts, number)
        code = variable.find(meant)
        return variable.find(notation.standard(meant)) if code is None else code

    def find_all(
        self, variable: Variable, texts: Collection[str], notation: Notation
    ) -> Iterable[int | None]:
        """`find` of each text: at once where all are states as they stand."""
        if self._is_plain and None not in (codes := [*map(variable.codes.get, texts)]):
            return codes
        return (self.find(variable, text, notation) for text in texts)

    def meaning(self, text: str, notation: Notation = _USUAL) -> str | None:
        """The label of a cell after tidying and recoding, or `None` if it is blank."""
        text = tidy(text)
        if self.blanks or self.recode:
            for spelling in text, notation.standard(text):
                if spelling in self.blanks:
                    return None
                if spelling in self.recode:
                    return self.recode[spelling] or None
        if text in BLANKS:
            return text if text in self.states else None
        if self.recode and not {loose_label(text), notation.standard(text)} & self._loose_states:
            for pattern, group in self.recode.items():
                if _matches(pattern, text, notation):
                    return group or None
        return text


def bin_labels(cuts: Sequence[float]) -> tuple[str, ...]:
    edges = list(map(label, cuts))
    inner = (f"[{low}..{high})" for low, high in pairwise(edges))
    return (f"<{edges[0]}", *inner, f">={edges[-1]}")


def is_pattern(key: str) -> bool:
    """Whether a key of a recoding stands for many labels."""
    return "*" in key or (".." in key and _RANGE.fullmatch(key) is not None)


def _matches(pattern: str, text: str, notation: Notation) -> bool:
    if "*" in pattern:
        return fnmatchcase(text.casefold(), re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold()))
    bounds = _RANGE.fullmatch(pattern) if ".." in pattern else None
    number = notation.number(text) if bounds else None
    if bounds is None or number is None:
        return False
    # "390..459" takes in 459.9, as ranges of diagnosis codes do.
    top = float(bounds[2])
    return float(bounds[1]) <= number and (number <= top or (not bounds[3] and number // 1 == top))


def _cuts_named_by(states: tuple[str, ...]) -> tuple[float, ...]:
    """The cuts behind `bin_labels`, so that bins survive formats that keep only labels."""
    if len(states) < 2 or not states[0].startswith("<"):
        return ()
    edges = [state.lstrip("[>=").partition("..")[0] for state in states[1:]]
    if not all(map(is_bare_number, edges)):
        return ()
    cuts = tuple(Notation(".").number(edge) or 0.0 for edge in edges)
    return cuts if bin_labels(cuts) == states and list(cuts) == sorted(cuts) else ()
