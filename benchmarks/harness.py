"""What the suites share: data, clocks, peers in other processes, and Markdown tables.

A suite is a module with a docstring (its title and method) and `run(page, full)`.
"""

import json
import math
import multiprocessing
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


def best_time(job, budget=1.0, most=25):
    """(least seconds, result) of `job()`, repeated within `budget` seconds; warm it up first."""
    times = []
    while not times or (sum(times) + min(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes():
    """This process's peak resident memory, mapped pages included."""
    status = Path("/proc/self/status")
    if status.exists():  # ru_maxrss would start from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def isolated(function, *arguments, seconds=60, gigabytes=None):
    """`function(*arguments)` in a fresh process: None if it fails or runs out of time or memory."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(sender, gigabytes, function, arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def _serve(sender, gigabytes, function, arguments):
    if gigabytes:
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)
    sender.send(function(*arguments))


def has_bnlearn():
    return bool(shutil.which("Rscript")) and run_r("cat('true')") is True


def run_r(code, table=None, seconds=120):
    """The JSON that R code prints, with bnlearn loaded and a Polars `table` read into `cases`.

    Columns that are not floats become factors. None if R fails or runs out of time.
    """
    with tempfile.TemporaryDirectory() as folder:
        prelude = "suppressMessages(library(bnlearn))\n"
        if table is not None:
            table.write_csv(Path(folder, "cases.csv"))
            kinds = ",\n".join("'numeric'" if k.is_float() else "'factor'" for k in table.dtypes)
            prelude += (
                f"cases <- read.csv('cases.csv', colClasses=c({kinds}), "
                "na.strings='', check.names=FALSE)\n"
            )
        Path(folder, "job.R").write_text(prelude + code)
        try:
            done = subprocess.run(
                ["Rscript", "job.R"], cwd=folder, capture_output=True, text=True, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            return None
    return json.loads(done.stdout) if done.returncode == 0 else None


def geometric_mean(values):
    return statistics.geometric_mean(values) if values else math.nan


def seconds(value):
    if value is None:
        return "no answer"
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if value >= scale:
            return f"{_three_digits(value / scale)} {unit}"
    return f"{_three_digits(value * 1e6)} µs"


def ratio(value):
    return "" if value is None else f"{_three_digits(value)} ×"


def _three_digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Page:
    """A suite's figures. Each part is printed, and saved if asked, as soon as it is measured."""

    def __init__(self, heading, path=None):
        self._text, self._path = heading, path

    def text(self, paragraph):
        self._add(f"\n{paragraph}")

    def table(self, title, header, rows=()):
        self.text(f"## {title}\n")
        for line in [header, ["---"] * len(header), *rows]:
            self.row(line)

    def row(self, line):
        """One more row of the last table."""
        self._add("| " + " | ".join(map(str, line)) + " |")

    def _add(self, line):
        print(line, flush=True)
        self._text += f"\n{line}"
        if self._path:
            self._path.write_text(self._text + "\n", encoding="utf-8")
