from itertools import combinations

import numpy as np
import pytest

from beliefnet.core.separation import d_separated, markov_blanket
from tests.oracle import marginal, random_network


@pytest.mark.parametrize("seed", range(4))
def test_separation_is_independence_in_a_generic_network(seed):
    net = random_network(seed, size=5, zeros=0)
    for x, y in combinations(range(5), 2):
        rest = set(range(5)) - {x, y}
        for given in (subset for size in range(4) for subset in combinations(rest, size)):
            joint = marginal(net, [net.variables[v] for v in (x, y, *given)])
            product = joint.sum(0, keepdims=True) * joint.sum(1, keepdims=True)
            independent = np.allclose(joint * joint.sum((0, 1)), product, rtol=1e-10, atol=0)
            assert d_separated(net.structure, [x], [y], given) == independent


@pytest.mark.parametrize("seed", range(4))
def test_blanket_holds_what_nothing_else_separates(seed):
    graph = random_network(seed, size=8).structure
    for node in range(8):
        others = set(range(8)) - {node}
        needed = [v for v in sorted(others) if not d_separated(graph, [node], [v], others - {v})]
        assert markov_blanket(graph, node) == needed
