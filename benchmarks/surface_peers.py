"""The peers on the jobs of the surface suite.

Each function takes `Inputs` and a job, and returns seconds or None; `LIMIT` stands for that long or
longer. Answers that must equal ours are checked.
"""

import os
from functools import cache, partial

import numpy as np
import polars as pl

import beliefnet as bn
from benchmarks.harness import run_r
from benchmarks.inference_peers import agrum_posteriors, toulbar2_explanations
from benchmarks.peer_searches import run_peer
from benchmarks.surface_calls import CATEGORIES, DISCRETE, GREEDY, STEPS, TABLES
from benchmarks.surface_inputs import inputs
from benchmarks.worker import BUDGET, measured

LIMIT = 9
# As `measured` does: the median of repeated calls, without the first if it is short.
R_CLOCK = f"""
once <- function(job) {{
    start <- Sys.time(); setTimeLimit(elapsed={LIMIT}, transient=TRUE)
    failed <- inherits(try(suppressWarnings(job()), silent=TRUE), 'try-error'); setTimeLimit()
    took <- as.numeric(Sys.time() - start, units='secs')
    if (took >= {LIMIT}) {LIMIT} else if (failed) NA else took
}}
timed <- function(job) {{
    times <- once(job)
    if (is.na(times)) return('null')
    if (times < {5 * BUDGET}) {{
        times <- c()
        while (sum(times) < {BUDGET} || (length(times) < 3 && sum(times) < {5 * BUDGET}))
            times <- c(times, once(job))
    }}
    median(times)
}}
"""
# The table as our call gets it, and the quickest way from there to the factors that bnlearn needs.
R_TEXT = """
known <- lapply(Filter(is.factor, cases), levels); given <- cases
given[names(known)] <- lapply(cases[names(known)], function(x) as.{kind}(as.character(x)))
factors <- function() {{
    columns <- as.list(given)
    for (name in names(known)) {{
        labels <- if (is.null(fitted_levels)) sort(unique(columns[[name]]), method='radix')
                  else as.{kind}(fitted_levels[[name]])
        columns[[name]] <- structure(
            match(columns[[name]], labels), levels=as.character(labels), class='factor')
    }}
    list2DF(columns)
}}
"""
R_JOBS = {
    "log_likelihood": "logLik(fitted, cases, by.sample=TRUE)",
    "fit": "bn.fit(dag, cases)",
    "score": "score(dag, cases)",
    "sample": "rbn(fitted, nrow(cases))",
    "learn": "bn.fit(hc(cases), cases)",
    "arc_strength": "boot.strength(cases, R=10, algorithm='hc')",
    "cross_validate": "bn.cv(cases, 'hc', k=5)",
}
# Its likelihood leaves out the families with a blank: another job.
R_JOBS_WITH_BLANKS = {
    "learn": "structural.em(cases)",
    "fit": "bn.fit(dag, cases, method='hard-em')",
}


def bnlearn(x, job):
    call = (R_JOBS_WITH_BLANKS if x.shape.blank else R_JOBS).get(job)
    if call is None:
        return None
    families = "".join(
        f"[{name}|{':'.join(x.net.parents(name))}]".replace("|]", "]") for name in x.net.variables
    )
    code = f"{R_CLOCK}dag <- model2network('{families}'); fitted <- bn.fit(dag, cases)\n"
    if not x.shape.categories and job != "sample":
        code += R_TEXT.format(kind="integer" if x.shape.rare else "character")
        code += f"fitted_levels <- {'known' if job == 'log_likelihood' else 'NULL'}\n"
        call = f"cases <- factors(); {call}"
    # For continuous columns its variances are not those of maximum likelihood.
    answer = "score(dag, cases)" if job == "score" and not x.shape.continuous else "0"
    code += f"cat('[', timed(function() {{ {call} }}), ',', format({answer}, digits=15), ']')"
    took, theirs = run_r(code, x.frame, 5 * LIMIT) or (None, 0)
    if theirs:
        np.testing.assert_allclose(bn.score(x.net.arcs, x.table, score="bic"), theirs)
    return took


def agrum_learning(x, _):
    found = run_peer("pyAgrum greedy", x.frame.cast(pl.String), LIMIT)
    return min(found[0], LIMIT) if found else LIMIT


def distances(shape):
    """The true arcs, and each search's distance from their equivalence class."""
    x = inputs(shape, 1)
    found = [bn.learn(x.table), bn.learn(x.table, **GREEDY)]
    if climbed := run_peer("bnlearn hc", x.frame, 5 * LIMIT):
        found.append(bn.fit(climbed[1], x.table))
    return [len(x.net.arcs), *(bn.compare(x.net, net).distance for net in found)]


def agrum_answers(x, job):
    return _agrum_answers(x)[job]


@cache
def _agrum_answers(x):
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
    return {"query": query[0], "joint": joint[0], "predict": predict[0] * x.shape.rows}


def agrum_files(x, job):
    import pyagrum

    action, ours = job.split(" .")
    name = f"peer.{'bifxml' if ours == 'xmlbif' else ours}"
    if action == "load":
        return measured(partial(pyagrum.loadBN, str(x.saved(name)))).seconds
    peer, draft = pyagrum.loadBN(str(x.saved("net.bif"))), x.path(f"draft of {name}")

    def save_whole():
        pyagrum.saveBN(peer, str(draft))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(x.path(name))

    return measured(save_whole).seconds


def toulbar2(x, _):
    [(took, answers)] = toulbar2_explanations(x.saved("net.json"), [x.evidence], 0.2)
    theirs = x.net.query([], answers[0]).log_evidence
    np.testing.assert_allclose(x.net.explain(x.evidence[0]).log_joint, theirs, atol=1e-3)
    return took


def hmmlearn(x, job):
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
    return measured(jobs[job]).seconds


def _same(*names):
    return {name: name for name in names}


GREEDY_JOBS = {f"{name}, greedy": name for name in ("learn", "arc_strength", "cross_validate")}
FILE_JOBS = [
    f"{do} .{kind}" for do in ("load", "save") for kind in ("bif", "net", "xdsl", "xmlbif")
]
ANSWERS = _same("query", "joint", "predict") | {"predict_proba": "predict"}
HMM_JOBS = ["smooth", "explain steps", "log_likelihood of steps", "sample steps", "fit steps"]
# The peer, its function, its job for each of our calls, and the inputs that it takes.
PEERS = (
    ("bnlearn", bnlearn, _same(*R_JOBS) | GREEDY_JOBS, TABLES + CATEGORIES),
    ("pyAgrum", agrum_learning, {"learn": "learn", "learn, greedy": "learn"}, DISCRETE[:4]),
    ("pyAgrum", agrum_answers, ANSWERS, DISCRETE),
    ("pyAgrum", agrum_files, _same(*FILE_JOBS), ("wide", "many-state")),
    ("toulbar2", toulbar2, _same("explain"), ("wide", "many-state")),
    ("hmmlearn", hmmlearn, _same(*HMM_JOBS), STEPS),
)
