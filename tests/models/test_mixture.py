import itertools
import pickle

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.infer import mixture_explain
from tests.oracle import joint_table

NAMES = ["a", "b", "c", "d"]
STATES = ["x", "y", "z"]
GIVEN = [{}, {"b": "y"}, {"a": {"x", "z"}, "d": {"x": 0.2, "y": 0.7}}]


def network(rng, names):
    order = rng.permutation(names).tolist()
    nodes = []
    for index, name in enumerate(order):
        parents = order[max(index - 2, 0) : index]
        table = rng.dirichlet([0.7] * 3, (3,) * len(parents))
        table[(table < 0.05)] = 0
        nodes.append(bn.Table(name, STATES, table / table.sum(-1, keepdims=True), parents))
    return bn.Network(nodes)


def example(seed):
    """Components with their variables in different orders; the last has a hidden one."""
    rng = np.random.default_rng(seed)
    networks = [network(rng, NAMES), network(rng, NAMES), network(rng, [*NAMES, "own"])]
    return bn.Mixture(networks, rng.dirichlet([3, 3, 3]))


def truth(mixture, given=None):
    """P(component, a, b, c, d, given)."""
    tables = []
    for net, weight in zip(mixture.components, mixture.weights, strict=True):
        axes = [net.variables.index(name) for name in NAMES]
        table = joint_table(net, given)
        tables.append(weight * np.einsum(table, list(range(table.ndim)), axes))
    return np.array(tables)


def cell(values, given):
    known = {name: state for name, state in given.items() if isinstance(state, str)} | values
    return tuple(STATES.index(known[name]) for name in NAMES if name in known)


@pytest.mark.parametrize("given", GIVEN)
@pytest.mark.parametrize("seed", range(3))
def test_queries_and_explanations_equal_enumeration(seed, given):
    mixture = example(seed)
    table = truth(mixture, given)
    posterior = mixture.query(given=given)
    assert posterior.log_evidence == pytest.approx(np.log(table.sum()), abs=1e-12)
    np.testing.assert_allclose([*posterior["c"].values()], table.sum((0, 1, 2, 4)) / table.sum())
    np.testing.assert_allclose(
        mixture.joint(["d", "a"], given), table.sum((0, 2, 3)).T / table.sum()
    )
    found = mixture.explanations(given, top=6)
    np.testing.assert_allclose(np.exp([e.log_joint for e in found]), -np.sort(-table, None)[:6])
    for one in found:
        assert table[one.component][cell(one.values, given)] == pytest.approx(np.exp(one.log_joint))


@pytest.mark.parametrize("small_joint", [0, 100])
@pytest.mark.parametrize("given", GIVEN)
@pytest.mark.parametrize("seed", range(3))
def test_over_sums_the_component_out(seed, given, small_joint, monkeypatch):
    monkeypatch.setattr(mixture_explain, "_SMALL_JOINT", small_joint)
    mixture = example(seed)
    table = truth(mixture, given).sum((0, 2))
    found = mixture.explanations(given, top=30, over=["a", "c", "d"])
    np.testing.assert_allclose(np.exp([e.log_joint for e in found]), -np.sort(-table[table > 0]))
    for one in found:
        assert one.component is None
        assert table[cell(one.values, {})] == pytest.approx(np.exp(one.log_joint))


def test_calls_on_tables():
    mixture = pickle.loads(pickle.dumps(example(4)))
    table = truth(mixture)
    pairs = [p for p in itertools.product(range(3), repeat=2) if table[:, p[0], p[1]].sum() > 0]
    cases = {"a": [STATES[a] for a, _ in pairs], "b": [STATES[b] for _, b in pairs]}
    rows = np.array([table[:, a, b] for a, b in pairs])
    totals = rows.sum((1, 2, 3))
    np.testing.assert_allclose(mixture.log_likelihood(cases), np.log(totals))
    np.testing.assert_allclose(mixture.membership(cases), rows.sum((2, 3)) / totals[:, None])
    np.testing.assert_allclose(
        mixture.predict_proba(cases, "d"), rows.sum((1, 2)) / totals[:, None]
    )
    best = [np.unravel_index(row.argmax(), row.shape) for row in rows]
    assert list(mixture.complete(cases)["c"]) == [STATES[c] for _, c, _ in best]


def test_samples_and_estimates_agree_with_the_exact_answer():
    mixture, given = example(1), {"b": "y"}
    exact = mixture.query("c", given)["c"]
    drawn = mixture.sample(20_000, given)
    estimate = mixture.query("c", given, method="sample", samples=20_000)["c"]
    for state in STATES:
        assert (drawn["c"] == state).mean() == pytest.approx(exact[state], abs=0.015)
        assert abs(estimate[state] - exact[state]) < 5 * estimate.standard_errors[state] < 0.05


def test_nested_mixtures_and_interventions():
    first, second, third = example(2).components
    nested = bn.Mixture([bn.Mixture([first, second], [0.25, 0.75]), third], [0.8, 0.2])
    flat = bn.Mixture([first, second, third], [0.2, 0.6, 0.2])
    np.testing.assert_allclose(nested.joint(NAMES), truth(flat).sum(0))
    by_network = flat.membership({"a": STATES})
    np.testing.assert_allclose(nested.membership({"a": STATES})[:, 1], by_network[:, 2])
    assert nested.explain().component == flat.explain().component // 2
    each = bn.Mixture([net.do({"b": "z"}) for net in flat.components], flat.weights)
    np.testing.assert_allclose(nested.do({"b": "z"}).joint(NAMES), truth(each).sum(0))


def two_kinds():
    def kind(chance, mean):
        nodes = [bn.Table("s", ["on", "off"], [chance, 1 - chance]), bn.Gaussian("h", mean, 1)]
        return bn.Network([*nodes, bn.Table("same", ["0", "1"], [0.5, 0.5])])

    return bn.Mixture([kind(1, 0), kind(0.2, 4)], [0.25, 0.75])


def test_continuous_variables_and_evidence_that_one_component_rules_out():
    mixture = two_kinds()
    assert mixture.query("h")["h"].mean == pytest.approx(3)
    assert mixture.query("h")["h"].sd == pytest.approx(2)
    assert mixture.query("h", {"s": "off"})["h"].mean == pytest.approx(4)
    assert mixture.explain({"s": "on"}, over="h").values["h"] == pytest.approx(4 * 0.15 / 0.4)
    assert mixture.predict({"s": ["on"]}, "h")[0] == pytest.approx(4 * 0.15 / 0.4)
    with pytest.raises(bn.ImpossibleEvidenceError):
        mixture.do({"s": "on"}).query(given={"s": "off"})


def test_summary_names_what_differs():
    summary = two_kinds().summary()
    traits = [(t.variable, t.state, t.inside, t.outside) for t in summary.clusters[0].traits]
    assert traits == [("h", None, 0, 4), ("s", "on", 1, pytest.approx(0.2))]
    assert "component 1: 75.0% of cases" in str(summary)


def test_bad_mixtures_are_refused():
    net = bn.Network([bn.Table("a", ["x", "y"], [0.5, 0.5])])
    for components, weights, message in [
        ([], None, "one or more"),
        ([net, net], [1], "2 numbers"),
        ([net, net], [0.5, 0.9], "sums to 1.4"),
        ([net, bn.Network([bn.Table("a", ["x"], [1])])], None, "same states"),
        ([net, bn.Network([bn.Table("b", ["x"], [1])])], None, "in common"),
    ]:
        with pytest.raises(bn.InputError, match=message):
            bn.Mixture(components, weights)


def test_point_masses_count_as_in_the_network_with_a_selector():
    ill, stay, fee = [[0.9, 0.1], [0.4, 0.6]], [[0, 3], [0.5, 3]], [[0, 0], [0, 5]]
    stay_sd, fee_sd = [[0, 1], [0.01, 1]], [[1, 1], [0, 0]]

    def nodes(k, above):
        return [
            bn.Table("ill", ["no", "yes"], np.array(ill)[k], above),
            bn.Gaussian("stay", np.array(stay)[k], np.array(stay_sd)[k], parents=[*above, "ill"]),
            bn.Gaussian("fee", np.array(fee)[k], np.array(fee_sd)[k], parents=[*above, "ill"]),
        ]

    mixture = bn.Mixture([bn.Network(nodes(0, [])), bn.Network(nodes(1, [])[::-1])], [0.3, 0.7])
    whole = bn.Network([bn.Table("k", [0, 1], [0.3, 0.7]), *nodes(slice(None), ["k"])])
    table = {"stay": [0.0, 0.0, 2.0, 0.5, None, 2.0], "fee": [None, 1.0, 5.0, 0.0, 0.0, 1.0]}
    close = np.testing.assert_allclose
    close(mixture.membership(table), whole.predict_proba(table, "k"), atol=1e-9)
    close(mixture.log_likelihood(table), whole.log_likelihood(table))
    close(mixture.predict_proba(table, "ill"), whole.predict_proba(table, "ill"), atol=1e-9)
    for row in zip(*table.values(), strict=True):
        given = dict(zip(table, row, strict=True))
        close(mixture.joint(["ill"], given), whole.joint(["ill"], given), atol=1e-9)
        close(mixture.explain(given).log_joint, whole.explain(given).log_joint)
