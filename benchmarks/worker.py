"""A process that runs job after job, and is replaced when one of them takes too long."""

import ctypes
import gc
import multiprocessing
import statistics
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from numba.core import event

from benchmarks.harness import peak_megabytes

COMPILING = "compiling"
BUDGET = 0.05  # seconds of repeated calls
LONGEST_PAUSE = 120  # seconds to start a process or to compile one kernel


class Stopped(Exception):
    """The job ran out of time."""


class Failed(Exception):
    """The job raised an error, or its process died."""


class Measure(NamedTuple):
    seconds: float
    megabytes: float  # by how much the first call raised resident memory at its peak


class Worker:
    """Time spent compiling does not count against a job's limit, and adds to `compile_seconds`."""

    def __init__(self):
        self._process, self.compile_seconds = None, 0.0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def call(self, seconds, function, *arguments):
        if self._process is None:
            self._start()
        self._pipe.send((function, arguments))
        deadline = time.monotonic() + seconds
        while (answer := self._receive(deadline - time.monotonic()))[0] == COMPILING:
            spent = self._receive(LONGEST_PAUSE)
            self.compile_seconds += spent
            deadline += spent
        error, result = answer
        if error:
            raise Failed(error)
        return result

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end,))
        self._process.start()
        other_end.close()
        self._receive(LONGEST_PAUSE)

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None

    def _receive(self, seconds):
        try:
            if self._pipe.poll(max(seconds, 0)):
                return self._pipe.recv()
        except EOFError:
            self._stop()
            raise Failed("the process died") from None
        self._stop()
        raise Stopped


class _CompileClock(event.Listener):
    """Reports the start and the length of each outermost compilation."""

    def __init__(self, pipe):
        self.pipe, self.depth, self.started = pipe, 0, 0.0

    def on_start(self, _):
        self.depth += 1
        if self.depth == 1:
            self.started = time.perf_counter()
            self.pipe.send((COMPILING,))

    def on_end(self, _):
        self.depth -= 1
        if self.depth == 0:
            self.pipe.send(time.perf_counter() - self.started)


def _serve(pipe):
    warnings.simplefilter("ignore")
    event.register("numba:compile", _CompileClock(pipe))
    pipe.send("ready")
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((None, function(*arguments)))
        except Exception as error:
            pipe.send((f"{type(error).__name__}: {error}", None))


def measured(job, budget=BUDGET):
    """The median time of as many calls as fit in the budget, and of three unless they are long.
    A first call that loaded or compiled code, or that was short, does not count."""
    resident = _reset_peak()
    with event.install_recorder("numba:compiler_lock") as loading:
        times = [_timed(job)]
    megabytes = peak_megabytes() - resident
    if loading.buffer or times[0] < 5 * budget:
        times = []
        while sum(times) < budget or (len(times) < 3 and sum(times) < 5 * budget):
            times.append(_timed(job))
    return Measure(statistics.median(times), megabytes)


def _timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _reset_peak():
    """Hand free memory back, so that the next job cannot hide in it. Needs Linux."""
    gc.collect(1)
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()
