"""BGe or BIC of continuous children with parents of both kinds, for the searches."""

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.data.cases import Cases
from beliefnet.kernels.gaussian_scores import SPARE_LINES, Cells, score_families, score_neighbours
from beliefnet.kernels.terms import MEMBER, PARENTS, WHOLE
from beliefnet.learn.gaussian.counting import Splits, split_moments, whole_moments
from beliefnet.learn.gaussian.leaf import LinearPrior, bge_cells, bic_cells
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families, random_words
from beliefnet.learn.scores.regions import Regions
from beliefnet.learn.scores.terms import KnownTerms, Plan, groups

_MOST_NUMBERS = 8_000_000  # in the scatter matrices of one pass over the cases
_GROUP_WORK = 1 << 20  # rows counted on one thread at a time; a leaf is worth `_LEAF_WORK`
_LEAF_WORK = 200
_ALWAYS_TRIED_LEAVES = 256
_ANSWERABLE_CELLS = 1e6  # combinations of states in one exact answer that stay quick
_SCORES_PER_CALL = 100_000


class GaussianScore:
    """A `FamilyScore`. Families with no discrete parent share one scatter matrix."""

    def __init__(self, problem: Problem, cases: Cases) -> None:
        assert problem.prior.gaussian is not None
        schema = self._schema = cases.schema
        self._cases, self._regions, prior = cases, Regions(problem.prior), problem.prior.gaussian
        self._is_bic, self._total = problem.score == "bic", cases.total
        # The last entry of these is for padding.
        self._slots = np.append(np.where(schema.sizes, -1, schema.slots), -1)
        self._sizes = np.append(schema.sizes, 0)
        self._ess = np.array([prior.ess_of(child) for child in range(len(schema))])
        states = schema.sizes[schema.discrete]
        self._leaves_may_multiply = np.log(states).sum() > np.log(_ANSWERABLE_CELLS)
        whole, slots = cases.sum(whole_moments), np.arange(len(schema.continuous))
        self._wholes = {  # by a child for each ess
            child: self._cells(whole, prior.of_cells(child, (), slots))
            for child in {self._ess[v]: v for v in schema.continuous.tolist()}.values()
        }
        words = random_words(3, len(schema)).copy()
        words[PARENTS] = words[WHOLE] ^ words[MEMBER]  # so a family has one term, its own
        self._terms = KnownTerms(words, np.maximum(schema.sizes, 1))

    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        children, parents = families
        if len(self._wholes) == 1 and not len(self._schema.discrete):
            (cells,) = self._wholes.values()
            return _linear_neighbours(cells, families, wanted)
        continuous, scores = self._schema.continuous, np.full(wanted.shape, -np.inf)
        is_split = self._sizes[parents].sum(1) > 0
        for child, cells in self._wholes.items():
            (which,) = (~is_split & (self._ess[children] == self._ess[child])).nonzero()
            if len(which):
                local = Families(self._slots[children[which]], self._slots[parents[which]])
                asked = wanted[which].take(continuous, axis=1)
                scores[which[:, None], continuous] = _linear_neighbours(cells, local, asked)
        plan = self._terms.plan(families, wanted & self._are_counted(families, is_split), np.inf)
        if plan.tables.shape[1] > 1:
            self._work_out(plan)
        scores.ravel()[plan.entries[0]] = self._terms.values[plan.entries[1]]
        return scores

    def _are_counted(self, families: Families, is_split: Flags) -> Flags:
        """The neighbours that have discrete parents or lose them, and are not too large.

        A single parent is limited by the cases alone. An exact answer may need every combination
        of the leaves of the continuous nodes.
        """
        children, parents = families
        sizes = self._sizes[parents]
        leaves = np.maximum(sizes, 1.0).prod(1)
        most = self._total + self._ess[children]
        if self._leaves_may_multiply:
            share = _ANSWERABLE_CELLS ** (1 / len(self._schema.continuous))
            most = np.minimum(most, np.where(is_split, share, np.inf))
        width = (self._slots[parents] >= 0).sum(1) + 1
        room = _MOST_NUMBERS / width**2
        most = np.minimum(np.maximum(most, _ALWAYS_TRIED_LEAVES), room)
        counted = leaves[:, None] * self._sizes <= most[:, None]
        # A search must be able to score whatever family it moves to.
        counted &= (self._sizes > 0) | (leaves <= _MOST_NUMBERS / (width + 1) ** 2)[:, None]
        counted[np.arange(len(parents))[:, None], np.column_stack([parents, children])] = True
        counted &= ((self._sizes > 0) | is_split[:, None]) & (leaves <= room)[:, None]
        return counted[:, :-1]

    def _work_out(self, plan: Plan) -> None:
        owners, toggled, _, children, terms, _ = plan.tables[:, :-1]
        bases = plan.members[owners, : np.count_nonzero(plan.members.max(0) >= 0)]
        is_toggled = bases == toggled[:, None]
        extras = np.where(is_toggled.any(1), -1, toggled)
        is_removal = (extras < 0) & (toggled != children)
        bases[is_toggled & is_removal[:, None]] = -1
        leaves = plan.tables[2, 1:] - plan.tables[2, :-1]
        order = is_removal.argsort(kind="stable")  # which leaves equal bases adjacent
        for child in self._wholes:
            if len(own := order[self._ess[children[order]] == self._ess[child]]):
                found = self._scores(self._ess[child], bases[own], extras[own], leaves[own])
                self._terms.values[terms[own]] = found

    def _scores(self, ess: float, bases: Indexes, extras: Indexes, leaves: Indexes) -> Floats:
        slots = self._slots[np.concatenate([extras[:, None], bases], axis=1)]
        is_value = slots >= 0
        widths = is_value.sum(1)
        width = int(widths.max())
        slots = slots[
            np.arange(len(slots))[:, None], is_value.argsort(1, kind="stable")[:, -width:]
        ]
        families = np.concatenate([bases, extras[:, None]], axis=1)
        starts, units = np.concatenate([[0], leaves.cumsum()]), self._regions.units

        def score(span: slice) -> Floats:
            own = starts[span.start : span.stop + 1] - starts[span.start]
            splits = Splits(bases[span], extras[span], own, width)
            moments = self._cases.sum(split_moments, self._schema, units, splits)
            regions = self._regions.of(families[span], slots[span])
            cells = self._cells(moments, LinearPrior(regions, np.ones(width), ess, False))
            work, found = np.empty((2, width + SPARE_LINES, width)), np.empty(len(own) - 1)
            score_families(cells, own, widths[span], np.arange(width), work, found)
            return found + self._total * np.log(units[slots[span, -1]])

        if (rows := self._cases.resident) is None:
            return np.concatenate([*map(score, groups(starts, _MOST_NUMBERS // width**2))])
        work = starts * _LEAF_WORK + np.arange(len(starts)) * min(len(rows), _GROUP_WORK // 16)
        return np.concatenate(parallel_map(score, groups(work, _GROUP_WORK)))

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
