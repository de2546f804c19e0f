import numpy as np
import pytest

from beliefnet.core.moments import Moments


def assert_same(one, other):
    for part in ("weights", "means", "scatters"):
        np.testing.assert_allclose(getattr(one, part), getattr(other, part), atol=1e-9)


@pytest.mark.parametrize("width", [1, 3, 20])
def test_groups_match_numpy_and_chunks_add_up(width):
    rng = np.random.default_rng(width)
    values, weights = rng.normal(size=(width, 600)), rng.random(600)
    groups = rng.integers(0, 3, 600)
    whole = Moments.of_rows(values, weights, groups, 4)
    own = groups == 1
    expected = np.cov(values[:, own], aweights=weights[own], ddof=0)
    np.testing.assert_allclose(whole.covariances[1], np.atleast_2d(expected))
    assert whole.weights[3] == 0
    head, tail = (
        Moments.of_rows(values[:, part], weights[part], groups[part], 4)
        for part in (slice(0, 2), slice(2, None))
    )
    assert_same(head + tail, whole)
    assert_same(whole.merged(), Moments.of_rows(values, weights))
    assert_same(whole * 2, whole + whole)


def test_a_huge_offset_costs_no_accuracy():
    values = np.random.default_rng(0).integers(-99, 99, (2, 500)) / 64
    groups, weights = np.arange(500) % 2, np.ones(500)
    near, far = (Moments.of_rows(values + shift, weights, groups, 2) for shift in (0, 1e9))
    np.testing.assert_allclose(far.scatters, near.scatters, rtol=1e-12)
    np.testing.assert_allclose(far.merged().scatters, near.merged().scatters, rtol=1e-6)
