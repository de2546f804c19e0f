"""The hidden variable: each user has a taste, and each choice is a draw from that taste's items.

An item that was not drawn is no evidence against a taste, as it may still be to come.
"""

from dataclasses import dataclass

import numpy as np

from beliefnet.apps.recommending.log import Sparse
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.shares import shares
from beliefnet.learn.em.loop import Stopping, run_em

_STEPS = 12  # tastes that are left rough differ more, and so average better
_PRIOR_CHOICES = 10.0  # in each taste, spread as all users' are
_START_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class Tastes:
    """A sign is an item chosen or a trait held; the items come first."""

    log_weights: Floats
    log_signs: Floats  # signs x tastes

    def memberships(self, signs: Sparse) -> tuple[Floats, Floats]:
        """Tastes x users, and each user's log-likelihood."""
        return shares(np.ascontiguousarray((signs @ self.log_signs + self.log_weights).T))


def learn_tastes(signs: Sparse, sizes: Indexes, count: int, rng: np.random.Generator) -> Tastes:
    """`sizes` are those of the distributions that the signs belong to: the items', the traits'."""
    starts = np.cumsum(sizes) - sizes

    def normalised(counts: Floats) -> Floats:
        return counts / np.repeat(np.add.reduceat(counts, starts), sizes, axis=0)

    prior = _PRIOR_CHOICES * normalised(signs.sum(axis=0).astype(np.float64) + 0.5)[:, None]

    def fitted(memberships: Floats) -> Tastes:
        users = memberships.sum(axis=1) + 1
        counts = signs.T @ memberships.T + prior
        return Tastes(np.log(users / users.sum()), np.log(normalised(counts)))

    def expect(tastes: Tastes) -> tuple[Floats, float]:
        memberships, logs = tastes.memberships(signs)
        return memberships, logs.sum() + (prior * tastes.log_signs).sum() + tastes.log_weights.sum()

    start = fitted(rng.dirichlet(np.full(count, _START_SPREAD), signs.shape[0]).T)
    run = run_em(start, expect, lambda _, memberships: fitted(memberships), Stopping(0.0, _STEPS))
    if run.stopped_early:
        raise KeyboardInterrupt
    return run.model
