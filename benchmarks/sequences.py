"""Dynamic networks against hmmlearn

One sequence of 200,000 steps from a random dense hidden Markov model, with 16 symbols or with three
Gaussian sensors. Both libraries get NumPy arrays, and each time is that of the public call:
`explain` and `decode`, `smooth` and `predict_proba`, and `fit` with one round of EM. beliefnet's
`fit` also computes the likelihood of the model that it returns. hmmlearn runs with
`implementation="scaling"`, which is its faster setting; its decoder is the same in both.

hmmlearn's time is linear in the steps. With 256 states it is timed once on the first 20,000 steps
and scaled up; `--full` gives it all 200,000. The answers are compared on the steps that it gets.

The four chains have four states each, and depend on their own and their left neighbour's previous
state. One observation with 16 symbols depends on all four. hmmlearn gets the same model with
256 states.
"""

import copy
import logging
import tracemalloc
from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

import beliefnet as bn
from benchmarks.harness import best_time, geometric_mean, ratio, seconds

STEPS, SYMBOLS, SENSORS = 200_000, 16, 3
JOBS = ("Viterbi", "smoothing", "one EM step")
PEER = {"implementation": "scaling", "n_iter": 1, "init_params": ""}


def discrete_peer(start, moves, emissions):
    peer = CategoricalHMM(len(start), n_features=SYMBOLS, **PEER)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = start, moves, emissions
    return peer


def plain_models(states, kind, rng, moves=None):
    start = np.full(states, 1 / states)
    moves = rng.dirichlet(np.ones(states), states) if moves is None else moves
    if kind == "discrete":
        emissions = rng.dirichlet(np.ones(SYMBOLS), states)
        observed, peer = {"y": dict(enumerate(emissions.T))}, discrete_peer(start, moves, emissions)
    else:
        means, sds = rng.normal(0, 2, (states, SENSORS)), rng.uniform(0.5, 1.5, (states, SENSORS))
        observed = {f"y{i}": {"mean": means[:, i], "sd": sds[:, i]} for i in range(SENSORS)}
        peer = GaussianHMM(states, **PEER)
        peer.startprob_, peer.transmat_, peer.means_, peer.covars_ = start, moves, means, sds**2
    return bn.DynamicNetwork.hmm(states, observed, start, moves), peer


def chain_models(rng):
    names, tables = [*"abcd"], [rng.dirichlet(np.ones(4), (4,) * n) for n in (1, 2, 2, 2)]
    emissions = rng.dirichlet(np.ones(SYMBOLS), (4,) * 4)
    first = [bn.Table(name, range(4), np.full(4, 0.25)) for name in names]
    following = [
        bn.Table(name, range(4), tables[i], [f"{n}[t-1]" for n in names[max(i - 1, 0) : i + 1]])
        for i, name in enumerate(names)
    ]
    model = bn.DynamicNetwork([*first, bn.Table("y", range(SYMBOLS), emissions, names)], following)
    moves = np.einsum("aA,abB,bcC,cdD->abcdABCD", *tables).reshape(256, 256)
    return model, discrete_peer(np.full(256, 1 / 256), moves, emissions.reshape(256, -1))


def observations(model, count):
    table = model.sample(count)
    columns = {n: table[n].to_physical().to_numpy() for n in model.variables if n.startswith("y")}
    return {n: c.astype(np.int64) if model.states(n) else c for n, c in columns.items()}


def our_jobs(model, steps):
    return (
        partial(model.explain, steps),
        partial(model.smooth, steps, model.variables[0]),
        partial(bn.fit, model, steps, ess=0, iterations=1),
    )


def check(model, steps, answers):
    (log_joint, _), posteriors, fitted = answers
    path, smoothed, ours = (job() for job in our_jobs(model, steps))
    size = smoothed.shape[1]
    np.testing.assert_allclose(path.log_joint, log_joint, rtol=1e-9)
    np.testing.assert_allclose(
        smoothed, posteriors.reshape(len(smoothed), size, -1).sum(2), atol=1e-8
    )
    if size == fitted.n_components:
        np.testing.assert_allclose(ours.table("state"), fitted.transmat_, atol=1e-8)
    else:  # the chains are refitted as chains, so only the observation's table is the same
        np.testing.assert_allclose(
            ours.table("y").reshape(256, -1), fitted.emissionprob_, atol=1e-8
        )


def race(page, labels, model, peer, peer_steps):
    steps = observations(model, STEPS)
    head = {name: column[:peer_steps] for name, column in steps.items()}
    rows = np.column_stack([*head.values()])
    peer_jobs = (peer.decode, peer.predict_proba, lambda rows: copy.deepcopy(peer).fit(rows))
    times, answers = zip(*(best_time(partial(job, rows)) for job in peer_jobs), strict=True)
    check(model, head, answers)
    gains = []
    for name, job, time in zip(JOBS, our_jobs(model, steps), times, strict=True):
        ours, theirs = best_time(job)[0], time * STEPS / peer_steps
        gains.append(theirs / ours)
        page.row([*labels, name, seconds(ours), seconds(theirs), ratio(gains[-1])])
    return gains


def peak(job):
    """The most memory that NumPy's arrays took during the job."""
    tracemalloc.start()
    job()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{most / 1e6:,.0f} MB"


def run(page, full):
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it finds 256 states too many
    rng, header = np.random.default_rng(0), ["Job", "beliefnet", "hmmlearn", "Ratio"]
    page.table("Hidden Markov models", ["States", "Observations", *header])
    gains = [
        race(page, [states, kind], *plain_models(states, kind, rng), STEPS)
        for states in (8, 32, 64)
        for kind in ("discrete", "Gaussian")
    ]
    summary = zip(JOBS, zip(*gains, strict=True), strict=True)
    rows = [[name, ratio(geometric_mean(own)), ratio(min(own))] for name, own in summary]
    page.table("Over the six models", ["Job", "Geometric mean", "Least"], rows)

    page.table("Four chains", header)
    race(page, [], *chain_models(rng), STEPS if full else 20_000)

    page.table("Length, with 32 states", ["Steps", "Viterbi", "Memory", "Smoothing", "Memory"])
    model, _ = plain_models(32, "discrete", rng)
    for count in (10_000, 100_000, 1_000_000):
        jobs = our_jobs(model, observations(model, count))[:2]
        page.row(
            [f"{count:,}", *(x for job in jobs for x in (seconds(best_time(job)[0]), peak(job)))]
        )

    page.table("Zeros, with 512 states and 10,000 steps", ["Transitions", "Viterbi", "Smoothing"])
    onward = np.eye(512) + np.eye(512, k=1)
    for name, moves in (("dense", None), ("left to right", onward / onward.sum(1, keepdims=True))):
        model, _ = plain_models(512, "discrete", rng, moves)
        jobs = our_jobs(model, observations(model, 10_000))[:2]
        page.row([name, *(seconds(best_time(job)[0]) for job in jobs)])
