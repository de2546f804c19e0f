"""One thread pool. Results come back in a fixed order, so they do not depend on the threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import count
from typing import Any, TypeVar

from beliefnet.core.settings import CORES, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process: a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(max(CORES, 4), thread_name_prefix="beliefnet")


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]` on all allowed threads; nested calls run in place."""
    workers = min(thread_count.get(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    tickets = count()

    def work() -> None:
        thread_count.set(1)
        while not failures and (index := next(tickets)) < len(items):
            try:
                results[index] = function(items[index])
            except BaseException as error:  # Ctrl-C must stop the other threads too
                failures[index] = error

    futures = [_pool(os.getpid()).submit(copy_context().run, work) for _ in range(workers - 1)]
    copy_context().run(work)
    for future in futures:
        if not future.cancel():
            future.result()
    if failures:
        raise failures[min(failures)]
    return results


def spans(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
