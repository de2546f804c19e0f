import numpy as np
import pytest

import beliefnet as bn
from beliefnet.learn.posing import pose
from tests.learn.reference import draw
from tests.oracle import marginal, random_network

STATES = ["no", "yes"]
NOISY = [[0.9, 0.1], [0.1, 0.9]]


def network(**children):
    """A fair coin "a", and noisy copies: `b="a"` copies a, and `b=None` is another coin."""
    return bn.Network(
        bn.Table(name, STATES, NOISY, parent) if parent else bn.Table(name, STATES, [0.5, 0.5])
        for name, parent in {"a": None, **children}.items()
    )


def links(net):
    return {"".join(sorted(arc)) for arc in net.arcs}


def test_the_expert_prevails_over_few_cases_and_yields_to_many():
    expert, truth = network(b="a", c=None), network(b=None, c="a")
    assert bn.learn(draw(truth, 6), prior=expert, ess=50).arcs == expert.arcs
    assert links(bn.learn(draw(truth, 20_000), prior=expert, ess=20)) == {"ac"}


def test_cases_overrule_a_probability_of_zero():
    expert = bn.Network([network().node("a"), bn.Table("b", STATES, [[1, 0], [0, 1]], "a")])
    net = bn.learn(draw(network(b="a"), 5000), prior=expert, ess=10)
    assert net.arcs == (("a", "b"),)
    np.testing.assert_allclose(net.table("b"), NOISY, atol=0.02)


def test_kappa_is_the_price_of_each_changed_arc():
    expert, cases = network(b=None), draw(network(b="a"), 40)
    gain = bn.score([("a", "b")], cases, prior=expert) - bn.score(expert, cases, prior=expert)
    assert bn.learn(cases, prior=expert, kappa=np.exp(0.1 - gain)).arcs
    assert not bn.learn(cases, prior=expert, kappa=np.exp(-0.1 - gain)).arcs


def test_columns_and_states_that_one_side_lacks():
    cases = draw(network(b="a", c="b"), 400)
    cases["b"][:20] = ["maybe"] * 20
    expert = bn.Network(
        [bn.Table("a", [*STATES, "never"], [0.5, 0.4, 0.1]), bn.Table("b", STATES, [0.5, 0.5])]
    )
    net = bn.learn(cases, prior=expert, ess=200)
    assert (net.states("a"), net.states("b")) == ((*STATES, "never"), (*STATES, "maybe"))
    assert net.query(["b"])["b"]["maybe"] == pytest.approx(20 / 600, abs=0.005)
    # The expert's weight does not blur a column that the expert left out.
    assert net.query(["c"], {"b": "yes"})["c"]["yes"] == pytest.approx(0.9, abs=0.04)


def test_an_expert_with_states_alone_gets_a_tree():
    expert = bn.Network(bn.Table(name, STATES[::-1]) for name in "abc")
    net = bn.learn(draw(network(b="a", c="b"), 1000), prior=expert, search="tree")
    assert links(net) == {"ab", "bc"}
    assert net.states("a") == ("yes", "no")


def test_a_short_form_too_large_for_a_table_keeps_its_parents():
    causes = [bn.Table(f"c{i}", STATES, [0.9, 0.1]) for i in range(24)]
    expert = bn.Network([*causes, bn.NoisyOr("effect", {c.name: 0.5 for c in causes}, leak=0.1)])
    net = bn.learn(expert.sample(200), prior=expert)
    assert set(net.parents("effect")) == set(expert.parents("effect"))


def test_prior_counts_are_the_experts_joint_probabilities():
    expert = random_network(2, zeros=0)
    prior = pose(draw(expert, 10), prior=expert, ess=30)[0].prior
    joint = 30 * marginal(expert, [prior.schema.names[v] for v in (4, 0, 2)])
    np.testing.assert_allclose(prior.counts(2, [4, 0]), joint)
    first = np.arange(len(joint)) == 0
    np.testing.assert_allclose(prior.region_counts(2, {4: first}), joint[0].sum(0))


def test_updating_is_nearly_pooling():
    truth = random_network(4, size=7, zeros=0)
    old, new = draw(truth, 3000, 1), draw(truth, 1000, 2)
    updated = bn.learn(new, prior=bn.learn(old))
    pooled = bn.learn({name: old[name] + new[name] for name in old})
    assert updated.cases_seen == pytest.approx(4000, abs=20)
    assert abs(marginal(updated, truth.variables) - marginal(pooled, truth.variables)).sum() < 0.06


@pytest.mark.parametrize("search", ["tree", "greedy", "k2", "orders", "exact"])
def test_constant_columns_and_tiny_tables(search):
    cases = {**draw(network(b="a"), 200), "same": ["x"] * 200}
    assert links(bn.learn(cases, search=search)) == {"ab"}
    assert bn.learn({"a": ["x"]}, search=search).variables == ("a",)
    rooted = bn.learn(cases, search=search, rules=bn.Rules(root="b"))
    assert set(rooted.arcs) == {("b", "a"), ("b", "same")}


def test_a_bare_matrix_follows_the_order_of_the_columns():
    cases = draw(network(b="a"), 200)
    assert bn.learn(cases, rules=np.array([[0, 1], [0, 0]])).arcs == (("b", "a"),)
    assert bn.learn(cases, rules=[[0, 0], [1, 0]]).arcs == (("a", "b"),)


@pytest.mark.parametrize("rules", [{"require": [("x", "d")]}, {"tiers": [["x"], ["d"]]}])
def test_a_measurement_that_must_be_a_parent_is_binned(rules):
    rng = np.random.default_rng(0)
    sick = rng.random(500) < 0.5
    cases = {"x": rng.normal(size=500) + 2 * sick, "d": sick}
    assert bn.learn(cases, rules=bn.Rules(**rules)).arcs == (("x", "d"),)


def test_the_default_ess_is_light_where_tables_are_deterministic():
    noisy, rng = draw(network(b="a", c="b", d="b"), 500), np.random.default_rng(0)
    codes = rng.integers(0, 4, 500)
    assert bn.learn(noisy).training.ess > 1
    assert bn.learn({"a": codes, "b": 3 - codes, "c": codes % 2}).training.ess == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"serach": "tree"}, "Did you mean 'search'"),
        ({"search": "gredy"}, "Did you mean 'greedy'"),
        ({"ess": -1}, "ess"),
        ({"ess": 0, "score": "bdeu"}, "above 0"),
        ({"kappa": 2}, "kappa"),
        ({"orders": 5, "search": "tree"}, "k2"),
        ({"order": ["a", "bb"]}, "Did you mean 'b'"),
        ({"hidden": {"h": 1}}, "states of 'h'"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"rules": bn.Rules(require=[("a", "b")]), "ignore": ["b"]}, "left out"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.learn(draw(network(b="a"), 20), **options)


def test_a_bare_matrix_may_count_the_columns_that_are_left_out():
    cases = {"note": ["x"] * 60, "a": ["u", "v"] * 30, "b": ["u", "v"] * 30}
    for row, column in (1, 2), (2, 1):
        matrix = np.zeros((3, 3))
        matrix[row, column] = 1
        names = list(cases)
        assert bn.learn(cases, rules=matrix, ignore="note").arcs == ((names[column], names[row]),)


def test_readings_that_clash_with_the_expert_or_the_target_are_named():
    full = bn.Network([bn.Gaussian("x", 0, 1), bn.Gaussian("y", 0, 1, {"x": 1})])
    bare = bn.Network([bn.Gaussian("x", None, None), bn.Gaussian("y", None, None, {"x": None})])
    cases = full.sample(100).with_columns(z=np.full(100, np.nan))
    for options, message in [
        ({"prior": full, "ignore": "x"}, "'x' is a variable of the expert's network, but"),
        ({"prior": full, "bins": {"x": 3}}, "'x' is continuous in the given network"),
        ({"prior": bare, "bins": {"y": 3}}, "'y' is read as discrete"),
        ({"target": "z"}, "'z' is the target, but it is left out"),
        ({"target": ["x"]}, "one column"),
    ]:
        with pytest.raises(bn.InputError, match=message):
            bn.learn(cases, **options)


def test_a_rule_cannot_add_a_parent_to_a_short_form_too_large_for_a_table():
    causes, states = [f"x{number}" for number in range(19)], ["no", "yes"]
    rules = [({cause: "yes"}, [0.1, 0.9]) for cause in causes] + [({}, [0.9, 0.1])]
    roots = [bn.Table(name, states, [0.9, 0.1]) for name in [*causes, "z"]]
    expert = bn.Network([*roots, bn.DecisionGraph("y", states, rules)])
    with pytest.raises(bn.InputError, match="require z -> y"):
        bn.learn(expert.sample(50), prior=expert, rules=bn.Rules(require=[("z", "y")]))
