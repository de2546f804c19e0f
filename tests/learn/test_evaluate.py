import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import beliefnet as bn
from beliefnet.learn.folds import assign_folds
from tests.oracle import random_network


@pytest.mark.parametrize("seed", range(4))
def test_metrics_equal_scikit_learns(seed):
    net = random_network(seed, zeros=0)
    cases, target = net.sample(500), max(net.variables, key=lambda n: min(net.query(n)[n].values()))
    result = bn.evaluate(net, cases, target)
    truth, states = cases[target].to_list(), net.states(target)
    chances = net.predict_proba(cases, target).round(12)
    scores = chances[:, 1] if len(states) == 2 else chances
    assert result.log_likelihood == pytest.approx(net.log_likelihood(cases).mean())
    assert result.accuracy == pytest.approx(
        metrics.accuracy_score(truth, net.predict(cases, target))
    )
    assert result.auc == pytest.approx(metrics.roc_auc_score(truth, scores, multi_class="ovr"))
    assert result.brier == pytest.approx(metrics.brier_score_loss(truth, chances))
    assert result.log_loss == pytest.approx(metrics.log_loss(truth, chances))
    assert result.baseline.auc == 0.5
    assert result.baseline.accuracy == pytest.approx(
        truth.count(net.query(target)[target].best) / 500
    )
    assert sum(one.cases for one in result.calibration) == 500


def test_calibration_and_blank_targets():
    net = bn.Network(
        [
            bn.Table("x", [0, 1], [0.5, 0.5]),
            bn.Table("y", [0, 1], [[0.75, 0.25], [0.05, 0.95]], "x"),
        ]
    )
    result = bn.evaluate(net, {"x": [0, 0, 1, 1, 1], "y": [0, 1, 1, 1, None]}, "y")
    assert np.array(result.calibration) == pytest.approx(np.array([[0.25, 0.5, 2], [0.95, 1, 2]]))
    assert result.calibration_error == pytest.approx(0.15) and result.cases == 5


def test_a_continuous_target_has_errors():
    net = bn.Network([bn.Gaussian("x", 0, 1), bn.Gaussian("y", 1, 1, {"x": 2})])
    result = bn.evaluate(net, {"x": [1.5, -1.0], "y": [7.0, -5.0]}, "y")
    assert (result.mae, result.rmse, result.baseline.mae) == pytest.approx((3.5, 12.5**0.5, 6))


def test_groups_stay_together_and_classes_spread_evenly():
    table = pl.DataFrame({"g": [*np.arange(40) // 4, None, None], "y": ["a"] * 6 + ["b"] * 36})
    by_group = assign_folds(table, 3, "y", "g", 0)
    assert (by_group[:40].reshape(10, 4).std(axis=1) == 0).all() and set(by_group) == {0, 1, 2}
    assert np.bincount(assign_folds(table, 3, "y", None, 0)[:6]).tolist() == [2, 2, 2]
    with pytest.raises(bn.InputError, match="need as many groups"):
        assign_folds(table, 3, None, "y", 0)


def test_grouped_folds_expose_a_leak():
    """The ward gives the patient away, and the outcome is the patient's own coin."""
    patients = np.arange(30).repeat(20)
    outcomes = np.random.default_rng(0).permutation(30)[patients] % 2
    cases = {"patient": patients, "ward": [f"w{p}" for p in patients], "outcome": outcomes}
    assert bn.cross_validate(cases, "outcome", ignore="patient").accuracy == pytest.approx(1)
    honest = bn.cross_validate(cases, "outcome", "patient")
    assert honest.brier == pytest.approx(0.25, abs=0.02)
    assert len(honest.folds) == 5 and honest.cases == 600


def test_uneven_groups_make_even_folds():
    table = pl.DataFrame({"ward": ["big"] * 40 + list("abcdefghij") * 4})
    assert np.bincount(assign_folds(table, 2, None, "ward", 0)).tolist() == [40, 40]


def test_a_fold_may_lack_the_target():
    table = {"x": ["a", "b"] * 20, "y": ["u", "v"] * 10 + [None] * 20, "ward": np.arange(40) // 10}
    result = bn.cross_validate(table, "y", "ward", folds=4)
    assert result.accuracy == pytest.approx(1)
    assert sum(fold.accuracy is None for fold in result.folds) == 2


def test_cross_validation_keeps_the_decimal_mark_of_its_file(tmp_path):
    thousandths = np.random.default_rng(0).integers(1000, 9999, (60, 2))
    path = tmp_path / "cases.csv"
    lines = [";".join(f"{n // 1000},{n % 1000:03}" for n in row) for row in thousandths]
    path.write_text("\n".join(["x;y", *lines]))
    clean = dict(zip("xy", thousandths.T / 1000, strict=True))
    found = bn.cross_validate(path, decimal=",").log_likelihood
    assert found == pytest.approx(bn.cross_validate(clean).log_likelihood)


@pytest.mark.parametrize("kind", ["column", "file", "numbers"])
def test_weights_count_as_repeated_rows(kind, tmp_path):
    net = random_network(0, zeros=0)
    cases, target = net.sample(60), net.variables[0]
    weights = np.random.default_rng(0).integers(0, 4, 60)
    repeated = bn.evaluate(net, cases[np.arange(60).repeat(weights)], target)
    table = cases.with_columns(count=weights)
    table.write_csv(tmp_path / "cases.csv")
    source = {"column": table, "file": tmp_path / "cases.csv", "numbers": cases}[kind]
    result = bn.evaluate(net, source, target, weights=weights if kind == "numbers" else "count")
    for name in ("cases", "log_likelihood", "accuracy", "auc", "brier", "calibration_error"):
        assert getattr(result, name) == pytest.approx(getattr(repeated, name))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "Row 2"), ([1, None, 1], "blank"), ([1], "3 numbers"), (2, "3 n"), ("w", "'w'")],
)
def test_bad_weights_are_refused(weights, message):
    net = random_network(0, zeros=0)
    with pytest.raises(bn.InputError, match=message):
        bn.evaluate(net, net.sample(3), weights=weights)
