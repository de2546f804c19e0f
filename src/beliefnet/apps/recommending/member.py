"""One member of a recommender: tastes, and for each item a tree that says if it is still to come.

The trees learn from snapshots: users stopped at random partway through their choices. So they
know what follows two choices as well as what follows twenty.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from beliefnet.apps.recommending.log import Log, Sparse, ones_at
from beliefnet.apps.recommending.tastes import Tastes, learn_tastes
from beliefnet.core.types import Floats, Indexes
from beliefnet.learn.graphs.features import Features
from beliefnet.learn.graphs.trees import Growth, grow_forest

LENGTHS = np.array([2, 3, 4, 6, 9, 14])  # a tree may ask if a user has made this many choices
LIKELY_TASTE = 0.2  # and if a taste is at least this probable
_MOST_TASTES = 24
_HEAVIEST = 1.5  # a snapshot that counted as many cases would pass its luck off as a pattern
_STEP_WEIGHT = 2.0
_NEXT_POWER = 0.9  # 1 aims at the next choice alone, 0 at all later ones alike


@dataclass(frozen=True, eq=False)
class Member:
    """The trees' leaves lie end to end, by item. A user who has `features[leaf]` moves to that
    leaf from `sources[leaf]`; both are -1 for a tree's first leaf.

    The features are the signs, then `LENGTHS`, then the tastes.
    """

    tastes: Tastes
    sources: Indexes
    features: Indexes
    probabilities: Floats


def learn_member(log: Log, snapshots: int, rng: np.random.Generator) -> Member:
    users, items = log.choices.shape
    sizes = np.array([items, *(len(column.states) for column in log.columns)])
    count = int(np.clip(np.sqrt(users) / 2, 2, _MOST_TASTES))
    tastes = learn_tastes(hstack([log.choices, log.traits], format="csr"), sizes, count, rng)

    owners, made, to_come, weights = _snapshots(log.choices, snapshots, rng)
    # Half the snapshots lack the profile, as many requests will.
    traits = log.traits[owners].multiply(rng.random((len(owners), 1)) < 0.5)
    signs = hstack([made, traits], format="csr")
    marks = np.diff(made.indptr)[:, None] >= LENGTHS, tastes.memberships(signs)[0].T > LIKELY_TASTE
    table = Features.of_choices(hstack([signs, *map(csr_array, marks), to_come], format="csr"))
    inputs = len(table.sizes) - items
    totals = table.state_counts(weights).reshape(-1, 2) + 0.5
    base = (totals / totals.sum(axis=1, keepdims=True)).ravel()
    growth = Growth(penalty=max(np.log(items / 100), 1.0), inputs=inputs)
    forest = grow_forest(table, weights, np.arange(inputs + items), growth, base)

    starts = forest.splits.starts[inputs:]
    firsts = starts[:-1] + np.arange(items)
    sources = forest.splits.sources + np.repeat(firsts, np.diff(starts))
    return Member(
        tastes,
        np.insert(sources, starts[:-1], -1),
        np.insert(forest.splits.variables, starts[:-1], -1),
        forest.probabilities[2 * inputs + 1 :: 2].copy(),
    )


def split_at_random(
    choices: Sparse, kept: Indexes, rng: np.random.Generator
) -> tuple[Sparse, Sparse]:
    """`kept[row]` of each row's choices, and the others."""
    rows = np.repeat(np.arange(len(kept)), np.diff(choices.indptr))
    items = choices.indices[np.argsort(rows + rng.random(len(rows)) / 2)]
    is_kept = np.arange(len(rows)) - choices.indptr[rows] < kept[rows]
    made, to_come = (ones_at(rows[own], items[own], choices.shape) for own in (is_kept, ~is_kept))
    return made, to_come


def _snapshots(
    choices: Sparse, most: int, rng: np.random.Generator
) -> tuple[Indexes, Sparse, Sparse, Floats]:
    """Each snapshot's user, choices made, choices to come, and weight."""
    steps = np.diff(choices.indptr) - 1
    repeats = np.minimum(2 * steps, most)
    owners = np.repeat(np.arange(len(steps)), repeats)
    left = rng.integers(1, steps[owners] + 1)
    made, to_come = split_at_random(choices[owners], steps[owners] + 1 - left, rng)
    weights = _STEP_WEIGHT * steps[owners] / repeats[owners] / left**_NEXT_POWER
    return owners, made, to_come, np.minimum(weights, _HEAVIEST)
