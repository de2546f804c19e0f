"""BDe, BDeu, K2 and BIC of discrete families."""

from copy import copy
from functools import cached_property
from itertools import pairwise
from math import log
from typing import Self

import numpy as np

from beliefnet.core.limits import MAX_TABLE_CELLS
from beliefnet.core.parallel import parallel_map
from beliefnet.core.settings import thread_count
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.data.cases import Cases
from beliefnet.kernels.counting import Counts
from beliefnet.kernels.table_scores import score_tables
from beliefnet.learn.counting import NeighbourCounter, Tables, count_unit
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families

# A search adds no parent that makes a table larger than this many cells for each case.
CELLS_PER_CASE = 4
LEAST_CELL_LIMIT, MOST_CELL_LIMIT = 1 << 12, 1 << 20
_GROUP_CELLS = 1 << 17  # counted and scored together, within the cache
_LEAST_SHARED_CELLS = 1 << 14  # less is done before another thread wakes
_PASS_CELLS = 1 << 22  # asked of chunks in one pass
_MOST_CHARGED_CASES = 100_000  # more cases do not buy a weaker search
_LEAST_PRIOR = 1e-300
_NOTHING = np.empty(0)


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
            self._counter = NeighbourCounter(cases.resident, problem.schema, self._total)
            self._table_cost = min(len(cases.resident) // 100, _LEAST_SHARED_CELLS // 8)  # in cells
        limit = min(max(CELLS_PER_CASE * self._total, LEAST_CELL_LIMIT), MOST_CELL_LIMIT)
        self.cell_limit = float(limit)

    def rough(self) -> Self:
        """The score with the expert's prior counts taken from a sample, not from inference."""
        score = copy(self)
        score._is_rough = True
        return score

    def weighted(self, ess: float) -> Self:
        """BDeu with another ess."""
        score = copy(self)
        score._ess = ess
        return score

    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        sizes = np.append(self._schema.sizes, 1).astype(np.float64)  # the last is for padding
        children, parents = families
        lines = np.arange(len(children))
        members = np.full((len(children), parents.shape[1] + 1), -1)
        members[:, :-1] = parents
        members[lines, (parents >= 0).sum(1)] = children
        family_cells = sizes[members].prod(1)
        is_member = np.zeros((len(children), len(sizes)), dtype=np.bool_)
        is_member[lines[:, None], members] = True

        owners, toggled = np.nonzero(wanted)
        is_extra = ~is_member[owners, toggled]
        cells = family_cells[owners]
        usable = cells <= MAX_TABLE_CELLS
        size = np.where(toggled == children[owners], 1, sizes[toggled])
        cells = np.where(is_extra, cells * size, cells / np.maximum(size, 1))
        usable &= ~is_extra | (cells <= self.cell_limit)
        owners, toggled, cells = owners[usable], toggled[usable], cells[usable].astype(np.int64)

        result = np.full(wanted.shape, -np.inf)
        rows = min(self._total, _MOST_CHARGED_CASES)
        self.work += float(cells.sum() + rows * np.minimum(cells / 1000, 0.5).sum())
        if len(owners):
            largest = int(family_cells[owners].max())
            result[owners, toggled] = self._scores(members, owners, toggled, cells, largest)
        return result

    def _scores(
        self, members: Indexes, owners: Indexes, toggled: Indexes, cells: Indexes, largest: int
    ) -> Floats:
        children = members[np.arange(len(members)), (members >= 0).sum(1) - 1][owners]
        starts = np.zeros(len(cells) + 1, dtype=np.int64)
        np.cumsum(cells, out=starts[1:])

        def score(span: slice) -> Floats:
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
            return self._evaluate(tables, children[span], counts)

        if self._counter is None:
            scores = np.concatenate([*map(score, _groups(starts, _PASS_CELLS))])
        else:
            work = starts + np.arange(len(starts)) * self._table_cost
            threads = thread_count.get()
            groups = -(-work[-1] // (_GROUP_CELLS * threads)) * threads
            size = max(work[-1] // groups + 1, _LEAST_SHARED_CELLS)
            scores = np.concatenate(parallel_map(score, _groups(work, size)))
        if self._kind == "bic":
            parameters = cells - cells // self._schema.sizes[children]
            scores -= 0.5 * log(max(self._total, 1)) * parameters
        return scores

    def _evaluate(self, tables: Tables, children: Indexes, counts: Counts) -> Floats:
        table_priors = cell_priors = _NOTHING
        if self.has_expert:
            cell_priors = self._expert_counts(tables, children)
        elif self._kind == "k2":
            table_priors = np.ones(len(children))
        elif self._kind != "bic":
            table_priors = self._ess / (tables.starts[1:] - tables.starts[:-1])
        states, scores = self._schema.sizes[children], np.empty(len(children))
        arguments, factors = np.empty((2, 4 * counts.starts[-1] + 1))
        ends = np.empty_like(states)
        score_tables(
            counts,
            count_unit(self._total),
            states,
            table_priors,
            cell_priors,
            arguments,
            factors,
            ends,
            scores,
        )
        return scores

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


def _groups(starts: Indexes, cells: int) -> list[slice]:
    """Runs of tables with about `cells` cells each."""
    if starts[-1] <= cells:
        return [slice(0, len(starts) - 1)]
    band = starts[:-1] // cells
    cuts = np.flatnonzero(band[1:] != band[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(band)])]
