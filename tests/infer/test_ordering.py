import itertools
from math import prod

import numpy as np
import pytest

from beliefnet.infer.likelihoods import end_to_end
from beliefnet.infer.ordering import eliminate, graph_of, refine, search_order


def random_scopes(seed, count):
    rng = np.random.default_rng(seed)
    scopes = [rng.permutation(count)[: rng.integers(1, 4)].tolist() for _ in range(count + 2)]
    return scopes + [[v] for v in range(count)], rng.integers(2, 6, count)


def cliques_by_hand(scopes, order):
    factors, cliques = [set(scope) for scope in scopes], []
    for variable in order:
        cliques.append(set().union(*(scope for scope in factors if variable in scope)))
        factors = [s for s in factors if variable not in s] + [cliques[-1] - {variable}]
    return cliques


def cells_by_hand(scopes, sizes, order):
    return sum(prod(int(sizes[v]) for v in clique) for clique in cliques_by_hand(scopes, order))


@pytest.mark.parametrize("seed", range(10))
def test_costs_are_those_of_the_orders_and_stages_hold(seed):
    scopes, sizes = random_scopes(seed, 40)
    graph = graph_of(sizes, *end_to_end(scopes))
    stages = (np.arange(40) < 5).astype(np.int64)
    greedy = search_order(graph, stages)
    annealed = refine(graph, greedy, stages, share=3e5 / greedy.cells)
    for variables, cells in (greedy, annealed):
        assert sorted(variables[-5:]) == [0, 1, 2, 3, 4] and len(set(variables)) == 40
        assert cells == cells_by_hand(scopes, sizes, variables)
    assert annealed.cells <= greedy.cells


@pytest.mark.parametrize("seed", range(5))
def test_annealing_finds_the_optimum_of_small_graphs(seed):
    scopes, sizes = random_scopes(seed, 6)
    graph = graph_of(sizes, *end_to_end(scopes))
    best = min(cells_by_hand(scopes, sizes, order) for order in itertools.permutations(range(6)))
    assert refine(graph, search_order(graph), share=1e4).cells == best


def test_eliminate_keeps_what_it_is_told_to():
    scopes, sizes = random_scopes(0, 12)
    order, cliques, cells = eliminate(scopes, sizes, keep=[3, 7])
    assert sorted([*order, 3, 7]) == list(range(12))
    assert [*map(set, cliques)] == cliques_by_hand(scopes, order)
    assert [clique[0] for clique in cliques] == list(order)
    assert cells == cells_by_hand(scopes, sizes, order)
