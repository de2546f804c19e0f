"""Arcs and probabilities from cases."""

from typing import Any, Unpack

from beliefnet.core.settings import settings
from beliefnet.learn.canonical import canonical
from beliefnet.learn.em.structural import learn_network
from beliefnet.learn.ess import with_likeliest_ess
from beliefnet.learn.options import LearnOptions
from beliefnet.learn.posing import pose
from beliefnet.models.network import Network


def learn(cases: Any, *, threads: int | None = None, **options: Unpack[LearnOptions]) -> Network:
    """Learn a network from a table of cases, and from what an expert knows.

    prior: the expert's network. Its arcs are where the search starts, and its probabilities are
        worth `ess` cases. It may lack arcs, numbers or variables.
    ess: by default the cases behind a learned prior, 10 for an expert's numbers, else
        chosen from the cases (1 where `score` is given).
    kappa: the prior odds, in (0, 1], of each arc that differs from the expert's.
    rules: `Rules`, the path of a rules file, or a matrix in which 1 forbids row -> column.
    max_parents, order: further rules; parents come before their children in `order`.
    search: "auto", "tree", "greedy", "k2" (over `orders` random orders), "orders" or "exact".
    score: "auto", "bde", "bdeu", "k2" or "bic".
    effort: multiplies the steps of the search. `seed` fixes its random choices.
    time_limit: seconds, after which the best network so far is returned, as it is on Ctrl-C.
    local: "table", "tree" or "graph".
    missing: "model" (a blank is an unknown value) or "state".
    hidden: the number of states of each variable that no column holds.
    target: the column that matters most.
    discrete, continuous, bins, states, blanks, recode, rare, names, ignore, weights, decimal,
    encoding, sheet: how to read columns, where the inferred way is not wanted.
    """
    with settings(threads):
        problem, coded = pose(cases, **options)
        if problem.target is not None or coded.blank_weights.any():  # folds or values are drawn
            coded = canonical(coded)
        return learn_network(with_likeliest_ess(problem, coded), coded)
