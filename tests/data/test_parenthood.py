import numpy as np
import pytest

from beliefnet.data.bins import Histogram
from beliefnet.data.parenthood import Parenthood

rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=(2, 4000))
COIN, DIE = rng.integers(0, 2, (2, 4000))


def missed(numbers, *columns):
    codes = np.array(columns, np.int16)
    parenthood = Parenthood(codes, codes.max(1).astype(int) + 1, None)
    return parenthood.missed_link(numbers, Histogram.of(numbers, None))


@pytest.mark.parametrize("effect", [X > 0.5, X + NOISE > 0, abs(X) > 1, COIN])
def test_links_through_means_or_spreads_need_no_bins(effect):
    assert missed(X, effect) is None


@pytest.mark.parametrize("effect", [np.sin(4 * X) > 0, (abs(X) > 0.5) & (abs(X) < 1.3)])
def test_other_links_do(effect):
    assert missed(X, COIN, effect) == 1


def test_a_mix_that_a_second_parent_separates_needs_no_bins():
    numbers = np.array([[-9, 9], [-6, 6]])[COIN, DIE] + 0.5 * NOISE
    assert missed(numbers, COIN) == 0
    assert missed(numbers, COIN, DIE) is None
