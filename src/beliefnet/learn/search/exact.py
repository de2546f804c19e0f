"""The best network, by dynamic programming over subsets (Silander and Myllymäki, 2006).

An array over subsets of a list of variables has an entry for each bit mask.
"""

from collections.abc import Callable, Iterator, Sequence
from math import log

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import spans
from beliefnet.core.types import Flags, Floats, Indexes, Structure
from beliefnet.learn.problem import Problem, structure_of
from beliefnet.learn.scores.discrete import MOST_CELL_LIMIT
from beliefnet.learn.scores.family import Families, own_scores
from beliefnet.learn.scores.network import NetworkScore

MAX_EXACT_VARIABLES = 22
_AFFORDABLE_CELLS = 1e8  # in all tables together: below this, none is left out for its size
_FAMILIES_AT_ONCE = 1 << 12


def check_exact_size(problem: Problem) -> None:
    way_out = "Use search='orders', which nearly always finds the same network."
    check_limit(len(problem.schema), MAX_EXACT_VARIABLES, "Variables in an exact search", way_out)


def exact_search(
    problem: Problem, score: NetworkScore, advance: Callable[[int], None]
) -> Iterator[Structure]:
    """The best structure, unless the time runs out first."""
    families = _FamilyScores(problem, score, advance)
    count = len(problem.schema)
    best_among = []  # by child: the best score with parents within each subset of its pool
    for child in range(count):
        best = families.of(child).copy()
        for bit in range(len(families.pools[child])):
            pairs = best.reshape(-1, 2, 1 << bit)
            np.maximum(pairs[:, 0], pairs[:, 1], out=pairs[:, 1])
        best_among.append(best)
        if problem.must_stop():
            return

    # Each subset's best network ends in some variable, whose parents are among the others.
    subsets = np.arange(1 << count)
    totals, lasts = np.full(len(subsets), -np.inf), np.zeros(len(subsets), dtype=np.int8)
    totals[0], sizes = 0.0, np.bitwise_count(subsets)
    needs = [sum(1 << parent for parent in parents) for parents in families.required]
    for size in range(count):
        layer = subsets[sizes == size]
        for child, pool in enumerate(families.pools):
            others = layer[layer & (needs[child] | 1 << child) == needs[child]]
            total = totals[others] + best_among[child][_packed(others, pool)]
            is_better = total > totals[others | 1 << child] + score.tolerance
            improved = others[is_better] | 1 << child
            totals[improved], lasts[improved] = total[is_better], child

    structure, left = list(families.required), len(subsets) - 1
    while left:
        child = int(lasts[left])
        left ^= 1 << child
        pool, own = families.pools[child], families.of(child)
        within = _packed(np.array(left), pool)
        is_best = own >= best_among[child][within] - score.tolerance
        chosen = int(np.argmax(is_best & (subsets[: len(own)] & ~within == 0)))
        extra = (parent for bit, parent in enumerate(pool) if chosen >> bit & 1)
        structure[child] = tuple(sorted((*structure[child], *extra)))
    yield tuple(structure)


class _FamilyScores:
    """The score of each child with its required parents and each subset of its pool."""

    def __init__(self, problem: Problem, score: NetworkScore, advance: Callable[[int], None]):
        self._problem, self._advance = problem, advance
        self.required = structure_of(problem.required)
        self.pools = structure_of(problem.allowed & ~problem.required)
        self._sizes = np.maximum(problem.schema.sizes, 1).astype(np.float64)
        self._limit = self._cell_limit(score)
        self._score = score.limited(self._limit)
        self._known: dict[int, Floats] = {}
        self._joint: Floats | None = None
        if score.is_equivalent and sum(1 << len(pool) for pool in self.pools) > 1 << len(
            self.pools
        ):
            # Then a family's score is a difference of two scores of complete graphs.
            self._joint = np.zeros(1)
            for child in range(len(self.pools)):
                step = self._scored(child, (), range(child))
                self._joint = np.concatenate([self._joint, self._joint + step])

    def of(self, child: int) -> Floats:
        """With the structure prior."""
        pool, required = self.pools[child], self.required[child]
        if self._joint is None:
            if child not in self._known:
                self._known[child] = self._scored(child, required, pool)
            scores = self._known[child]
        else:
            parents = _sums([1 << v for v in pool]) + sum(1 << v for v in required)
            family = self._joint[parents | 1 << child]
            scores = family - np.where(np.isfinite(family), self._joint[parents], 0)
        signs = np.where(self._problem.expected[list(pool), child], -1, 1)
        return scores + log(self._problem.kappa) * _sums(signs.tolist())

    def _scored(self, child: int, base: Sequence[int], pool: Sequence[int]) -> Floats:
        """Each subset is scored as one more parent beside the subset without its lowest bit."""
        variables, bits = np.array(pool, dtype=np.int64), np.arange(len(pool))
        subsets = np.arange(1 << len(pool))
        cells = np.exp(_sums(np.log(self._sizes[variables]).tolist()))
        cells *= self._sizes[[child, *base]].prod()
        is_usable = cells <= self._limit * (1 + 1e-9)
        is_usable &= np.bitwise_count(subsets) <= self._problem.max_parents - len(base)
        scores = np.full(len(subsets), -np.inf)
        scores[:1] = own_scores(self._score, Families.of([child], [base]), len(self._sizes))
        usable = subsets[1:][is_usable[1:]]
        smaller = np.unique(usable & (usable - 1))
        for span in spans(len(smaller), _FAMILIES_AT_ONCE):
            if self._problem.must_stop():
                break
            masks = smaller[span, None]
            larger = masks | 1 << bits
            lines, added = np.nonzero((masks & ((2 << bits) - 1) == 0) & is_usable[larger])
            wanted = np.zeros((len(masks), len(self._sizes)), dtype=np.bool_)
            wanted[lines, variables[added]] = True
            is_parent = np.zeros_like(wanted)
            is_parent[:, variables], is_parent[:, list(base)] = masks >> bits & 1, True
            found = self._score.neighbours(_families(child, is_parent), wanted)
            scores[larger[lines, added]] = found[lines, variables[added]]
            self._advance(1)
        return scores

    def _cell_limit(self, score: NetworkScore) -> float:
        problem, sizes = self._problem, self._sizes
        if score.discrete is None or (sizes + 1).prod() <= _AFFORDABLE_CELLS:
            limit = float(MOST_CELL_LIMIT)
        else:
            limit = score.discrete.cell_limit
        if problem.score == "bic" and score.total > 1 and not len(problem.schema.continuous):
            # No table can win whose penalty alone costs more than having the required parents.
            base = own_scores(score, Families.of(range(len(sizes)), self.required), len(sizes))
            at_stake = -base - log(problem.kappa) * problem.expected.sum(0)
            price = 0.5 * log(score.total) * (1 - 1 / np.maximum(sizes, 2))
            limit = min(limit, (at_stake / price).max())
        needed = (sizes[[child, *parents]].prod() for child, parents in enumerate(self.required))
        return max(limit, *needed)


def _families(child: int, is_parent: Flags) -> Families:
    count = is_parent.shape[1]
    parents = np.sort(np.where(is_parent, np.arange(count), count), axis=1)
    return Families(np.full(len(parents), child), np.where(parents < count, parents, -1))


def _sums(values: Sequence[float]) -> Indexes:
    """The sum of each subset."""
    sums = np.zeros(1, dtype=np.int64)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def _packed(subsets: Indexes, pool: Sequence[int]) -> Indexes:
    """Subsets of all variables as subsets of the ascending `pool`, a run of bits at a time."""
    runs: dict[int, int] = {}
    for bit, variable in enumerate(pool):
        runs[variable - bit] = runs.get(variable - bit, 0) | 1 << bit
    packed = np.zeros_like(subsets)
    for shift, mask in runs.items():
        packed |= subsets >> shift & mask
    return packed
