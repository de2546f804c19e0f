"""BDe, BDeu, K2 and BIC of discrete families."""

from copy import copy
from functools import cached_property
from math import log
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.settings import thread_count
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.data.cases import Cases
from beliefnet.kernels.table_scores import AT_ONCE, score_tables
from beliefnet.kernels.terms import PARENTS, WHOLE
from beliefnet.learn.counting import NeighbourCounter, Tables, count_unit
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families, random_words
from beliefnet.learn.scores.terms import KnownTerms, Plan, groups

# A search adds no parent that makes a table larger than this many cells for each case.
CELLS_PER_CASE = 4
LEAST_CELL_LIMIT, MOST_CELL_LIMIT = 1 << 12, 1 << 20
_GROUP_CELLS = 1 << 17  # counted and scored together, within the cache
_LEAST_SHARED_CELLS = 1 << 14  # less is done before another thread wakes
_PASS_CELLS = 1 << 22  # asked of chunks in one pass
_MOST_CHARGED_CASES = 100_000  # more cases do not buy a weaker search
_LEAST_PRIOR = 1e-300
_NOTHING = np.empty(0)
# Several scores of one learning run share the index of its coded cases.
_COUNTERS: WeakKeyDictionary[Cases, NeighbourCounter] = WeakKeyDictionary()


class DiscreteScore:
    def __init__(self, problem: Problem, cases: Cases) -> None:
        self._schema, self._prior = problem.schema, problem.prior
        self._total = cases.total
        self.has_expert = problem.score == "bde" and problem.prior.network is not None
        self._kind, self._ess = problem.score, problem.prior.ess
        self._is_rough = False
        self.work = 0.0  # steps so far, of about a nanosecond, wherever and however rows are kept
        self._counter = None
        if cases.resident is None:
            self._counters = cases.prepare(NeighbourCounter, problem.schema, self._total)
        else:
            if cases not in _COUNTERS:
                _COUNTERS[cases] = NeighbourCounter(cases.resident, problem.schema, self._total)
            self._counter = _COUNTERS[cases]
            self._table_cost = min(len(cases.resident) // 100, _LEAST_SHARED_CELLS // 8)  # in cells
        limit = min(max(CELLS_PER_CASE * self._total, LEAST_CELL_LIMIT), MOST_CELL_LIMIT)
        self.cell_limit = float(limit)
        self._price = 0.5 * log(max(self._total, 1)) * (self._kind == "bic")  # of a parameter
        self._forget()

    def rough(self) -> Self:
        """The score with the expert's prior counts taken from a sample, not from inference."""
        return self._changed(_is_rough=True)

    def weighted(self, ess: float) -> Self:
        """BDeu with another ess."""
        return self._changed(_ess=ess)

    def limited(self, cells: float) -> Self:
        return self._changed(cell_limit=cells)

    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        plan = self._terms.plan(families, wanted, self.cell_limit)
        if plan.tables.shape[1] > 1:
            self._work_out(plan)
        places, wholes, parts, parameters = plan.entries
        scores = self._terms.values[wholes] - self._terms.values[parts]
        result = np.full(wanted.shape, -np.inf)
        result.ravel()[places] = scores - self._price * parameters if self._price else scores
        return result

    def _work_out(self, plan: Plan) -> None:
        members, (owners, toggled, starts, children, cell_terms, row_terms), _, largest = plan
        cells = starts[1:] - starts[:-1]
        room = 4 * int(cells.max()) + AT_ONCE + 4
        rows = min(self._total, _MOST_CHARGED_CASES)
        self.work += int(starts[-1]) + rows * int(np.minimum(cells, 500).sum()) / 1000

        def score(span: slice) -> None:
            low, high = owners[span.start], owners[span.stop - 1] + 1
            own_starts = starts[span.start : span.stop + 1] - starts[span.start]
            tables = Tables(
                members[low:high], owners[span] - low, toggled[span], own_starts, largest
            )
            if self._counter is None:
                counts = self._counters.sum(NeighbourCounter.count, tables)
                counts = counts._replace(starts=own_starts)  # the sum has added these up too
            else:
                counts = self._counter.count(tables, skips_empty=not self.has_expert)
            table_priors = cell_priors = _NOTHING
            if self.has_expert:
                cell_priors = self._expert_counts(tables, children[span])
            elif self._kind != "bic":
                is_k2 = self._kind == "k2"
                table_priors = np.ones(len(own_starts)) if is_k2 else self._ess / cells[span]
            score_tables(
                counts,
                count_unit(self._total),
                self._schema.sizes[children[span]],
                table_priors,
                cell_priors,
                cell_terms[span],
                row_terms[span],
                np.empty((5, room)),
                self._terms.values,
            )

        if self._counter is None:
            for span in groups(starts, _PASS_CELLS):
                score(span)
        elif (work := int(starts[-1]) + len(cells) * self._table_cost) <= _LEAST_SHARED_CELLS:
            score(slice(0, len(cells)))
        else:
            threads = thread_count.get()
            parts = -(-work // (_GROUP_CELLS * threads)) * threads
            size = max(work // parts + 1, _LEAST_SHARED_CELLS)
            parallel_map(score, groups(starts + np.arange(len(starts)) * self._table_cost, size))

    def _changed(self, **attributes: float) -> Self:
        score = copy(self)
        vars(score).update(attributes)
        score._forget()
        return score

    def _forget(self) -> None:
        """Start with no terms. Children share them where their priors agree."""
        sizes, ess = self._schema.sizes, self._prior.child_ess
        words = random_words(3, len(sizes)).copy()
        words[WHOLE] = words[WHOLE, np.sort(ess).searchsorted(ess) if self.has_expert else 0]
        if self._kind == "k2":  # the prior of a row is the number of states
            words[PARENTS] = words[PARENTS, np.sort(sizes).searchsorted(sizes)]
        else:
            words[PARENTS] = words[WHOLE]
        self._terms = KnownTerms(words, sizes)

    def _expert_counts(self, tables: Tables, children: Indexes) -> Floats:
        if not self._is_rough:
            exact = self._prior.family_counts(tables.axes())
            return np.maximum(np.concatenate([table.ravel() for table in exact]), _LEAST_PRIOR)
        # One more imaginary case, spread evenly, keeps every count above zero.
        cells, imagined = np.diff(tables.starts), len(self._prior.imagined_rows)
        counts = self._imagined.count(tables).cells * count_unit(imagined) + np.repeat(
            1 / cells, cells
        )
        return counts * np.repeat(self._prior.child_ess[children] / (imagined + 1), cells)

    @cached_property
    def _imagined(self) -> NeighbourCounter:
        rows = self._prior.imagined_rows
        return NeighbourCounter(rows, self._schema, len(rows))
