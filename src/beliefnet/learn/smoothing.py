"""The default prior of a table: each row leans on the estimate that ignores its weakest parent.

A uniform prior tells a rare row nothing. Here the parents come in one at a time, strongest first,
and each estimate is the prior of the next, worth as many cases as best predicts a case left out.
"""

from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats

_STRENGTHS = 0.25 * 2.5 ** np.arange(11)  # cases that the coarser estimate may be worth
_EVEN_SHARES = np.array([0.0, 0.1, 0.5, 1.0])  # of uniform mixed into it, for rows unlike it


class Level(NamedTuple):
    ignored: tuple[int, ...]  # axes, counted from the end, of the parents that come in later
    strength: float
    even_share: float

    def prior(self, coarser: Floats) -> Floats:
        even = self.even_share / coarser.shape[-1]
        return self.strength * ((1 - self.even_share) * coarser + even)


def backoff_levels(counts: Floats) -> list[Level]:
    """From counts with axes `(*parents, child)`. The first level ignores every parent."""
    waiting = list(range(-counts.ndim, -1))
    if len(waiting) > 1:
        waiting.sort(key=lambda axis: -_own_strength(counts, axis))
    levels: list[Level] = []
    left_out = np.full(counts.shape[-1], 1 / counts.shape[-1])  # with a case of that cell removed
    for known in range(counts.ndim):
        ignored = tuple(waiting[known:])
        own = counts.sum(ignored, keepdims=True)
        removed = np.minimum(own, 1.0)
        rest, row_rest = own - removed, own.sum(-1, keepdims=True) - removed
        level = _best_level(ignored, own, rest, row_rest, left_out)
        levels.append(level)
        if ignored:
            left_out = (rest + level.prior(left_out)) / (row_rest + level.strength)
    return levels


def backoff_prior(counts: Floats, levels: list[Level]) -> Floats:
    """Prior counts shaped like `counts`, which may have further axes in front."""
    coarser = np.full(counts.shape[-1], 1 / counts.shape[-1])
    for level in levels[:-1]:
        pooled = counts.sum(level.ignored, keepdims=True) + level.prior(coarser)
        coarser = pooled / pooled.sum(-1, keepdims=True)
    return np.broadcast_to(levels[-1].prior(coarser), counts.shape)


def dependence(counts: Floats) -> float:
    """The log-likelihood gained by linking the last two axes given the rest, less luck's share."""
    rows, columns = counts.sum(-1), counts.sum(-2)
    totals = rows.sum(-1, keepdims=True)
    gain = _weighted_logs(counts) + _weighted_logs(totals)
    gain -= _weighted_logs(rows) + _weighted_logs(columns)
    heights, widths = (np.maximum(np.count_nonzero(sums, -1) - 1, 0) for sums in (rows, columns))
    used = np.count_nonzero(counts) - np.count_nonzero(totals) - np.sum(heights + widths)
    return float(gain - max(used, np.sum(heights * widths) / 2))


def _own_strength(counts: Floats, axis: int) -> float:
    return dependence(counts.sum(tuple(a for a in range(-counts.ndim, -1) if a != axis)))


def _weighted_logs(counts: Floats) -> float:
    positive = counts[counts > 0]
    return float(positive @ np.log(positive))


def _best_level(
    ignored: tuple[int, ...], counts: Floats, rest: Floats, row_rest: Floats, coarser: Floats
) -> Level:
    is_used = counts > 0
    if counts.size == counts.shape[-1] or not is_used.any():
        return Level(ignored, 1.0, 0.0)
    weights, shares = counts[is_used], _EVEN_SHARES[:, None]
    bases = (1 - shares) * np.broadcast_to(coarser, counts.shape)[is_used]
    bases += shares / counts.shape[-1]
    scores = np.log(rest[is_used] + _STRENGTHS[:, None, None] * bases) @ weights
    scores -= (np.log(row_rest[is_used] + _STRENGTHS[:, None]) @ weights)[:, None]
    # Near ties go to the first, so that rounding cannot decide.
    best = np.argmax(scores >= scores.max() - 1e-9 * weights.sum())
    strength, share = divmod(int(best), len(_EVEN_SHARES))
    return Level(ignored, float(_STRENGTHS[strength]), float(_EVEN_SHARES[share]))
