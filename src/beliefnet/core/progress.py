"""Progress of long work and notes about it. Silent unless a front end listens."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

from beliefnet.core.errors import BeliefnetWarning

Advance: TypeAlias = Callable[[int], None]
Display: TypeAlias = Callable[[str, int | None], AbstractContextManager[Advance]]


_UNSEEN: AbstractContextManager[Advance] = nullcontext(lambda steps: None)


def silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    return _UNSEEN


display: ContextVar[Display] = ContextVar("display", default=silent)


def progress(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """`with progress("Searching", 100) as advance: advance(1)`."""
    return display.get()(description, total)


def warn(message: str) -> None:
    """Tell the caller something; the command line prints it on standard error."""
    warnings.warn(message, BeliefnetWarning, stacklevel=3)
