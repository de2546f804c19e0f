"""The probability of each item being a user's next choice, from all members at once."""

from collections.abc import Sequence

import numpy as np

from beliefnet.apps.recommending.log import Sparse
from beliefnet.apps.recommending.member import LENGTHS, LIKELY_TASTE, Member
from beliefnet.core.errors import InputError
from beliefnet.core.types import Flags, Floats
from beliefnet.infer.shares import shares
from beliefnet.kernels.sparse_walk import add_leaf_changes

_TASTES_SHARE = 0.15  # the rest is the trees'; with no choice made, the tastes answer alone


class Scorer:
    def __init__(self, members: Sequence[Member], items: int, signs: int) -> None:
        self._count = len(members[0].tastes.log_weights)
        common = signs + len(LENGTHS)
        for member in members:
            _check(member, items, signs, self._count)
        self._log_weights = np.concatenate([member.tastes.log_weights for member in members])
        self._log_signs = np.hstack([member.tastes.log_signs for member in members])
        self._taste_items = np.exp(self._log_signs[:items].T, order="C")

        sources, features, offset = [], [], 0
        for place, member in enumerate(members):
            sources.append(np.where(member.sources < 0, -1, member.sources + offset))
            features.append(member.features + (member.features >= common) * place * self._count)
            offset += len(member.sources)
        self._sources, tested = np.concatenate(sources), np.concatenate(features)
        self._entered = np.argsort(tested, kind="stable")
        every = np.arange(common + len(self._log_weights) + 1)
        self._feature_starts = np.searchsorted(tested[self._entered], every)
        self._items = (np.cumsum(self._sources < 0) - 1) % items
        self._values = np.concatenate([member.probabilities for member in members])
        self._at_rest = self._values[self._sources < 0].reshape(-1, items).sum(axis=0)

    def probabilities(self, signs: Sparse, is_open: Flags | None = None) -> Floats:
        """Users x items, over the items that are open: by default, those not chosen yet."""
        users, held = signs.shape[0], signs.toarray() > 0
        chosen = held[:, : len(self._at_rest)]
        lengths = chosen.sum(axis=1, keepdims=True)
        logs = (signs @ self._log_signs + self._log_weights).reshape(-1, self._count)
        memberships = shares(logs.T)[0].T.reshape(users, -1)
        marks = np.hstack([held, lengths >= LENGTHS, memberships > LIKELY_TASTE])
        rows, features = np.divmod(np.flatnonzero(marks), marks.shape[1])
        by_trees = np.tile(self._at_rest, (users, 1))
        add_leaf_changes(
            np.searchsorted(rows, np.arange(users + 1)),
            features,
            self._feature_starts,
            self._entered,
            self._sources,
            self._items,
            self._values,
            np.zeros(len(self._values), dtype=np.int64),
            by_trees,
        )
        is_open = ~chosen if is_open is None else is_open
        share = np.where(lengths > 0, _TASTES_SHARE, 1.0)
        by_tastes = memberships @ self._taste_items
        return share * _among(by_tastes, is_open) + (1 - share) * _among(by_trees, is_open)


def _among(scores: Floats, is_open: Flags) -> Floats:
    kept = np.maximum(scores, 0.0) * is_open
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
