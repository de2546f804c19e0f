"""Normalising in logarithms."""

import numpy as np

from beliefnet.core.types import Floats


def shares(logs: Floats) -> tuple[Floats, Floats]:
    """Each term's share of the sum along the first axis, and the log of that sum.

    Where every term is zero, the shares are equal.
    """
    peak = logs.max(axis=0)
    is_zero = np.isneginf(peak)
    terms = np.exp(np.where(is_zero, 0.0, logs - np.where(is_zero, 0.0, peak)))
    sums = terms.sum(axis=0)
    return terms / sums, peak + np.log(sums)
