"""Trees of binary splits, grown depth first from sparse rows.

A row is a list of features, each a fact such as "x is in an uncommon state s". A split moves the
rows that have one feature to a new leaf, so only those are counted; the rest follow by subtraction.
Class 0 of a child is its commonest state, and class `k` is its `k`-th feature.
"""

from math import exp, lgamma
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]

_EMPTY = 1e-6  # a weight below this is what subtraction leaves of nothing
_TIE = 1e-9
_FIRMNESS = 7.0
_LEAST_WEIGHT = 0.1  # of the priors that an estimate averages over
LOOSE_WEIGHT = 2.0  # a split is also scored under a loose prior, which suits near-certain rules,
LOOSE_COST = 4.0  # at this cost in nats


class Sparse(NamedTuple):
    """The same 0/1 matrix by row and by feature. Indexes ascend within each."""

    row_starts: Indexes
    features: NDArray[np.int32]
    feature_starts: Indexes
    rows: NDArray[np.int32]
    weights: Floats  # of the rows
    totals: Floats  # the weight of each feature, then of all rows
    owners: Indexes  # the variable of each feature


class Work(NamedTuple):
    """Scratch space. A level holds a leaf that waits while the leaves split off it grow."""

    tables: Floats  # levels x classes x features
    counts: Floats  # levels x classes
    priors: Floats  # levels x classes: the prior counts
    leaves: Indexes  # of the levels
    sums: Floats  # features
    contrasts: Floats  # features
    row_leaves: NDArray[np.int32]  # all zero between trees, like the classes
    row_classes: NDArray[np.int32]
    is_parent: NDArray[np.bool_]  # variables
    costs: Floats  # of testing each variable


class Tree(NamedTuple):
    """Split `i` moves the rows of leaf `sources[i]` that have `features[i]` to leaf `i + 1`."""

    sources: Indexes
    features: Indexes
    counts: Floats  # leaves x classes
    priors: Floats


class Children(NamedTuple):
    """What each variable's tree may be."""

    firsts: Indexes  # its own first feature
    limits: Indexes  # it may test the features below this one
    base_starts: Indexes
    bases: Floats  # the distributions that the roots are shrunk toward, end to end
    costs: NDArray[np.float32]  # of each arc: children x parents, or one line for all children
    most_parents: int
    most_splits: int
    penalty: float


@kernel(borrows=True)
def grow_trees(
    data: Sparse, children: Children, start: int, stop: int, work: Work, out: Tree, lengths: Indexes
) -> int:
    """Grow the trees from `start` toward `stop` while `out` has room; return where that ended.

    Trees lie end to end in `out`, and `lengths` gets each one's number of splits.
    """
    splits = 0
    for child in range(start, stop):
        leaves = splits + child - start
        if leaves + children.most_splits >= len(out.counts):
            return child
        costs = children.costs[child % len(children.costs)]
        for parent in range(len(costs)):
            work.costs[parent] = costs[parent]
        work.costs[child] = np.inf
        own = slice(splits, splits + children.most_splits)
        tree = Tree(out.sources[own], out.features[own], out.counts[leaves:], out.priors[leaves:])
        lengths[child] = _grow_tree(data, children, child, work, tree)
        splits += lengths[child]
    return stop


@kernel(inner=True, borrows=True)
def _grow_tree(data: Sparse, children: Children, child: int, work: Work, tree: Tree) -> int:
    first, limit = children.firsts[child], children.limits[child]
    base = children.bases[children.base_starts[child] : children.base_starts[child + 1]]
    classes = len(base)
    tables, counts, priors = work.tables, work.counts, work.priors
    counts[0, 0] = data.totals[-1]
    for feature in range(limit):
        tables[0, 0, feature] = data.totals[feature]
    for k in range(1, classes):
        own = first + k - 1
        line = tables[0, k]
        for feature in range(limit):
            line[feature] = 0.0
        for entry in range(data.feature_starts[own], data.feature_starts[own + 1]):
            work.row_classes[data.rows[entry]] = k
            _add_row(data, data.rows[entry], limit, line)
        _subtract(tables[0, 0], line, limit)
        counts[0, k] = data.totals[own]
        counts[0, 0] -= data.totals[own]
    for k in range(classes):
        priors[0, k] = base[k]
    shrink(counts[0, :classes], priors[0, :classes])
    level = splits = parents = work.leaves[0] = 0
    while level >= 0:
        leaf, feature = work.leaves[level], -1
        for k in range(classes):
            tree.counts[leaf, k] = max(counts[level, k], 0.0)
            tree.priors[leaf, k] = priors[level, k]
            priors[level, k] += tree.counts[leaf, k]
        if splits < len(tree.sources) and level + 1 < len(tables) and children.most_parents:
            feature = _best_split(work, level, classes, limit, data.owners, children.penalty)
        if feature < 0:
            level -= 1
            continue
        tree.sources[splits], tree.features[splits] = leaf, feature
        splits += 1
        parents += not work.is_parent[data.owners[feature]]
        work.is_parent[data.owners[feature]], work.costs[data.owners[feature]] = True, 0.0
        if parents == children.most_parents:
            for variable in range(len(work.costs)):
                work.costs[variable] = 0.0 if work.is_parent[variable] else np.inf
        work.leaves[level + 1] = splits
        _split(data, work, level, classes, limit, feature)
        for side in range(level, level + 2):
            shrink(counts[side, :classes], priors[side, :classes])
        level += 1
    for index in range(splits):
        feature = tree.features[index]
        work.is_parent[data.owners[feature]] = False
        for entry in range(data.feature_starts[feature], data.feature_starts[feature + 1]):
            work.row_leaves[data.rows[entry]] = 0
    for entry in range(data.feature_starts[first], data.feature_starts[first + classes - 1]):
        work.row_classes[data.rows[entry]] = 0
    return splits


@kernel(inline=True)
def _add_row(data: Sparse, row: int, limit: int, line: Floats) -> None:
    weight = data.weights[row]
    for entry in range(np.uint64(data.row_starts[row]), np.uint64(data.row_starts[row + 1])):
        feature = np.uint32(data.features[entry])
        if feature >= limit:
            break
        line[feature] += weight


@kernel(inner=True, borrows=True)
def _subtract(line: Floats, part: Floats, limit: int) -> None:
    for feature in range(limit):
        line[feature] -= part[feature]


@kernel(inner=True, borrows=True)
def _split(data: Sparse, work: Work, level: int, classes: int, limit: int, feature: int) -> None:
    new = level + 1
    for k in range(classes):
        work.priors[new, k] = work.priors[level, k]
        work.counts[new, k] = work.tables[level, k, feature]
        work.counts[level, k] -= work.counts[new, k]
        line = work.tables[new, k]
        for other in range(limit):
            line[other] = 0.0
    source, leaf = work.leaves[level], work.leaves[new]
    for entry in range(data.feature_starts[feature], data.feature_starts[feature + 1]):
        row = data.rows[entry]
        if work.row_leaves[row] == source:
            work.row_leaves[row] = leaf
            _add_row(data, row, limit, work.tables[new, work.row_classes[row]])
    for k in range(classes):
        if work.counts[new, k] > 0:
            _subtract(work.tables[level, k], work.tables[new, k], limit)


@kernel(inner=True, borrows=True)
def _best_split(
    work: Work,
    level: int,
    classes: int,
    limit: int,
    owners: Indexes,
    penalty: float,
) -> int:
    """The feature whose split gains most, and more than `penalty`; or -1."""
    table, counts, estimate = (
        work.tables[level],
        work.counts[level, :classes],
        work.priors[level, :classes],
    )
    total = _chi_squares(table, counts, limit, work.sums, work.contrasts)
    if total == 0:
        return -1
    firm, loose = _firm_scale(estimate), LOOSE_WEIGHT / _sum(estimate)
    firm_offset, loose_offset = _offset(counts, estimate, firm), _offset(counts, estimate, loose)
    # Chi-square bounds the gain in log-likelihood, so few features need the exact score.
    largest = 0.0
    for feature in range(limit):
        if work.contrasts[feature] > penalty:
            work.contrasts[feature] -= work.costs[owners[feature]]
            largest = max(largest, work.contrasts[feature])
    best, best_gain, ceiling, floor = -1, penalty, np.inf, 0.5 * largest
    for _ in range(2):
        for feature in range(limit):
            bound = work.contrasts[feature]
            if max(floor, best_gain) < bound <= ceiling:
                gain = firm_offset + _sides(table, feature, counts, estimate, firm)
                if bound > best_gain + LOOSE_COST:
                    sharp = loose_offset + _sides(table, feature, counts, estimate, loose)
                    gain = max(gain, sharp - LOOSE_COST)
                gain -= work.costs[owners[feature]]
                if gain > best_gain + _TIE:
                    best, best_gain = feature, gain
        ceiling, floor = floor, 0.0
    return best


@kernel(inner=True, borrows=True)
def _offset(counts: Floats, estimate: Floats, scale: float) -> float:
    """The terms of a split's gain that do not depend on the feature."""
    weight = scale * _sum(estimate)
    offset = lgamma(weight + _sum(counts)) + lgamma(weight)
    for k in range(len(counts)):
        if counts[k] > _EMPTY:
            offset -= lgamma(scale * estimate[k] + counts[k]) + lgamma(scale * estimate[k])
    return offset


@kernel(inner=True, borrows=True)
def _sides(table: Floats, feature: int, counts: Floats, estimate: Floats, scale: float) -> float:
    """The other terms."""
    terms = inside = outside = 0.0
    for k in range(len(counts)):
        prior = scale * estimate[k]
        moved = prior + min(max(table[k, feature], 0.0), max(counts[k], 0.0))
        kept = prior + max(counts[k] - table[k, feature], 0.0)
        inside += moved
        outside += kept
        if counts[k] > _EMPTY:
            terms += lgamma(moved) + lgamma(kept)
    return terms - lgamma(inside) - lgamma(outside)


@kernel(inner=True, borrows=True, reassociate=True)
def _chi_squares(table: Floats, counts: Floats, limit: int, sums: Floats, out: Floats) -> float:
    """Of the child against each feature. Returns the leaf's weight, or 0 if it holds one class."""
    total, present = 0.0, 0
    for k in range(len(counts)):
        if counts[k] > _EMPTY:
            total += counts[k]
            present += 1
    if present < 2:
        return 0.0
    for feature in range(limit):
        sums[feature] = out[feature] = 0.0
    for k in range(len(counts)):
        if counts[k] > _EMPTY:
            line, inverse = table[k], total / counts[k]
            for feature in range(limit):
                sums[feature] += line[feature]
                out[feature] += line[feature] * line[feature] * inverse
    for feature in range(limit):
        inside, outside = sums[feature], total - sums[feature]
        contrast = (out[feature] - inside * inside) * total / (inside * outside)
        out[feature] = contrast if min(inside, outside) > _EMPTY else 0.0
    return total


@kernel(inner=True, borrows=True)
def _sum(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += max(values[index], 0.0)
    return total


@kernel(inner=True, borrows=True)
def _firm_scale(estimate: Floats) -> float:
    """The factor to a firm prior. It grows as a state gets rare, so that rates shrink alike."""
    total, purity = _sum(estimate), 0.0
    for k in range(len(estimate)):
        purity += (estimate[k] / total) ** 2
    return _FIRMNESS / (total * purity * max(1 - purity, 1e-9))


@kernel(borrows=True)
def shrink(counts: Floats, prior: Floats) -> None:
    """Scale the parent's estimate `prior` into prior counts, as strong as the counts support."""
    total, mass = _sum(counts), _sum(prior)
    usual = _firm_scale(prior)
    peak, trusted, doubted = -np.inf, 0.0, 0.0
    power, scale = 2, 16 * usual
    while scale * mass > _LEAST_WEIGHT:
        weight = scale * mass
        evidence = lgamma(weight) - lgamma(weight + total) - min(0.5 * power * power, 5.0)
        for k in range(len(prior)):
            if counts[k] > _EMPTY:
                evidence += lgamma(scale * prior[k] + counts[k]) - lgamma(scale * prior[k])
        kept, share = exp(min(peak - evidence, 0.0)), exp(min(evidence - peak, 0.0))
        peak = max(peak, evidence)
        trusted = kept * trusted + share * scale / (weight + total)
        doubted = kept * doubted + share / (weight + total)
        power, scale = power - 1, scale / 4
    for k in range(len(prior)):
        prior[k] = max(prior[k] * trusted / doubted, 1e-12)


@kernel(borrows=True)
def firm_scales(estimates: Floats, out: Floats) -> None:
    for leaf in range(len(out)):
        out[leaf] = _firm_scale(estimates[leaf])
