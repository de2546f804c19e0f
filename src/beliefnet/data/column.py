"""How one column is read. Saved with a model, and applied to every later table and finding."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable, label


@dataclass(frozen=True)
class Column:
    """Plain fields only, as they are stored in model files."""

    name: str
    kind: str  # "discrete", "binned", "continuous", or "ignored" (not a variable)
    states: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()  # of a binned column: bin i is cuts[i - 1] <= x < cuts[i]
    blanks: tuple[str, ...] = ()  # spellings of a blank beside the usual ones
    blank_state: str | None = None  # the state that a blank is, with missing="state"
    recode: dict[str, str] = field(default_factory=dict)
    reason: str = ""  # why it is read this way, for the summary

    @classmethod
    def of(cls, variable: Variable) -> "Column":
        """The reading of a variable that was declared, not learned from a table."""
        kind = "continuous" if variable.is_continuous else "discrete"
        return cls(variable.name, kind, variable.labels)

    def code(self, variable: Variable, value: object) -> int:
        """The state that one finding names, or BLANK; the same conversion as for a cell."""
        value = self.recode.get(label(value), value)
        if self.kind == "binned" and variable.find(value) is None:
            return bisect_right(self.cuts, self.number(value))
        return variable.code(value)

    def number(self, value: Any) -> float:
        """The number that one finding names, or NaN for a blank."""
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(f"{self.name!r} takes a number, not {value!r}.") from None
