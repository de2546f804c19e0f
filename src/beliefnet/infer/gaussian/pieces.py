"""The plan for the continuous part of some rows: its cost first, and then its answers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from beliefnet.core.engine import Normals
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.progress import progress
from beliefnet.core.rows import Rows
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Flags, Floats, Indexes, for_kernel
from beliefnet.infer.gaussian.sparsity import sparse_order
from beliefnet.infer.gaussian.system import LinearSystem
from beliefnet.kernels import gaussian_pieces as layout
from beliefnet.kernels.gaussian_solve import Answers, Triangle, solve_cells

Result = TypeVar("Result")

_BYTES_PER_CELL = 64  # its log, points, posterior, and the discrete engine's copies
_BYTES_PER_NORMAL = 32
_BYTES_PER_ENTRY = 24
_MOST_EQUATIONS = 1e9  # for one table: about a minute
_FEW_UNKNOWNS = 48  # these fit a dense triangle, in any order
_WORK_PER_CALL = 2_000_000  # roughly, entries visited before a kernel returns
_NO_LIST, _NO_TABLE = np.empty(0), np.empty((0, 0))
_NOTHING = Answers(
    _NO_LIST, _NO_LIST, _NO_LIST, _NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_LIST, _NO_TABLE.astype(int)
)


def reported_map(what: str, work: Callable[[slice], Result], parts: list[slice]) -> list[Result]:
    """`parallel_map`, with progress where there are several parts."""
    if len(parts) == 1:
        return [work(parts[0])]

    def work_and_report(part: slice) -> Result:
        result = work(part)
        advance(1)
        return result

    with progress(what, len(parts)) as advance:
        return parallel_map(work_and_report, parts)


def check_cost(plans: Sequence["Pieces"], with_normals: bool = False) -> None:
    """Refuse pieces whose cells are too many to solve, or to keep."""
    equations = size = 0.0
    for pieces in plans:
        cells = np.minimum(pieces.cells, 1e200)
        equations = max(equations, (cells * pieces.node_counts).max())
        size += _BYTES_PER_CELL * cells.sum()
        size += _BYTES_PER_NORMAL * cells[pieces.targets[0]].sum() if with_normals else 0
    what = "for the combinations of discrete states behind the unobserved continuous variables"
    way_out = "Observe more of them, or use method='sample'."
    check_limit(equations, _MOST_EQUATIONS, f"Equations {what}", way_out)
    check_limit(size, memory_bytes.get(), f"Bytes {what}", f"{way_out} Or raise memory_limit.")


class Pieces:
    """Parts of each row that are independent given the discrete variables.

    The first `len(rows)` pieces have one cell each, and hold what depends on no blank discrete
    variable. Each later piece has a cell for every combination of the states of its scope.
    `wanted` flags nodes, for all rows or for each; the latter gives `targets` and `mixtures`.
    """

    def __init__(
        self,
        system: LinearSystem,
        rows: Rows,
        wanted: Flags | None = None,
        wanted_only: bool = False,
    ) -> None:
        self.system, self.rows = system, rows
        arcs, count = system.arcs, len(rows)
        self._codes, self._numbers = for_kernel(rows.codes), for_kernel(rows.numbers)
        most = count * (1 + min(len(system), len(arcs.parents)))
        table, cells = np.empty((most, layout.PIECE_FIELDS), dtype=np.int64), np.empty(most)
        self._nodes = np.empty(count * len(system), dtype=np.int64)
        self._scopes = np.empty(count * len(arcs.parents), dtype=np.int64)
        work = np.full((layout.WORK_LINES, max(len(system), len(arcs.sizes))), -1)
        wanted = np.zeros(len(system), dtype=np.bool_) if wanted is None else wanted
        found = layout.find_pieces(
            *(arcs, self._codes, self._numbers, wanted.reshape(-1, len(system)), wanted_only),
            *(table, cells, self._nodes, self._scopes, work),
        )
        self._table: Indexes = table[:found]
        self.cells: Floats = cells[:found]
        if wanted.ndim == 2:  # many such plans are held at once, so they give up their spare room
            self._table, self.cells = self._table.copy(), self.cells.copy()
            self._nodes = self._nodes[: self.node_counts.sum()].copy()
            self._scopes = self.all_scopes()[1].copy()
            self.targets = self._targets(wanted)

    @property
    def row_of(self) -> Indexes:
        return self._table[:, layout.ROW]

    @property
    def node_counts(self) -> Indexes:
        return self._table[:, layout.END_NODE] - self._table[:, layout.FIRST_NODE]

    @property
    def scoped(self) -> range:
        return range(len(self.rows), len(self.cells))

    def scope(self, piece: int) -> Indexes:
        first, end = self._table[piece, layout.FIRST_SCOPE : layout.END_SCOPE + 1]
        return self._scopes[first:end]

    def all_scopes(self) -> tuple[Indexes, Indexes]:
        """Where the scope of each piece in `scoped` starts, and the scopes end to end."""
        starts = np.append(0, self._table[len(self.rows) :, layout.END_SCOPE])
        return starts, self._scopes[: starts[-1]]

    def nodes(self, piece: int) -> Indexes:
        first, end = self._table[piece, layout.FIRST_NODE : layout.END_NODE + 1]
        return self._nodes[first:end]

    def cells_by_row(self) -> Floats:
        return np.bincount(self.row_of, self.cells).astype(np.float64)

    def held_nodes(self) -> Indexes:
        """Those in any piece of a single row."""
        return self._nodes[: self._table[:, layout.END_NODE].max()]

    @cached_property
    def cell_starts(self) -> Indexes:
        """Raises `LimitError` where the tables would not fit."""
        if self.scoped:
            check_cost([self])
        starts = np.zeros(len(self.cells) + 1, dtype=np.int64)
        np.cumsum(self.cells.astype(np.int64), out=starts[1:])
        return starts

    def log_densities(self) -> tuple[Floats, Floats]:
        """By cell: the log density of the observed values, and how many lie on a point mass."""
        logs, points = np.zeros((2, self.cell_starts[-1]))
        self._solve(_NOTHING._replace(logs=logs, points=points), in_parallel=len(self.rows) == 1)
        return logs, points

    def means(self, weights: Floats) -> Floats:
        """The rows' numbers, with the blanks that the pieces hold averaged over weighted cells."""
        return self._filled(_NOTHING._replace(weights=weights))

    def completed(self, rng: np.random.Generator | None) -> Floats:
        """For rows with no scopes: their numbers with posterior draws, or else with means."""
        noise = _NO_TABLE if rng is None else rng.standard_normal(self._numbers.shape)
        return self._filled(_NOTHING._replace(noise=noise))

    def normals(self) -> tuple[Floats, Floats, Floats, Floats]:
        """For rows with no scopes: means, variances, and what `log_densities` gives."""
        variances = np.zeros(self._numbers.shape)
        logs, points = np.zeros((2, len(self.rows)))
        means = self._filled(_NOTHING._replace(logs=logs, points=points, variances=variances))
        return means, variances, logs, points

    def _targets(self, wanted: Flags) -> tuple[Indexes, Indexes]:
        """The piece and the slot of each blank node that its own row wants."""
        order = self._table[:, layout.FIRST_NODE].argsort()
        pieces = order.repeat(self.node_counts[order])
        nodes, rows = self._nodes[: len(pieces)], self.row_of[pieces]
        slots = self.system.arcs.slots[nodes]
        is_target = wanted[rows, nodes] & np.isnan(self._numbers[slots, rows])
        return pieces[is_target], slots[is_target]

    def mixtures(self, joints: list[Floats]) -> dict[int, Normals]:
        """By slot, each target's normals in the cells that the scopes' posteriors allow."""
        pieces, slots = self.targets
        weights = np.concatenate([np.ones(len(self.rows)), *(joint.ravel() for joint in joints)])
        counts = self.cells[pieces].astype(np.int64)
        starts, places = counts.cumsum() - counts, np.full(self._numbers.shape, -1)
        places[slots, self.row_of[pieces]] = starts
        means, variances = np.zeros((2, 1, counts.sum()))
        asked = _NOTHING._replace(weights=np.sign(weights), means=means, variances=variances)
        self._solve(asked._replace(places=places), in_parallel=True)
        shares = weights[
            np.arange(counts.sum()) + (self.cell_starts[pieces] - starts).repeat(counts)
        ]
        kept = shares.nonzero()[0]
        shares, means, variances = shares[kept], means[0, kept], variances[0, kept]
        bounds = [*kept.searchsorted(starts).tolist(), len(kept)]
        return {
            slot: Normals(shares[own], means[own], variances[own])
            for slot, own in zip(slots.tolist(), map(slice, bounds, bounds[1:]), strict=True)
        }

    def statistics(self, weights: Floats) -> Floats:
        """Summed over weighted cells, for `LinearSystem.pooled_statistics`."""
        statistics = self.system.empty_statistics()
        self._solve(_NOTHING._replace(weights=weights, statistics=statistics))
        return statistics

    def _filled(self, answers: Answers) -> Floats:
        means = np.zeros(self._numbers.shape)
        self._solve(answers._replace(means=means))
        return np.where(np.isnan(self._numbers), means, self._numbers)

    def _solve(self, answers: Answers, in_parallel: bool = False) -> None:
        system, starts = self.system, self.cell_starts
        unknowns = int(self._table[:, layout.HIDDEN_COUNT].max(initial=0))
        ranks, entries = np.arange(len(system)), unknowns * unknowns // 2
        if unknowns > _FEW_UNKNOWNS:
            ranks, bound = sparse_order(system.regressors)
            entries = min(entries, bound)
        what = "Bytes for the linear system of the unobserved continuous variables"
        check_limit(entries * _BYTES_PER_ENTRY, memory_bytes.get(), what, "Raise memory_limit.")

        def solve(span: slice) -> None:
            solve_cells(
                *(system.arcs, system.parameters, ranks, self._codes, self._numbers),
                *(self._table, self._nodes, self._scopes, starts),
                *(int(starts.searchsorted(span.start, "right")) - 1, span.start, span.stop),
                *(self._triangle(entries), answers),
            )

        calls = spans(int(starts[-1]), 1 + _WORK_PER_CALL // (len(system) + entries))
        if in_parallel:
            reported_map("Combinations of states", solve, calls)
        else:
            for span in calls:
                solve(span)

    def _triangle(self, entries: int) -> Triangle:
        size = max(len(self.system), len(self.system.arcs.sizes))
        return Triangle._make(
            [
                *np.full((10, size), -1),
                np.empty(entries, dtype=np.int64),
                *np.zeros((6, size)),
                *np.empty((2, entries)),
            ]
        )
