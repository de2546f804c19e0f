"""Independent truth for structure learning: scores from their formulas, and every small graph."""

from collections import Counter
from itertools import combinations, product
from math import lgamma, log, prod

import numpy as np

from beliefnet.core.graph import reachable
from tests.oracle import marginal


def draw(net, count, seed=0):
    """A dict of columns, by ancestral sampling."""
    rng, codes = np.random.default_rng(seed), {}
    for name in (net.variables[position] for position in net.order):
        rows = net.table(name)[tuple(codes[parent] for parent in net.parents(name))]
        below = (np.cumsum(rows, -1) < rng.random((count, 1))).sum(-1)
        codes[name] = np.minimum(below, rows.shape[-1] - 1)
    return {name: [net.states(name)[code] for code in codes[name]] for name in net.variables}


def family_score(cases, child, parents, kind, ess=1.0, expert=None):
    """`expert` has the variables of `cases`, and no zeros."""
    rows, family = cases.resident, [*parents, child]
    shape = cases.schema.sizes[family].tolist()
    cells, totals = Counter(), Counter()
    for states, weight in zip(rows.codes[family].T.tolist(), rows.weights, strict=True):
        if weight:
            cells[tuple(states)] += weight
            totals[tuple(states[:-1])] += weight
    if kind == "bic":
        fit = sum(count * log(count / totals[cell[:-1]]) for cell, count in cells.items())
        return fit - 0.5 * log(rows.weights.sum()) * prod(shape[:-1]) * (shape[-1] - 1)
    prior = np.full(shape, 1.0 if kind == "k2" else ess / prod(shape))
    if kind == "bde":
        prior = ess * marginal(expert, [cases.schema.names[member] for member in family])
    return sum(lgamma(prior[cell] + n) - lgamma(prior[cell]) for cell, n in cells.items()) - sum(
        lgamma(prior[row].sum() + n) - lgamma(prior[row].sum()) for row, n in totals.items()
    )


def is_acyclic(structure):
    return not any(child in reachable(structure, own) for child, own in enumerate(structure))


def every_graph(count):
    pairs = list(combinations(range(count), 2))
    for choice in product(range(3), repeat=len(pairs)):
        arcs = [pair[:: 3 - 2 * way] for pair, way in zip(pairs, choice, strict=True) if way]
        structure = tuple(tuple(sorted(p for p, c in arcs if c == v)) for v in range(count))
        if is_acyclic(structure):
            yield structure
