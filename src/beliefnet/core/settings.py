"""How much of the machine a call may use."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from numbers import Real

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.limits import DEFAULT_MEMORY_LIMIT

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

thread_count: ContextVar[int] = ContextVar("thread_count", default=CORES)
memory_bytes: ContextVar[int] = ContextVar("memory_bytes", default=DEFAULT_MEMORY_LIMIT)
_UNCHANGED = nullcontext()


def settings(
    threads: int | None = None, memory_limit: float | None = None
) -> AbstractContextManager[None]:
    """Inside the block, use `threads` cores and at most `memory_limit` bytes for exact answers."""
    if threads is None and memory_limit is None:
        return _UNCHANGED
    if memory_limit is not None and not (isinstance(memory_limit, Real) and memory_limit >= 1):
        raise InputError(f"memory_limit must be a positive number of bytes, not {memory_limit!r}.")
    count = thread_count.get() if threads is None else whole_number(threads, "threads")
    return _changed(count, int(min(memory_limit or memory_bytes.get(), 2**62)))


@contextmanager
def _changed(threads: int, memory_limit: int) -> Iterator[None]:
    threads_before, memory_before = thread_count.set(threads), memory_bytes.set(memory_limit)
    try:
        yield
    finally:
        thread_count.reset(threads_before)
        memory_bytes.reset(memory_before)
