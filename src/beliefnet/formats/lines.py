"""Errors that name the file and the line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from beliefnet.core.errors import BeliefnetError, InputError
from beliefnet.core.files import FilePath

Place: TypeAlias = object
"""A line. It may be left until an error needs it, as an XML element or a function that finds it."""


class LineError(Exception):
    """A reader's error on its way to `naming_file`. The innermost line that is known wins."""

    def __init__(self, line: Place, cause: BeliefnetError | str) -> None:
        self.line = line
        self.cause = InputError(cause) if isinstance(cause, str) else cause


def not_modelled(line: Place, construct: str) -> LineError:
    return LineError(line, f"{construct}, which beliefnet does not model.")


@contextmanager
def at_line(line: Place) -> Iterator[None]:
    try:
        yield
    except BeliefnetError as error:
        raise LineError(line, error) from None


@contextmanager
def naming_file(path: FilePath) -> Iterator[None]:
    try:
        yield
    except LineError as error:
        line = error.line() if callable(error.line) else error.line
        raise type(error.cause)(f"{path}, line {line}: {error.cause}") from None
    except BeliefnetError as error:
        raise type(error)(f"{path}: {error}") from None


def excerpt(text: str) -> str:
    """The start of some text, quoted, for a message."""
    shown = text.strip()
    return repr(shown if len(shown) <= 40 else shown[:40] + "…")
