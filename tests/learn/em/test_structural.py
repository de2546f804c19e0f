import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.data.cases import Cases
from beliefnet.data.reading import read_cases
from beliefnet.learn.em import structural
from beliefnet.learn.em.expectation import expected_statistics
from tests.learn.em.tables import blanked

STATES, FOLLOWS = ["0", "1"], [[0.85, 0.15], [0.2, 0.8]]
TRUTH = bn.Network(
    [
        bn.Table("a", STATES, [0.5, 0.5]),
        bn.Table("b", STATES, [0.4, 0.6]),
        bn.Table("c", STATES, [[[0.9, 0.1], [0.4, 0.6]], [[0.5, 0.5], [0.1, 0.9]]], ["a", "b"]),
        bn.Table("d", STATES, FOLLOWS, "c"),
        bn.Table("e", STATES, FOLLOWS, "d"),
        bn.Table("lone", STATES, [0.3, 0.7]),
    ]
)


@pytest.fixture(scope="module")
def cases():
    return blanked(TRUTH.sample(4000), 0.2)


def neighbours(net, name):
    return {*net.parents(name), *net.children(name)}


@pytest.mark.parametrize("search", ["auto", "greedy", "k2", "orders", "exact"])
def test_every_search_finds_the_arcs_through_blanks(cases, search):
    learned = bn.learn(cases, search=search, score="bic")
    complete = bn.learn(TRUTH.sample(4000), search=search, score="bic")
    assert bn.compare(TRUTH, learned).distance <= bn.compare(TRUTH, complete).distance
    assert learned.training.converged and learned.training.iterations > 0


def test_a_tree_stays_a_tree_also_around_a_thin_column(cases):
    learned = bn.learn(blanked(cases, 0.5, seed=1, names=["c"]), search="tree")
    assert len(learned.arcs) == 4
    assert max(len(learned.parents(name)) for name in learned.variables) == 1


@pytest.mark.parametrize("score", ["auto", "bic", "k2"])
def test_mostly_blank_columns_gain_their_true_arcs_and_no_others(score):
    cases = blanked(TRUTH.sample(10_000, seed=1), 0.97, names=["e", "lone"])
    learned = bn.learn(cases, score=score)
    assert (neighbours(learned, "e"), neighbours(learned, "lone")) == ({"d"}, set())


def test_an_experts_false_arc_into_a_mostly_blank_column_goes():
    cases = blanked(TRUTH.sample(10_000, seed=1), 0.9, names=["lone"])
    wrong = bn.Network([*TRUTH.nodes[:-1], bn.Table("lone", STATES, FOLLOWS, "a")])
    assert set(bn.learn(cases, prior=wrong, ess=20).arcs) == set(TRUTH.arcs)


def test_blanks_that_depend_on_other_columns_make_no_arcs_and_no_bias():
    full = TRUTH.sample(20_000, seed=2)
    share = np.where(full["e"].cast(pl.String) == "1", 0.85, 0.1)
    learned = bn.learn(blanked(full, share, names=["d", "lone"]))
    assert bn.compare(TRUTH, learned).distance == 0
    assert learned.joint(["c", "d"]) == pytest.approx(TRUTH.joint(["c", "d"]), abs=0.012)


def test_rules_hold_with_blanks_and_hidden_variables(cases):
    rules = bn.Rules(forbid=[("c", "d"), ("d", "c"), ("h", "a")], require=[("lone", "e")])
    thin = blanked(cases, 0.5, seed=1, names=["d"])
    learned = bn.learn(thin, rules=rules, max_parents=2, hidden={"h": 2})
    assert ("lone", "e") in learned.arcs
    assert not {("c", "d"), ("d", "c"), ("h", "a")} & set(learned.arcs)
    assert max(len(learned.parents(name)) for name in learned.variables) <= 2


def test_measurements_with_blanks_give_the_same_arcs_in_any_units():
    truth = bn.Network(
        [
            bn.Gaussian("x", 0, 1),
            bn.Gaussian("y", 0, 1),
            bn.Gaussian("z", 0, 1, {"x": 1, "y": -1}),
            bn.Gaussian("w", 0, 1, {"z": 0.7}),
        ]
    )
    cases = blanked(truth.sample(1000), 0.2)
    for table in cases, cases.with_columns(pl.col("z") * 1e-3 + 1e5):
        assert set(bn.learn(table).arcs) == set(truth.arcs)


def test_decision_graphs_are_learned_through_blanks(cases):
    learned, test = bn.learn(cases, local="graph"), TRUTH.sample(2000, seed=9)
    assert isinstance(learned.node("c"), bn.DecisionGraph)
    assert learned.log_likelihood(test).mean() > TRUTH.log_likelihood(test).mean() - 0.02


def test_threads_change_nothing(cases):
    one, two = (bn.learn(cases, threads=threads) for threads in (1, 2))
    assert one.arcs == two.arcs
    assert one.table("d") == pytest.approx(two.table("d"), abs=1e-12)


def test_chunks_add_up_to_the_whole(cases):
    whole = read_cases(cases)
    rows = whole.resident
    parts = Cases(whole.schema, [rows.take(slice(0, 50)), rows.take(slice(50, None))])
    one, other = expected_statistics(TRUTH, whole), expected_statistics(TRUTH, parts)
    assert one.log_likelihood == pytest.approx(other.log_likelihood)
    assert one.statistics[2] == pytest.approx(other.statistics[2])
    assert bn.compare(TRUTH, bn.learn(parts)).distance == 0


def test_a_time_limit_returns_a_usable_network(cases):
    learned = bn.learn(cases, time_limit=0, rules=bn.Rules(require=[("a", "lone")]))
    assert learned.training.stopped_early and not learned.training.converged
    assert ("a", "lone") in learned.arcs
    assert np.isfinite(learned.log_likelihood(cases)).all()


def test_ctrl_c_returns_the_best_so_far(cases, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(structural, "reviewed", interrupt)
    learned = bn.learn(cases)
    assert learned.training.stopped_early
    assert "d" in neighbours(learned, "e")


def test_a_half_blank_copy_of_a_measurement_is_linked_to_it():
    x = np.random.default_rng(0).normal(size=60)
    learned = bn.learn({"copy": np.where(np.arange(60) < 30, x, np.nan), "x": x})
    assert neighbours(learned, "copy") == {"x"}


@pytest.mark.parametrize("options", [{}, {"target": "c"}, {"hidden": {"h": 2}}])
def test_the_order_of_rows_and_repeats_for_weights_change_nothing(cases, options):
    few = cases[:150]
    weights = np.random.default_rng(0).integers(0, 3, len(few))
    repeated = few[np.repeat(np.arange(len(few)), weights)].reverse()
    one, other = bn.learn(few, weights=weights, **options), bn.learn(repeated, **options)
    assert one.log_likelihood(few) == pytest.approx(other.log_likelihood(few), abs=1e-9)


def test_a_tree_replaces_the_experts_arcs_and_adds_one_parent_to_the_required(cases):
    assert len(bn.learn(cases, prior=TRUTH, search="tree").parents("c")) == 1
    thin = blanked(cases, 0.4, seed=1, names=["c"])
    rules = bn.Rules(require=[("lone", "e")], forbid=[("c", ["a", "b"])])
    assert len(bn.learn(thin, search="tree", rules=rules).parents("c")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_target_gives_mostly_blank_noise_no_arcs(seed):
    rng = np.random.default_rng(seed + 10)
    noise = {name: rng.choice(list("xyz"), 2000) for name in ("n1", "n2", "n3")}
    table = blanked(TRUTH.sample(2000, seed=seed).with_columns(**noise), 0.95, names=noise)
    learned = bn.learn(table, target="c")
    assert not any(neighbours(learned, name) for name in noise)


def test_bic_with_blanks_is_of_the_likeliest_numbers_whatever_the_prior(cases):
    arcs, pair = [("c", "d")], cases.select("c", "d")
    expected = bn.fit(arcs, pair, ess=0).log_likelihood(pair).sum() - 1.5 * np.log(len(pair))
    assert bn.score(arcs, pair, "bic", ess=1000) == pytest.approx(expected, abs=0.01)
    assert bn.score(arcs, pair, "bic", prior=TRUTH) == pytest.approx(expected, abs=0.01)


def test_a_score_credits_what_a_hidden_variable_explains():
    signs = [bn.Table(name, STATES, FOLLOWS, "h") for name in "wxyz"]
    truth = bn.Network([bn.Table("h", STATES, [0.5, 0.5]), *signs])
    table = truth.sample(1000).drop("h")
    expected = bn.fit(truth, table, ess=0).log_likelihood(table).sum() - 4.5 * np.log(1000)
    assert bn.score(truth, table, "bic") == pytest.approx(expected, abs=0.1)
    assert bn.score(truth, table, "bdeu") > bn.score([], table, "bdeu") + 100


@pytest.mark.parametrize("is_measured", [False, True])
def test_columns_that_are_never_seen_together_gain_no_arc(is_measured):
    names = ["v0", "v1", "v2", "v3"]
    nodes = [bn.Table("x", STATES, [0.5, 0.5]), *(bn.Table(v, STATES, FOLLOWS, "x") for v in names)]
    if is_measured:
        nodes = [bn.Gaussian("x", 0, 1), *(bn.Gaussian(v, 0, 0.7, {"x": 1}) for v in names)]
    is_first = np.arange(2000) < 1000
    table = blanked(bn.Network(nodes).sample(2000), is_first, names=names[:2])
    learned = bn.learn(blanked(table, ~is_first, names=names[2:]))
    assert all(neighbours(learned, name) == {"x"} for name in names)
