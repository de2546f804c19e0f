import pickle

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from tests.oracle import marginal, random_network


def counted(net, cases, name):
    family = (*net.parents(name), name)
    counts = np.zeros(net.table(name).shape)
    codes = [[net.states(n).index(state) for state in cases[n]] for n in family]
    np.add.at(counts, tuple(codes), 1)
    return counts


def rain(wet_when_dry=0.1):
    return bn.Network(
        [
            bn.Table("wet", ["no", "yes"], [[1 - wet_when_dry, wet_when_dry], [0.2, 0.8]], "rain"),
            bn.Table("rain", ["no", "yes"], [0.7, 0.3]),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ess", [0, 7.5])
def test_the_formula_holds_exactly_also_where_cases_contradict_zeros(seed, ess):
    net = random_network(seed)
    rng = np.random.default_rng(seed)
    cases = {name: rng.choice(net.states(name), 30) for name in sorted(net.variables)}
    fitted = bn.fit(net, cases, ess=ess)
    assert (fitted.variables, fitted.arcs) == (net.variables, net.arcs)
    for name in net.variables:
        pooled = counted(net, cases, name) + ess * marginal(net, (*net.parents(name), name))
        totals = pooled.sum(-1, keepdims=True)
        expected = np.where(totals > 0, pooled / np.maximum(totals, 1e-300), net.table(name))
        assert fitted.table(name) == pytest.approx(expected, abs=1e-12)


def test_bare_arcs_have_a_uniform_prior_and_keep_other_columns():
    cases = {"lone": ["u", "v", "v"], "a": ["x", "x", "y"], "b": ["p", "q", "q"]}
    fitted = bn.fit([("a", "b")], cases, ess=4)
    assert (fitted.variables, fitted.arcs) == (("lone", "a", "b"), (("a", "b"),))
    assert fitted.table("b") == pytest.approx(np.array([[2 / 4, 2 / 4], [1 / 3, 2 / 3]]))
    assert bn.fit([], cases, ess=0).table("lone") == pytest.approx([1 / 3, 2 / 3])


def test_an_update_gives_what_pooling_would():
    truth = random_network(3, zeros=0)
    old, new = truth.sample(3000, seed=1), truth.sample(1000, seed=2)
    first = bn.fit(truth.arcs, old)
    updated, pooled = bn.fit(first, new), bn.fit(truth.arcs, pl.concat([old, new]))
    assert updated.cases_seen == pooled.cases_seen
    for name in truth.variables:
        shares = marginal(truth, truth.parents(name))[..., None]
        assert (shares * np.abs(updated.table(name) - pooled.table(name))).sum() < 0.005


def test_a_weight_of_two_is_a_repeated_row():
    cases = {"rain": ["no", "yes", None], "wet": ["no", "yes", "yes"]}
    weighted = bn.fit(rain(), cases, weights=[1, 1, 2])
    repeated = bn.fit(rain(), {name: [*cells, cells[-1]] for name, cells in cases.items()})
    assert weighted.table("wet") == pytest.approx(repeated.table("wet"), abs=1e-12)


def test_new_states_are_added_and_are_possible_everywhere():
    fitted = bn.fit(rain(), {"rain": ["hail", "no"], "wet": ["no", "icy"]}, ess=100)
    assert fitted.states("rain") == ("no", "yes", "hail")
    assert fitted.table("rain") == pytest.approx(np.array([71, 30, 1]) / 102, abs=0.005)
    assert fitted.table("wet")[1] == pytest.approx([0.2, 0.8, 0], abs=0.005)
    assert fitted.table("wet")[2, 0] > 0.7
    assert fitted.table("wet").min() > 0


def test_the_saved_reading_applies_to_later_cases():
    x = np.linspace(0, 1, 100)
    first = bn.fit([("x", "y")], {"x": x, "y": x > 0.5}, bins={"x": [0.5]})
    later = bn.fit(first, {"y": [True] * 101, "x": [7.0] * 101, "other": range(101)})
    assert later.variables == ("x", "y")
    assert later.table("x") == pytest.approx([0.25, 0.75])


def test_an_open_row_yields_to_the_first_cases():
    expert = bn.Network(
        [
            bn.Table("rain", ["no", "yes"], [0.5, 0.5]),
            bn.Table("wet", ["no", "yes"], {"no": [0.9, 0.1], "yes": None}, "rain"),
        ]
    )
    fitted = bn.fit(expert, {"rain": ["no", "yes"] * 5, "wet": ["yes"] * 10}, ess=1000)
    assert fitted.table("wet")[0] == pytest.approx(np.array([450, 55]) / 505)
    assert fitted.table("wet")[1, 1] > 0.9


def test_gaussian_nodes_get_least_squares_and_pool_on_update():
    rng = np.random.default_rng(0)
    x = rng.normal(5, 2, 600)
    cases = pl.DataFrame({"x": x, "y": 3 - 2 * x + rng.normal(0, 0.5, 600)})
    slope, intercept = np.polyfit(cases["x"], cases["y"], 1)
    whole = bn.fit([("x", "y")], cases, ess=0)
    updated = bn.fit(bn.fit([("x", "y")], cases[:400], ess=0), cases[400:])
    for node in whole.node("y"), updated.node("y"):
        assert (node.weights["x"], node.mean) == pytest.approx((slope, intercept))
        assert node.sd == pytest.approx(np.std(cases["y"].to_numpy() - slope * x))


def test_a_decision_graph_keeps_its_shared_leaves_and_takes_new_states():
    roots = [bn.Table(name, ["0", "1"], [0.5, 0.5]) for name in "ab"]
    graph = bn.DecisionGraph("c", ["n", "y"], [({"a": 1, "b": 1}, [0.1, 0.9]), ({}, [0.5, 0.5])])
    cases = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": ["n", "n", "y", "y"]}
    fitted = bn.fit(bn.Network([*roots, graph]), cases, ess=4)
    assert isinstance(fitted.node("c"), bn.DecisionGraph)
    assert fitted.table("c")[..., 1].ravel() == pytest.approx([2.5 / 6] * 3 + [1.9 / 2])
    grown = bn.fit(fitted, {"a": [2], "b": [0], "c": ["maybe"]})
    assert isinstance(grown.node("c"), bn.DecisionGraph)
    assert grown.table("c").shape == (3, 2, 3)
    assert grown.table("c").min() > 0


def test_a_noisy_or_stays_one_and_learns_its_strengths():
    def network(strengths, leak):
        causes = [bn.Table(name, ["no", "yes"], [0.6, 0.4]) for name in "abc"]
        return bn.Network(
            [*causes, bn.NoisyOr("e", dict(zip("abc", strengths, strict=True)), leak)]
        )

    truth = network([0.9, 0.5, 0.2], 0.1)
    cases = truth.sample(20_000)
    fitted = bn.fit(network([0.5, 1.0, 0.5], 0.0), cases, ess=0)
    assert fitted.log_likelihood(cases).sum() > truth.log_likelihood(cases).sum()
    assert isinstance(fitted.node("e"), bn.NoisyOr)
    assert fitted.node("e").parameter_count == 4
    assert fitted.table("e") == pytest.approx(truth.table("e"), abs=0.03)


def test_the_given_network_is_untouched_and_the_result_pickles():
    net = rain()
    fitted = pickle.loads(pickle.dumps(bn.fit(net, {"rain": ["yes", None], "wet": ["no", "no"]})))
    assert net.table("rain").tolist() == [0.7, 0.3]
    assert fitted.cases_seen == 12
    assert fitted.training.converged


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ([("rain", "wett")], {}, "Did you mean 'wet'"),
        ([("rain", "wet"), ("wet", "rain")], {}, "cycle"),
        ([("rain", "empty")], {}, "left out"),
        (["rain"], {}, "pair of names"),
        (3, {}, "list of"),
        (rain(), {"ess": -1}, "ess must be"),
        (rain(), {"iteration": 1}, "Did you mean 'iterations'"),
        (rain(), {"ignore": "wet"}, "cannot be ignored"),
        (rain(), {"sequence": "wet"}, "dynamic network"),
        ([("rain", "wet")], {"hidden": {"rain": 2}}, "cannot be hidden"),
    ],
)
def test_bad_input_is_named(model, options, message):
    cases = {"rain": ["no", "yes"], "wet": ["no", "yes"], "empty": [None, None]}
    with pytest.raises(bn.InputError, match=message):
        bn.fit(model, cases, **options)


def test_given_arcs_keep_a_skewed_measurement_continuous():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2000)
    cases = {"group": group, "cost": rng.lognormal(group, 1.2)}
    assert bn.learn(cases).states("cost")
    fitted = bn.fit([("group", "cost")], cases, ess=0)
    mean = fitted.query("cost", {"group": 1})["cost"].mean
    assert mean == pytest.approx(cases["cost"][group == 1].mean())


def test_names_in_arcs_find_columns_in_another_letter_case(tmp_path):
    cases, arcs = rain().sample(200), [("rain", "wet")]
    loud = cases.rename({"rain": "Rain ", "wet": "WET"})
    (tmp_path / "arcs.txt").write_text("rain -> wet\n")
    sketch = bn.load(tmp_path / "arcs.txt")
    for fitted in bn.fit(arcs, loud), bn.fit(sketch, loud):
        np.testing.assert_array_equal(fitted.table("wet"), bn.fit(arcs, cases).table("wet"))
    assert bn.score(arcs, loud) == bn.score(sketch, loud) == bn.score(arcs, cases)
    assert bn.learn(loud, prior=sketch).arcs == (("rain", "wet"),)
