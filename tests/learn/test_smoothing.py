import numpy as np
import pytest

import beliefnet as bn
from beliefnet.learn.smoothing import backoff_levels, backoff_prior


def smoothed(counts):
    pooled = counts + backoff_prior(counts, backoff_levels(counts))
    return pooled / pooled.sum(-1, keepdims=True)


def test_an_unseen_row_follows_the_parent_that_matters():
    rng = np.random.default_rng(0)
    rows = np.array([[0.9, 0.05, 0.05], [0.1, 0.2, 0.7]])
    counts = rng.multinomial(20, rows, (30, 2)).astype(float)
    counts[0] = 0
    assert smoothed(counts)[0] == pytest.approx(counts.sum(0) / 580, abs=0.02)
    assert smoothed(counts.transpose(1, 0, 2))[:, 0] == pytest.approx(smoothed(counts)[0])


def test_rows_that_differ_keep_their_own_frequencies():
    counts = 50.0 * np.eye(2)[[[0, 1], [1, 0]]]
    assert smoothed(counts) == pytest.approx(counts / 50, abs=0.01)
    assert smoothed(counts).min() > 0


def test_only_the_default_prior_is_smoothed():
    cases = {"a": ["x"] * 30 + ["y"] * 30, "b": ["p"] * 27 + ["q"] * 33}
    rules = bn.Rules(require=[("a", "b")])
    plain = bn.learn(cases, rules=rules, ess=1).table("b")
    assert plain == pytest.approx(np.array([[27.25, 3.25], [0.25, 30.25]]) / 30.5)
    assert bn.learn(cases, rules=rules).table("b") != pytest.approx(plain)
