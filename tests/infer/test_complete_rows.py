"""Rows with no blanks, and samples with no evidence, against closed forms."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import beliefnet as bn


def codes(cases, name):
    return cases[name].to_physical().to_numpy().astype(int)


@pytest.mark.parametrize("states", [2, 8, 9, 37])
@pytest.mark.parametrize("batch", [30, 60_000])
def test_samples_follow_tables_of_any_width_and_avoid_their_zeros(states, batch):
    rng = np.random.default_rng(states)
    table = rng.random((40, states)) * (rng.random((40, states)) < 0.7)
    table[np.arange(40), rng.integers(states, size=40)] += 1
    table /= table.sum(1, keepdims=True)
    net = bn.Network(
        [bn.Table("a", range(40), [1 / 40] * 40), bn.Table("b", range(states), table, "a")]
    )
    cases = pl.concat(net.sample(batch, seed=seed) for seed in range(max(6_000 // batch, 1)))
    found = np.zeros_like(table)
    np.add.at(found, (codes(cases, "a"), codes(cases, "b")), 1)
    assert not found[table == 0].any()
    assert stats.chisquare(found[table > 0], table[table > 0] * len(cases) / 40).pvalue > 1e-4


def test_long_mixed_tables_get_their_densities_and_their_fit():
    rng = np.random.default_rng(0)
    first, means, slopes = rng.dirichlet([3] * 3), rng.normal(size=(2, 3)), rng.normal(size=(2, 3))
    second, sds = rng.dirichlet([3] * 2, 3), rng.uniform(0.5, 2, (2, 3))
    net = bn.Network(
        [
            bn.Gaussian("y", means, sds, {"x": slopes}, ["b", "a"]),
            bn.Gaussian("x", 5.0, 2.0),
            bn.Table("b", range(2), second, "a"),
            bn.Table("a", range(3), first),
        ]
    )
    cases = net.sample(210_000)
    a, b, x, y = codes(cases, "a"), codes(cases, "b"), cases["x"].to_numpy(), cases["y"].to_numpy()
    centres = means[b, a] + slopes[b, a] * x
    assert stats.kstest((y - centres) / sds[b, a], "norm").pvalue > 1e-4
    exact = np.log(first[a] * second[a, b]) + stats.norm(5, 2).logpdf(x)
    exact += stats.norm(centres, sds[b, a]).logpdf(y)
    np.testing.assert_allclose(net.log_likelihood(cases), exact)

    fitted, own = bn.fit(net, cases, ess=0), (a == 1) & (b == 0)
    assert fitted.table("b")[1, 0] == pytest.approx(own.sum() / (a == 1).sum())
    line = fitted.node("y").weights["x"][0, 1], fitted.node("y").mean[0, 1]
    np.testing.assert_allclose(line, np.polyfit(x[own], y[own], 1))
