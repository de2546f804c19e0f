"""BGe or BIC of continuous children with parents of both kinds, for the searches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.data.cases import Cases
from beliefnet.kernels.gaussian_scores import SPARE_LINES, Cells, score_neighbours
from beliefnet.learn.gaussian.counting import Request, count_moments
from beliefnet.learn.gaussian.leaf import LinearPrior, bge_cells, bic_cells, leaf_scores
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families

_MOST_NUMBERS = 8_000_000  # in the scatter matrices of one pass over the cases
_MOST_KEPT_NUMBERS = 16_000_000
_ALWAYS_TRIED_LEAVES = 256
_ANSWERABLE_CELLS = 1e6  # combinations of states in one exact answer that stay quick
_SCORES_PER_CALL = 100_000


class _Key(NamedTuple):
    """Of the scatter matrices that many families share."""

    parents: tuple[int, ...]  # the discrete ones
    slots: tuple[int, ...] | None  # None: every continuous variable
    ess: float


class _Use(NamedTuple):
    """A family's continuous neighbours, or else its score without one discrete parent."""

    family: int
    left_out: int | None


class GaussianScore:
    """A `FamilyScore`. Rows are read once for each set of discrete parents, and for each split."""

    def __init__(self, problem: Problem, cases: Cases) -> None:
        assert problem.prior.gaussian is not None
        self._schema, self._cases, self._prior = cases.schema, cases, problem.prior.gaussian
        self._is_bic, self._total = problem.score == "bic", cases.total
        self._slots = np.append(np.where(self._schema.sizes, -1, self._schema.slots), -1)
        self._ess = [self._prior.ess_of(child) for child in range(len(self._schema))]
        states = self._schema.sizes[self._schema.discrete]
        self._leaves_may_multiply = np.log(states).sum() > np.log(_ANSWERABLE_CELLS)
        self._kept: dict[_Key, Cells] = {}
        self._kept_numbers = 0
        self._only_key = None  # where every family uses the same matrix
        if not len(self._schema.discrete) and len(set(self._ess)) == 1:
            self._only_key = _Key((), None, self._ess[0])

    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        if self._only_key is not None:
            for _, cells in self._counted({self._only_key: 0}):
                return _linear_neighbours(cells, families, wanted)
        scores = np.full(wanted.shape, -np.inf)
        self._keep_or_drop_parents(families, wanted, scores)
        self._add_discrete_parents(families, wanted, scores)
        return scores

    def _keep_or_drop_parents(self, families: Families, wanted: Flags, scores: Floats) -> None:
        """Also adds continuous parents."""
        schema, uses = self._schema, defaultdict[_Key, list[_Use]](list)
        children = families.children.tolist()
        for family, (child, parents) in enumerate(zip(children, _lists(families), strict=True)):
            left_out = [p for p in parents if schema.sizes[p] and wanted[family, p]]
            for parent in (None, *left_out):
                if key := self._key(child, [p for p in parents if p != parent]):
                    uses[key].append(_Use(family, parent))
        for key, cells in self._counted(
            {key: children[own[0].family] for key, own in uses.items()}
        ):
            slots = self._slots_in(key)
            places = np.full(len(schema) + 1, -1)
            places[schema.continuous[slots]] = np.arange(len(slots))
            which = np.array([use.family for use in uses[key]])
            local = Families(places[families.children[which]], places[families.parents[which]])
            is_whole = np.array([use.left_out is None for use in uses[key]])
            asked = wanted[which[:, None], schema.continuous[slots]] & is_whole[:, None]
            found = _linear_neighbours(cells, local, asked)
            scores[which[is_whole, None], schema.continuous[slots]] = found[is_whole]
            for line, child, use in zip(found, local.children, uses[key], strict=True):
                if use.left_out is not None:
                    scores[use.family, use.left_out] = line[child]

    def _add_discrete_parents(self, families: Families, wanted: Flags, scores: Floats) -> None:
        schema, requests, numbers, asking = self._schema, [], [], []
        for family, parents in enumerate(_lists(families)):
            child = int(families.children[family])
            discrete, slots = self._parts(child, parents)
            leaves = schema.sizes * float(prod(schema.sizes[discrete].tolist()))
            is_tried = (
                wanted[family] & (leaves > 0) & (leaves <= self._most_leaves(child, discrete))
            )
            is_tried &= leaves * len(slots) ** 2 <= _MOST_NUMBERS
            is_tried[discrete] = False
            extras = np.flatnonzero(is_tried)
            costs = leaves[extras] * (len(slots) + 1) ** 2
            for part in _batches(costs.tolist()):
                requests.append(Request(discrete, slots, extras[part]))
                numbers.append(costs[part].sum())
                asking.append((family, child, parents, extras[part], leaves[extras[part]]))
        for part in _batches(numbers):
            counted = self._cases.sum(count_moments, schema, requests[part])
            for (family, child, parents, extras, leaves), moments in zip(
                asking[part], counted, strict=True
            ):
                each = leaf_scores(
                    self._cells(moments, self._prior.of_splits(child, parents, extras))
                )
                scores[family, extras] = np.add.reduceat(
                    each, (leaves.cumsum() - leaves).astype(int)
                )

    def _most_leaves(self, child: int, discrete: list[int]) -> float:
        """That one more discrete parent may make; a single parent is limited by the cases alone.

        An exact answer may need every combination of the leaves of the continuous nodes.
        """
        most = self._total + self._ess[child]
        if discrete and self._leaves_may_multiply:
            most = min(most, _ANSWERABLE_CELLS ** (1 / len(self._schema.continuous)))
        return max(most, _ALWAYS_TRIED_LEAVES)

    def _parts(self, child: int, parents: list[int]) -> tuple[list[int], Indexes]:
        """The discrete parents, and the slots of the others and of the child."""
        slots = self._slots[[*parents, child]]
        return [parent for parent in parents if self._slots[parent] < 0], slots[slots >= 0]

    def _key(self, child: int, parents: list[int]) -> _Key | None:
        discrete, slots = self._parts(child, parents)
        for columns in (None, tuple(slots.tolist())):
            key = _Key(tuple(sorted(discrete)), columns, self._ess[child])
            if not discrete or self._numbers_in(key) <= _MOST_NUMBERS:
                return key
        return None

    def _slots_in(self, key: _Key) -> Indexes:
        every = key.slots is None
        return np.arange(len(self._schema.continuous)) if every else np.array(key.slots)

    def _numbers_in(self, key: _Key) -> int:
        width = len(self._schema.continuous if key.slots is None else key.slots)
        return prod(self._schema[parent].size for parent in key.parents) * width**2

    def _counted(self, children: dict[_Key, int]) -> Iterator[tuple[_Key, Cells]]:
        """The cells of each key, which comes with one of the children that use it."""
        kept = self._kept
        new = [key for key in children if key not in kept]
        yield from [(key, kept[key]) for key in children if key in kept]
        for part in _batches([self._numbers_in(key) for key in new]):
            requests = [Request(key.parents, self._slots_in(key)) for key in new[part]]
            counted = self._cases.sum(count_moments, self._schema, requests)
            if self._kept_numbers > _MOST_KEPT_NUMBERS:
                self._kept, self._kept_numbers = {}, 0
            for key, request, moments in zip(new[part], requests, counted, strict=True):
                prior = self._prior.of_cells(children[key], key.parents, request.slots)
                self._kept[key] = cells = self._cells(moments, prior)
                self._kept_numbers += moments.scatters.size
                yield key, cells

    def _cells(self, moments: Moments, prior: LinearPrior) -> Cells:
        return bic_cells(moments, prior, self._total) if self._is_bic else bge_cells(moments, prior)


def _linear_neighbours(cells: Cells, families: Families, wanted: Flags) -> Floats:
    """Among the variables of `cells`, by which `families` and `wanted` are numbered too."""
    children, parents = map(np.ascontiguousarray, families)
    wanted, scores = np.ascontiguousarray(wanted), np.full(wanted.shape, -np.inf)
    width = wanted.shape[1]

    def score(part: slice) -> None:
        columns = np.empty(width + 1, np.int64)
        work = np.empty((2, parents.shape[1] + 1 + SPARE_LINES, width))
        score_neighbours(
            cells, children[part], parents[part], wanted[part], columns, work, scores[part]
        )

    parallel_map(score, spans(len(children), 1 + _SCORES_PER_CALL // (width * len(cells.cases))))
    return scores


def _lists(families: Families) -> list[list[int]]:
    return [[parent for parent in line if parent >= 0] for line in families.parents.tolist()]


def _batches(numbers: Sequence[float]) -> Iterator[slice]:
    """Consecutive runs of about `_MOST_NUMBERS` in all."""
    start, total = 0, 0.0
    for end, count in enumerate(numbers, 1):
        total += count
        if total >= _MOST_NUMBERS or end == len(numbers):
            yield slice(start, end)
            start, total = end, 0.0
