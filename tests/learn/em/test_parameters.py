import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.core.errors import LimitError
from beliefnet.infer.discrete import DiscreteEngine
from tests.learn.em.tables import blanked
from tests.oracle import marginal, random_network


@pytest.mark.parametrize("seed", range(3))
def test_one_step_matches_enumeration(seed):
    net = random_network(seed)
    cases = blanked(net.sample(25, seed=seed), 0.4)
    rows = [{k: v for k, v in row.items() if v is not None} for row in cases.to_dicts()]
    fitted = bn.fit(net, cases, ess=3, iterations=1)
    objective = sum(np.log(marginal(fitted, [], row)) for row in rows)
    for name in net.variables:
        family = (*net.parents(name), name)
        imaginary = 3 * marginal(net, family)
        counts = imaginary + sum(marginal(net, family, r) / marginal(net, [], r) for r in rows)
        totals = counts.sum(-1, keepdims=True)
        assert fitted.table(name) * totals == pytest.approx(counts, abs=1e-9)
        objective += imaginary[imaginary > 0] @ np.log(fitted.table(name)[imaginary > 0])
    assert fitted.training.iterations == 1
    assert fitted.training.objective == pytest.approx(objective)


def test_the_objective_never_falls():
    net = random_network(5, zeros=0)
    cases = blanked(net.sample(200), 0.5)
    objectives = [bn.fit(net.arcs, cases, iterations=n).training.objective for n in range(1, 10)]
    assert objectives == sorted(objectives)
    assert objectives[-1] > objectives[0]


def test_blanks_that_depend_on_another_column_leave_no_bias():
    """With one column blank, the maximum is P(b) P(a | b) from the rows that show each."""
    b = np.repeat(["0", "0", "0", "1", "1", "1"], [60, 20, 20, 2, 8, 190])
    a = np.repeat(np.array(["0", "1", None] * 2), [60, 20, 20, 2, 8, 190])
    fitted = bn.fit([("a", "b")], {"a": a.tolist(), "b": b}, ess=0)
    joint = np.array([[0.75, 0.2], [0.25, 0.8]]) * [1 / 3, 2 / 3]
    assert fitted.joint(["a", "b"]) == pytest.approx(joint, abs=1e-3)
    assert fitted.training.converged


def test_so_do_blanks_in_a_measurement():
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    x = y + rng.normal(size=500)
    shown = y < 0.3
    fitted = bn.fit([("x", "y")], {"x": np.where(shown, x, np.nan), "y": y}, ess=0)
    slope, intercept = np.polyfit(y[shown], x[shown], 1)
    assert fitted.node("x").mean == pytest.approx(intercept + slope * y.mean(), abs=2e-3)


def test_only_the_zeros_that_a_case_contradicts_are_lifted():
    copies = [bn.Table(name, ["0", "1"], np.eye(2), "a") for name in "bc"]
    net = bn.Network([bn.Table("a", ["0", "1"], [0.5, 0.5]), *copies])
    cases = {"a": [0, 0, 1, 1], "b": [0, 1, 1, 1], "c": [0, None, None, 1]}
    fitted = bn.fit(net, cases, ess=0)
    assert fitted.table("b") == pytest.approx(np.array([[0.5, 0.5], [0, 1]]))
    assert fitted.table("c").tolist() == [[1, 0], [0, 1]]


def test_rows_that_are_too_hard_are_sampled(monkeypatch):
    net = random_network(1, zeros=0)
    cases = blanked(net.sample(400), 0.3)
    exact, original = bn.fit(net.arcs, cases), DiscreteEngine.expected_statistics

    def limited(engine, rows):
        if (rows.codes < 0).sum(0).max() > 2:
            raise LimitError("too hard")
        return original(engine, rows)

    monkeypatch.setattr(DiscreteEngine, "expected_statistics", limited)
    sampled = bn.fit(net.arcs, cases)
    assert sampled.training.objective is None
    gap = exact.log_likelihood(cases).mean() - sampled.log_likelihood(cases).mean()
    assert abs(gap) < 0.002
    assert bn.learn(cases).arcs


def test_a_column_with_one_value_in_a_hundred_converges():
    truth = bn.Network(
        [
            bn.Table("a", ["0", "1"], [0.5, 0.5]),
            bn.Table("b", ["0", "1"], [[0.9, 0.1], [0.3, 0.7]], "a"),
        ]
    )
    cases = blanked(truth.sample(10_000), 0.99, names=["b"])
    start = bn.fit(truth.arcs, pl.DataFrame({"a": ["0", "1"] * 2, "b": ["0", "0", "1", "1"]}))
    fitted = bn.fit(start, cases, ess=0)
    available = bn.fit(truth.arcs, cases.drop_nulls(), ess=0)
    assert fitted.table("b") == pytest.approx(available.table("b"), abs=0.003)
