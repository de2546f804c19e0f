"""Quality of learned structures

Cases are sampled from the public networks between child and pigs in size, and their columns are
shuffled. *Distance* is the number of pairs of variables that the learned and the true equivalence
class link differently. The peers run with their defaults, their climbers on BIC. Every BIC is
computed by `bn.score` on the same cases. Our defaults were chosen on other samples of these
networks and on the real tables.

The peers' arcs are kept between runs in the folder `BELIEFNET_PEERS`, by default one under the
system's temporary folder. Without `--full`, the five largest networks have one seed, not three,
and MIIC is left out where it takes many minutes. A sum over fewer networks than ours is shown
beside our sum over the same ones.
"""

import os
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np

import beliefnet as bn
from beliefnet.core.equivalence import class_distance
from beliefnet.core.graph import reachable
from benchmarks.peer_searches import AS_SAMPLED, PEERS, kept_peer_arcs, network, sampled

NETWORKS = (
    *("child", "insurance", "mildew", "alarm", "barley", "hepar2"),
    *("pathfinder", "munin1", "andes", "diabetes", "pigs"),
)
ONE_SEED = NETWORKS[6:]
TOO_SLOW_FOR_MIIC = {("munin1", 10_000), ("pigs", 10_000), ("diabetes", 10_000), ("diabetes", 1000)}
KEPT = Path(os.environ.get("BELIEFNET_PEERS", Path(tempfile.gettempdir(), "beliefnet-peers")))


def run(page, full):
    expert_and_data(page)
    for count in (10_000, 1000):
        found = {name: measure(name, count, full) for name in NETWORKS}
        distances = {name: [trial[0] for trial in trials] for name, trials in found.items()}
        distance_table(page, count, distances)
        if count == 10_000:
            rows = [
                [name, *(shown(min, [trial[1][peer] for trial in trials]) for peer in PEERS)]
                for name, trials in found.items()
            ]
            title = 'Our BIC with `score="bic"` less the peer\'s, 10,000 cases, worst seed'
            page.table(title, ["Network", *PEERS], rows)


def measure(name, count, full):
    """For each seed, the distance of each method, and our BIC less each peer's."""
    net, trials = network(name), []
    for seed in range(3 if full or name not in ONE_SEED else 1):
        table = sampled(net, count, seed)
        arcs = {"beliefnet": bn.learn(table, **AS_SAMPLED).arcs}
        for peer in PEERS:
            is_skipped = "MIIC" in peer and (name, count) in TOO_SLOW_FOR_MIIC and not full
            arcs[peer] = None if is_skipped else kept_peer_arcs(peer, table, 900, KEPT)
        leads = {}
        if count == 10_000:
            ours = bic(bn.learn(table, score="bic", **AS_SAMPLED).arcs, table)
            leads = {peer: arcs[peer] and ours - bic(arcs[peer], table) for peer in PEERS}
        trials.append(({key: own and distance(net, own) for key, own in arcs.items()}, leads))
    return trials


def bic(arcs, table):
    try:
        return bn.score(arcs, table, "bic", **AS_SAMPLED)
    except bn.LimitError:  # a table of many millions of cells
        return -np.inf


def distance(net, arcs):
    parents = [[] for _ in net.variables]
    for parent, child in arcs:
        parents[net.schema.index(child)].append(net.schema.index(parent))
    return class_distance(net.structure, parents)


def shown(summary, values):
    return "no answer" if None in values else f"{summary(values):,.1f}"


def distance_table(page, count, distances):
    methods = ["beliefnet", *PEERS]
    by_seed = {
        method: {name: [trial[method] for trial in trials] for name, trials in distances.items()}
        for method in methods
    }
    rows = [
        [name, *(shown(mean, by_seed[method][name]) for method in methods)] for name in NETWORKS
    ]
    sums, ratios = ["**Sum**"], ["**Ours over the peer's**"]
    for method in methods:
        names = [name for name in NETWORKS if None not in by_seed[method][name]]
        theirs, ours = (sum(mean(by_seed[key][n]) for n in names) for key in (method, "beliefnet"))
        sums.append(
            f"{theirs:,.0f}" + (f" (ours {ours:,.0f})" if len(names) < len(NETWORKS) else "")
        )
        ratios.append("" if method == "beliefnet" else f"{ours / theirs:.2f}")
    title = f"Mean distance with defaults, {count:,} cases"
    page.table(title, ["Network", *methods], [*rows, sums, ratios])


def spoiled(net, rng):
    """With 5 arcs dropped, 5 added and 3 reversed, and each row mixed with 20% of a random one."""
    parents = [set(own) for own in net.structure]
    arcs = [(parent, child) for child, own in enumerate(net.structure) for parent in own]
    arcs = [arcs[index] for index in rng.permutation(len(arcs))]
    for parent, child in arcs[:5]:
        parents[child].remove(parent)
    left = 3
    for parent, child in arcs[5:]:
        if left and parent not in reachable(parents, parents[child] - {parent}):
            parents[child].remove(parent)
            parents[parent].add(child)
            left -= 1
    while left < 5:
        parent, child = rng.integers(len(parents), size=2).tolist()
        is_new = parent not in parents[child] and (parent, child) not in arcs
        if is_new and child not in reachable(parents, [parent]):
            parents[child].add(parent)
            left += 1
    nodes = []
    for name, own in zip(net.variables, parents, strict=True):
        names = [net.variables[parent] for parent in sorted(own)]
        joint = net.joint([*names, name]) + 1e-12
        blur = rng.dirichlet(np.ones(joint.shape[-1]), joint.shape[:-1])
        table = 0.8 * joint / joint.sum(-1, keepdims=True) + 0.2 * blur
        nodes.append(bn.Table(name, net.states(name), table, names))
    return bn.Network(nodes)


def expert_and_data(page):
    net, rows = network("alarm"), []
    held_out = sampled(net, 10_000, seed=99)
    states = {name: net.states(name) for name in net.variables}
    for count in (100, 500, 5000):
        scores = []
        for seed in range(10):
            expert, table = spoiled(net, np.random.default_rng(seed)), sampled(net, count, seed)
            models = (
                expert,
                bn.learn(table, states=states),
                bn.learn(table, prior=expert, ess=50),
                net,
            )
            scores.append([model.log_likelihood(held_out).mean() for model in models])
        rows.append([f"{count:,}", *(f"{value:.3f}" for value in np.mean(scores, 0))])
    title = "Held-out log-likelihood of a case of alarm, with a spoiled expert (ten seeds)"
    page.table(
        title, ["Cases", "Expert alone", "Cases alone", "Both, ess=50", "True network"], rows
    )
    page.text("The expert's network is alarm, " + spoiled.__doc__[0].lower() + spoiled.__doc__[1:])
