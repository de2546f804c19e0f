"""Density estimation on sixteen public sets.

`bn.learn_mixture(train)` with its defaults, on the training part alone. The figure is the mean
log-likelihood of the test part, beside those that Rooshenas and Lowd (2014) published for WinMine
and ID-SPN. The learner's constants were set on the validation parts. Each set runs in a fresh
process with compiled kernels; times cover learning from a table in memory, and memory is the
process's peak, scoring included. CPU time is the sum over threads, so it bounds the wall time on
an idle machine.

The second table shows what each step buys, with the CPU time of learning in brackets: `bn.learn`
with each `local`, then `bn.learn_mixture` with `keep=1`, then its defaults. Tables get one descent
(`effort=0`) beyond 200 columns, as the order of the trees does. diabetes130 is split at random, 80%
to 20%, without its two identifiers and three diagnosis codes; every column is discrete, and a blank
is a state.
"""

import time
from collections import namedtuple

import numpy as np
import polars as pl

import beliefnet as bn
from benchmarks.harness import DATA, isolated, peak_megabytes, seconds

Result = namedtuple("Result", "score wall cpu megabytes columns sizes")

PUBLISHED = {  # WinMine, ID-SPN
    "nltcs": (-6.02, -6.02),
    "msnbc": (-6.04, -6.04),
    "kdd": (-2.16, -2.13),
    "baudio": (-40.50, -39.79),
    "bnetflix": (-57.03, -56.36),
    "tretail": (-10.87, -10.85),
    "pumsb_star": (-21.72, -22.40),
    "kosarek": (-10.83, -10.60),
    "msweb": (-9.70, -9.73),
    "book": (-36.41, -34.14),
    "tmovie": (-54.37, -51.51),
    "cwebkb": (-157.43, -151.84),
    "cr52": (-87.55, -83.35),
    "c20ng": (-158.95, -151.47),
    "bbc": (-257.86, -248.93),
    "ad": (-18.35, -19.00),
}


STEPS = {
    "Tables": lambda train, **options: bn.learn(train, effort=int(train.width <= 200), **options),
    "Trees": lambda train, **options: bn.learn(train, local="tree", **options),
    "Graphs": lambda train, **options: bn.learn(train, local="graph", **options),
    "A mixture": lambda train, **options: bn.learn_mixture(train, keep=1, **options),
    "A collection": lambda train, **options: bn.learn_mixture(train, **options),
}


def density_set(name):
    """Training part, test part and states; a column may be all 0 in the training part."""
    paths = (DATA / "density" / f"{name}.{part}.data.gz" for part in ("train", "test"))
    train, test = (pl.read_csv(path, has_header=False).cast(pl.Int8) for path in paths)
    return train, test, {column: [0, 1] for column in train.columns}


def diabetes():
    table = pl.read_csv(DATA / "tables/diabetes130/diabetic_data.csv.gz", infer_schema=False)
    table = table.drop("encounter_id", "patient_nbr", "^diag_.$")
    table = table.select(pl.all().replace("?", "unknown"))
    states = {column.name: column.unique().sort().to_list() for column in table}
    is_test = np.random.default_rng(0).random(len(table)) < 0.2
    return table.filter(~is_test), table.filter(is_test), states


def measure(name, steps):
    train, test, states = diabetes() if name == "diabetes130" else density_set(name)
    results = []
    for step in steps:
        STEPS[step](train[:150, :6].cast(pl.String))  # loads the kernels
        wall, cpu = time.perf_counter(), time.process_time()
        model = STEPS[step](train, states=states)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        sizes = (len(model.components), len(model.parts)) if isinstance(model, bn.Mixture) else ()
        score = model.log_likelihood(test).mean()
        results.append(Result(score, wall, cpu, peak_megabytes(), train.width, sizes))
    return results


def run(page, full):
    header = ["Set", "Columns", "WinMine", "ID-SPN", "beliefnet", "Above both"]
    header += ["Components", "Networks", "Wall", "CPU", "Memory"]
    page.table("Against the published figures", header, [])
    collections, wins = {}, 0
    for name, published in PUBLISHED.items():
        collections[name] = isolated(measure, name, ["A collection"], seconds=900)
        if not collections[name]:
            page.row([name, "", *published, "no answer", "no", *[""] * 5])
            continue
        score, wall, cpu, megabytes, columns, sizes = collections[name][0]
        wins += score > max(published)
        figures = [*(f"{one:.2f}" for one in published), f"{score:.3f}"]
        costs = [seconds(wall), seconds(cpu), f"{megabytes:,.0f} MB"]
        page.row(
            [name, columns, *figures, "yes" if score > max(published) else "no", *sizes, *costs]
        )
    page.text(f"Above both published figures on {wins} of {len(PUBLISHED)} sets.")

    page.table("What each step buys", ["Set", *STEPS], [])
    for name in ["diabetes130", *PUBLISHED]:
        known = collections.get(name) or []
        results = isolated(measure, name, [*STEPS][: len(STEPS) - len(known)], seconds=1800)
        cells = [f"{one.score:.3f} ({seconds(one.cpu)})" for one in (results or []) + known]
        page.row([name, *(cells if results else ["no answer"] * len(STEPS))])
