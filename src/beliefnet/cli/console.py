"""Results on standard output; progress and notes on standard error."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 0.5  # shorter work shows no bar


def note(message: object) -> None:
    print(message, file=sys.stderr)


def show(result: Any, as_json: bool) -> None:
    """Print a result, or the plain data of its `to_dict`."""
    if as_json:
        data = result.to_dict() if hasattr(result, "to_dict") else result
        print(json.dumps(_finite(data), indent=2), flush=True)
    else:
        print(result, flush=True)


def write_tables(tables: Iterable[Any], output: Path | None) -> None:
    """Write the parts of one table to a file, else as CSV to standard output."""
    from beliefnet.data.frames import write_csv, write_table

    if output is None:
        write_csv(tables, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        write_table(tables, output)
        note(f"Wrote {output}.")


def _finite(data: Any) -> Any:
    """JSON has no infinity or NaN; they become null."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


class ProgressBars:
    """A bar for each piece of work that lasts; without a terminal, one line for each kind."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._bars: Progress | None = None
        self._announced: set[str] = set()

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[Callable[[int], None]]:
        due, done = time.monotonic() + _QUIET_SECONDS, 0
        task: TaskID | None = None

        def advance(steps: int) -> None:
            nonlocal done, task
            with self._lock:
                done += steps
                if task is None and time.monotonic() >= due:
                    task = self._start(description, total)
                if self._bars and task is not None:
                    self._bars.update(task, completed=done)

        try:
            yield advance
        finally:
            with self._lock:
                self._finish(task)

    def _start(self, description: str, total: int | None) -> "TaskID | None":
        if not sys.stderr.isatty():
            if description not in self._announced:
                self._announced.add(description)
                note(f"{description}...")
            return None
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bars.start()
        return self._bars.add_task(escape(description), total=total)

    def _finish(self, task: "TaskID | None") -> None:
        if self._bars and task is not None:
            self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.stop()
                self._bars = None
