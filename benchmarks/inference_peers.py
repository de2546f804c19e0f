"""pyAgrum and toulbar2 on the questions of the inference suite. Run each in its own process."""

import tempfile
import time
from pathlib import Path

import numpy as np

import beliefnet as bn


def timed_answers(answer, questions, budget=np.inf):
    """(mean seconds, answers) for as many of the questions as fit in the budget, at least one."""
    answers, start = [], time.perf_counter()
    for question in questions:
        answers.append(answer(question))
        if (spent := time.perf_counter() - start) > budget:
            break
    return spent / len(answers), answers


def agrum_posteriors(path, engine_name, jobs, budget):
    """`timed_answers` for each job: its evidence, and its target or None for all variables.

    One engine serves all questions of a job, on one thread or on all, whichever is faster.
    """
    import pyagrum as gum

    net = bn.load(path)
    peer = gum.BayesNet()
    for name in net.variables:
        peer.add(gum.RangeVariable(name, "", 0, len(net.states(name)) - 1))
    for name in net.variables:
        for parent in reversed(net.parents(name)):  # its first axis is the fastest
            peer.addArc(parent, name)
        peer.cpt(name).fillWith(net.table(name).ravel().tolist())

    def run(evidence, target, threads):
        engine = getattr(gum, engine_name)(peer)
        engine.setNumberOfThreads(threads)
        if target:
            engine.setTargets({target})

        def answer(given):
            engine.setEvidence(given)
            engine.makeInference()
            names = [target] if target else net.variables
            return [gum.Tensor(engine.posterior(n)) for n in names if n not in given]

        coded = [{n: net.states(n).index(s) for n, s in given.items()} for given in evidence]
        seconds, answers = timed_answers(answer, coded, budget / 2)
        return seconds, [np.concatenate([t.toarray() for t in tensors]) for tensors in answers]

    def best(evidence, target):
        runs = [run(evidence, target, threads) for threads in {1, gum.getMaxNumberOfThreads()}]
        return min(runs, key=lambda result: result[0])

    return [best(evidence, target) for evidence, target in jobs]


def toulbar2_explanations(path, jobs, budget):
    """For each list of evidence: (mean seconds in the solver alone, the best assignments)."""
    import pytoulbar2

    net = bn.load(path)
    sizes = net.schema.sizes.tolist()
    lines = [["BAYES"], [len(sizes)], sizes, [len(sizes)]]
    lines += [[len(parents) + 1, *parents, child] for child, parents in enumerate(net.structure)]
    lines += [[net.table(name).size, *net.table(name).ravel().tolist()] for name in net.variables]
    solving = []

    def answer(given):
        problem = pytoulbar2.CFN()
        problem.Read(str(model))
        for name, state in given.items():
            problem.Assign(net.variables.index(name), net.states(name).index(state))
        start = time.perf_counter()
        codes = problem.Solve()[0]
        solving.append(time.perf_counter() - start)
        return {
            name: net.states(name)[code] for name, code in zip(net.variables, codes, strict=True)
        }

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "network.uai")
        model.write_text("\n".join(" ".join(map(str, line)) for line in lines) + "\n")
        results = []
        for evidence in jobs:
            solving.clear()
            _, answers = timed_answers(answer, evidence, budget)
            results.append((sum(solving) / len(solving), answers))
    return results
