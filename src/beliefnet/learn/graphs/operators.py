"""Complete splits, binary splits and merges of one child's leaves."""

from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from beliefnet.core.parallel import spans
from beliefnet.core.types import Floats, Indexes
from beliefnet.learn.graphs.draft import Draft, Leaf, Split, narrowed
from beliefnet.learn.graphs.regions import expert_counts, uniform_shares
from beliefnet.learn.graphs.scores import LeafScore
from beliefnet.learn.graphs.tally import NOTHING
from beliefnet.learn.problem import Problem

MOST_LEAVES = 2000
_TIE = 1e-7  # nats; rounding must not choose between equal splits
_RESCORED = 3  # variables, beside the expert's own, that get the expert's exact counts
_PARTNERS = 16  # that a leaf may merge with
_LEAVES_AT_ONCE = 128


@dataclass(eq=False)
class Grower:
    problem: Problem
    child: int
    regressors: tuple[int, ...]
    score: LeafScore
    split_cost: float  # nats that a split must gain
    merge_cost: float
    draft: Draft

    def best_split(self, leaf: Leaf, costs: Floats) -> Split | None:
        """Among all splits of a tallied leaf; `costs` are those of testing each variable."""
        assert leaf.table is not None
        schema, prior = self.problem.schema, self.problem.prior
        sizes, costs = schema.sizes[schema.discrete], costs[schema.discrete] + self.split_cost
        if self.score.follows_regions:
            priors = uniform_shares(schema, leaf.boxes)[:, None] * leaf.prior
        else:
            priors = np.repeat(1 / sizes, sizes)[:, None] * leaf.prior
        binary, complete = self._gains(leaf, priors, costs)
        if self.score.follows_regions and prior.network is not None and schema.sizes[self.child]:
            # So far the child was taken to be independent of the candidate in the prior.
            best = np.maximum(np.maximum.reduceat(binary, np.cumsum(sizes) - sizes), complete)
            is_kept = self.problem.expected[schema.discrete, self.child].copy()
            is_kept[np.argsort(-best, kind="stable")[:_RESCORED]] = True
            for slot in np.flatnonzero(is_kept & (best > -np.inf)).tolist():
                own = schema.state_span(schema.discrete[slot])
                priors[own] = expert_counts(prior, self.child, leaf.boxes, slot)
            binary, complete = self._gains(leaf, priors, np.where(is_kept, costs, np.inf))
        gains = np.concatenate([binary, complete, [_TIE]])
        winner = int((gains >= gains.max() - _TIE).argmax())
        if gains.max() <= 2 * _TIE:
            return None
        is_binary = winner < len(binary)
        slot = (
            int(np.repeat(np.arange(len(sizes)), sizes)[winner])
            if is_binary
            else winner - len(binary)
        )
        own = schema.state_span(schema.discrete[slot])
        if is_binary:
            parts = (np.arange(own.start, own.stop) == winner).astype(np.int64)
        else:
            weights = self.score.weights(leaf.table[own])
            is_apart = weights > NOTHING * weights.sum()
            is_apart |= self.score.follows_regions & priors[own].any(1)
            numbers = np.cumsum(is_apart) - 1
            parts = np.where(is_apart, numbers, numbers[weights.argmax()])
        return Split(float(gains[winner]), slot, parts, _by_part(priors[own], parts))

    def _gains(self, leaf: Leaf, priors: Floats, costs: Floats) -> tuple[Floats, Floats]:
        """Of splitting each state from the rest, and each variable into all its states."""
        assert leaf.table is not None
        schema, sums = self.problem.schema, leaf.table[:-1]
        sizes, starts = schema.sizes[schema.discrete], schema.state_starts[schema.discrete]
        weights = self.score.weights(leaf.table)
        is_seen = weights[:-1] > NOTHING * weights[-1]
        seen = np.add.reduceat(is_seen, starts, dtype=np.int64)
        is_usable = (costs < np.inf) & (seen > 1)
        binary, complete = np.full(len(sums), -np.inf), np.full(len(sizes), -np.inf)
        is_side = is_seen & np.repeat(is_usable, sizes)
        is_side[starts[sizes == 2]] = False  # the same split as that of the other state
        cells = np.flatnonzero(is_side)
        if len(cells):
            sides = _pairs(sums[cells], leaf.sums - sums[cells])
            side_priors = _pairs(priors[cells], np.maximum(leaf.prior - priors[cells], 0))
            gains = self.score.gains(sides, side_priors, np.arange(0, len(sides), 2))
            binary[cells] = gains - np.repeat(costs, sizes)[cells]
        is_usable &= (seen > 2) & (sizes + len(self.draft.leaves) <= MOST_LEAVES)
        if is_usable.any():
            # States with no cases score nothing, so one last part of each variable holds them all.
            cells, ends = is_seen & np.repeat(is_usable, sizes), np.cumsum(seen[is_usable] + 1)
            firsts, is_own = ends - seen[is_usable] - 1, np.ones(ends[-1], np.bool_)
            is_own[ends - 1] = False
            parts, shares = (np.zeros((ends[-1], one.shape[1])) for one in (sums, priors))
            parts[is_own], shares[is_own] = sums[cells], priors[cells]
            shares[ends - 1] = np.maximum(leaf.prior - np.add.reduceat(shares, firsts), 0)
            complete[is_usable] = self.score.gains(parts, shares, firsts) - costs[is_usable]
        return binary, complete

    def apply_split(self, number: int) -> list[int]:
        """The numbers of the new leaves."""
        leaf, schema = self.draft.leaves[number], self.problem.schema
        assert leaf.split is not None and leaf.table is not None
        _, slot, parts, priors = leaf.split
        sums = _by_part(leaf.table[schema.state_span(schema.discrete[slot])], parts)
        whole = leaf.sums + leaf.prior
        leaves = [
            Leaf(
                self.score.part_prior(whole, own, prior), narrowed(leaf.boxes, slot, parts, i), own
            )
            for i, (own, prior) in enumerate(zip(sums, priors, strict=True))
        ]
        return self.draft.split(number, slot, parts, leaves)

    def merge_leaves(self) -> bool:
        """Merge the best pair while that pays; say whether any did."""
        numbers = list(self.draft.leaves)
        if len(numbers) == 1:
            return False
        sums = np.array([leaf.sums for leaf in self.draft.leaves.values()])
        priors = np.array([leaf.prior for leaf in self.draft.leaves.values()])
        points = self.score.points(sums, priors)
        is_alive = self.score.weights(sums) > NOTHING  # cases cannot speak for an empty leaf
        ages = [0] * len(numbers)  # an offer lapses when either of its leaves changes
        offers: list[tuple[float, int, int, int]] = []

        def offer(leaves: Indexes) -> None:
            ones, others = _nearest(points, leaves, np.flatnonzero(is_alive))
            if len(ones):
                both = _pairs(sums[ones], sums[others]), _pairs(priors[ones], priors[others])
                losses = np.round(self.merge_cost - self.score.merge_gains(*both), 8)
                for index in np.flatnonzero(losses < -_TIE).tolist():
                    one, other = sorted((int(ones[index]), int(others[index])))
                    heappush(offers, (losses[index], one, other, ages[one] + ages[other]))

        for span in spans(int(is_alive.sum()), _LEAVES_AT_ONCE):
            offer(np.flatnonzero(is_alive)[span])
        while offers:
            _, kept, other, age = heappop(offers)
            if age == ages[kept] + ages[other]:
                self.draft.merge(numbers[kept], numbers[other])
                sums[kept] += sums[other]
                priors[kept] += priors[other]
                points[kept] = self.score.points(sums[[kept]], priors[[kept]])[0]
                ages[kept], ages[other], is_alive[other] = ages[kept] + 1, ages[other] + 1, False
                offer(np.array([kept]))
        return len(self.draft.leaves) < len(numbers)


def _nearest(points: Floats, leaves: Indexes, among: Indexes) -> tuple[Indexes, Indexes]:
    """Pairs of each of `leaves` with the others that resemble it most."""
    distances = (points**2).sum(1) - 2 * points[leaves] @ points.T
    ranked = np.argsort(distances[:, among].round(10), axis=1, kind="stable")
    others = among[ranked[:, : _PARTNERS + 1]]
    ones, others = np.repeat(leaves, others.shape[1]), others.ravel()
    return ones[ones != others], others[ones != others]


def _pairs(ones: Floats, others: Floats) -> Floats:
    """The rows of both, alternating."""
    return np.concatenate([ones, others], axis=1).reshape(-1, ones.shape[1])


def _by_part(rows: Floats, parts: Indexes) -> Floats:
    sums = np.zeros((parts.max() + 1, rows.shape[1]))
    np.add.at(sums, parts, rows)
    return sums
