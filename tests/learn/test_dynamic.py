import numpy as np
import polars as pl
import pytest

import beliefnet as bn

MOVES = np.array([[0.9, 0.08, 0.02], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]])
SYMBOLS = np.array([[0.8, 0.1, 0.1], [0.1, 0.7, 0.2], [0.05, 0.15, 0.8]])
YES_NO = ["no", "yes"]


def weather():
    observed = {"y": dict(zip("abc", SYMBOLS.T, strict=True))}
    observed["x"] = {"mean": [-3, 0, 4], "sd": [1, 0.5, 1]}
    return bn.DynamicNetwork.hmm(3, observed, [0.5, 0.3, 0.2], MOVES)


def plant():
    first = [bn.Table(name, YES_NO, [0.7, 0.3]) for name in ("load", "wear")]
    wear = [[[0.95, 0.05], [0.6, 0.4]], [[0.4, 0.6], [0.1, 0.9]]]
    following = [
        bn.Table("load", YES_NO, [[0.8, 0.2], [0.3, 0.7]], "load[t-1]"),
        bn.Table("wear", YES_NO, wear, ["wear[t-1]", "load[t-1]"]),
        bn.Table("alarm", YES_NO, [[0.9, 0.1], [0.2, 0.8]], "wear"),
    ]
    return bn.DynamicNetwork(first, following)


def blanked(table, rate, names):
    rng = np.random.default_rng(0)
    kept = (pl.when(pl.Series(rng.random(len(table)) > rate)).then(pl.col(n)) for n in names)
    return table.with_columns(kept)


def test_complete_sequences_give_counts_and_pool_tied_nodes():
    table = {"id": [1, 1, 1, 2, 2], "state": [0, 0, 1, 1, 1], "y": [*"aabba"]}
    model = bn.fit(bn.DynamicNetwork.hmm(2, {"y": ["a", "b"]}), table, ess=0, sequence="id")
    np.testing.assert_allclose(model.first[0].table(), [0.5, 0.5])
    np.testing.assert_allclose(model.table("state"), [[0.5, 0.5], [0, 1]])
    np.testing.assert_allclose(model.table("y"), [[1, 0], [1 / 3, 2 / 3]])
    assert model.first[1] is model.following[1]


def test_one_step_is_baum_welch():
    model = weather()
    table = model.sample(6, sequences=3).drop("state")
    stepped = bn.fit(model, table, ess=0, sequence="sequence", iterations=1)
    net, moves = model.unroll(6), np.zeros((3, 3))
    for part in table.partition_by("sequence"):
        given = {f"{name}[{t}]": value for name in "xy" for t, value in enumerate(part[name])}
        moves += sum(net.joint([f"state[{t}]", f"state[{t + 1}]"], given) for t in range(5))
    np.testing.assert_allclose(stepped.table("state"), moves / moves.sum(1, keepdims=True))
    assert stepped.log_likelihood(table) > model.log_likelihood(table, sequence="sequence")


def test_a_model_without_numbers_finds_the_hidden_states_on_any_threads():
    truth = weather()
    table = truth.sample(60, sequences=100).drop("state")
    bare = bn.DynamicNetwork.hmm(3, {"y": [*"abc"], "x": float})
    one, two = (bn.fit(bare, table, sequence="sequence", threads=n) for n in (1, 2))
    order = one.node("x").mean.argsort()
    np.testing.assert_allclose(one.table("state")[np.ix_(order, order)], MOVES, atol=0.04)
    np.testing.assert_allclose(one.node("x").mean[order], [-3, 0, 4], atol=0.1)
    assert np.array_equal(one.table("state"), two.table("state"))


def test_zeros_stay_unless_a_sequence_needs_them_and_new_states_are_added():
    moves = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    model = bn.DynamicNetwork.hmm(3, {"y": {"a": [1, 0.5, 0], "b": [0, 0.5, 1]}}, [1, 0, 0], moves)
    fitted = bn.fit(model, {"y": [*"aaabbcb"]})
    assert fitted.states("y") == ("a", "b", "c")
    assert np.array_equal(fitted.table("state") > 0, np.array(moves) > 0)
    assert np.isfinite(bn.fit(model, {"y": [*"bab"]}, ess=0).log_likelihood({"y": [*"bab"]}))


def test_an_update_forgets_nothing():
    table = plant().sample(40, sequences=100)
    bare = bn.fit(plant(), table[:2000], ess=0, sequence="sequence")
    whole = bn.fit(plant(), table, ess=0, sequence="sequence")
    updated = bn.fit(bare, table[2000:])
    assert updated.cases_seen == 4000
    np.testing.assert_allclose(updated.table("wear"), whole.table("wear"), atol=0.01)
    np.testing.assert_allclose(updated.first[0].table(), whole.first[0].table(), atol=1e-9)


def test_a_linear_gaussian_model_is_fitted():
    def system(slope, noise):
        following = [
            bn.Gaussian("z", 0, 1, {"z[t-1]": slope}),
            bn.Gaussian("y", 0, noise, {"z": 1}),
        ]
        return bn.DynamicNetwork([bn.Gaussian("z", 0, 1)], following)

    table = system(0.9, 0.7).sample(3000).drop("z")
    fitted = bn.fit(system(0.3, 2), table, ess=0, tolerance=1e-6)
    assert fitted.node("z").weights["z[t-1]"] == pytest.approx(0.9, abs=0.03)
    assert fitted.node("y").sd == pytest.approx(0.7, abs=0.07)


@pytest.mark.parametrize("rate", [0, 0.15])
def test_arcs_inside_and_between_slices_are_found_in_shuffled_rows(rate):
    truth = plant()
    table = blanked(truth.sample(30, sequences=150), rate, truth.variables)
    table = table.with_columns(day=pl.int_range(pl.len()) % 30).sample(
        fraction=1, shuffle=True, seed=0
    )
    model = bn.learn_dynamic(table, "sequence", "day")
    assert set(model.arcs) == set(truth.arcs)
    assert model.log_likelihood(table) > truth.log_likelihood(
        table, sequence="sequence", time="day"
    )


def test_rules_and_the_expert_are_heard():
    truth = plant()
    table = truth.sample(20, sequences=40)
    rules = bn.Rules(forbid=[("load[t-1]", "wear")], require=[("alarm[t-1]", "load")])
    arcs = bn.learn_dynamic(table, "sequence", rules=rules).arcs
    assert ("load[t-1]", "wear") not in arcs
    assert ("alarm[t-1]", "load") in arcs
    trusted = bn.learn_dynamic(table[:8], "sequence", prior=truth, ess=1000)
    assert set(trusted.arcs) == set(truth.arcs)
    np.testing.assert_allclose(trusted.table("load"), truth.table("load"), atol=0.01)
    with pytest.raises(bn.InputError, match="no arc may end in the past"):
        bn.learn_dynamic(table, "sequence", rules=bn.Rules(require=[("load", "wear[t-1]")]))


def test_a_hidden_chain_is_found():
    truth = weather()
    table, unseen = (truth.sample(2000, seed).drop("state") for seed in (0, 1))
    model = bn.learn_dynamic(table, hidden={"h": 3}, continuous="x")
    assert set(model.arcs) == {("h[t-1]", "h"), ("h", "x"), ("h", "y")}
    assert model.log_likelihood(unseen) > truth.log_likelihood(unseen) - 30


def test_first_steps_of_their_own_get_their_own_node():
    first, following = ([bn.Table("a", YES_NO, row)] for row in ([0.95, 0.05], [0.3, 0.7]))
    table = bn.DynamicNetwork(first, following).sample(5, sequences=200)
    model = bn.learn_dynamic(table, "sequence")
    assert model.first[0].table()[0] > 0.9 > 0.4 > model.table("a")[0]


def test_decision_graphs_are_learned_and_answer_as_their_unrolled_form():
    table = plant().sample(30, sequences=50)
    model = bn.learn_dynamic(table, "sequence", local="graph")
    assert any(isinstance(node, bn.DecisionGraph) for node in model.following)
    steps = table[:5].select("alarm")
    given = {f"alarm[{t}]": value for t, value in enumerate(steps["alarm"])}
    net = model.unroll(5)
    assert model.smooth(steps, "wear")[2] == pytest.approx(net.joint("wear[2]", given))
    assert model.explain(steps).log_joint == pytest.approx(net.explain(given).log_joint)
    assert bn.fit(model, table.drop("load"), iterations=2).training.iterations == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence": "idd"}, "Did you mean 'id'"),
        ({"sequence": "t"}, "one step only"),
        ({"time": "id"}, "Rows 1 and 2 are in one sequence"),
        ({"weights": "t"}, "cannot have weights"),
        ({"hidden": {"a": 2}}, "cannot be hidden"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.learn_dynamic({"id": [1, 1, 2, 2], "t": [1, 2, 3, 4], "a": [0, 1, 0, 1]}, **options)


def contagion(strengths, leak, fever):
    first = [bn.Table(name, YES_NO, [0.6, 0.4]) for name in ("ill", "contact")]
    causes = dict(zip(["ill[t-1]", "contact"], strengths, strict=True))
    following = [bn.NoisyOr("ill", causes, leak), bn.Table("fever", YES_NO, fever, "ill")]
    return bn.DynamicNetwork(first, following)


@pytest.mark.parametrize("rate", [0, 0.3])
def test_noisy_nodes_are_fitted(rate):
    truth = contagion([0.7, 0.3], 0.1, [[0.9, 0.1], [0.1, 0.9]])
    steps = blanked(truth.sample(20_000), rate, ["ill", "fever"])
    fitted = bn.fit(contagion([0.5, 0.5], 0.3, [[0.7, 0.3], [0.3, 0.7]]), steps, ess=0)
    assert isinstance(fitted.node("ill"), bn.NoisyOr)
    np.testing.assert_allclose(fitted.table("ill"), truth.table("ill"), atol=0.03)


def test_a_hidden_noisy_node_gets_random_starts():
    truth = contagion([0.7, 0.3], 0.1, [[0.9, 0.1], [0.1, 0.9]])
    steps = truth.sample(500).drop("ill")
    fitted = bn.fit(contagion([0.7, 0.3], 0.1, None), steps)
    assert fitted.log_likelihood(steps) > truth.log_likelihood(steps) - 1


@pytest.mark.parametrize("search", ["auto", "tree", "greedy", "k2", "exact"])
def test_a_root_keeps_its_own_past(search):
    learned = bn.learn_dynamic(weather().sample(1000), rules=bn.Rules(root="state"), search=search)
    assert {("state[t-1]", "state"), ("state", "x"), ("state", "y")} <= set(learned.arcs)


def test_a_remembered_sequence_column_holds_when_it_is_also_ignored():
    moves = [[0.9, 0.1], [0.1, 0.9]]
    truth = bn.DynamicNetwork.hmm(2, {"y": {"a": [0.9, 0.1], "b": [0.1, 0.9]}}, [0.5, 0.5], moves)
    steps = truth.sample(4, sequences=60).rename({"sequence": "patient"})
    model = bn.learn_dynamic(steps, sequence="patient")
    plain, ignoring = bn.fit(model, steps), bn.fit(model, steps, ignore=["patient"])
    for name in model.variables:
        np.testing.assert_allclose(ignoring.table(name), plain.table(name))
