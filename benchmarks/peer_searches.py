"""Sampled cases, and the peers' structure searches on them."""

import hashlib
import json
import time

import numpy as np
import polars as pl

import beliefnet as bn
from benchmarks.harness import DATA, isolated, run_r

PEERS = (
    "bnlearn hc",
    "bnlearn tabu",
    "bnlearn mmhc",
    "pyAgrum greedy",
    "pyAgrum tabu",
    "pyAgrum MIIC",
)


AS_SAMPLED = {"discrete": True, "missing": "state"}  # pathfinder has a state named NA


def network(name):
    return bn.load(DATA / "networks" / f"{name}.bif.gz")


def sampled(net, count, seed):
    """Cases as a Polars table of text, with the columns shuffled.

    The sampler is this file's own, so that kept results of the peers outlive changes to ours.
    """
    rng = np.random.default_rng(seed)
    codes = {}
    for name in (net.variables[position] for position in net.order):
        rows = net.table(name)[tuple(codes[parent] for parent in net.parents(name))]
        below = (np.cumsum(rows, -1) < rng.random((count, 1))).sum(-1)
        codes[name] = np.minimum(below, rows.shape[-1] - 1)
    names = rng.permutation(net.variables).tolist()
    return pl.DataFrame({name: pl.Series(net.states(name)).gather(codes[name]) for name in names})


def varying(table):
    """bnlearn refuses constant columns, which take part in no arc anyway."""
    return table.select(name for name in table.columns if table[name].n_unique() > 1)


def run_peer(peer, table, seconds):
    """(seconds from the table in memory to a fitted network, arcs), or None past `seconds`."""
    library, method = peer.split()
    if library == "pyAgrum":
        return isolated(_pyagrum, method, varying(table), seconds=seconds + 3, gigabytes=4)
    fitting = "mle-cg" if any(kind.is_float() for kind in table.dtypes) else "bayes"
    found = run_r(  # its default score is BIC
        f"""took <- system.time({{
            dag <- {method}(cases); fitted <- bn.fit(dag, cases, method='{fitting}') }})
        cat('[', took[['elapsed']], ',"', paste(t(dag$arcs), collapse=' '), '"]', sep='')""",
        varying(table),
        seconds + 3,
    )
    if found is None:
        return None
    ends = found[1].split()
    return found[0], list(zip(ends[::2], ends[1::2], strict=True))


def _pyagrum(method, table):
    import pyagrum

    frame = table.to_pandas()
    start = time.perf_counter()
    learner = pyagrum.BNLearner(frame, ["?"], False)
    if method == "MIIC":
        learner.useMIIC()
    else:
        learner.useScoreBIC()
        if method == "greedy":
            learner.useGreedyHillClimbing()
        elif method == "tabu":
            learner.useLocalSearchWithTabuList()
        else:
            learner.useK2(list(range(table.width)))
    dag = learner.learnDAG()
    learner.useSmoothingPrior(1)
    learner.learnParameters(dag)
    took = time.perf_counter() - start
    return took, [(learner.nameFromId(tail), learner.nameFromId(head)) for tail, head in dag.arcs()]


def kept_peer_arcs(peer, table, seconds, folder):
    """The peer's arcs, or None. They are kept in `folder`, by a digest of the table."""
    digest = hashlib.sha256(table.write_csv().encode()).hexdigest()[:16]
    path = folder / f"{digest} {peer}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run_peer(peer, table, seconds)))
    found = json.loads(path.read_text())
    return found and [tuple(arc) for arc in found[1]]
