"""The errors and warnings that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 8


class BeliefnetError(Exception):
    """The base of every error that beliefnet raises on purpose."""


class InputError(BeliefnetError, ValueError):
    """A file, table, name or option is wrong; the message says where."""


class ImpossibleEvidenceError(BeliefnetError):
    """The evidence has probability zero in the model."""


class LimitError(BeliefnetError):
    """The job is past a stated limit; the message names the size and the ways out."""


class BeliefnetWarning(UserWarning):
    """The call went on, but did something that the caller should know about."""


def listing(items: Iterable[object]) -> str:
    """The first few items, quoted, for a message."""
    every = list(items)
    shown = ", ".join(repr(item) for item in every[:_MOST_LISTED])
    rest = len(every) - _MOST_LISTED
    return f"{shown} and {rest} more" if rest > 0 else shown


def unknown_name(what: str, name: object, valid: Iterable[str], where: str = "") -> InputError:
    """An error such as "Unknown state 'yse' of 'Fever'. Did you mean 'yes'?"."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        hint = f" Did you mean {by_folded[nearest[0]]!r}?"
    else:
        hint = f" Choose from {listing(by_folded.values())}." if by_folded else ""
    return InputError(f"Unknown {what} {name!r}{' ' + where if where else ''}.{hint}")
