"""The probability of each item being a user's next choice, from all members at once."""

from collections.abc import Sequence

import numpy as np

from beliefnet.apps.recommending.log import Sparse
from beliefnet.apps.recommending.member import LENGTHS, LIKELY_TASTE, Member
from beliefnet.core.errors import InputError
from beliefnet.core.types import Flags, Floats
from beliefnet.kernels.recommending import add_leaf_changes, add_tastes

_TASTES_SHARE = 0.15  # the rest is the trees'; with no choice made, the tastes answer alone


class Scorer:
    def __init__(self, members: Sequence[Member], items: int, signs: int) -> None:
        self._count = len(members[0].tastes.log_weights)
        common = signs + len(LENGTHS)
        for member in members:
            _check(member, items, signs, self._count)
        # Columns go by taste and then by member, so that sums over tastes add long lines.
        self._log_weights = np.stack([one.tastes.log_weights for one in members], -1).ravel()
        self._log_signs = np.stack([one.tastes.log_signs for one in members], -1).reshape(signs, -1)
        self._taste_items = np.exp(self._log_signs[:items].T, order="C")

        sources, features, offset = [], [], 0
        for place, member in enumerate(members):
            sources.append(np.where(member.sources < 0, -1, member.sources + offset))
            taste = member.features - common
            features.append(common + np.where(taste < 0, taste, taste * len(members) + place))
            offset += len(member.sources)
        source, tested = np.concatenate(sources), np.concatenate(features)
        self._entered = np.argsort(tested, kind="stable")
        every = np.arange(common + len(self._log_weights) + 1)
        self._feature_starts = np.searchsorted(tested[self._entered], every)
        is_first, values = source < 0, np.concatenate([member.probabilities for member in members])
        fields = source, tested, (is_first.cumsum() - 1) % items, is_first[source]
        self._leaves = np.column_stack(fields).astype(np.int32)
        self._changes = values - values[source]
        self._at_rest = values[is_first].reshape(-1, items).sum(axis=0)

    def probabilities(self, signs: Sparse, is_open: Flags | None = None) -> Floats:
        """Users x items, over the items that are open: by default, those not chosen yet."""
        users, held = signs.shape[0], signs.toarray() > 0
        chosen = held[:, : len(self._at_rest)]
        lengths = chosen.sum(axis=1, keepdims=True)
        logs = signs @ self._log_signs
        logs += self._log_weights
        by_taste = logs.reshape(users, self._count, -1)  # finite, so simpler than `shares`
        by_taste -= by_taste.max(axis=1, keepdims=True)
        np.exp(by_taste, out=by_taste)
        by_taste /= by_taste.sum(axis=1, keepdims=True)
        memberships = by_taste.reshape(users, -1)
        marks = np.hstack([held, lengths >= LENGTHS, memberships > LIKELY_TASTE])
        by_item, leaves = self._at_rest[:, None].repeat(users, axis=1), len(self._leaves)
        sizes = marks.shape[1], leaves // 64 + 1, leaves
        holders, listed, moved = (np.zeros(size, np.int64) for size in sizes)
        add_leaf_changes(
            marks, self._feature_starts, self._entered, self._leaves, self._changes,
            holders, listed, moved, by_item,
        )  # fmt: skip
        is_open = ~chosen if is_open is None else is_open
        share = np.where(lengths > 0, _TASTES_SHARE, 1.0)
        by_tastes = np.zeros(chosen.shape)
        add_tastes(memberships, self._taste_items, by_tastes)
        return share * _among(by_tastes, is_open) + (1 - share) * _among(by_item.T, is_open)


def _among(scores: Floats, is_open: Flags) -> Floats:
    kept = np.maximum(scores, 0.0, order="C")
    kept *= is_open
    totals = kept.sum(axis=1, keepdims=True)
    return kept / np.where(totals > 0, totals, 1.0)


def _check(member: Member, items: int, signs: int, tastes: int) -> None:
    """The kernel trusts these arrays, and they may come from a file."""
    sources, features, values = member.sources, member.features, member.probabilities
    numbers = member.tastes.log_weights, member.tastes.log_signs, values
    shapes = [array.shape for array in (*numbers, features)]
    if not (
        shapes == [(tastes,), (signs, tastes), sources.shape, sources.shape]
        and tastes > 0
        and all(np.isfinite(array).all() for array in numbers)
        and max(numbers[0].max(), numbers[1].max()) <= 0
        and ((values >= 0) & (values <= 1)).all()
        and np.count_nonzero(sources < 0) == items
        and (sources < np.arange(len(sources))).all()
        and ((features < 0) == (sources < 0)).all()
        and features.max() < signs + len(LENGTHS) + tastes
    ):
        raise InputError("The recommender's trees and tastes do not fit its items.")
