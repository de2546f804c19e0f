"""Where the chunks of a table live. Everything above sees only `map`, `sum` and `derive`."""

import os
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.settings import memory_bytes, thread_count

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
Loader: TypeAlias = Callable[[], Chunk]

_MOST_LOADED = 4  # chunks from disk in memory at once


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers or arrays, or of two tuples or lists of them, part by part."""
    if isinstance(left, tuple | list):
        parts = [add(one, other) for one, other in zip(left, right, strict=True)]
        return left._make(parts) if hasattr(left, "_make") else type(left)(parts)
    return left + right


class Chunks(ABC, Generic[Chunk]):
    """One or more chunks, in a fixed order."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function(chunk, *arguments)` for each chunk in order."""

    @abstractmethod
    def derive(self, function: Callable[..., Result], *arguments: Any) -> "Chunks[Result]":
        """The same results, kept where the chunks are."""

    def sum(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return reduce(add, self.map(function, *arguments))

    def __iter__(self) -> Iterator[Chunk]:
        return self.map(_itself)


class Each(tuple[Any, ...]):
    """An argument that has a value of its own for each chunk."""


def arguments_for(number: int, arguments: Sequence[Any]) -> list[Any]:
    return [value[number] if isinstance(value, Each) else value for value in arguments]


class InMemory(Chunks[Chunk]):
    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self.chunks = tuple(chunks)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        def apply(number: int) -> Result:
            return function(self.chunks[number], *arguments_for(number, arguments))

        if len(self.chunks) == 1:
            return iter([apply(0)])
        return iter(parallel_map(apply, range(len(self.chunks))))

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "InMemory[Result]":
        return InMemory(self.map(function, *arguments))


class Streamed(Chunks[Chunk]):
    """Chunks that are loaded for each pass, a few at a time."""

    def __init__(self, loaders: Callable[[], Iterable[Loader[Chunk]]]) -> None:
        self.loaders = loaders

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        def apply(numbered: tuple[int, Loader[Chunk]]) -> Result:
            number, load = numbered
            return function(load(), *arguments_for(number, arguments))

        loaders = enumerate(self.loaders())
        while batch := list(islice(loaders, min(thread_count.get(), _MOST_LOADED))):
            yield from parallel_map(apply, batch)

    def derive(self, function: Callable[..., Result], *arguments: Any) -> Chunks[Result]:
        return keep(self.map(function, *arguments))


def keep(chunks: Iterable[Chunk]) -> Chunks[Chunk]:
    """In memory if the chunks are small together, else on disk."""
    rest, held, total = iter(chunks), [], 0
    for chunk in rest:
        held.append(chunk)
        total += size_of(chunk)
        if total > resident_bytes():
            shelf = Shelf()
            places = [shelf.put(held.pop(0)) for _ in range(len(held))]
            places += map(shelf.put, rest)
            return Streamed(lambda: (partial(shelf.get, place) for place in places))  # noqa: B023
    return InMemory(held)


def resident_bytes() -> int:
    """The largest coded table that is loaded from files: learners need several times as much."""
    return memory_bytes.get() // 12


class Shelf:
    """Objects in a nameless temporary file: it is read, not mapped, and goes with the process."""

    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile(prefix="beliefnet-")  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.raw.close)
        self._lock = threading.Lock()

    def put(self, value: object) -> int:
        with self._lock:
            try:
                place = self._file.seek(0, os.SEEK_END)
                _CompactPickler(self._file, pickle.HIGHEST_PROTOCOL).dump(value)
                self._file.flush()
            except OSError as error:
                raise _no_room(error) from None
        return place

    def get(self, place: int) -> Any:
        with self._lock:
            self._file.seek(place)
            return pickle.load(self._file)


def choose_rows(lengths: Sequence[int], count: int, seed: int) -> Each:
    """Each chunk's share of `count` random rows: the same rows however the table is cut up."""
    ends = np.cumsum(lengths)
    chosen = np.sort(np.random.default_rng(seed).choice(ends[-1], count, replace=False))
    shares = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return Each(share - start for share, start in zip(shares, ends - lengths, strict=True))


def join(chunks: Sequence[Rows]) -> Rows:
    if len(chunks) == 1:
        return chunks[0]
    return Rows(
        np.hstack([chunk.codes for chunk in chunks]),
        np.hstack([chunk.numbers for chunk in chunks]),
        np.hstack([chunk.weights for chunk in chunks]),
        chunks[0].start,
    )


def size_of(chunk: Any) -> int:
    if isinstance(chunk, Rows):
        return chunk.codes.nbytes + chunk.numbers.nbytes + chunk.weights.nbytes
    return int(chunk.nbytes)


class _CompactPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Rows leave their layouts behind, and take one byte for a code where that is enough."""
        if not isinstance(value, Rows):
            return NotImplemented
        codes = value.codes.astype(np.int8) if value.codes.max(initial=0) < 128 else value.codes
        return _widened, (codes, value.numbers, value.weights, value.start)


def _widened(codes: Any, numbers: Any, weights: Any, start: int) -> Rows:
    return Rows(codes.astype(np.int16, copy=False), numbers, weights, start)


def _itself(chunk: Chunk) -> Chunk:
    return chunk


def _no_room(error: OSError) -> LimitError:
    return LimitError(
        f"The coded table does not fit in {tempfile.gettempdir()}: {error.strerror}. "
        "Set TMPDIR to a directory with more room."
    )
