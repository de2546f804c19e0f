"""Speed of structure learning

Times run from a table of text in memory to a fitted network, with compiled kernels and all cores.
Cases are sampled from the public networks. The peers are R's bnlearn and pyAgrum, both on BIC;
pyAgrum is stopped once it has taken half as long again as bnlearn. Every BIC is computed by
`bn.score`. Peak memory is that of a fresh process, the table of text included.
"""

import time

import numpy as np

import beliefnet as bn
from benchmarks.harness import (
    DATA,
    best_time,
    geometric_mean,
    isolated,
    peak_megabytes,
    ratio,
    seconds,
)
from benchmarks.peer_searches import AS_SAMPLED, network, run_peer, sampled

GREEDY = [(name, 10_000) for name in ("alarm", "insurance", "hepar2", "andes", "pigs")]
DEFAULT = ["child", "insurance", "mildew", "alarm", "barley", "hepar2", "pathfinder", "munin1"]
DEFAULT += ["andes", "pigs"]


def run(page, full):
    bn.learn(sampled(network("alarm"), 100, 0))
    greedy(page)
    k2_orders(page)
    large_tables(page)
    default_search(page, DEFAULT + ["diabetes"] * full)


def peers(table, in_r, in_pyagrum):
    """(seconds, arcs) or None, of each."""
    first = run_peer(f"bnlearn {in_r}", table, 300)
    return first, run_peer(f"pyAgrum {in_pyagrum}", table, 1.5 * first[0] + 2 if first else 300)


def compared(table, answers, **options):
    """Our network, the cells for the three times and the ratio, and that ratio."""
    took, net = best_time(lambda: bn.learn(table, **AS_SAMPLED, **options))
    factor = min(answer[0] for answer in answers if answer) / took
    times = [seconds(answer[0]) if answer else "stopped" for answer in answers]
    return net, [seconds(took), *times, ratio(factor)], factor


def greedy(page):
    rows, factors, leads = [], [], []
    for name, count in [*GREEDY, ("alarm", 100_000)]:
        table = sampled(network(name), count, 0)
        answers = peers(table, "hc", "greedy")
        net, cells, factor = compared(table, answers, search="greedy", score="bic")
        ours, *theirs = (
            bn.score(arcs, table, "bic", **AS_SAMPLED)
            for arcs in (net.arcs, *(answer[1] for answer in answers if answer))
        )
        factors.append(factor)
        leads.append(ours - max(theirs))
        peak = isolated(greedy_memory, name, count)
        allowed = 300 + 3 * 2 * table.height * table.width / 1e6
        rows.append(
            [name, f"{count:,}", *cells, f"{leads[-1]:+,.0f}", f"{peak:.0f} of {allowed:.0f}"]
        )
    overall = ratio(geometric_mean(factors)), f"{np.mean(leads):+,.0f}"
    rows.append(["**Mean**", "", "", "", "", *overall, ""])
    header = ["Network", "Cases", "beliefnet", "bnlearn", "pyAgrum", "Faster peer over ours"]
    page.table("Greedy search on BIC", [*header, "BIC over the better peer's", "Peak MB"], rows)
    page.text("The mean of the ratios is geometric. Memory is set beside 300 MB + 3 coded tables.")


def greedy_memory(name, count):
    bn.learn(sampled(network(name), count, 0), search="greedy", score="bic")
    return peak_megabytes()


def default_search(page, names):
    rows, factors = [], []
    for name in names:
        table = sampled(network(name), 10_000, 0)
        _, cells, factor = compared(table, peers(table, "tabu", "tabu"))
        rows.append([name, *cells])
        factors.append(factor)
    rows.append(["**Geometric mean**", "", "", "", ratio(geometric_mean(factors))])
    header = ["Network", "beliefnet", "bnlearn", "pyAgrum", "Faster peer over ours"]
    page.table("The default search beside tabu search, 10,000 cases", header, rows)


def k2_orders(page):
    table = sampled(network("alarm"), 10_000, 0)
    peer, arcs = min(run_peer("pyAgrum K2", table, 60) for _ in range(3))
    took, net = best_time(lambda: bn.learn(table, search="k2", orders=1000, score="bic"))
    lead = bn.score(net, table, "bic") - bn.score(arcs, table, "bic")
    header = [
        "beliefnet, 1,000 orders",
        "pyAgrum, one order",
        "Ours in pyAgrum's runs",
        "BIC over it",
    ]
    row = [seconds(took), seconds(peer), f"{took / peer:.1f}", f"{lead:+,.0f}"]
    page.table("K2 on 10,000 cases of alarm", header, [row])


def large_tables(page):
    jobs = {
        "1,000 variables of 2 to 4 states, 10,000 cases": wide,
        "diabetes130 from its file, with rules, blanks as a state": hospital,
    }
    rows = [
        [name, *(isolated(job, seconds=180) or ["no answer"] * 3)] for name, job in jobs.items()
    ]
    page.table("Large tables, with defaults", ["Table", "Time", "Peak MB", "Result"], rows)


def wide(count=1000):
    rng, nodes = np.random.default_rng(0), []
    sizes = rng.integers(2, 5, count)
    for child, size in enumerate(sizes):
        parents = rng.permutation(child)[: rng.integers(1, 4)]
        rows = rng.dirichlet(np.full(size, 0.5), tuple(sizes[parents]))
        states = [f"s{state}" for state in range(size)]
        nodes.append(bn.Table(f"v{child}", states, rows, [f"v{parent}" for parent in parents]))
    truth = bn.Network(nodes)
    net, cells = timed_learning(sampled(truth, 10_000, 0))
    return [*cells, f"{bn.compare(truth, net).distance} from a class of {len(truth.arcs):,} arcs"]


def hospital():
    rules = bn.Rules(forbid=[("*", ["age", "gender", "race"])])
    path = DATA / "tables" / "diabetes130" / "diabetic_data.csv.gz"
    net, cells = timed_learning(path, rules=rules, missing="state")
    return [*cells, f"{len(net.arcs)} arcs"]


def timed_learning(cases, **options):
    start = time.perf_counter()
    net = bn.learn(cases, **options)
    return net, [seconds(time.perf_counter() - start), f"{peak_megabytes():.0f}"]
