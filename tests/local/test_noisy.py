import itertools
import pickle

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.apps.nodes import node_table
from beliefnet.core.rows import Rows
from tests.oracle import joint_table, marginal


def causes(priors):
    return [bn.Table(f"c{i}", ["no", "yes"], [1 - p, p]) for i, p in enumerate(priors)]


def graded(seed, descending=False):
    rng = np.random.default_rng(seed)
    effects = {name: rng.dirichlet(np.ones(3), size) for name, size in (("a", 2), ("b", 3))}
    effects["a"][0] = [0, 0, 1] if descending else [1, 0, 0]
    return bn.Network(
        [
            bn.Table("a", range(2), rng.dirichlet(np.ones(2))),
            bn.Table("b", range(3), rng.dirichlet(np.ones(3), 2), "a"),
            bn.NoisyMax("y", range(3), effects, rng.dirichlet(np.ones(3)), descending),
            bn.Table("z", range(2), rng.dirichlet(np.ones(2), 3), "y"),
        ]
    )


def test_noisy_or_table():
    net = bn.Network([*causes([0.5, 0.5]), bn.NoisyOr("e", {"c0": 0.8, "c1": 0.5}, leak=0.1)])
    np.testing.assert_allclose(net.table("e")[..., 0], [[0.9, 0.45], [0.18, 0.09]])


def test_the_present_state_goes_by_its_name():
    net = bn.Network(
        [
            bn.Table("a", ["yes", "no"], [0.5, 0.5]),
            bn.Table("b", ["low", "mid", "high"], [0.2, 0.3, 0.5]),
            bn.NoisyOr("e", {"a": 0.8, "b": {"high": 0.5}}, states=[True, False]),
        ]
    )
    np.testing.assert_allclose(net.table("e")[..., 0], [[0.8, 0.8, 0.9], [0, 0, 0.5]])
    np.testing.assert_array_equal(bn.Network(net.nodes).table("e"), net.table("e"))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(net)).table("e"), net.table("e"))


@pytest.mark.parametrize("descending", [False, True])
def test_noisy_max_is_the_highest_of_independent_draws(descending):
    net = graded(0, descending)
    node, highest = net.node("y"), min if descending else max
    expected = np.zeros((2, 3, 3))
    for a, b, *levels in itertools.product(range(2), *[range(3)] * 4):
        rows = node.leak, node.causes["a"][a], node.causes["b"][b]
        expected[a, b, highest(levels)] += np.prod(
            [row[k] for row, k in zip(rows, levels, strict=True)]
        )
    np.testing.assert_allclose(net.table("y"), expected)


@pytest.mark.parametrize("memory_limit", [None, 200])
def test_answers_match_the_full_table(memory_limit):
    for seed, given in itertools.product(range(8), [{}, {"z": "1"}, {"y": "2"}]):
        net = graded(seed)
        table = joint_table(net, given)
        with bn.settings(memory_limit=memory_limit):
            joint = net.joint(["b", "y"], given)
            found = [one.log_joint for one in net.explanations(given, top=4)]
            best = net.explain(given).log_joint
        np.testing.assert_allclose(joint, marginal(net, ["b", "y"], given) / table.sum())
        np.testing.assert_allclose(found, np.log(np.sort(table.ravel())[::-1][:4]))
        assert best == pytest.approx(found[0])


@pytest.mark.parametrize("most_prior", [0.05, 0.5, 0.9])
def test_forty_causes(most_prior):
    rng = np.random.default_rng(1)
    priors, strengths = rng.uniform(0.01, most_prior, 40), rng.uniform(0.02, 0.3, 40)
    effect = bn.NoisyOr("e", {f"c{i}": s for i, s in enumerate(strengths)}, leak=0.001)
    net = bn.Network([*causes(priors), effect])
    absent = 0.999 * np.prod(1 - priors * strengths)
    absent_given_first = absent * (1 - strengths[0]) / (1 - priors[0] * strengths[0])
    expected = priors[0] * (1 - absent_given_first) / (1 - absent)
    assert net.query("c0", {"e": "yes"})["c0"]["yes"] == pytest.approx(expected)

    # Only assignments that no other beats in both prior and strength can be best.
    front = [(1.0, 0.999)]
    for p, s in zip(priors, strengths, strict=True):
        grown = [pair for w, q in front for pair in ((w * (1 - p), q), (w * p, q * (1 - s)))]
        front = []
        for w, q in sorted(grown, reverse=True):
            if not front or q < front[-1][1]:
                front.append((w, q))
    present = max(w * (1 - q) for w, q in front)
    assert net.explain({"e": "yes"}).log_joint == pytest.approx(np.log(present))
    either = max(present, 0.999 * np.prod(np.maximum(1 - priors, priors * (1 - strengths))))
    assert net.explain().log_joint == pytest.approx(np.log(either))
    with pytest.raises(bn.LimitError):
        net.table("e")


@pytest.mark.parametrize("descending", [False, True])
def test_expected_counts_are_the_gradient_of_the_likelihood(descending):
    net = graded(2, descending)
    codes = np.array([[1, -1, 0], [2, 1, -1], [1, 2, -1], [-1, 0, 1]], dtype=np.int16)
    rows = Rows(codes, np.empty((0, 3)), np.ones(3))
    counts = net.engine.expected_statistics(rows)[0][2]
    node, leaves = net.node("y"), net.node("y").leaves

    def likelihood(probabilities):
        nodes = [*net.nodes[:2], node.with_leaves(type(leaves)(probabilities)), net.nodes[3]]
        engine = type(net.engine)(net.schema, nodes)
        return engine.expected_statistics(rows)[1].sum()

    for cell in np.ndindex(counts.shape):
        nudged = leaves.probabilities.copy()
        nudged[cell] *= 1 + 1e-6
        slope = (likelihood(nudged) - likelihood(leaves.probabilities)) / 1e-6
        assert counts[cell] == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bn.NoisyOr("e", {"c0": 1.2}), "strength of 'c0'"),
        (lambda: bn.NoisyOr("e", {"c0": 0.5}, leak="some"), "leak of 'e'"),
        (lambda: bn.NoisyOr("e", ["c0"]), "dict by parent"),
        (lambda: bn.NoisyOr("e", {"c0": 0.5}, states=["a", "b", "c"]), "two states"),
        (lambda: bn.NoisyOr("e", {"wide": 0.5}), "strengths by state"),
        (lambda: bn.NoisyOr("e", {"c0": {"yse": 0.5}}), "Did you mean 'yes'"),
        (lambda: bn.NoisyMax("e", [0, 1], {"c0": [[1, 0]]}), "shape"),
        (lambda: bn.NoisyMax("e", [0, 1], {"c0": {"yes": [0.5, 0.4]}}), "c0=yes sums to 0.9"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(bn.InputError, match=message):
        bn.Network([*causes([0.5]), bn.Table("wide", range(3), [0.2, 0.3, 0.5]), build()])


def test_its_printed_table_names_the_causes_states():
    net = bn.Network([bn.Table("flu", ["yes", "no"], [0.1, 0.9]), bn.NoisyOr("ill", {"flu": 0.8})])
    assert node_table(net.node("ill")).rows[1] == ["flu = yes", "0.2000", "0.8000"]


def test_forty_causes_with_even_odds_are_explained():
    even = causes([0.5] * 40)
    net = bn.Network([*even, bn.NoisyOr("effect", {cause.name: 0.1 for cause in even})])
    best = net.explain({"effect": "yes"})
    assert set(best.values.values()) == {"yes"}
    assert best.log_joint == pytest.approx(np.log(0.5**40 * (1 - 0.9**40)))


@pytest.mark.parametrize("effects", [1, 2])
def test_forty_identical_causes(effects):
    strengths = {f"c{i}": 0.1 for i in range(40)}
    alarms = [bn.NoisyOr(f"e{j}", strengths, leak=0.001) for j in range(effects)]
    net, present = bn.Network([*causes([0.43] * 40), *alarms]), np.arange(41)
    logs = present * np.log(0.43) + (40 - present) * np.log(0.57)
    logs += effects * np.log(1 - 0.999 * 0.9**present)
    found = net.explanations({alarm.name: "yes" for alarm in alarms}, top=2)
    assert [one.log_joint for one in found] == pytest.approx([logs.max()] * 2)
    assert found[0].values != found[1].values


@pytest.mark.parametrize("top", [1, 4])
def test_comparing_branches_loses_no_explanation(monkeypatch, top):
    monkeypatch.setattr("beliefnet.infer.maxima._RIVALS_AFTER", 0)
    monkeypatch.setattr("beliefnet.infer.maxima._SEARCH_AFTER", 0)
    monkeypatch.setattr("beliefnet.infer.maxima._SEARCH_GAIN", 0)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        strengths = [{f"c{i}": s for i, s in enumerate(rng.uniform(0.05, 0.3, 14))} for _ in "ab"]
        alarms = [
            bn.NoisyOr(name, own, leak=0.01) for name, own in zip("ab", strengths, strict=True)
        ]
        net, given = (
            bn.Network([*causes(rng.uniform(0.3, 0.5, 14)), *alarms]),
            {"a": "yes", "b": "yes"},
        )
        found = [one.log_joint for one in net.explanations(given, top)]
        np.testing.assert_allclose(
            found, np.log(np.sort(joint_table(net, given).ravel())[::-1][:top])
        )
