import itertools

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.core.parallel import spans
from beliefnet.data.cases import Cases
from beliefnet.learn.estimate import log_marginal, statistics
from beliefnet.learn.graphs import regions
from beliefnet.learn.graphs.grow import grow_nodes
from beliefnet.learn.posing import pose
from beliefnet.learn.prior import Prior
from tests.oracle import joint_table, random_network

BITS = ["0", "1"]
ORDER = ["a", "b", "c", "d", "noise", "y"]


def planted():
    """y has two rows of probabilities; a tree needs many more leaves to tell them apart."""
    roots = [bn.Table(name, BITS, [0.5, 0.5]) for name in ("a", "b", "c", "noise")]
    rules = [([{"a": 1, "b": 1}, {"c": 1, "d": "x"}], [0.1, 0.9]), ({}, [0.8, 0.2])]
    y = bn.DecisionGraph("y", BITS, rules)
    return bn.Network([*roots, bn.Table("d", list("xyz"), [0.4, 0.3, 0.3]), y])


@pytest.fixture(scope="module")
def cases():
    return planted().sample(8000)


def divergence(truth, model):
    names = truth.variables
    p, q = truth.joint(names), model.joint(names)
    return float((p[p > 0] * np.log(p[p > 0] / q[p > 0])).sum())


@pytest.mark.parametrize("score", ["auto", "bdeu", "k2", "bic"])
@pytest.mark.parametrize("search", ["auto", "greedy"])
def test_merges_find_the_shared_leaves(cases, score, search):
    tree, graph = (
        bn.learn(cases, local=local, order=ORDER, score=score, search=search)
        for local in ("tree", "graph")
    )
    assert set("abcd") <= set(graph.parents("y"))
    assert graph.node("y").leaf_count <= 4 < tree.node("y").leaf_count < 24
    assert max(divergence(planted(), tree), divergence(planted(), graph)) < 0.004


def test_a_complete_split_is_used_where_every_state_differs():
    rows = np.random.default_rng(0).dirichlet(np.ones(4), 5)
    net = bn.Network(
        [bn.Table("p", ["a", "b", "c", "d", "e"], [0.2] * 5), bn.Table("y", range(4), rows, "p")]
    )
    learned = bn.learn(net.sample(20_000), local="tree", score="bdeu", order=["p", "y"])
    assert [len(set(test.targets)) for test in learned.node("y").branching.tests] == [5]


@pytest.mark.parametrize("local", ["tree", "graph"])
@pytest.mark.parametrize("search", ["auto", "greedy"])
@pytest.mark.parametrize("require", [[], [("noise", "y")]])
def test_rules_hold(cases, local, search, require):
    rules = bn.Rules(forbid=[("a", "y"), ("y", "b")], require=require, max_parents=2)
    net = bn.learn(cases, local=local, search=search, rules=rules)
    assert not {("a", "y"), ("y", "b")} & set(net.arcs) and set(require) <= set(net.arcs)
    assert max(len(net.parents(name)) for name in net.variables) == 2


def test_chunks_and_weights_give_the_same_graphs(cases):
    problem, coded = pose(cases, local="graph", score="bdeu", search="greedy")
    rows = coded.resident
    repeated = rows.take(np.repeat(np.arange(len(rows)), 2))
    halves = repeated.reweighted(repeated.weights / 2)
    chunks = Cases(coded.schema, [halves.take(span) for span in spans(len(halves), len(rows) - 9)])
    whole, parts = (grow_nodes(problem, one).nodes for one in (coded, chunks))
    assert list(map(str, whole)) == list(map(str, parts))


@pytest.mark.parametrize("listed", [0, 100_000])
def test_prior_counts_are_the_experts_probability_of_each_region(listed, monkeypatch):
    monkeypatch.setattr(regions, "_MOST_LISTED_CELLS", listed)
    expert = random_network(3, zeros=0)
    rules = [
        (
            [{"v0": "s0", "v1": "s1"}, {"v2": "s0"}],
            expert.table("v5").reshape(-1, len(expert.states("v5")))[0],
        )
    ]
    node = bn.DecisionGraph("v5", expert.states("v5"), [*rules, ({}, rules[0][1])]).bind(
        expert.schema
    )
    joint = np.einsum(
        joint_table(expert), range(6), [expert.variables.index(f"v{i}") for i in (0, 1, 2, 5)]
    )
    inside = joint[0, 1, 1:].sum(0) + joint[:, :, 0].sum((0, 1))
    expected = 7 * np.array([inside, joint.sum((0, 1, 2)) - inside])
    np.testing.assert_allclose(regions.leaf_counts(Prior(expert.schema, expert, 7), node), expected)


def test_a_fully_split_graph_scores_as_its_table(cases):
    rules = [({"a": a, "d": d}, [0.5, 0.5]) for a, d in itertools.product(BITS, "xyz")]
    problem, coded = pose(cases, ess=5)
    node = bn.DecisionGraph("y", BITS, rules).bind(coded.schema)
    found = coded.sum(statistics, coded.schema, [node])[0]
    with_arcs = bn.score([("a", "y"), ("d", "y")], cases.select("a", "d", "y"), score="bdeu", ess=5)
    parents = bn.score([], cases.select("a", "d"), score="bdeu", ess=5)
    assert log_marginal(found, regions.leaf_counts(problem.prior, node)) == pytest.approx(
        with_arcs - parents
    )


def test_a_confident_expert_survives_a_few_cases_and_leaves_carry_their_regions_counts():
    expert = random_network(1, zeros=0)
    few = expert.sample(30)
    assert divergence(expert, bn.learn(few, prior=expert, ess=1000, local="graph")) < 0.005
    problem, coded = pose(expert.sample(3000), prior=random_network(1), ess=20, local="graph")
    for node, counts in zip(*grow_nodes(problem, coded), strict=True):
        np.testing.assert_allclose(counts, regions.leaf_counts(problem.prior, node), atol=1e-9)


def test_gaussian_leaves_share_a_line_at_a_large_offset():
    rng = np.random.default_rng(0)
    kind, x = rng.choice(list("abcd"), 4000), rng.normal(size=4000)
    y = 1e8 + np.where(np.isin(kind, ["a", "c"]), 3 + 2 * x, x) + rng.normal(0, 0.5, 4000)
    table = {"kind": kind, "x": x, "y": y}
    net = bn.learn(table, local="graph", order=list(table), continuous=["x", "y"])
    node = net.node("y")
    assert node.leaf_count == 2
    np.testing.assert_allclose(node.leaves.slopes[node.leaf_table(), 0], [2, 1, 2, 1], atol=0.05)
    np.testing.assert_allclose(node.leaves.sds, 0.5, atol=0.03)


def test_blanks(cases):
    rng = np.random.default_rng(0)
    holed = cases.select(pl.when(pl.Series(rng.random(8000) > 0.15)).then(name) for name in ORDER)
    net = bn.learn(holed, local="graph", order=ORDER)
    assert isinstance(net.node("y"), bn.DecisionGraph) and divergence(planted(), net) < 0.01
