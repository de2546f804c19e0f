import itertools

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.core.parallel import spans
from beliefnet.data.cases import Cases
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.mixtures import search
from beliefnet.learn.mixtures.search import MixtureSearch
from beliefnet.learn.posing import pose


def planted(seed=0, size=10):
    """Three networks with different arcs."""
    rng = np.random.default_rng(seed)

    def network():
        order = [f"v{index}" for index in rng.permutation(size)]
        nodes = []
        for index, name in enumerate(order):
            parents = [order[p] for p in rng.permutation(index)[:1]]
            rows = rng.dirichlet([0.5] * 3, (3,) * len(parents))
            nodes.append(bn.Table(name, list("abc"), 0.94 * rows + 0.02, parents))
        return bn.Network(sorted(nodes, key=lambda node: node.name))

    return bn.Mixture([network() for _ in range(3)], [0.5, 0.3, 0.2])


@pytest.fixture(scope="module")
def tables():
    return planted().sample(4000), planted().sample(2000, seed=1)


def shortfall(model, test):
    return (planted().log_likelihood(test) - model.log_likelihood(test)).mean()


def agreement(one, other):
    first, second = one.argmax(1), other.argmax(1)
    return max((np.array(p)[first] == second).mean() for p in itertools.permutations(range(3)))


@pytest.mark.parametrize("local", ["tree", "table"])
def test_a_planted_mixture_is_recovered_with_its_number_of_components(tables, local):
    train, test = tables
    mixture = bn.learn_mixture(train, keep=1, local=local)
    np.testing.assert_allclose(mixture.weights, [0.5, 0.3, 0.2], atol=0.03)
    assert agreement(mixture.membership(test), planted().membership(test)) > 0.97
    assert shortfall(mixture, test) < 0.1


def test_a_collection_keeps_the_clusters_and_is_the_same_on_any_threads(tables):
    train, test = tables
    one, two = (bn.learn_mixture(train, 3, keep=4, threads=threads) for threads in (1, 2))
    assert len(one.components) == 3 and len(one.parts) == 12
    np.testing.assert_allclose(one.log_likelihood(test), two.log_likelihood(test), rtol=1e-12)
    assert agreement(one.membership(test), planted().membership(test)) > 0.95
    assert shortfall(one, test) < 0.1


def test_one_network_needs_one_component():
    assert len(bn.learn_mixture(planted().components[0].sample(3000), keep=1).components) == 1


def test_blanks_rules_and_graphs(tables):
    train, test = tables
    rng = np.random.default_rng(0)
    holed = train.select(pl.when(pl.Series(rng.random(4000) > 0.1)).then(c) for c in train.columns)
    rules = bn.Rules(require=[("v0", "v1")], forbid=[("v2", "v3")])
    mixture = bn.learn_mixture(holed[:2000], 3, keep=1, rules=rules, local="graph")
    assert all(("v0", "v1") in n.arcs and ("v2", "v3") not in n.arcs for n in mixture.components)
    assert shortfall(mixture, test) < 0.4


def test_crossing_lines_in_a_mixed_table():
    rng = np.random.default_rng(0)
    side, x = rng.random(1500) < 0.3, rng.normal(size=1500)
    y = np.where(side, -2 * x, 2 * x) + rng.normal(0, 0.3, 1500)
    flag = rng.random(1500) < np.where(side, 0.8, 0.3)
    table = {"x": x, "y": y, "flag": flag}
    mixture = bn.learn_mixture(table, keep=1, continuous=["x", "y"])
    np.testing.assert_allclose(mixture.weights, [0.7, 0.3], atol=0.03)
    slopes = [net.query("y", {"x": 1})["y"].mean for net in mixture.components]
    np.testing.assert_allclose(slopes, [2, -2], atol=0.15)


def test_an_expert_and_hidden_variables():
    expert = planted().components[0]
    few = expert.sample(100)
    mixture = bn.learn_mixture(few, 2, keep=1, prior=expert, ess=1e4)
    np.testing.assert_allclose(mixture.joint(["v0", "v1"]), expert.joint(["v0", "v1"]), atol=0.01)
    mixture = bn.learn_mixture(few[:, :4], 2, keep=1, hidden={"h": 2}, effort=0.2)
    assert "h" in mixture.variables and np.isfinite(mixture.log_likelihood(few)).all()


def test_em_never_lowers_its_objective_and_chunks_add_up(tables):
    problem, cases = pose(tables[0], local="tree")
    rows = cases.resident
    blend = MixtureSearch(problem, rows).fresh(rows.weights, 3, 0, False).blend
    objectives = [blend.fitted(cases, Stopping(0, steps)).objective for steps in range(5)]
    assert (np.diff(objectives) > 0).all()
    chunks = Cases(cases.schema, [rows.take(span) for span in spans(len(rows), 700)])
    assert blend.fitted(chunks, Stopping(0, 4)).objective == pytest.approx(objectives[-1])


def test_a_large_table_is_searched_on_a_sample_and_fitted_on_all(tables, monkeypatch):
    monkeypatch.setattr(search, "_COMPILED_CELLS", 0)
    monkeypatch.setattr(search, "_FEWEST_ROWS", 150)
    mixture = bn.learn_mixture(tables[0], 3, keep=1)
    # At EM's fixed point the weights are the mean memberships of the rows that it read.
    np.testing.assert_allclose(mixture.membership(tables[0]).mean(0), mixture.weights, atol=0.003)
    assert mixture.cases_seen == 4001


def test_fit_moves_the_weights_to_new_cases():
    shifted = bn.Mixture(planted().components, [0.1, 0.1, 0.8])
    fitted = bn.fit(planted(), shifted.sample(3000), ess=3000)
    np.testing.assert_allclose(fitted.weights, [0.3, 0.2, 0.5], atol=0.03)
    assert [net.arcs for net in fitted.components] == [net.arcs for net in shifted.components]


@pytest.mark.parametrize("table", [{"a": ["x"]}, {"a": ["x", "y", "x"], "b": ["k"] * 3}])
@pytest.mark.parametrize("components", ["auto", 5])
def test_tiny_tables(table, components):
    assert np.isfinite(bn.learn_mixture(table, components).log_likelihood(table)).all()


def test_a_time_limit_returns_a_whole_model(tables):
    mixture = bn.learn_mixture(tables[0], time_limit=0)
    assert mixture.training.stopped_early and np.isfinite(shortfall(mixture, tables[1]))


@pytest.mark.parametrize("options", [{"components": 0}, {"components": "many"}, {"keep": 1.5}])
def test_bad_counts_are_refused(options):
    with pytest.raises(bn.InputError, match=next(iter(options))):
        bn.learn_mixture({"a": ["x", "y"]}, **options)


def test_the_order_of_the_rows_changes_nothing(tables):
    train, test = tables[0].head(150), tables[1]
    one, other = (bn.learn_mixture(rows, 2, keep=1) for rows in (train, train.reverse()))
    np.testing.assert_allclose(one.log_likelihood(test), other.log_likelihood(test))
