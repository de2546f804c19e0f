"""The compiled grower: a tree of binary splits for every variable, from sparse rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.types import Floats, Indexes
from beliefnet.kernels.forest import Splits
from beliefnet.kernels.trees import Children, Sparse, Tree, Work, grow_trees
from beliefnet.learn.graphs.features import Features, check_tally
from beliefnet.learn.graphs.forest import Forest

SPLIT_PENALTY = 2.2
_JOBS = 16
_SPARE_LEAVES = 2000
_MOST_LEVELS = 32
_WORK_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Growth:
    penalty: float = SPLIT_PENALTY  # nats that a split must gain
    most_splits: int = 2000  # in one tree
    most_parents: int | None = None
    arc_costs: NDArray[np.float32] | None = None  # [child, parent]; infinite where forbidden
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
    check_tally(int(sizes.max()), len(features.owners))
    ranks = np.arange(len(sizes)) if order is None else np.argsort(order)
    ranked = np.argsort(ranks[features.owners], kind="stable")
    data = _sparse(features, weights, ranked)
    children = _children(features, ranks, order is not None, growth, base)
    lengths = np.zeros(len(sizes), dtype=np.int64)

    def grow(job: slice) -> list[Tree]:
        work, out = _scratch(data, len(sizes), int(sizes[job].max()), growth.most_splits)
        start, grown = job.start, []
        while start < job.stop:
            end = grow_trees(data, children, start, job.stop, work, out, lengths)
            widths = np.repeat(sizes[start:end], lengths[start:end] + 1)
            is_used = np.arange(out.counts.shape[1]) < widths[:, None]
            splits = slice(len(widths) - (end - start))
            counts, priors = out.counts[: len(widths)][is_used], out.priors[: len(widths)][is_used]
            grown.append(
                Tree(out.sources[splits].copy(), out.features[splits].copy(), counts, priors)
            )
            start = end
        return grown

    jobs = spans(len(sizes), max(len(sizes) // _JOBS, 8))
    trees = [tree for job in parallel_map(grow, jobs) for tree in job]
    sources, tested, counts, priors = map(np.concatenate, zip(*trees, strict=True))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    splits = Splits(starts, sources, data.owners[tested], features.states[ranked[tested]])
    cells = _cells_by_state(
        np.repeat(sizes, lengths + 1), np.repeat(features.commonest, lengths + 1)
    )
    return Forest(sizes, splits, counts[cells], priors[cells])


def _children(
    features: Features, ranks: Indexes, is_ordered: bool, growth: Growth, base: Floats | None
) -> Children:
    sizes, feature_ranks = features.sizes, np.sort(ranks[features.owners])
    firsts = np.searchsorted(feature_ranks, ranks)
    limits = firsts if is_ordered else np.full(len(sizes), len(feature_ranks))
    if growth.inputs:
        limits = np.searchsorted(feature_ranks, growth.inputs) * (ranks >= growth.inputs)
    bases = np.empty(sizes.sum())
    bases[_cells_by_state(sizes, features.commonest)] = (
        np.repeat(1 / sizes, sizes) if base is None else base
    )
    nothing = np.zeros((1, len(sizes)), dtype=np.float32)
    return Children(
        firsts,
        limits,
        np.concatenate([[0], np.cumsum(sizes)]),
        bases,
        nothing if growth.arc_costs is None else growth.arc_costs,
        len(sizes) if growth.most_parents is None else growth.most_parents,
        growth.most_splits,
        float(growth.penalty),
    )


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
        np.append(np.asarray(by_feature.T @ own), own.sum()),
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
        np.empty(variables),
    )
    room = most_splits + _SPARE_LEAVES
    splits, leaves = np.empty((2, room), dtype=np.int64), np.empty((2, room, classes))
    return work, Tree(splits[0], splits[1], leaves[0], leaves[1])


def _cells_by_state(widths: Indexes, commonest: Indexes) -> Indexes:
    """Where each leaf's states are, among leaves whose commonest state comes first."""
    starts = np.repeat(np.cumsum(widths) - widths, widths)
    states, usual = np.arange(len(starts)) - starts, np.repeat(commonest, widths)
    return starts + np.where(states == usual, 0, states + (states < usual))
