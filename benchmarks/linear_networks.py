"""Reading the public Gaussian and mixed networks, whose JSON layouts are no model format."""

import itertools
import json

import numpy as np

import beliefnet as bn

INTERCEPT = "(Intercept)"


def load_linear_network(path):
    cpds = json.loads(path.read_text(encoding="utf-8"))["cpds"]
    return bn.Network(_node(name, cpds) for name in cpds)


def _node(name, cpds):
    cpd = cpds[name]
    parents = [p for p in np.atleast_1d(cpd["parents"]).tolist() if "levels" in cpds[p]]
    levels = [cpds[parent]["levels"] for parent in parents]
    if "levels" in cpd:
        rows = {
            states: cpd["cpt"][",".join(map("{}={}".format, parents, states))]
            for states in (itertools.product(*levels) if parents else ())
        }
        return bn.Table(name, cpd["levels"], rows or cpd["cpt"], parents)

    def numbers(entry):
        """Entries by combination of states have the first parent changing fastest."""
        flat = [entry[str(key)] for key in range(len(entry))] if parents else entry
        return np.reshape(flat, [len(own) for own in levels], order="F")

    weights = {key: numbers(entry) for key, entry in cpd["coefficients"].items()}
    sd = numbers(cpd["sd"]) if parents else np.sqrt(numbers(cpd["variance"]))
    return bn.Gaussian(name, weights.pop(INTERCEPT), sd, weights, parents)
