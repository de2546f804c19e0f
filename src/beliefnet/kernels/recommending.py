"""Scoring every item for many users, by tastes and by thousands of decision trees."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]

SOURCE, FEATURE, ITEM, IS_FROM_FIRST = range(4)


@kernel(borrows=True)
def add_leaf_changes(
    marks: NDArray[np.bool_],
    feature_starts: Indexes,
    entered: Indexes,
    leaves: NDArray[np.int32],
    changes: Floats,
    holders: Indexes,
    listed: Indexes,
    moved: Indexes,
    out: Floats,
) -> None:
    """Add to `out[item, row]`, for each tree of the item, the row's leaf less the tree's first.

    Rows go 64 at a time, as the bits of a word, and only tests that some of them pass are visited.
    A row moves from a leaf's source to the lowest-numbered leaf whose feature it has in `marks`,
    and gains that leaf's change. `entered` lists the leaves by feature. The scratch arrays are all
    zero: the `holders` of each feature, a bit for each `listed` leaf, and the rows that `moved` to
    each leaf or away from a first one.
    """
    for first in range(0, len(marks), 64):
        lanes = min(len(marks) - first, 64)
        for lane in range(lanes):
            for feature in range(len(holders)):
                holders[feature] |= np.int64(marks[first + lane, feature]) << lane
        for feature in range(len(holders)):
            if holders[feature]:
                for leaf in entered[feature_starts[feature] : feature_starts[feature + 1]]:
                    listed[np.uint64(leaf >> 6)] |= 1 << (leaf & 63)
        for is_clearing in range(2):
            for word in range(len(listed)):
                bits = listed[word]
                while bits:
                    # The exponent of the lowest bit, as a float, is its place.
                    place = (np.float64(bits & -bits).view(np.int64) >> 52 & 2047) - 1023
                    bits &= bits - 1
                    leaf = np.uint64(64 * word + place)
                    source = np.uint64(leaves[leaf, SOURCE])
                    if is_clearing:
                        moved[leaf] = moved[source] = listed[word] = 0
                        continue
                    present = moved[source] ^ -leaves[leaf, IS_FROM_FIRST]
                    moved[leaf] = rows = present & holders[np.uint64(leaves[leaf, FEATURE])]
                    moved[source] ^= rows
                    item, change = np.uint64(leaves[leaf, ITEM]), changes[leaf]
                    for lane in range(lanes if rows else 0):
                        out[item, np.uint64(first + lane)] += change if rows >> lane & 1 else 0.0
        for feature in range(len(holders)):
            holders[feature] = 0


@kernel(borrows=True)
def add_tastes(memberships: Floats, taste_items: Floats, out: Floats) -> None:
    """Add their matrix product to `out`. NumPy's would start threads that fight with ours."""
    last = len(taste_items) - 1
    for taste in range(0, last + 1, 4):
        b, c, d = min(taste + 1, last), min(taste + 2, last), min(taste + 3, last)
        for row in range(len(out)):
            shares = memberships[row]
            first, second = shares[taste], shares[b] * (b > taste)
            third, fourth = shares[c] * (c > b), shares[d] * (d > c)
            for item in range(out.shape[1]):
                pair = first * taste_items[taste, item] + second * taste_items[b, item]
                out[row, item] += (
                    pair + third * taste_items[c, item] + fourth * taste_items[d, item]
                )
