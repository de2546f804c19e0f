import itertools
import pickle

import numpy as np
import pytest

import beliefnet as bn

STATES = ["a", "b", "c"]


def random_rules(seed, parents=5, count=6):
    rng = np.random.default_rng(seed)

    def condition():
        names = rng.permutation(parents)[: rng.integers(1, 4)]
        return {f"p{i}": set(rng.permutation(STATES)[: rng.integers(1, 4)]) for i in names}

    conditions = [[condition() for _ in range(rng.integers(1, 3))] for _ in range(count)]
    return [(one, rng.dirichlet([1, 1]).tolist()) for one in [*conditions, [{}]]]


def first_match(rules, case):
    for options, row in rules:
        if any(all(case[name] in option[name] for name in option) for option in options):
            return row
    raise AssertionError


def network_of(rules, parents):
    roots = [bn.Table(f"p{i}", STATES, [0.5, 0.3, 0.2]) for i in range(parents)]
    return bn.Network([*roots, bn.DecisionGraph("x", ["no", "yes"], rules)])


@pytest.mark.parametrize("seed", range(12))
def test_table_walk_paths_and_chain_follow_the_first_rule_that_holds(seed):
    rules = random_rules(seed)
    node = pickle.loads(pickle.dumps(network_of(rules, 5))).node("x")
    codes = np.array([*itertools.product(range(3), repeat=len(node.parents))], dtype=np.int16)
    truth = [
        first_match(rules, dict(zip(node.parents, np.array(STATES)[c], strict=True))) for c in codes
    ]
    rows = node.leaves.probabilities
    np.testing.assert_allclose(node.table().reshape(-1, 2), truth)
    leaves = node.leaf_of(codes.T)
    np.testing.assert_allclose(rows[leaves], truth)

    covered = np.zeros(len(codes))
    for leaf, box in node.branching.paths():
        inside = np.all([allowed[codes[:, parent]] for parent, allowed in box.items()], axis=0)
        assert inside.any() and (leaves[inside] == leaf).all()
        covered += inside
    assert (covered == 1).all()

    places = np.ones((len(codes), 1))
    for factor in node.leaf_factors():
        table = factor.table.reshape(places.shape[1], 3, -1)
        states = codes[:, node.parents.index(factor.parents[-1])]
        places = np.einsum("np,pnq->nq", places, table[:, states])
    np.testing.assert_allclose(places @ rows, truth)


def test_thirty_parents_are_queried_without_a_table():
    chances = np.linspace(0.9, 0.2, 30)
    rules = [({f"p{i}": "c"}, [1 - p, p]) for i, p in enumerate(chances)] + [({}, [1, 0])]
    net = network_of(rules, 30)
    assert sum(factor.table.size for factor in net.node("x").factors()) < 50_000
    with pytest.raises(bn.LimitError):
        net.table("x")
    first = 0.2 * 0.8 ** np.arange(30) * chances
    assert net.query("x")["x"]["yes"] == pytest.approx(first.sum())
    assert net.query("p0", {"x": "yes"})["p0"]["c"] == pytest.approx(first[0] / first.sum())
    assert net.explain({"x": "yes"}).values["p0"] == "c"


def test_prints_as_rules_inside_and_outside_a_network():
    rules = [
        ([{"p0": "a", "p1": {"b"}}, {"p2": "c"}], [0.25, 0.75]),
        ({}, {"no": 1}),
    ]
    expected = """x:
  if p0 is a:
    if p1 is b: [1] no 0.2500, yes 0.7500
    else: [2]
      if p2 is c: as [1]
      else: no 1.0000, yes 0.0000
  else: as [2]"""
    assert str(network_of(rules, 3).node("x")) == expected
    assert "if p1 is b" in str(bn.DecisionGraph("x", ["no", "yes"], rules))


def test_gaussian_leaves():
    rules = [
        ({"p": "a"}, {"mean": 1, "sd": 2, "weights": {"u": 3}}),
        ({"p": ["b", "c"]}, {"mean": -1, "sd": 1}),
    ]
    nodes = [bn.Table("p", STATES, [0.5, 0.3, 0.2]), bn.Gaussian("u", 2, 1)]
    net = bn.Network([*nodes, bn.DecisionGraph("y", None, rules)])
    assert "if p is a: mean 1 +3 * u, sd 2" in str(net.node("y"))
    assert net.query("y")["y"].mean == pytest.approx(0.5 * 7 - 0.5)


def test_plain_data_rebuilds_a_node_and_new_states_follow_the_rest():
    node = network_of([({"p0": "a"}, [0.1, 0.9]), ({}, [0.6, 0.4])], 1).node("x")
    parts = node.variable, node.parent_variables
    again = bn.DecisionGraph.from_tests(*parts, node.branching.tests, node.outcomes)
    wider = bn.Network([bn.Table("p0", ["new", "c", "b", "a"], [0.25] * 4), again])
    np.testing.assert_array_equal(wider.table("x")[:, 0], [0.6, 0.6, 0.6, 0.1])
    for tests in ([(0, [0, -1, -1])], [(0, [-1, -3, -1])], [(0, [-1])], [(1, [-1, -1, -1])]):
        with pytest.raises(bn.InputError, match="Test 0"):
            bn.DecisionGraph.from_tests(*parts, tests, node.outcomes)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([], "list of"),
        ([("p0", [0.5, 0.5])], "Rule 1 of 'x' must pair"),
        ([({}, [0.5, 0.5]), ({"p0": "a"}, [1, 0])], "always holds"),
        ([({"p0": "a"}, [0.5, 0.5]), ({"p0": "c"}, [1, 0])], "No rule of 'x' holds for p0=b"),
        ([({"p0": "A1"}, [0.5, 0.5]), ({}, [1, 0])], "Unknown state 'A1' of 'p0'"),
        ([({"q": "a"}, [0.5, 0.5]), ({}, [1, 0])], "Unknown parent 'q'"),
        ([({"p0": "a"}, [0.5, 0.5]), ({}, [1, 1])], "Rule 2 of 'x' sums to 2"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(bn.InputError, match=message):
        network_of(rules, 1)
