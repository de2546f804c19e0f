"""How measurements go with discrete columns, judged on sampled rows before any learning."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.data.bins import Histogram
from beliefnet.kernels.links import SUMS, link_gains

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
        rows: slice | Indexes = slice(None)
        if length > most:
            rows = np.random.default_rng(0).permutation(length)[:most]
        self._rows, self._sizes = rows, sizes.astype(np.int64)
        self._codes = np.array(codes[:, rows], dtype=np.int16, order="C")
        self._weights = np.ones(min(length, most)) if weights is None else weights[rows]

    def gains(self, numbers: Floats, histogram: Histogram) -> Gains:
        cuts = histogram.values[histogram.equal_shares(_COARSE_BINS)]
        values = numbers[self._rows]
        weights = np.where(np.isnan(values), 0.0, self._weights)
        values = np.where(weights > 0, values, histogram.values[0])
        bins = (values >= cuts[:, None]).sum(0, dtype=np.int64)
        values /= np.abs(values).max() or 1.0
        values -= values.sum() / len(values)
        values /= np.sqrt(np.square(values).sum() / len(values)) or 1.0
        sums = np.empty((self._sizes.max() + 1, SUMS + len(cuts) + 1))
        gains = np.empty((2, len(self._sizes)))
        link_gains(self._codes, self._sizes, values, bins, weights, sums, gains)
        return Gains(*gains)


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
