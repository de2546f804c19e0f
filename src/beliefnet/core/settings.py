"""How much of the machine a call may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

from beliefnet.core.errors import InputError
from beliefnet.core.limits import DEFAULT_MEMORY_LIMIT

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

thread_count: ContextVar[int] = ContextVar("thread_count", default=CORES)
memory_bytes: ContextVar[int] = ContextVar("memory_bytes", default=DEFAULT_MEMORY_LIMIT)


@contextmanager
def settings(threads: int | None = None, memory_limit: float | None = None) -> Iterator[None]:
    """Inside the block, use `threads` cores and at most `memory_limit` bytes for exact answers."""
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")
    if memory_limit is not None and not (isinstance(memory_limit, Real) and memory_limit > 0):
        raise InputError(f"memory_limit must be a positive number of bytes, not {memory_limit!r}.")
    threads_before = thread_count.set(int(threads or thread_count.get()))
    memory_before = memory_bytes.set(int(min(memory_limit or memory_bytes.get(), 2**62)))
    try:
        yield
    finally:
        thread_count.reset(threads_before)
        memory_bytes.reset(memory_before)
