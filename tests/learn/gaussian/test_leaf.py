import numpy as np
import pytest
from scipy import stats

import beliefnet as bn
from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.cases import Cases
from beliefnet.learn.gaussian.leaf import bge_scores, bic_scores, estimate_linear, normal_wishart
from beliefnet.learn.gaussian.prior import GaussianPrior


def cases_of(values):
    count = values.shape[1]
    schema = Schema(Variable(f"x{i}") for i in range(len(values)))
    return Cases(schema, [Rows(np.zeros((0, count), np.int16), values, np.ones(count))])


def family(values, child, parents, ess=1.0, expert=None):
    prior = GaussianPrior(cases_of(values), ess, expert).of_family(child, parents)
    return Moments.of_rows(values[[*parents, child]], np.ones(values.shape[1])), prior


def correlated(count=40):
    rng = np.random.default_rng(0)
    return rng.normal(size=(3, 3)) @ rng.normal(size=(3, count)) + 5


EXPERT = [
    bn.Gaussian("x0", 4, 2),
    bn.Gaussian("x1", 1, 0.5, {"x0": 0.8}),
    bn.Gaussian("x2", -1, 1.5, {"x0": 2, "x1": -1}),
]


def test_no_prior_is_least_squares_and_bic_is_its_likelihood():
    values = correlated()
    statistics, prior = family(values, 2, [0, 1], ess=0)
    leaf = estimate_linear(statistics, prior)
    design = np.c_[np.ones(40), values[:2].T]
    solution, squares, *_ = np.linalg.lstsq(design, values[2])
    np.testing.assert_allclose([*leaf.intercepts, *leaf.slopes[0]], solution)
    np.testing.assert_allclose(leaf.sds**2, squares / 40)
    densities = stats.norm.logpdf(values[2], design @ solution, leaf.sds)
    np.testing.assert_allclose(leaf.log_densities(values, np.zeros(40, int)), densities)
    np.testing.assert_allclose(leaf.log_likelihoods(statistics), densities.sum())
    np.testing.assert_allclose(bic_scores(statistics, prior, 40), densities.sum() - 2 * np.log(40))


@pytest.mark.parametrize("expert", [None, bn.Network(EXPERT)])
def test_bge_is_the_product_of_one_case_predictions_in_any_order(expert):
    values = correlated()
    seen, freedom = normal_wishart(family(values, 2, [0, 1], 3.0, expert)[1])
    expected = 0.0
    for count, case in enumerate(values.T):
        degrees, weight = freedom[0] + count + 1, seen.weights[0]
        shape = seen.scatters[0] * (weight + 1) / (weight * degrees)
        expected += stats.multivariate_t.logpdf(case, seen.means[0], shape, degrees)
        seen += Moments.of_rows(case[:, None], np.ones(1))
    for order in ([0, 1, 2], [2, 0, 1]):
        families = (family(values, order[i], order[:i], 3.0, expert) for i in range(3))
        assert sum(bge_scores(*one)[0] for one in families) == pytest.approx(expected, rel=1e-10)


def test_a_heavy_expert_keeps_its_numbers():
    leaf = estimate_linear(*family(correlated(), 2, [0, 1], 1e12, bn.Network(EXPERT)))
    np.testing.assert_allclose([*leaf.intercepts, *leaf.slopes[0], *leaf.sds], [-1, 2, -1, 1.5])


def test_units_and_offsets_change_nothing():
    values = correlated()
    moved = values * [[1e-6], [1], [1e6]] + [[0], [1e9], [-1e12]]
    for score in (bge_scores, lambda *one: bic_scores(*one, 40)):
        before, after = (score(*family(each, 2, [0, 1])) for each in (values, moved))
        np.testing.assert_allclose(after + 40 * np.log(1e6), before, atol=1e-4)


@pytest.mark.parametrize("ess", [0, 1])
def test_collinear_and_constant_columns_are_finite(ess):
    x, y, _ = correlated()
    values = np.array([x, 3 * x + 1, np.full(40, 0.1), y])
    for child in range(4):
        statistics, prior = family(values, child, [i for i in range(4) if i != child], ess)
        leaf = estimate_linear(statistics, prior)
        assert np.isfinite(bge_scores(statistics, prior) + bic_scores(statistics, prior, 40))
        assert leaf.sds[0] > 0 and abs(leaf.slopes).max() < 10


@pytest.mark.parametrize("ess", [0, 1])
def test_a_leaf_with_one_case_keeps_a_wide_sd(ess):
    values = correlated()
    prior = family(values, 2, [0], ess)[1]
    leaf = estimate_linear(Moments.of_rows(values[[0, 2], :1], np.ones(1)), prior)
    assert 0.5 < leaf.sds[0] / values[2].std() < 2
