"""Whole commands, from files to files, beside scripts that do the same with a peer."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

import beliefnet as bn
from benchmarks.harness import has_bnlearn, ratio, seconds
from benchmarks.surface_inputs import Inputs

LIMIT = 15  # seconds
SIZES = {"tall": (1, 30), "wide": (1, 10)}
HEADER = ["Command", "Input", "Usual", "Large", "Ratio"]
_R = """suppressMessages(library(bnlearn))
read <- function() read.csv('cases.csv', colClasses='factor')
"""
_AGRUM = "import pyagrum as gum\n"


class Job(NamedTuple):
    shape: str
    check: Callable  # of the inputs and the stem of the files that ours or a peer wrote
    pyagrum: str
    bnlearn: str | None = None


def _finds_most_arcs(x, stem):
    found = bn.load(x.path(f"{stem}.bif"))
    assert bn.compare(x.net, found).distance < len(x.net.arcs)


def _explains_the_cases(x, stem):
    fitted, truth = (net.log_likelihood(x.frame).mean() for net in (_loaded(x, stem), x.net))
    assert abs(fitted - truth) < 0.02


def _follows_the_network(x, stem):
    cases = pl.read_csv(x.path(f"{stem}.csv"))
    means = [x.net.log_likelihood(table).mean() for table in (cases, x.frame)]
    assert len(cases) == x.shape.rows and abs(means[0] - means[1]) < 0.1


def _predicts_exactly(x, stem):
    found = pl.read_csv(x.path(f"{stem}.csv")).select(pl.selectors.float())
    np.testing.assert_allclose(found, x.net.predict_proba(x.frame, x.target), atol=1e-5)


def _answers_exactly(x, stem):
    found = json.loads(x.path(f"{stem}.out").read_text())["posterior"][x.target]
    exact = x.net.joint([x.target], {"d0": "s0"})
    np.testing.assert_allclose([*found.values()], exact, atol=1e-5)


def _is_the_network(x, stem):
    found, exact = (net.joint([x.target]) for net in (_loaded(x, stem, "net"), x.net))
    np.testing.assert_allclose(found, exact, atol=1e-5)


def _loaded(x, stem, extension="bif"):
    return bn.load(x.path(f"{stem}.{extension}"))


_LEARN = Job(
    "tall",
    _finds_most_arcs,
    "learner = gum.BNLearner('cases.csv', ['?'], False); learner.useScoreBIC()\n"
    "learner.useGreedyHillClimbing(); dag = learner.learnDAG(); learner.useSmoothingPrior(1)\n"
    "gum.saveBN(learner.learnParameters(dag), 'peer.bif')",
    "cases <- read(); write.bif('peer.bif', bn.fit(hc(cases), cases, method='bayes'))",
)
JOBS = {
    "learn cases.csv -o ours.bif": _LEARN,
    "learn cases.csv -o ours.bif --search greedy --score bic": _LEARN,
    "fit net.bif cases.csv -o ours.bif": Job(
        "tall",
        _explains_the_cases,
        "net = gum.loadBN('net.bif'); learner = gum.BNLearner('cases.csv', net)\n"
        "learner.useSmoothingPrior(1); gum.saveBN(learner.learnParameters(net.dag()), 'peer.bif')",
        "write.bif('peer.bif', bn.fit(bn.net(read.bif('net.bif')), read(), method='bayes'))",
    ),
    "sample net.bif -n ROWS -o ours.csv": Job(
        "tall",
        _follows_the_network,
        "net = gum.loadBN('net.bif'); drawn = gum.BNDatabaseGenerator(net)\n"
        "drawn.drawSamples(ROWS); drawn.toCSV('peer.csv')",
        "write.csv(rbn(read.bif('net.bif'), ROWS), 'peer.csv', row.names=FALSE, quote=FALSE)",
    ),
    "predict net.bif cases.csv --target TARGET -o ours.csv": Job(
        "tall",
        _predicts_exactly,
        "import csv; net = gum.loadBN('net.bif'); engine = gum.LazyPropagation(net)\n"
        "engine.setNumberOfThreads(1); engine.setTargets({'TARGET'})\n"
        "with open('cases.csv') as cases, open('peer.csv', 'w') as out:\n"
        "    writer = csv.writer(out); writer.writerow(net.variable('TARGET').labels())\n"
        "    for row in csv.DictReader(cases):\n"
        "        del row['TARGET']; engine.updateEvidence(row)\n"
        "        writer.writerow(engine.posterior('TARGET').tolist())",
    ),
    "query net.bif TARGET --given d0=s0 --json": Job(
        "wide",
        _answers_exactly,
        "import json; net = gum.loadBN('net.bif'); engine = gum.LazyPropagation(net)\n"
        "engine.setTargets({'TARGET'}); engine.setEvidence({'d0': 's0'})\n"
        "found = dict(zip(net.variable('TARGET').labels(), engine.posterior('TARGET').tolist()))\n"
        "print(json.dumps({'posterior': {'TARGET': found}}))",
    ),
    "convert net.bif ours.net": Job(
        "wide",
        _is_the_network,
        "gum.saveBN(gum.loadBN('net.bif'), 'peer.net')",
        "write.net('peer.net', read.bif('net.bif'))",
    ),
}


def run_processes(page):
    page.table("Whole commands beside a peer's script", HEADER)
    inputs = {shape: [_written(shape, size) for size in sizes] for shape, sizes in SIZES.items()}
    with_r = has_bnlearn()
    for line, job in JOBS.items():
        times, ratios = [], []
        for x in inputs[job.shape]:
            ours = _seconds(x, job, "ours", [sys.executable, "-m", "beliefnet", *line.split()])
            scripts = {"pyAgrum": [sys.executable, "-c", _AGRUM + job.pyagrum]}
            if job.bnlearn and with_r:
                scripts["bnlearn"] = ["Rscript", "-e", (_R + job.bnlearn).replace("\n", "; ")]
            best, peer = min((_seconds(x, job, "peer", run), name) for name, run in scripts.items())
            text = f"{'over ' * (best == LIMIT)}{ratio(best / ours)}"
            times.append(seconds(ours))
            ratios.append(f"**{text}** ({peer})" if best < 2 * ours else f"{text} ({peer})")
        page.row([f"`{line}`", job.shape, *times, ", ".join(ratios)])
    floor = _seconds(inputs["wide"][0], None, "imports", [sys.executable, "-c", "import numba"])
    page.text(f"Starting Python and importing Numba alone takes {seconds(floor)}.")


def _written(shape, size):
    x = Inputs(shape, size)
    x.frame.write_csv(x.path("cases.csv"))
    x.saved("net.bif")
    return x


def _seconds(x, job, stem, command):
    """The least time of up to three runs, or LIMIT."""
    words = [one.replace("TARGET", x.target).replace("ROWS", str(x.shape.rows)) for one in command]
    times = []
    while len(times) < 3 and (sum(times) < 2 or (stem == "ours" and len(times) < 2)):
        with x.path(f"{stem}.out").open("w") as out:
            start = time.perf_counter()
            try:
                subprocess.run(
                    words,
                    cwd=x.path(""),
                    stdout=out,
                    stderr=subprocess.DEVNULL,
                    timeout=None if stem == "ours" else LIMIT,
                    check=True,
                )
            except subprocess.TimeoutExpired:
                return LIMIT
            times.append(time.perf_counter() - start)
    if job:
        job.check(x, stem)
    return min(times)
