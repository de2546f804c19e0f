"""Tables, disk and clusters

**Coding** times a table in memory becoming typed, coded cases, on one thread. The peer is pandas'
`astype("category")` on the same text, which numbers the labels but does not type or tidy them.

**From disk** learns a network with default options from a Parquet data set of sampled alarm cases,
in a fresh process whose peak resident memory includes mapped pages. "Same" compares arcs and
probabilities with those learned with enough memory to load the coded table.

**On a cluster** uses local worker processes on loopback, with one thread each. Its 10 million cases
are loaded first, with equal rows merged within each chunk. The counting pass counts every pair of
variables; the EM pass has 20% of the cells blank. Bytes are those of a pickled request and result.
"""

import pickle
import tempfile
import time
from itertools import combinations
from pathlib import Path

import dask
import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import beliefnet as bn
from beliefnet.core.rows import Rows
from beliefnet.data.cluster import OnCluster, connected
from beliefnet.data.reading import read_cases
from beliefnet.learn.counting import count_families
from beliefnet.learn.em.expectation import expected_statistics
from benchmarks.harness import DATA, best_time, isolated, peak_megabytes, ratio, seconds

PART = 1_000_000  # cases in one file


def run(page, full):
    coding(page)
    with tempfile.TemporaryDirectory() as folder:
        sets = data_sets(Path(folder), (5, 10, 50))
        from_disk(page, sets, full)
        on_cluster(page, sets[10])


def network(name):
    return bn.load(DATA / "networks" / f"{name}.bif.gz")


def coding(page):
    header = ["Table", "Polars", "pandas", "Arrow", "pandas, categorical", "Peer", "Ratio, pandas"]
    page.table("Coding", header)
    for name, length in ("alarm", 10_000), ("pigs", 10_000), ("alarm", 100_000):
        drawn = network(name).sample(length)
        text = drawn.cast(pl.String)
        frame = text.to_pandas()
        peer, categories = best_time(lambda frame=frame: frame.astype("category"), 0.5)
        times = []
        for table in text, frame, text.to_arrow(), drawn.to_pandas():
            with bn.settings(threads=1):
                read_cases(table)
                took, cases = best_time(lambda table=table: read_cases(table), 0.3)
            rows, last = cases.resident, cases.schema[-1]
            counts = dict(zip(last.states, np.bincount(rows.codes[-1], rows.weights), strict=True))
            assert counts == categories[last.name].value_counts().to_dict()
            times.append(took)
        shape = f"{name}, {length:,} × {text.width}"
        page.row([shape, *map(seconds, [*times, peer]), ratio(peer / times[1])])


def data_sets(folder, millions):
    """For each size, a directory of Parquet files; the larger ones include the smaller."""
    alarm, sets = network("alarm"), {size: folder / str(size) for size in millions}
    for directory in sets.values():
        directory.mkdir()
    for part in range(max(millions)):
        file = folder / f"{part}.parquet"
        alarm.sample(PART, seed=part).write_parquet(file, compression="lz4")
        for size, directory in sets.items():
            if part < size:
                (directory / file.name).hardlink_to(file)
    return sets


def learned(path, memory_limit=None):
    with bn.settings(memory_limit=memory_limit):
        start = time.perf_counter()
        cases = read_cases(path)
        reading = time.perf_counter() - start
        net = bn.learn(cases)
    return net, reading, time.perf_counter() - start, peak_megabytes(), cases.sum(len)


def is_same(one, other):
    return one.arcs == other.arcs and all(
        np.allclose(one.table(name), other.table(name), rtol=0, atol=1e-9) for name in one.variables
    )


def from_disk(page, sets, full):
    header = ["Cases", "Different rows", "Reading", "In all", "Per million", "Peak memory"]
    page.table("From disk", [*header, "Distance from alarm", "Same"])
    bn.learn(network("alarm").sample(100_000))  # compile
    for size in 5, 50:
        result = isolated(learned, sets[size], seconds=900 if full else 150)
        if result is None:
            page.row([f"{size} million", "no answer in time", *[""] * 6])
            continue
        net, reading, took, peak, rows = result
        same = "run with --full"
        if full or size == 5:
            whole = learned(sets[size], memory_limit=1e11)[0]
            same = "yes" if is_same(net, whole) else "NO"
        times = map(seconds, (reading, took, took / size))
        distance = bn.compare(network("alarm"), net).distance
        page.row([f"{size} million", f"{rows:,}", *times, f"{peak:,.0f} MB", distance, same])


def with_blanks(rows):
    blank = np.random.default_rng(rows.start).integers(0, 5, rows.codes.shape, np.int8) == 0
    return Rows(np.where(blank, np.int16(-1), rows.codes), rows.numbers, rows.weights, rows.start)


def one_chunk(rows):
    return 1


def passes(path, workers):
    """The seconds and result of each kind of pass; with two workers, also a search's traffic."""
    no_routes = {f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}
    with (
        dask.config.set(no_routes),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=40,
        ) as cluster,
        Client(cluster),
        connected(cluster.scheduler_address),
    ):
        cases = read_cases(path)
        alarm = bn.fit(network("alarm"), cases, ess=1)
        pairs = list(combinations(range(len(cases.schema)), 2))
        holed = cases.derive(with_blanks)
        assert holed.total == cases.total
        jobs = {
            "Counting": lambda: cases.sum(count_families, cases.schema, pairs)[-1],
            "EM": lambda: expected_statistics(alarm, holed).log_likelihood,
            "Nothing": lambda: cases.sum(one_chunk),
        }
        times = {name: best_time(job, budget=8, most=3) for name, job in jobs.items()}
        return times, traffic(cases, jobs["EM"]) if workers > 1 else None


def traffic(cases, em_pass):
    """For each job, the sizes of the request and the result of each round trip."""
    trips, original = [], OnCluster.sum

    def recorded(self, function, *arguments):
        result = original(self, function, *arguments)
        trips.append((len(pickle.dumps(arguments)), len(pickle.dumps(result))))
        return result

    jobs = {"Greedy search and fit": lambda: bn.learn(cases, search="greedy"), "EM pass": em_pass}
    found = {}
    OnCluster.sum = recorded
    try:
        for name, job in jobs.items():
            job()
            found[name], trips = trips, []
    finally:
        OnCluster.sum = original
    return found


def on_cluster(page, path):
    (one, _), (two, trips) = passes(path, 1), passes(path, 2)
    page.table("On a cluster", ["Pass", "One worker", "Two workers", "Ratio"])
    for name, (alone, answer) in one.items():
        together, other = two[name]
        assert np.allclose(answer, other, rtol=1e-12)
        page.row([name, seconds(alone), seconds(together), ratio(alone / together)])
    page.table("Traffic", ["Job", "Round trips", "Mean request", "Mean result"])
    for name, sizes in trips.items():
        request, result = np.mean(sizes, axis=0) / 1000
        page.row([name, len(sizes), f"{request:,.1f} kB", f"{result:,.1f} kB"])
    page.text(
        f"A pass that does nothing takes {seconds(two['Nothing'][0])}: that is Dask's cost for "
        f"its tasks, one for each of {two['Nothing'][1]} chunks. It grows with "
        "the chunks, while the work is "
        "shared among the workers. With 100 workers, each still receives one request a pass and "
        "the client one result, so the network carries about 100 requests and one result for each "
        "chunk. They are kept busy only by 100 chunks or more, which is 2 GB of coded rows."
    )
