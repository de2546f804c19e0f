"""The peers on the jobs of the surface suite.

Each function takes `Inputs` and returns seconds by the name of the call; `LIMIT` stands for that
long or longer. Answers that must equal ours are checked.
"""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import run_r
from benchmarks.inference_peers import agrum_posteriors, toulbar2_explanations
from benchmarks.peer_searches import run_peer
from benchmarks.surface_calls import DISCRETE, STEPS, TABLES
from benchmarks.worker import measured

LIMIT = 2
R_CLOCK = f"""
timed <- function(job) {{
    start <- Sys.time(); setTimeLimit(elapsed={LIMIT}, transient=TRUE)
    failed <- inherits(try(suppressWarnings(job), silent=TRUE), 'try-error'); setTimeLimit()
    took <- as.numeric(Sys.time() - start, units='secs')
    if (took >= {LIMIT}) {LIMIT} else if (failed) 'null' else took
}}
"""


def bnlearn(x):
    jobs = {"log_likelihood": "logLik(fitted, cases, by.sample=TRUE)"}
    if x.shape.blank:  # its likelihood leaves out the families with a blank: another job
        jobs = {"learn": "structural.em(cases)", "fit": "bn.fit(dag, cases, method='hard-em')"}
    else:
        jobs |= {
            "fit": "bn.fit(dag, cases)",
            "score": "score(dag, cases)",
            "sample": "rbn(fitted, nrow(cases))",
            "learn, greedy": "bn.fit(hc(cases), cases)",
        }
        if x.shape.grows == "rows" and not x.shape.rare:
            jobs["arc_strength"] = "boot.strength(cases, R=10, algorithm='hc')"
            jobs["cross_validate"] = "bn.cv(cases, 'hc', k=5)"
    families = "".join(
        f"[{name}|{':'.join(x.net.parents(name))}]".replace("|]", "]") for name in x.net.variables
    )
    code = f"{R_CLOCK}dag <- model2network('{families}'); fitted <- bn.fit(dag, cases)\n"
    code += f"cat('[', paste({', '.join(f'timed({job})' for job in jobs.values())}, sep=','), ']')"
    times = dict(zip(jobs, run_r(code, x.frame, 5 * LIMIT) or (), strict=False))
    return {"learn": times.get("learn, greedy"), **times}


def agrum_learning(x):
    found = run_peer("pyAgrum greedy", x.frame.cast(pl.String), LIMIT)
    return dict.fromkeys(["learn", "learn, greedy"], min(found[0], LIMIT) if found else LIMIT)


def agrum_answers(x):
    rows = x.frame.drop(x.target)[:100].cast(pl.String).to_dicts()
    rows = [{name: state for name, state in row.items() if state} for row in rows]
    jobs = [(x.evidence, None), (x.evidence, x.target), (rows, x.target)]
    runs = [
        agrum_posteriors(x.saved("net.json"), engine, jobs, 0.1)
        for engine in ("ShaferShenoyInference", "LazyPropagation")
    ]
    query, joint, predict = (min(job, key=lambda run: run[0]) for job in zip(*runs, strict=True))
    given, ours = x.evidence[0], x.net.query(given=x.evidence[0])
    beliefs = [p for name in x.net.variables if name not in given for p in ours[name].values()]
    np.testing.assert_allclose(beliefs, query[1][0], atol=1e-7)
    np.testing.assert_allclose(x.net.joint([x.target], given), joint[1][0], atol=1e-7)
    chances = x.net.predict_proba(x.table, x.target)
    np.testing.assert_allclose(chances[: len(predict[1])], predict[1], atol=1e-7)
    on_rows = dict.fromkeys(["predict_proba", "predict"], predict[0] * x.shape.rows)
    return {"query": query[0], "joint": joint[0], **on_rows}


def agrum_files(x):
    import pyagrum

    times, peer = {}, pyagrum.loadBN(str(x.saved("net.bif")))
    for ours, theirs in [("bif", "bif"), ("net", "net"), ("xdsl", "xdsl"), ("xmlbif", "bifxml")]:
        path = str(x.path(f"peer.{theirs}"))
        times[f"save .{ours}"] = measured(partial(pyagrum.saveBN, peer, path)).seconds
        x.saved(f"peer.{theirs}")
        times[f"load .{ours}"] = measured(partial(pyagrum.loadBN, path)).seconds
    return times


def toulbar2(x):
    [(took, answers)] = toulbar2_explanations(x.saved("net.json"), [x.evidence], 0.2)
    theirs = x.net.query([], answers[0]).log_evidence
    np.testing.assert_allclose(x.net.explain(x.evidence[0]).log_joint, theirs, atol=1e-3)
    return {"explain": took}


def hmmlearn(x):
    from hmmlearn.hmm import CategoricalHMM

    def peer():
        model = CategoricalHMM(
            x.shape.states, n_iter=5, tol=0, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_ = x.hmm.first_slice.table("state"), x.hmm.table("state")
        model.emissionprob_ = x.hmm.table("symbol")
        return model

    labels = x.steps["symbol"].cast(pl.String).cast(pl.Enum(x.hmm.states("symbol")))
    codes, model = labels.to_physical().to_numpy().astype(int)[:, None], peer()
    np.testing.assert_allclose(x.hmm.log_likelihood(x.steps), model.score(codes))
    np.testing.assert_allclose(x.hmm.smooth(x.steps, "state"), model.predict_proba(codes), 0, 1e-9)
    np.testing.assert_allclose(x.hmm.explain(x.steps).log_joint, model.decode(codes)[0])
    jobs = {
        "smooth": lambda: model.predict_proba(codes),
        "explain steps": lambda: model.decode(codes),
        "log_likelihood of steps": lambda: model.score(codes),
        "sample steps": lambda: model.sample(len(codes)),
        "fit steps": lambda: peer().fit(codes),
    }
    return {name: measured(job).seconds for name, job in jobs.items()}


PEERS = (
    ("bnlearn", bnlearn, TABLES),
    ("pyAgrum", agrum_learning, ("tall", "wide", "sparse", "many-state")),
    ("pyAgrum", agrum_answers, DISCRETE),
    ("pyAgrum", agrum_files, ("wide", "many-state")),
    ("toulbar2", toulbar2, ("wide", "many-state")),
    ("hmmlearn", hmmlearn, STEPS),
)
