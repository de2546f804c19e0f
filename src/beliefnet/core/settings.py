"""How much of the machine a call may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.limits import DEFAULT_MEMORY_LIMIT

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

thread_count: ContextVar[int] = ContextVar("thread_count", default=CORES)
memory_bytes: ContextVar[int] = ContextVar("memory_bytes", default=DEFAULT_MEMORY_LIMIT)


@contextmanager
def settings(threads: int | None = None, memory_limit: float | None = None) -> Iterator[None]:
    """Inside the block, use `threads` cores and at most `memory_limit` bytes for exact answers."""
    if threads is None and memory_limit is None:
        yield
        return
    threads = thread_count.get() if threads is None else whole_number(threads, "threads")
    if memory_limit is not None and not (isinstance(memory_limit, Real) and memory_limit > 0):
        raise InputError(f"memory_limit must be a positive number of bytes, not {memory_limit!r}.")
    threads_before = thread_count.set(threads)
    memory_before = memory_bytes.set(int(min(memory_limit or memory_bytes.get(), 2**62)))
    try:
        yield
    finally:
        thread_count.reset(threads_before)
        memory_bytes.reset(memory_before)
