"""Exact inference.

Every standard network with 20 or more variables. Each question takes a sampled case and observes a
fresh random share of its variables. Times are means through the Python interface, planning
included, over the same questions for both sides; a slow peer gets as many as fit in its time.

- **Posteriors:** every unobserved variable's. The peer is the faster of pyAgrum's LazyPropagation
  and ShaferShenoyInference, on its better number of threads, with one engine for all questions.
  Both sides hand over each variable's distribution.
- **Explanation:** the peer is toulbar2 at its defaults, and only its solver is timed.
- **Rows:** `predict_proba` on a Polars table of 10,000 rows of text with 30% of the cells blank,
  for the variable halfway down the network. pyAgrum answers the first rows one by one, with that
  variable as its only target.

Every answer of a peer is checked against ours. A peer gets 4 GB and a time limit for each network.
Other shares of evidence take only ShaferShenoyInference, unless `--full` is given. With no
evidence the question never changes, so pyAgrum keeps its last propagation while we redo ours; and
munin1's posteriors come from several small passes, which an explanation cannot use.
"""

import time

import numpy as np
import polars as pl

import beliefnet as bn
from beliefnet.infer.ordering import elimination_of
from beliefnet.infer.product import NetworkFactors
from benchmarks.harness import (
    DATA,
    best_time,
    geometric_mean,
    isolated,
    peak_megabytes,
    ratio,
    seconds,
)
from benchmarks.inference_peers import agrum_posteriors, timed_answers, toulbar2_explanations

NETWORKS = [
    "child",
    "insurance",
    "alarm",
    "hepar2",
    "pathfinder",
    "andes",
    "pigs",
    "mildew",
    "barley",
    "diabetes",
    "munin2",
    "munin",
    "munin1",
    "link",
]
PUBLISHED = {
    "mildew": 6.5, "barley": 7.2, "diabetes": 7.0, "munin1": 7.9, "andes": 5.3, "pathfinder": 5.3,
}  # fmt: skip
ENGINES = ("ShaferShenoyInference", "LazyPropagation")
OTHER_SHARES = (0, 0.05, 0.5, "leaves")
ROWS = 10_000


def path_of(name):
    return DATA / "networks" / f"{name}.bif.gz"


def random_evidence(net, share, count=100):
    rng = np.random.default_rng(0)
    leaves = sorted(set(net.variables) - {parent for parent, _ in net.arcs})

    def observed():
        if share == "leaves":
            return leaves
        return rng.permutation(net.variables)[: round(share * len(net.variables))].tolist()

    return [{name: case[name] for name in observed()} for case in net.sample(count).to_dicts()]


def clique_digits(net):
    """log10 of the total size of the maximal cliques, with no evidence."""
    factors = NetworkFactors(net.schema, net.nodes)
    order = factors.product.orders.thorough.variables.tolist()
    cliques = elimination_of(factors.families, net.schema.sizes, order).cliques
    maximal = set(cliques) - {clique[1:] for clique in cliques}
    return float(np.log10(sum(net.schema.sizes[list(clique)].prod() for clique in maximal)))


def posteriors(net, given):
    posterior = net.query(given=given)
    return [posterior[name] for name in net.variables if name not in given]


def fastest_agrum(name, engines, jobs, full):
    """For each job, (seconds, answers) of the faster engine; None if none of them finishes."""
    budget, limit = (5, 300) if full else (1 / len(jobs), 10)
    runs = [
        isolated(agrum_posteriors, path_of(name), engine, jobs, budget, seconds=limit, gigabytes=4)
        for engine in engines
    ]
    finished = [run for run in runs if run]
    if not finished and len(jobs) > 1:  # one job that is too hard must not cost the others
        return [fastest_agrum(name, engines, [job], full)[0] for job in jobs]
    if not finished:
        return [None]
    return [min(job, key=lambda result: result[0]) for job in zip(*finished, strict=True)]


def compare_posteriors(net, evidence, peer):
    """Our seconds and the ratio, on the questions that the peer answered."""
    posteriors(net, evidence[-1])
    asked = evidence[: len(peer[1]) if peer else 3]
    ours, answers = timed_answers(lambda given: posteriors(net, given), asked)
    if not peer:
        return ours, None
    for beliefs, expected in zip(answers, peer[1], strict=True):
        np.testing.assert_allclose([p for b in beliefs for p in b.values()], expected, atol=1e-7)
    return ours, peer[0] / ours


def compare_explanations(name, net, jobs, full):
    """Our seconds and the ratio for each list of evidence."""
    budget, limit = (10, 300) if full else (0.8 / len(jobs), 6)
    peers = isolated(toulbar2_explanations, path_of(name), jobs, budget, seconds=limit)
    results = []
    for evidence, (theirs, solutions) in zip(jobs, peers or [(None, [])] * len(jobs), strict=True):
        net.explain(evidence[-1])
        ours, answers = timed_answers(net.explain, evidence[: len(solutions) or 3])
        for explanation, values in zip(answers, solutions, strict=False):
            assert abs(explanation.log_joint - net.query([], values).log_evidence) < 1e-3
        results.append((ours, theirs and theirs / ours))
    return results


def blanked_table(net, target):
    rng = np.random.default_rng(1)
    table = net.sample(ROWS, seed=1).drop(target).cast(pl.String)
    return table.with_columns(
        pl.when(pl.Series(rng.random(ROWS) >= 0.3)).then(name).alias(name) for name in table.columns
    )


def measure(name, full):
    """(seconds, ratio) of each job at 20% evidence."""
    net = bn.load(path_of(name))
    evidence = random_evidence(net, 0.2)
    target = net.variables[net.order[len(net.order) // 2]]
    table = blanked_table(net, target)
    rows = [{n: state for n, state in row.items() if state} for row in table[:300].to_dicts()]
    peer, row_peer = fastest_agrum(name, ENGINES, [(evidence[:-1], None), (rows, target)], full)

    queries = compare_posteriors(net, evidence, peer)
    (explanations,) = compare_explanations(name, net, [evidence], full)
    net.predict_proba(table, target)
    ours, found = best_time(lambda: net.predict_proba(table, target), budget=0.5)
    if row_peer:
        np.testing.assert_allclose(found[: len(row_peer[1])], row_peer[1], atol=1e-7)
    return queries, explanations, (ours, row_peer and row_peer[0] * ROWS / ours)


def measure_other_shares(name, full):
    net = bn.load(path_of(name))
    evidence = [random_evidence(net, share, 20) for share in OTHER_SHARES]
    jobs = [(questions[:-1], None) for questions in evidence]
    peers = fastest_agrum(name, ENGINES if full else ENGINES[:1], jobs, full)
    queries = [compare_posteriors(net, *pair) for pair in zip(evidence, peers, strict=True)]
    return queries, compare_explanations(name, net, evidence, full)


def with_no_evidence(name):
    """In a fresh process: clique size, seconds of posteriors and of explaining, and peak memory."""
    net = bn.load(path_of(name))
    net.query(), net.explain()
    return clique_digits(net), best_time(net.query)[0], best_time(net.explain)[0], peak_megabytes()


def chain_seconds(length):
    """The first query of a new chain, and the next."""
    step = [[0.9, 0.1], [0.2, 0.8]]
    links = [bn.Table(f"x{i + 1}", [0, 1], step, f"x{i}") for i in range(length - 1)]
    net = bn.Network([bn.Table("x0", [0, 1], [0.5, 0.5]), *links])
    start = time.perf_counter()
    net.query(given={"x1": 0})
    return time.perf_counter() - start, best_time(lambda: net.query(given={"x2": 0}))[0]


def ratio_table(page, title, jobs, results):
    def cells(result):
        return [
            cell for ours, gain in result for cell in (seconds(ours), ratio(gain) or "no answer")
        ]

    means = [
        geometric_mean([gain for _, gain in job if gain]) for job in zip(*results, strict=True)
    ]
    page.table(
        title,
        ["Network", *(heading for job in jobs for heading in (job, "Ratio"))],
        [
            *([name, *cells(result)] for name, result in zip(NETWORKS, results, strict=True)),
            ["**Geometric mean**", *(cell for mean in means for cell in ("", ratio(mean)))],
        ],
    )


def run(page, full):
    bn.load(path_of("mildew")).query()  # loads the kernels that only costly questions need
    jobs = ["Posteriors", "Explanation", f"{ROWS:,} rows"]
    ratio_table(page, "With 20% evidence", jobs, [measure(name, full) for name in NETWORKS])

    rows = []
    for name in [*PUBLISHED, "munin", "link"]:
        digits, query, explain, peak = isolated(with_no_evidence, name)
        share = f"{explain / query:.0%}"
        rows.append(
            [
                name,
                f"{digits:.3f}",
                PUBLISHED.get(name, ""),
                seconds(query),
                share,
                f"{peak:.0f} MB",
            ]
        )
    header = [
        "Network",
        "log10 clique cells",
        "Best published",
        "Posteriors",
        "Explanation",
        "Peak",
    ]
    page.table("With no evidence", header, rows)

    chains = [[f"{n:,}", *map(seconds, chain_seconds(n))] for n in (1_000, 10_000, 100_000)]
    page.table("Chains", ["Variables", "First query", "Later queries"], chains)

    jobs = ["No evidence", "5%", "50%", "All leaves"]
    queries, explanations = zip(
        *(measure_other_shares(name, full) for name in NETWORKS), strict=True
    )
    ratio_table(page, "Posteriors with other evidence", jobs, queries)
    ratio_table(page, "Explanations with other evidence", jobs, explanations)
