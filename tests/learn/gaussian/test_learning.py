"""Continuous and mixed tables through the public calls."""

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.learn.gaussian import score as gaussian_score
from benchmarks.linear_networks import load_linear_network
from tests.hybrid_oracle import random_mixed_network
from tests.shared import shared

close = np.testing.assert_allclose

TRUTH = bn.Network(
    [
        bn.Table("kind", ["a", "b"], [0.4, 0.6]),
        bn.Gaussian("x", [0, 100], [1, 2], parents="kind"),
        bn.Gaussian("w", 5, 3),
        bn.Gaussian("y", [1, -1], [0.1, 0.5], {"x": [2, -1], "w": 0.5}, "kind"),
    ]
)


def numbers(net, name):
    node = net.node(name)
    return np.array([node.mean, node.sd, *(node.weights[key] for key in sorted(node.weights))])


@pytest.mark.parametrize("search", ["auto", "tree", "greedy", "k2", "orders", "exact"])
@pytest.mark.parametrize("score", ["auto", "bic"])
def test_every_search_links_a_mixed_table(search, score):
    net = bn.learn(TRUTH.sample(500), search=search, score=score)
    assert ("kind", "x") in net.arcs and len(net.arcs) >= 2
    if search in ("auto", "exact"):
        cases = TRUTH.sample(500)
        assert bn.score(net, cases, score=score) >= bn.score(TRUTH.arcs, cases, score=score) - 1e-6


def test_the_default_prior_does_not_blur_sharp_groups():
    net = bn.fit(TRUTH.arcs, TRUTH.sample(4000))
    close(net.node("x").sd, [1, 2], rtol=0.06)
    close(net.node("y").sd, [0.1, 0.5], rtol=0.1)


def test_units_and_offsets_change_no_arc_or_belief():
    cases = random_mixed_network(2, discrete=2).sample(1000)
    moved = cases.with_columns(pl.col("x0") + 1e9, pl.col("x1") * 1e-9, pl.col("x2") * 1e9 - 1e12)
    one, other = bn.learn(cases), bn.learn(moved)
    assert bn.compare(one, other).distance == 0
    before, after = one.query("x0", {"x1": 1})["x0"], other.query("x0", {"x1": 1e-9})["x0"]
    close([after.mean - 1e9, after.sd], [before.mean, before.sd], atol=1e-5)


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_awkward_columns_give_finite_likelihoods(score):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    cases = {"x": x, "twice": 2 * x + 1, "y": y, "sum": x + y, "same": np.full(200, 0.1)}
    cases["group"] = ["lone"] + ["a", "b"] * 99 + ["a"]
    net = bn.learn(cases, score=score, continuous=["same"])
    assert not any("same" in arc for arc in net.arcs)
    assert np.isfinite(net.log_likelihood(cases)).all()
    close(net.query("sum", {"twice": 3, "y": 2})["sum"].mean, 3, atol=0.01)


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_units_that_floating_point_cannot_square_are_refused(unit):
    with pytest.raises(bn.InputError, match="'w' differ by"):
        bn.learn(TRUTH.sample(50).with_columns(pl.col("w") * unit))


def test_an_update_forgets_nothing():
    cases = TRUTH.sample(2000)
    whole = bn.fit(TRUTH.arcs, cases, ess=0)
    updated = bn.fit(bn.fit(TRUTH.arcs, cases[:1000], ess=0), cases[1000:])
    close(numbers(updated, "x"), numbers(whole, "x"), rtol=1e-9)
    close(numbers(updated, "y"), numbers(whole, "y"), rtol=0.02, atol=0.05)


def test_a_leaf_without_cases_keeps_the_experts_numbers():
    cases = TRUTH.sample(300, {"kind": "a"})
    for ess in (0, 10):
        close(numbers(bn.fit(TRUTH, cases, ess=ess), "y")[:, 1], numbers(TRUTH, "y")[:, 1])


def test_a_heavy_expert_outweighs_a_few_cases():
    cases = TRUTH.sample(10).with_columns(pl.col("y") + 0.1)
    net = bn.learn(cases, prior=TRUTH, ess=1e9)
    assert set(net.arcs) == set(TRUTH.arcs)
    close(numbers(net, "y"), numbers(TRUTH, "y"), rtol=0.01)


def test_blanks_that_depend_on_another_column_leave_no_bias():
    truth = bn.Network([bn.Gaussian("x", 0, 1), bn.Gaussian("y", 1, 1, {"x": 2})])
    cases = truth.sample(5000).with_columns(pl.when(pl.col("y") < 2).then("x").alias("x"))
    net = bn.fit(truth.arcs, cases)
    close([*numbers(net, "x"), *numbers(net, "y")], [0, 1, 1, 1, 2], atol=0.06)


def test_leaves_are_bounded_only_where_they_could_make_answers_too_costly(monkeypatch):
    causes = [bn.Table(name, range(7), np.full(7, 1 / 7)) for name in "abc"]
    means = np.indices((7, 7, 7)).sum(0) * 3.0
    effects = [bn.Gaussian("x", means, 1, parents=list("abc")), bn.Gaussian("y", 0, 1)]
    cases = bn.Network(causes + effects).sample(8000)
    assert len(bn.learn(cases, continuous=["x", "y"]).parents("x")) == 3
    monkeypatch.setattr(gaussian_score, "_ANSWERABLE_CELLS", 300)
    assert len(bn.learn(cases, continuous=["x", "y"]).parents("x")) == 2


def test_the_arcs_of_ecoli70_are_found():
    truth = load_linear_network(shared("networks/gaussian/ecoli70.json"))
    assert bn.compare(truth, bn.learn(truth.sample(10_000))).distance <= 8
