"""The prior counts of a leaf: the imaginary cases that fall in its region of parents' states."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import prod

import numpy as np

from beliefnet.core.rows import Evidence
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.learn.prior import Prior
from beliefnet.local.branching import Box
from beliefnet.local.decision_graph import DecisionGraph

_MOST_LISTED_CELLS = 100_000
_MOST_EXACT_PATHS = 5_000
_UNIFORM_DRAWS = 50_000


def leaf_counts(prior: Prior, node: DecisionGraph) -> Floats:
    """Leaves x states. Sampled for a graph with both too many parents and too many paths."""
    schema = prior.schema
    child, parents = schema.index(node.name), [schema.index(name) for name in node.parents]
    counts = np.zeros((node.leaf_count, node.variable.size))
    if prod(node.parent_sizes) * node.variable.size <= _MOST_LISTED_CELLS:
        table = prior.counts(child, parents).reshape(-1, node.variable.size)
        np.add.at(counts, node.leaf_table().ravel(), table)
        return counts
    paths = list(islice(node.branching.paths(), _MOST_EXACT_PATHS + 1))
    if len(paths) <= _MOST_EXACT_PATHS:
        for leaf, box in paths:
            counts[leaf] += prior.region_counts(child, {parents[p]: box[p] for p in box})
        return counts
    family = [*parents, child]
    if prior.network is None:
        sizes = schema.sizes[family][:, None]
        draws = np.random.default_rng(0).integers(sizes, size=(len(family), _UNIFORM_DRAWS))
        codes = draws.astype(np.int16)
    else:
        codes = prior.imagined_rows.codes[schema.slots[family]]
    np.add.at(counts, (node.leaf_of(codes[:-1]), codes[-1]), 1)
    counts += prior.counts(child, ()) / prior.child_ess[child] if prior.ess else 0
    return counts * (prior.child_ess[child] / counts.sum())


def uniform_shares(schema: Schema, boxes: Sequence[Box]) -> Floats:
    """P(state | region) of every variable's states, were all cases equally likely.

    Here and below, boxes name discrete variables by slot.
    """
    sizes = schema.sizes[schema.discrete]
    even = np.repeat(1 / sizes, sizes)
    masses = np.array([uniform_mass(box) for box in boxes])
    shares = even.copy()
    for box, mass in zip(boxes, masses / masses.sum(), strict=True):
        for slot, allowed in box.items():
            own = schema.state_span(schema.discrete[slot])
            shares[own] += mass * (allowed / allowed.sum() - even[own])
    return np.where(shares > 1e-12, shares, 0.0)


def uniform_mass(box: Box) -> float:
    return prod(np.count_nonzero(allowed) / len(allowed) for allowed in box.values())


def expert_counts(prior: Prior, child: int, boxes: Sequence[Box], slot: int) -> Floats:
    """The expert's cases in a region, by the state of one more variable and of the child."""
    assert prior.network is not None
    nothing, total = Evidence.none(prior.network.schema), np.zeros(())
    for box in boxes:
        evidence = replace(nothing, likelihoods={key: box[key].astype(float) for key in box})
        targets = [slot, int(prior.schema.slots[child])]
        table, log_evidence = prior.network.engine.joint(evidence, targets)
        total = total + np.exp(log_evidence) * table
    return prior.child_ess[child] * total
