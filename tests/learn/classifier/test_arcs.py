import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.data.reading import read_cases
from beliefnet.learn.classifier.folds import Folds
from tests.learn.em.tables import blanked


def weak_signs(count, seed):
    """Each sign follows the one before closely, and the class too faintly for a score's liking."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(4, size=count)
    columns, last = {"kind": kind}, rng.integers(5, size=count)
    for number in range(12):
        own = np.where(rng.random(count) < 0.3, (kind + number) % 5, rng.integers(5, size=count))
        columns[f"s{number}"] = last = np.where(rng.random(count) < 0.4, last, own)
    return pl.DataFrame(columns).cast(pl.String)


def accuracy(net, test):
    return np.mean(np.asarray(net.predict(test, "kind")) == test["kind"].to_numpy())


@pytest.mark.parametrize("blank", [0, 0.1])
def test_a_target_is_predicted_better_for_being_named(blank):
    training, test = blanked(weak_signs(600, 0), blank), weak_signs(2000, 1)
    plain, aimed = bn.learn(training), bn.learn(training, target="kind")
    assert accuracy(aimed, test) > accuracy(plain, test) + 0.05


def test_rules_hold_around_the_target():
    rules = bn.Rules(
        forbid=[("kind", "s0"), ("s1", "s2"), ("s2", "s1")],
        require=[("s5", "kind"), ("s9", "s3")],
        max_parents=2,
    )
    net = bn.learn(weak_signs(600, 0), target="kind", rules=rules)
    assert len(net.children("kind")) > 3
    assert {("s5", "kind"), ("s9", "s3")} <= set(net.arcs)
    assert not {("kind", "s0"), ("s1", "s2"), ("s2", "s1")} & set(net.arcs)
    assert max(len(net.parents(name)) for name in net.variables) <= 2
    assert bn.Network(net.nodes).arcs == net.arcs  # which checks for cycles


def test_a_chosen_score_is_followed_as_it_is():
    training = weak_signs(600, 0)
    plain, aimed = (bn.learn(training, score="bic", target=name) for name in (None, "kind"))
    assert aimed.arcs == plain.arcs


def test_no_case_votes_for_itself():
    rng = np.random.default_rng(0)
    table = {"kind": rng.integers(2, size=400), "noise": rng.integers(150, size=400)}
    cases = read_cases(
        pl.DataFrame(table).select(pl.format("v{}", pl.col(n)).alias(n) for n in table)
    )
    folds = Folds(cases.schema, 0, cases.resident, cases.resident, seed=0)
    logs = folds.log_posteriors(folds.votes(1, [0]))
    assert np.average(logs, weights=folds.weights) < np.log(0.5) + 0.01
