"""The whole surface

Every public call and every command runs on generated inputs at a tenth of a usual size, at that
size and at ten times it. The networks are random, and the tables are sampled from them. Each
question observes a fresh fifth of the variables. A time is the median of repeated calls, or one
call if it is long, and leaves out compiling. Commands run inside one process here; the first and
last tables have whole processes, the last on 30,000 and 900,000 rows or 60 and 600 variables.

- **Growth** is the largest size's time over the usual size's. It is bold above twice the job's
  need: 10; 100 where the states grow or where a call weighs pairs of a growing set of variables;
  1,000 where the states grow and a call needs the joint of two distant variables.
- **Memory** is how far a call raises resident memory, at the usual size and at the largest.
- **Ratio** is the fastest peer's time over ours at each size, bold under 2. Peers are timed as we
  are, and their exact answers are checked against ours. Both sides start from the same kind of
  column: text, so that bnlearn's time includes making factors, or categories, so that it does not.
  hmmlearn starts from codes and returns codes, while we read and return labels. Both sides of a
  `save` wait for the disk and then rename, so that a file is whole.
- bnlearn learns by `hc`, or `structural.em` where cells are blank; pyAgrum by greedy search. Our
  default search goes much further than they do, and the rows marked "greedy" are the like for like.
  A later table has each search's distance from the true network.
- A model keeps its plans, so repeated calls leave out what its first call pays for them.
- **Compile** is the time that a row's first run adds to the rows above it. The suite starts with
  an empty kernel cache.

A job that passes its time limit is stopped, and its larger sizes are left out.
`python -m benchmarks.surface PATTERN` prints the rows whose "call/input" matches, and no others.
"""

import os
import re
import sys
import tempfile
from functools import cache, partial
from unittest.mock import patch

from benchmarks import surface_peers
from benchmarks.harness import Page, ratio, seconds
from benchmarks.surface_calls import GROUPS, Call
from benchmarks.surface_commands import COMMANDS, TARGETS, command_call
from benchmarks.surface_inputs import SHAPES, SIZES, inputs
from benchmarks.surface_processes import run_processes
from benchmarks.worker import Failed, Stopped, Worker, measured

LIMIT, FULL_LIMIT = 25, 120  # seconds for a job
NOTICEABLE = 0.05  # seconds; growth below it is not marked
SEARCHED = ("tall", "wide", "sparse", "many-state", "mixed", "mixed, wide")
HEADER = ["Call", "Input", "Small", "Usual", "Large", "Growth", "Memory", "Ratio", "Compile"]
ALL_GROUPS = GROUPS | {
    "Commands": {
        line: Call((shape,), partial(command_call, line)) for line, shape in COMMANDS.items()
    }
}


def run(page, full):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, NUMBA_CACHE_DIR=folder, TMPDIR=folder),  # stopped jobs leave files
        Worker() as worker,
    ):
        page.table("Targets", ["Job", "Time", "Target"])
        for job, target, function in TARGETS:
            page.row([job, _target_cell(function, target), seconds(target)])
        page.table("Inputs at the usual size", ["Input", "Grows in", *DIMENSIONS])
        for name, shape in SHAPES.items():
            page.row([name, shape.grows, *(getattr(shape, one) or "" for one in DIMENSIONS)])
        for group, calls in ALL_GROUPS.items():
            page.table(group, HEADER)
            for name, call in calls.items():
                for shape in call.shapes:
                    page.row(measure_row(worker, group, name, shape, full))
        page.table(
            "What the default search buys", ["Input", "True arcs", "Default", "Greedy", "bnlearn"]
        )
        for shape in SEARCHED:
            page.row([shape, *worker.call(FULL_LIMIT, surface_peers.distances, shape)])
        run_processes(page)


def print_rows(pattern):
    with Worker() as worker:
        for group, calls in ALL_GROUPS.items():
            for name, call in calls.items():
                for shape in call.shapes:
                    if re.search(pattern, f"{name}/{shape}"):
                        Page("").row(measure_row(worker, group, name, shape, False))


DIMENSIONS = ("variables", "rows", "states", "blank", "continuous", "pandas", "categories")


def _target_cell(function, target):
    try:
        took = function()
    except Stopped:
        return "**stopped**"
    except Failed as error:
        return _failure(error)
    return _marked(seconds(took), took > target)


def measure_row(worker, group, name, shape, full):
    compiled_before, measures, times = worker.compile_seconds, [], []
    limit = FULL_LIMIT if full else LIMIT
    try:
        for size in SIZES:
            worker.call(FULL_LIMIT, _prepare, group, name, shape, size)
            measures.append(worker.call(limit, _measure, group, name, shape, size))
            times.append(seconds(measures[-1].seconds))
    except Stopped:
        times.append(f"**over {limit} s**")
    except Failed as error:
        times.append(_failure(error))
    compiling = worker.compile_seconds - compiled_before
    peers = [peer_times(worker, name, shape, size) for size in SIZES[: len(measures)]]
    return [
        f"`{name}`",
        shape,
        *(times + [""] * len(SIZES))[: len(SIZES)],
        _growth(measures, ALL_GROUPS[group][name], SHAPES[shape]),
        " → ".join(f"{max(one.megabytes, 0):.0f} MB" for one in measures[1:]),
        _ratios(measures, peers),
        f"{compiling:.1f} s" if compiling else "",
    ]


@cache
def _job(group, name, shape, size):
    return ALL_GROUPS[group][name].prepare(inputs(shape, size))


def _prepare(*job):
    _job(*job)


def _measure(*job):
    return measured(_job(*job))


def peer_times(worker, name, shape, size):
    """The (seconds, peer) of those that did the call. A wrong answer ends the suite."""
    times = []
    for peer, function, names, shapes in surface_peers.PEERS:
        if name in names and shape in shapes:
            took = _peer_seconds(worker, function, names[name], shape, size)
            times += [(took, peer)] if took else []
    return times


@cache
def _peer_seconds(worker, function, job, shape, size):
    try:
        return worker.call(FULL_LIMIT, _run_peer, function, job, shape, size)
    except Stopped:
        return None


def _run_peer(function, job, shape, size):
    return function(inputs(shape, size), job)


def _growth(measures, call, shape):
    if len(measures) < len(SIZES):
        return ""
    powers = {"rows": 1, "variables": 1 + call.weighs_pairs, "states": 2 + call.joins_pairs}
    growth, need = measures[2].seconds / measures[1].seconds, 10 ** powers[shape.grows]
    return _marked(ratio(growth), growth > 2 * need and measures[2].seconds > NOTICEABLE)


def _ratios(measures, peers):
    cells, names = [], {}
    for ours, times in zip(measures, peers, strict=False):
        if times:
            took, peer = min(times)
            bound = "over " if took == surface_peers.LIMIT else ""
            cells.append(_marked(bound + ratio(took / ours.seconds), took < 2 * ours.seconds))
            names[peer] = None
    return f"{', '.join(cells)} ({', '.join(names)})" if cells else ""


def _failure(error):
    return f"**failed:** {str(error).strip().splitlines()[0][:100]}"


def _marked(text, is_gap):
    return f"**{text}**" if is_gap else text


if __name__ == "__main__":
    print_rows(sys.argv[1])
