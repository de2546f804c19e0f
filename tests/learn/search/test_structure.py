from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.equivalence import class_distance
from beliefnet.data.cases import Cases
from beliefnet.learn.posing import pose
from beliefnet.learn.problem import arc_matrix, structure_of
from beliefnet.learn.scores.network import NetworkScore
from beliefnet.learn.search import cache as cache_module
from beliefnet.learn.search.random_orders import random_orders, stages
from beliefnet.learn.search.structure import find_structure
from beliefnet.learn.search.tree import maximum_branching
from tests.learn.reference import draw, every_graph, family_score, is_acyclic
from tests.oracle import random_network
from tests.shared import shared

SEARCHES = ["tree", "greedy", "k2", "orders", "exact"]
GRAPHS = list(every_graph(4))


def scorer(problem, cases, expert=None):
    @cache
    def family(child, parents):
        return family_score(cases, child, parents, problem.score, problem.prior.ess, expert)

    return lambda graph: (
        sum(map(family, range(len(graph)), graph)) + problem.log_structure_prior(graph)
    )


def obeys(problem, graph):
    arcs = arc_matrix(graph)
    return (
        is_acyclic(graph)
        and not (arcs & problem.forbidden).any()
        and (arcs >= problem.required).all()
        and arcs.sum(0).max() <= problem.max_parents
    )


def random_rules(names, seed, required=1):
    rng = np.random.default_rng(seed)
    order = rng.permutation(names).tolist()
    require = [(order[i], order[i + 1 + i % 2]) for i in range(required)]
    pairs = [pair for pair in permutations(names, 2) if pair not in require]
    forbid = [pair for pair in pairs if rng.random() < 0.25]
    return bn.Rules(forbid, require, max_parents=2)


@pytest.fixture(scope="module")
def alarm():
    net = bn.load(shared("networks/alarm.bif.gz"))
    return net, draw(net, 10_000)


@pytest.mark.parametrize("score", ["bic", "bdeu", "k2", "bde"])
@pytest.mark.parametrize("seed", range(4))
def test_exact_search_finds_the_best_of_every_graph(score, seed):
    table = draw(random_network(seed, size=4, zeros=0), 300, seed)
    expert = random_network(seed, size=4, zeros=0) if score == "bde" else None
    rules = random_rules(list(table), seed) if seed % 2 and not expert else None
    problem, cases = pose(table, search="exact", score=score, prior=expert, rules=rules, kappa=0.3)
    total, found = scorer(problem, cases, expert), find_structure(problem, cases)
    assert obeys(problem, found)
    assert total(found) == pytest.approx(max(total(g) for g in GRAPHS if obeys(problem, g)))


@pytest.mark.parametrize("seed", range(6))
def test_order_search_reaches_the_exact_optimum(seed):
    table = draw(random_network(seed, size=9), 1000, seed)
    rules = random_rules(list(table), seed, required=2) if seed % 2 else None
    problem, cases = pose(table, score="bic", rules=rules)
    total = scorer(problem, cases)
    best = find_structure(replace(problem, search="exact"), cases)
    assert total(find_structure(problem, cases)) == pytest.approx(total(best))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("seed", range(5))
def test_rules_hold_in_every_result(search, seed):
    table = draw(random_network(seed, size=8, most_parents=4), 1500, seed)
    problem, cases = pose(table, search=search, rules=random_rules(list(table), seed, required=4))
    assert obeys(problem, find_structure(problem, cases))


@pytest.mark.parametrize("search", ["greedy", "orders"])
@pytest.mark.parametrize("seed", range(2))
def test_no_single_move_improves_a_result_under_the_experts_score(search, seed):
    expert = random_network(seed, size=6, zeros=0)
    cases = draw(expert, 150, seed)
    one, other = next(
        (a, b) for a, b in permutations(cases, 2) if {(a, b), (b, a)}.isdisjoint(expert.arcs)
    )
    cases[one] = [state if state in expert.states(one) else "s0" for state in cases[other]]
    problem, cases = pose(cases, prior=expert, ess=20, search=search)
    total, found = scorer(problem, cases, expert), find_structure(problem, cases)
    assert class_distance(found, problem.prior.structure) > 0
    for parent, child in permutations(range(6), 2):
        arcs = arc_matrix(found)
        arcs[parent, child], arcs[child, parent] = not arcs[parent, child], False
        if is_acyclic(other := structure_of(arcs)):
            assert total(other) <= total(found) + 1e-6


@pytest.mark.parametrize("seed", range(12))
def test_branching_is_the_heaviest_forest(seed):
    gains = np.random.default_rng(seed).integers(-3, 9, (4, 4)).astype(float)
    arcs = maximum_branching(gains)
    forest = tuple(tuple(p for p, c in arcs if c == child) for child in range(4))
    forests = [graph for graph in GRAPHS if max(map(len, graph)) <= 1]
    assert forest in forests
    assert gains.T[arc_matrix(forest)].sum() == max(gains.T[arc_matrix(g)].sum() for g in forests)


def test_tree_weighs_pairs_beside_the_required_parents():
    table = draw(random_network(3, size=4), 500)
    problem, cases = pose(table, search="tree", score="k2", rules=bn.Rules(root="v1"))
    total = scorer(problem, cases)
    trees = (g for g in GRAPHS if obeys(problem, g) and max(map(len, g)) <= 2)
    assert total(find_structure(problem, cases)) == pytest.approx(max(map(total, trees)))


def test_k2_on_one_order_is_the_textbook_algorithm():
    table = draw(random_network(5, size=7), 800)
    order = sorted(table, reverse=True)
    problem, cases = pose(table, search="k2", score="k2", order=order, max_parents=2)
    found, places = find_structure(problem, cases), list(map(cases.schema.index, order))
    for rank, child in enumerate(places):
        parents = []
        for _ in range(2):
            options = [parents] + [[*parents, v] for v in places[:rank] if v not in parents]
            parents = max(options, key=lambda own: family_score(cases, child, own, "k2"))
        assert found[child] == tuple(sorted(parents))


def test_random_orders_follow_tiers_and_required_arcs_and_nothing_else():
    rules = bn.Rules(forbid=[("d", "e")], require=[("d", "c")], tiers=[["a", "b"], list("cde")])
    forbidden, required = rules.constraints(list("abcde"))
    orders = random_orders(
        structure_of(required), 500, np.random.default_rng(0), stages(~forbidden)
    )
    drawn = {"".join("abcde"[v] for v in order) for order in orders}
    assert drawn == {first + last for first in ("ab", "ba") for last in ("dce", "dec", "edc")}


def test_alarm_is_recovered_alike_with_any_threads(alarm):
    net, table = alarm
    learned = bn.learn(table, threads=2)
    assert bn.compare(net, learned).distance <= 4
    assert bn.learn(table, threads=1).arcs == learned.arcs


def test_chunks_give_the_same_structure_as_memory():
    problem, cases = pose(draw(random_network(0, size=12), 2000))
    halves = [cases.resident.take(half) for half in (slice(700), slice(700, None))]
    assert find_structure(problem, Cases(cases.schema, halves)) == find_structure(problem, cases)


@pytest.mark.parametrize("search", ["greedy", "k2", "orders"])
def test_a_full_cache_is_emptied_and_the_search_goes_on(alarm, monkeypatch, search):
    problem, cases = pose(alarm[1], search=search, score="bic", effort=0.1)
    tree = find_structure(replace(problem, search="tree"), cases)
    monkeypatch.setattr(cache_module, "CACHE_BYTES", 60_000)
    total = scorer(problem, cases)
    assert total(find_structure(problem, cases)) > total(tree) + 5000


@pytest.mark.parametrize("calls", [0, 2, 12, 40])
def test_ctrl_c_returns_the_best_so_far(alarm, monkeypatch, calls):
    budget, neighbours = iter(range(calls)), NetworkScore.neighbours

    def interrupted(*arguments):
        if next(budget, None) is None:
            raise KeyboardInterrupt
        return neighbours(*arguments)

    monkeypatch.setattr(NetworkScore, "neighbours", interrupted)
    net = bn.learn(alarm[1], score="bic", rules=bn.Rules(require=[("BP", "HR")]))
    assert net.training.stopped_early
    assert ("BP", "HR") in net.arcs
    assert len(net.arcs) >= (30 if calls else 1)


@pytest.mark.parametrize("search", SEARCHES[1:])
def test_time_limit_returns_a_network(search):
    net = bn.learn(draw(random_network(0), 300), search=search, time_limit=0)
    assert net.training.stopped_early
    assert net.arcs


def test_exact_search_refuses_many_variables(alarm):
    with pytest.raises(bn.LimitError, match="orders"):
        bn.learn(alarm[1], search="exact")
