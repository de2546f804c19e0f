"""What a user can say about how a table is read."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

from beliefnet.core.checks import one_of
from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.files import FilePath


@dataclass(frozen=True, eq=False)
class ColumnOptions:
    """`None` leaves a choice to the reader. One name may stand for a list of names.

    `bins`, `blanks` and `rare` hold one value for all columns, or a dict by column.
    """

    discrete: Any = None  # names, or True for all
    continuous: Any = None  # names, or True for all that hold numbers
    bins: Any = None  # a number of bins; by column, also a list of cuts
    states: Mapping[str, Sequence[object]] | None = None
    blanks: Any = None  # more spellings of a blank
    recode: Mapping[str, Any] | None = None  # by column, a dict or a function of the label
    rare: Any = None  # labels with fewer cases than this become one state
    names: Any = None  # of all columns in order, or a dict from old name to new
    ignore: Any = None
    weights: Any = None  # a column's name, or one number for each row
    missing: str = "model"
    target: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        one_of(self.missing, "missing", ("model", "state"))
        if self.decimal is not None:
            one_of(self.decimal, "decimal", (".", ","))
        for option in "states", "recode":
            if (value := getattr(self, option)) and not isinstance(value, Mapping):
                raise InputError(f"{option} must be a dict with a column's name for each key.")
        if self.encoding is not None:
            try:
                b"a".decode(codecs.lookup(self.encoding).name, "ignore")
            except (LookupError, TypeError):
                raise InputError(f"Unknown encoding {self.encoding!r}.") from None

    def listed(self, option: str) -> list[Any]:
        """The columns that an option names."""
        if (value := getattr(self, option)) is None:
            return []
        if isinstance(value, Mapping) or option in ("discrete", "continuous", "ignore"):
            return [] if isinstance(value, bool) else [str(name) for name in as_list(value)]
        return [value] if option in ("weights", "target") and isinstance(value, str) else []

    def of(self, option: str, name: str) -> Any:
        """What an option says of one column."""
        value = getattr(self, option)
        return value.get(name) if isinstance(value, Mapping) else value

    @cached_property
    def mentioned(self) -> dict[str, str]:
        """Each column that is named, with an option that names it."""
        given = [option for option in _BY_COLUMN if getattr(self, option) is not None]
        return {name: option for option in given for name in self.listed(option)}

    def check_names(self, names: Sequence[str]) -> None:
        if not self.mentioned:
            return
        known = set(names)
        for name, option in self.mentioned.items():
            if name not in known:
                raise unknown_name("column", name, names, f"in {option}")
        for one, other in _EXCLUSIVE:
            if both := set(self.listed(one)).intersection(self.listed(other)):
                raise InputError(f"{min(both)!r} is named in both {one} and {other}.")


@dataclass(frozen=True, eq=False)
class TableFile:
    """A table's path, with what the file leaves open. It goes wherever a table does."""

    path: FilePath
    _: KW_ONLY
    names: Any = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def applied_to(self, options: ColumnOptions) -> ColumnOptions:
        given = {key: value for key, value in vars(self).items() if value is not None}
        del given["path"]
        return replace(options, **given)


USUAL = ColumnOptions()

_BY_COLUMN = (
    *("discrete", "continuous", "bins", "states", "blanks", "recode", "rare"),
    *("ignore", "weights", "target"),
)
_EXCLUSIVE = (
    *(("continuous", other) for other in ("discrete", "bins", "states", "rare")),
    *(("target", other) for other in ("ignore", "weights")),
)


def as_list(value: Any) -> list[Any]:
    """Nothing, one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
