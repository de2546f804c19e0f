"""Walk thousands of decision trees at the cost of only the tests that a sparse row passes."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]


@kernel(borrows=True)
def add_leaf_changes(
    row_starts: Indexes,
    features: Indexes,
    feature_starts: Indexes,
    entered: Indexes,
    sources: Indexes,
    items: Indexes,
    values: Floats,
    following: Indexes,
    out: Floats,
) -> None:
    """Add to `out[row, item]`, for each tree of the item, the row's leaf less the tree's first.

    A row moves from `sources[leaf]` to the lowest-numbered `leaf` whose feature it has; `entered`
    lists the leaves by feature. A first leaf has source -1. `following` is scratch, all zero.
    """
    for row in range(len(row_starts) - 1):
        own = features[row_starts[row] : row_starts[row + 1]]
        for feature in own:
            for leaf in entered[feature_starts[feature] : feature_starts[feature + 1]]:
                source = sources[leaf]
                if following[source] == 0 or leaf < following[source]:
                    following[source] = leaf
        for feature in own:
            for leaf in entered[feature_starts[feature] : feature_starts[feature + 1]]:
                source = sources[leaf]
                if following[source] == leaf and sources[source] < 0:
                    last = leaf
                    while following[last]:
                        last = following[last]
                    out[row, items[leaf]] += values[last] - values[source]
        for feature in own:
            for leaf in entered[feature_starts[feature] : feature_starts[feature + 1]]:
                following[sources[leaf]] = 0
