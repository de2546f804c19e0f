"""Chunks on the workers of `dask.distributed`.

Every chunk is the result of a task, never scattered, so Dask rebuilds what a lost worker held.
"""

import pickle
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any, TypeVar

from beliefnet.core.errors import InputError
from beliefnet.core.parallel import spans
from beliefnet.core.settings import memory_bytes, settings
from beliefnet.data.chunks import Chunks, Each, Loader, Streamed, add, arguments_for, join
from beliefnet.data.libraries import is_instance

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_FAN_IN = 16  # results that one task adds up
_LARGEST_COPIED = 2_000  # bytes of arguments; more are sent once, not with each task
_CONNECT_SECONDS = 10

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Inside the block, CSV and Parquet files are read and worked on by its workers."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'beliefnet[dask]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the scheduler at {address}: {error}.") from None
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def is_dask(table: object) -> bool:
    return is_instance(table, "dask.dataframe", "DataFrame")


def loaded(loaders: Iterable[Loader[Chunk]]) -> Chunks[Chunk] | None:
    """The pieces of a file on the connected cluster, if there is one."""
    client = _client.get()
    if client is None:
        return None
    from dask.delayed import delayed

    return OnCluster(client, [delayed(_load, pure=False)(pickle.dumps(one)) for one in loaders])


def partitions_of(frame: Any) -> Chunks[Any]:
    """On the current client's cluster, or with no client one after another in this process."""
    partitions = list(frame.to_delayed())
    try:
        return OnCluster(sys.modules["distributed"].default_client(), partitions)
    except (KeyError, ValueError):
        return Streamed(lambda: (partial(one.compute, scheduler="sync") for one in partitions))


class OnCluster(Chunks[Chunk]):
    """Futures, which stay on the workers; or delayed partitions, which are read for each pass."""

    def __init__(self, client: Any, chunks: Sequence[Any]) -> None:
        self.client = client
        self.chunks = chunks

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        futures = deque(self.client.compute(self._tasks(function, arguments)))
        while futures:
            yield from self.client.gather([futures.popleft() for _ in range(min(len(futures), 8))])

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "OnCluster[Result]":
        return OnCluster(self.client, self.client.compute(self._tasks(function, arguments)))

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Added up on the workers, so that one result comes back."""
        tasks = self._tasks(function, arguments)
        while len(tasks) > 1:
            tasks = [_task(_total, *tasks[span]) for span in spans(len(tasks), _FAN_IN)]
        return self.client.compute(tasks[0]).result()

    def joined(
        self, runs: Sequence[slice], function: Callable[..., Result], *arguments: Any
    ) -> "OnCluster[Result]":
        """As `derive`, on each of these runs of `Rows` joined into one."""
        wholes = [_task(_joined, *self.chunks[run]) for run in runs]
        return OnCluster[Any](self.client, wholes).derive(function, *arguments)

    def spread(
        self, function: Callable[..., Result], items: Sequence[Any], *arguments: Any
    ) -> list[Result]:
        """`function(all rows, item, *arguments)` for each item, on whichever worker is free."""
        jobs = OnCluster[Any](self.client, [_task(_joined, *self.chunks)] * len(items))
        return list(jobs.map(function, Each(items), *arguments))

    def run_jobs(
        self, function: Callable[..., Result], items: Sequence[Any], *arguments: Any
    ) -> list[Result]:
        """`function(item, *arguments)` for each item, on whichever worker is free."""
        jobs = OnCluster[Any](self.client, [None] * len(items))
        return list(jobs.map(_without_chunk, function, Each(items), *arguments))

    @property
    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def _tasks(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        # As bytes, so that Dask does not look for tasks and keys inside users' labels.
        places = [place for place, value in enumerate(arguments) if isinstance(value, Each)]
        common = [None if isinstance(value, Each) else value for value in arguments]
        call = _pickled((function, common, memory_bytes.get()))
        shared = _task(bytes, call) if len(call) > _LARGEST_COPIED else call
        tasks = []
        for number, chunk in enumerate(self.chunks):
            own = arguments_for(number, arguments)
            tasks.append(_task(_run, chunk, shared, _pickled({at: own[at] for at in places})))
        return tasks


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    from dask.delayed import delayed

    name = f"beliefnet{function.__name__}-{uuid.uuid4().hex}"
    return delayed(function, name=function.__name__)(*arguments, dask_key_name=name)


def _pickled(value: object) -> bytes:
    from distributed.protocol.pickle import dumps

    return dumps(value)


def _run(chunk: Any, call: bytes, own: bytes) -> Any:
    function, arguments, memory_limit = pickle.loads(call)
    for place, value in pickle.loads(own).items():
        arguments[place] = value
    with settings(threads=1, memory_limit=memory_limit):  # Dask runs a task on each core
        return function(chunk, *arguments)


def _without_chunk(_: None, function: Callable[..., Result], *arguments: Any) -> Result:
    return function(*arguments)


def _load(loader: bytes) -> Any:
    return pickle.loads(loader)()


def _total(*results: Any) -> Any:
    return reduce(add, results)


def _joined(*chunks: Any) -> Any:
    return join(chunks)


def frame_of(partitions: Sequence[Any]) -> Any:
    """A Dask DataFrame of pandas frames."""
    from dask.dataframe import concat

    return concat(list(partitions))
