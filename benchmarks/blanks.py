"""Learning from tables with blanks.

Cases are sampled from alarm, and a fifth of all cells are made blank at random. Times run from a
table in memory to a fitted network, with kernels compiled.

One EM step starts from the same blurred tables in both libraries, with no prior. beliefnet's time
is a whole `fit(..., iterations=1)`, which also codes the table and makes a second pass for the
objective. pyAgrum's time grows in proportion to the rows, so by default it gets the first 500 of
them and its time is multiplied by ten; `--full` gives it all 5,000. The estimates are compared on
the rows that it got. Distance counts the edges in which two equivalence classes differ.
diabetes130 is learned from its file, with no options.
"""

import time

import numpy as np

import beliefnet as bn
from benchmarks.harness import DATA, best_time, isolated, peak_megabytes, ratio, seconds
from benchmarks.peer_searches import network, sampled
from benchmarks.real_tables import masked

BLANK = 0.2


def blurred(net):
    return bn.Network(
        bn.Table(v, net.states(v), 0.7 * net.table(v) + 0.3 / len(net.states(v)), net.parents(v))
        for v in net.variables
    )


def pyagrum_step(start, table):
    """Seconds for one EM step, and the tables after it with axes `(*parents, name)`."""
    import pyagrum

    model = pyagrum.BayesNet()
    for name in start.variables:
        model.add(pyagrum.LabelizedVariable(name, name, list(start.states(name))))
    for name in start.variables:
        for parent in reversed(start.parents(name)):  # pyAgrum's last axis is the first added
            model.addArc(parent, name)
        model.cpt(name).fillWith(start.table(name).ravel().tolist())
    frame = table.fill_null("?").to_pandas()
    began = time.perf_counter()
    learner = pyagrum.BNLearner(frame, model, ["?"])
    learner.useSmoothingPrior(1e-9)  # it refuses a row that no case reaches
    learner.useEM(1e-12, 0.0)
    learner.EMsetMaxIter(1)
    fitted = learner.learnParameters(model)
    took = time.perf_counter() - began
    orders = {name: [name, *reversed(start.parents(name))] for name in start.variables}
    return took, {name: fitted.cpt(name).reorganize(o).toarray() for name, o in orders.items()}


def one_step(page, alarm, full):
    start, table = blurred(alarm), masked(sampled(alarm, 5000, 0), BLANK)
    part = table if full else table[:500]
    ours = bn.fit(start, part, ess=0, iterations=1)
    took, _ = best_time(lambda: bn.fit(start, table, ess=0, iterations=1))
    whole, fitted = best_time(lambda: bn.fit(alarm.arcs, table))
    line = [seconds(took), "no answer", "", ""]
    if peer := isolated(pyagrum_step, start, part, seconds=300 if full else 45):
        theirs = peer[0] * len(table) / len(part)
        shares = {v: ours.joint([*ours.parents(v), v]).sum(-1, keepdims=True) for v in peer[1]}
        gap = max((np.abs(ours.table(v) - peer[1][v]) * (shares[v] > 1e-6)).max() for v in shares)
        line[1:] = seconds(theirs), ratio(theirs / took), f"{gap:.0e}"
    header = ["beliefnet", "pyAgrum", "Ratio", "Largest difference of a probability"]
    page.table("One EM step on 5,000 cases", header, [line])
    steps = fitted.training.iterations
    page.text(f"From bare arcs, EM converges in {steps} steps and {seconds(whole)}.")


def structure(page, alarm):
    header = ["Seed", "Complete", "Distance", "With blanks", "Distance", "Ratio of the times"]
    page.table("Structure from 10,000 cases", header, [])
    bn.learn(masked(sampled(alarm, 300, 0), BLANK))
    for seed in range(3):
        table = sampled(alarm, 10_000, seed)
        line, times = [seed], []
        for cases in table, masked(table, BLANK, seed):
            took, learned = best_time(lambda cases=cases: bn.learn(cases))
            line += [seconds(took), bn.compare(alarm, learned).distance]
            times.append(took)
        page.row([*line, ratio(times[1] / times[0])])


def diabetes():
    path = DATA / "tables" / "diabetes130" / "diabetic_data.csv.gz"
    began = time.perf_counter()
    learned = bn.learn(path)
    took = time.perf_counter() - began
    return [
        seconds(took),
        f"{peak_megabytes():,.0f}",
        len(learned.arcs),
        learned.training.iterations,
    ]


def run(page, full):
    alarm = network("alarm")
    one_step(page, alarm, full)
    structure(page, alarm)
    isolated(diabetes)  # compiles what mixed tables need
    line = isolated(diabetes) or ["no answer", "", "", ""]
    page.table("diabetes130", ["Time", "Peak memory, MB", "Arcs", "EM steps"], [line])
