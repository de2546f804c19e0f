"""Gaussian and mixed networks.

**Structure.** Cases are sampled from each public Gaussian network, and the columns are shuffled.
Every learner maximises BIC, and this file scores every result, as BIC less that of the true
network. beliefnet's time is all of `bn.learn(table, score="bic")`, which also types the columns and
fits the network; a peer's is its search alone. FLOP runs with no restarts, with 20, and with as
many as fill our time. R's bnlearn runs `hc`, which is one greedy climb, so our `search="greedy"`
stands beside it too. Distance is the number of edges by which the class that beliefnet's default
score finds differs from the true one.

**Answers.** A third of the variables are observed, and all the others are asked for. The peer is
pgmpy's `LinearGaussianBayesianNetwork.predict_probability`, which gives their means and covariance.
No peer answers exactly in mixed networks, so the truth for all networks is one dense Gaussian for
each combination of discrete states. The error is the largest in a mean or an sd, over the true sd.

**Size.** The chain is a hidden autoregression with a noisy reading of each step. In the random
network each variable has up to three earlier parents, and a tenth are observed.
"""

import math
import time

import numpy as np

import beliefnet as bn
from benchmarks.harness import (
    DATA,
    best_time,
    geometric_mean,
    has_bnlearn,
    isolated,
    peak_megabytes,
    ratio,
    run_r,
    seconds,
)
from benchmarks.linear_networks import load_linear_network
from tests.hybrid_oracle import continuous_names, means_and_sds, random_mixed_network, worlds

GAUSSIAN = ("ecoli70", "magic-niab", "arth150")
MIXED = ("healthcare", "sangiovese")
HC_SECONDS = 12


def run(page, full):
    structures(page, 600 if full else HC_SECONDS)
    answers(page)
    sizes(page)


def network(name):
    return load_linear_network(
        DATA / "networks" / ("clg" if name in MIXED else "gaussian") / f"{name}.json"
    )


def structures(page, hc_seconds):
    header = ["Network", "Cases", "beliefnet", "FLOP, as long", "FLOP, 0 restarts", "FLOP, 20"]
    header += ["Distance", "Our greedy", "bnlearn hc", "hc over our default", "hc over our greedy"]
    page.table("Structure: time and BIC", header)
    with_r, ratios = has_bnlearn(), []
    for name in GAUSSIAN:
        for count in (1000, 10_000):
            row, speeds = _race(network(name), count, hc_seconds if with_r else None)
            page.row([name, f"{count:,}", *row, *map(ratio, speeds)])
            ratios.append(speeds)
    if with_r:
        default, greedy = (ratio(geometric_mean(own)) for own in zip(*ratios, strict=True))
        page.text(f"Geometric mean of the ratios to hc: {default} by default, {greedy} greedy.")


def _race(truth, count, hc_seconds):
    import flopsearch

    names = np.random.default_rng(0).permutation(truth.variables).tolist()
    table = truth.sample(count).select(names)
    values = table.to_numpy()
    values = (values - values.mean(0)) / values.std(0)

    def cell(took, arcs):
        gain = _bic(values, names, arcs) - _bic(values, names, truth.arcs)
        return f"{seconds(took)}, {gain:+.1f}"

    bn.learn(table.head(100), score="bic", effort=0)
    ours, learned = best_time(lambda: bn.learn(table, score="bic"), 0.5)
    row = [cell(ours, learned.arcs)]

    def flop(restarts):
        took, marks = best_time(lambda: flopsearch.flop(values, 1.0, restarts=restarts), most=1)
        return took, [(names[a], names[b]) for a, b in _directed(np.array(marks))]

    single, many = flop(0), flop(20)
    as_long = flop(max(math.ceil(20 * (ours - single[0]) / (many[0] - single[0])), 0))
    row += [cell(*found) for found in (as_long, single, many)]
    greedy, climbed = best_time(lambda: bn.learn(table, score="bic", search="greedy"), 0.3)
    row += [bn.compare(truth, bn.learn(table)).distance, cell(greedy, climbed.arcs)]
    if hc_seconds is None:
        return [*row, "not installed"], (None, None)
    code = """took <- system.time(dag <- hc(cases, score='bic-g'))
        cat('[', took[['elapsed']], ',"', paste(t(dag$arcs), collapse=' '), '"]', sep='')"""
    found = run_r(code, table, hc_seconds + 2)  # R needs a moment to start and to read
    if found is None:
        return [*row, f"more than {hc_seconds} s"], (hc_seconds / ours, hc_seconds / greedy)
    took, ends = found[0], found[1].split()
    theirs = cell(took, list(zip(ends[::2], ends[1::2], strict=True)))
    return [*row, theirs], (took / ours, took / greedy)


def _bic(values, names, arcs):
    """Up to a constant."""
    covariance, total = np.cov(values.T, ddof=0), 0.0
    for child, name in enumerate(names):
        parents = [names.index(tail) for tail, head in arcs if head == name]
        cross = covariance[child, parents]
        explained = cross @ np.linalg.solve(covariance[np.ix_(parents, parents)], cross)
        total -= len(values) / 2 * np.log(covariance[child, child] - explained)
    return total - len(arcs) / 2 * np.log(len(values))


def _directed(marks):
    """The arcs of one member of a class, in which 1 marks an arc and 2 an undirected edge."""
    linked, left, arcs = (marks + marks.T) > 0, set(range(len(marks))), []
    while left:
        for sink in left:
            near = [other for other in left if linked[sink, other]]
            loose = [other for other in near if marks[sink, other] == 2]
            is_last = all(marks[sink, other] != 1 for other in near)
            if is_last and all(linked[a, b] for a in loose for b in near if a != b):
                break
        arcs += [(other, sink) for other in near]
        left.remove(sink)
    return arcs


def answers(page):
    header = ["Network", "Query", "pgmpy", "Ratio", "Error", "Filling 10,000 rows, 20% blank"]
    page.table("Answers", header)
    for name in (*GAUSSIAN, *MIXED):
        net, rng = network(name), np.random.default_rng(0)
        names, cases = continuous_names(net), net.sample(10_000)
        given = {observed: cases[observed][0] for observed in names[1::3]}
        net.query(given=given)
        ours, posterior = best_time(lambda net=net, given=given: net.query(given=given), 0.2)
        asked = [index for index, other in enumerate(names) if other not in given]
        means, sds = (line[asked] for line in means_and_sds(worlds(net, given)))
        found = [(posterior[names[index]].mean, posterior[names[index]].sd) for index in asked]
        error = (abs(np.transpose(found) - [means, sds]) / sds).max()
        theirs = None if name in MIXED else _pgmpy_seconds(net, given, posterior)
        blanked = cases.with_columns(
            column.clone().scatter(np.flatnonzero(rng.random(len(cases)) < 0.2), None)
            for column in cases
        )
        filling, _ = best_time(lambda net=net, blanked=blanked: net.complete(blanked), 0.5)
        peer = ["no such method", ""] if theirs is None else [seconds(theirs), ratio(theirs / ours)]
        page.row([name, seconds(ours), *peer, f"{error:.0e}", seconds(filling)])


def _pgmpy_seconds(net, given, posterior):
    import pandas as pd
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    model = LinearGaussianBayesianNetwork(net.arcs)
    model.add_nodes_from(net.variables)
    for node in net.nodes:
        numbers = [float(number) for number in (node.mean, *node.weights.values())]
        model.add_cpds(LinearGaussianCPD(node.name, numbers, float(node.sd), list(node.regressors)))
    took, (names, means, _) = best_time(
        lambda: model.predict_probability(pd.DataFrame([given])), 0.3
    )
    np.testing.assert_allclose(means[0], [posterior[name].mean for name in names], atol=1e-4)
    return took


def sizes(page):
    page.table("Size", ["Network", "Variables", "First query", "Later queries", "Peak memory"])
    for kind, count in (("chain", 10_000), ("chain", 100_000), ("random", 5000)):
        first, later, megabytes = isolated(_large, kind, count)
        page.row([kind, f"{count:,}", seconds(first), seconds(later), f"{megabytes:.0f} MB"])


def _large(kind, count):
    random_mixed_network(0, discrete=0).query()  # loads the kernels
    if kind == "chain":
        steps = range(count // 2)
        hidden = [bn.Gaussian(f"x{t}", 0, 1, {f"x{t - 1}": 0.9} if t else None) for t in steps]
        net = bn.Network(hidden + [bn.Gaussian(f"y{t}", 0, 1, {f"x{t}": 1}) for t in steps])
        given = {f"y{t}": np.sin(t) for t in steps}
    else:
        net = random_mixed_network(0, discrete=0, continuous=count)
        given = dict.fromkeys(net.variables[::10], 0.5)
    start = time.perf_counter()
    net.query(given=given)
    first = time.perf_counter() - start
    return first, best_time(lambda: net.query(given=given), 0.5)[0], peak_megabytes()
