"""The compiled grower: a tree of binary splits for every variable, from sparse rows."""

from dataclasses import dataclass

import numpy as np

from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.kernels.forest import Splits
from beliefnet.kernels.trees import Sparse, Tree, Work, grow_tree
from beliefnet.learn.graphs.features import Features
from beliefnet.learn.graphs.forest import Forest

SPLIT_PENALTY = 2.2
_TREES_IN_A_JOB = 16
_MOST_LEVELS = 32
_WORK_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Growth:
    penalty: float = SPLIT_PENALTY  # nats that a split must gain
    most_splits: int = 2000  # in one tree
    most_parents: int | None = None
    forbidden: Flags | None = None  # [parent, child]
    inputs: int = (
        0  # if any: the first so many of the order get no splits, and only they are tested
    )


def grow_forest(
    features: Features,
    weights: Floats,
    order: Indexes | None,
    growth: Growth,
    base: Floats | None = None,
) -> Forest:
    """Each tree tests variables earlier in `order`; with `None`, any others, which makes cycles.

    Roots are shrunk toward `base`, every variable's probabilities end to end; by default, uniform.
    """
    sizes = features.sizes
    ranks = np.arange(len(sizes)) if order is None else np.argsort(order)
    ranked = np.argsort(ranks[features.owners], kind="stable")
    data = _sparse(features, weights, ranked)
    firsts = np.searchsorted(ranks[data.owners], ranks).tolist()
    input_features = int(np.count_nonzero(ranks[data.owners] < growth.inputs))
    state_starts = np.cumsum(sizes) - sizes
    means = np.repeat(1 / sizes, sizes) if base is None else base
    # The kernel's classes are the states with the commonest moved to the front.
    owners = np.repeat(np.arange(len(sizes)), sizes)
    is_other = np.ones(len(owners), dtype=np.bool_)
    is_other[state_starts + features.commonest] = False
    by_class = np.lexsort((is_other, owners))
    means = means[by_class]
    most_parents = len(sizes) if growth.most_parents is None else growth.most_parents

    def grow(children: slice) -> list[Tree]:
        work, tree = _scratch(data, len(sizes), int(sizes[children].max()), growth.most_splits)
        everything, grown = np.ones(len(sizes), dtype=np.bool_), []
        for child in range(children.start, children.stop):
            allowed = everything if growth.forbidden is None else ~growth.forbidden[:, child]
            limit = len(ranked) if order is None else firsts[child]
            if growth.inputs:
                limit = input_features if ranks[child] >= growth.inputs else 0
            size, allowed[child] = sizes[child], False
            mean = means[state_starts[child] : state_starts[child] + size]
            rules = limit, allowed, most_parents, float(growth.penalty)
            count = grow_tree(data, firsts[child], mean, *rules, work, tree)
            allowed[child] = True
            grown.append(
                Tree(
                    tree.sources[:count].copy(),
                    tree.features[:count].copy(),
                    tree.counts[: count + 1, :size].flatten(),
                    tree.priors[: count + 1, :size].flatten(),
                )
            )
        return grown

    trees = [tree for job in parallel_map(grow, spans(len(sizes), _TREES_IN_A_JOB)) for tree in job]
    sources, tested, counts, priors = map(np.concatenate, zip(*trees, strict=True))
    lengths = np.array([len(tree.sources) for tree in trees])
    starts = np.concatenate([[0], np.cumsum(lengths)])
    splits = Splits(starts, sources, data.owners[tested], features.states[ranked[tested]])
    cells = _cells_by_state(
        np.repeat(sizes, lengths + 1), np.repeat(features.commonest, lengths + 1)
    )
    return Forest(sizes, splits, counts[cells], priors[cells])


def _sparse(features: Features, weights: Floats, ranked: Indexes) -> Sparse:
    kept = np.flatnonzero(weights)
    by_feature = features.matrix[kept].tocsc()[:, ranked]
    by_row, own = by_feature.tocsr(), weights[kept].astype(np.float64)
    return Sparse(
        by_row.indptr.astype(np.int64),
        by_row.indices.astype(np.int32, copy=False),
        by_feature.indptr.astype(np.int64),
        by_feature.indices.astype(np.int32, copy=False),
        own,
        np.append(own @ by_feature, own.sum()),
        features.owners[ranked],
    )


def _scratch(data: Sparse, variables: int, classes: int, most_splits: int) -> tuple[Work, Tree]:
    features, rows = len(data.owners), len(data.weights)
    levels = min(max(_WORK_CELLS // max(classes * features, 1), 3), _MOST_LEVELS)
    work = Work(
        np.empty((levels, classes, features)),
        np.empty((levels, classes)),
        np.empty((levels, classes)),
        np.empty(levels, dtype=np.int64),
        np.empty(features),
        np.empty(features),
        np.zeros(rows, dtype=np.int32),
        np.zeros(rows, dtype=np.int32),
        np.zeros(variables, dtype=np.bool_),
    )
    splits, leaves = (
        np.empty((2, most_splits), dtype=np.int64),
        np.empty((2, most_splits + 1, classes)),
    )
    return work, Tree(splits[0], splits[1], leaves[0], leaves[1])


def _cells_by_state(widths: Indexes, commonest: Indexes) -> Indexes:
    """Where each leaf's states are, among leaves whose commonest state comes first."""
    starts = np.repeat(np.cumsum(widths) - widths, widths)
    states, usual = np.arange(len(starts)) - starts, np.repeat(commonest, widths)
    return starts + np.where(states == usual, 0, states + (states < usual))
