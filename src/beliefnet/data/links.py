"""How measurements go with discrete columns, judged on sampled rows before any learning."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.data.bins import Histogram

MOST_STATES = 20  # of a discrete column that is looked at
_MOST_ROWS, _MOST_CELLS = 10_000, 2_000_000
_COARSE_BINS, _FINE_BINS = 8, 100
_MOST_BINS = 12


class Gains(NamedTuple):
    """For each discrete column, the rise in BIC from linking it with one measurement."""

    binned: Floats
    gaussian: Floats


class Links:
    def __init__(self, codes: Codes, sizes: Indexes, weights: Floats | None) -> None:
        """`codes` are columns x rows. Many of either are thinned to bound the work."""
        length = codes.shape[1]
        most = min(_MOST_ROWS, max(_MOST_CELLS // int(sizes.sum()), 500))
        self._rows = np.random.default_rng(0).permutation(length)[:most]
        self._weights = np.ones(len(self._rows)) if weights is None else weights[self._rows]
        self._starts = np.cumsum(sizes) - sizes
        states = np.concatenate([np.arange(size) for size in sizes])
        self._indicators = (states == np.repeat(codes[:, self._rows], sizes, axis=0).T) * 1.0

    def gains(self, numbers: Floats, histogram: Histogram) -> Gains:
        cuts = histogram.values[histogram.equal_shares(_COARSE_BINS)]
        values = numbers[self._rows]
        weights = np.where(np.isnan(values), 0.0, self._weights)
        values = np.where(weights > 0, values, histogram.values[0])
        bins = np.searchsorted(cuts, values, side="right") == np.arange(len(cuts) + 1)[:, None]
        values = values / (np.abs(values).max() or 1.0)
        values = (values - values.mean()) / (values.std() or 1.0)
        sums = (np.vstack([values, values**2, bins]) * weights) @ self._indicators
        counts = sums[2:].sum(axis=0)
        by_state = np.vstack([sums[0], sums[1], counts])
        pooled = self._by_column(by_state)
        penalty = np.log(np.maximum(pooled[2], 1.0)) / 2 * (self._by_column(counts > 0) - 1)
        binned = self._by_column(_log_likelihood(sums[2:]))
        binned -= _log_likelihood(self._by_column(sums[2:]))
        gaussian = self._by_column(_normal_log_likelihood(*by_state))
        gaussian -= _normal_log_likelihood(*pooled)
        return Gains(binned - len(cuts) * penalty, gaussian - 2 * penalty)

    def _by_column(self, by_state: Floats) -> Floats:
        return np.add.reduceat(by_state * 1.0, self._starts, axis=-1)


def telling_starts(
    numbers: Floats,
    histogram: Histogram,
    codes: Codes,
    size: int,
    weights: Floats | None,
    is_target: bool,
) -> Indexes:
    """Where bins start that best predict a discrete column; none if no cut is worth its cost.

    Dynamic programming maximises BIC, or for a target AIC, which predicts better. Each cut also
    pays for the choice of its place.
    """
    candidates = histogram.equal_shares(_FINE_BINS)
    seen = ~np.isnan(numbers) & (codes >= 0)
    fine = np.searchsorted(histogram.values[candidates], numbers[seen], side="right")
    ends = len(candidates) + 2
    counts = np.bincount(
        codes[seen].astype(np.int64) * ends + fine + 1,
        None if weights is None else weights[seen],
        minlength=size * ends,
    )
    below = counts.reshape(size, ends).cumsum(axis=1)
    used = np.count_nonzero(below[:, -1])
    per_parameter = 1.0 if is_target else np.log(max(below[:, -1].sum(), 1.0)) / 2
    cost = (used - 1) * per_parameter + np.log(ends)
    gains = _log_likelihood(np.maximum(below[:, None, :] - below[:, :, None], 0.0)) - cost
    gains[np.tril_indices(ends)] = -np.inf  # a bin runs from one end to a later one
    best = gains[0]
    paths: list[list[int]] = [[] for _ in range(ends)]
    top, chosen = best[-1], paths[-1]
    for _ in range(_MOST_BINS - 1):
        totals = best[:, None] + gains
        best, paths = totals.max(axis=0), [[*paths[cut], cut] for cut in totals.argmax(axis=0)]
        if best[-1] > top:
            top, chosen = best[-1], paths[-1]
    return candidates[np.array(chosen, np.int64) - 1]


def _log_likelihood(counts: Floats) -> Floats:
    """Of counts along the first axis, under their own frequencies."""
    totals = np.maximum(counts.sum(axis=0), 1e-300)
    return (counts * np.log(np.maximum(counts / totals, 1e-300))).sum(axis=0)


def _normal_log_likelihood(sums: Floats, squares: Floats, counts: Floats) -> Floats:
    """Up to a constant for each case. One imagined case of unit variance keeps it finite."""
    scatter = np.maximum(squares - sums**2 / np.maximum(counts, 1e-300), 0.0)
    return -counts / 2 * np.log((scatter + 1) / (counts + 1))
