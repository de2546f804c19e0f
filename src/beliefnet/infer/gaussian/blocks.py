"""A mixed network's answers for a block of rows, each with its own blanks."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.rows import Rows
from beliefnet.core.types import Codes, Flags, Floats
from beliefnet.infer.gaussian.densities import Densities
from beliefnet.infer.gaussian.parts import Parts
from beliefnet.infer.gaussian.pieces import Pieces, reported_map

Result = TypeVar("Result")

_CELLS_AT_ONCE = 1_000_000
_LEARNING_CELLS = 20_000  # for one row, past which learning is better served by draws


def by_blocks(
    parts: Parts, rows: Rows, work: Callable[["Block"], Result], wanted: Flags | None = None
) -> list[Result]:
    """`work` on consecutive blocks whose tables are small, whatever the number of threads."""

    def run(some: Rows) -> list[Result]:
        pieces = Pieces(parts.system, some, wanted)
        if len(some) > 1 and pieces.cells.sum() > _CELLS_AT_ONCE:
            middle = len(some) // 2
            return run(some.take(slice(0, middle))) + run(some.take(slice(middle, None)))
        return [work(Block(parts, pieces))]

    blocks = parts.system.blocks(len(rows))
    found = reported_map("Rows", lambda span: run(parts.inner_rows(rows.take(span))), blocks)
    return [result for results in found for result in results]


def costly_rows(parts: Parts, rows: Rows) -> Flags:
    """Those for which exact draws would slow learning too much."""
    blocks = (parts.inner_rows(rows.take(span)) for span in parts.system.blocks(len(rows)))
    cells = [Pieces(parts.system, block).cells_by_row() for block in blocks]
    return np.concatenate(cells) > _LEARNING_CELLS


class Block:
    def __init__(self, parts: Parts, pieces: Pieces) -> None:
        self._parts, self._discrete = parts, parts.discrete
        self._pieces, self._rows = pieces, pieces.rows

    def log_likelihoods(self) -> Floats:
        return self._log_likelihoods(self._densities())

    def points(self) -> Floats:
        densities = self._densities()
        return np.where(self._log_likelihoods(densities) > -np.inf, densities.points, -1)

    def probabilities(self, slot: int) -> tuple[Floats, Floats]:
        densities = self._densities()
        marginals, logs = self._discrete.row_marginals(self._rows, slot, densities.extra)
        return marginals, logs + densities.constants

    def means(self, slot: int) -> tuple[Floats, Floats]:
        """The plan must want this variable."""
        densities = self._densities()
        if densities.extra is None:
            posteriors, logs = np.empty(0), self._discrete.row_log_likelihoods(self._rows)
        else:
            posteriors, logs = self._discrete.row_posteriors(self._rows, densities.tables)
        means = self._pieces.means(np.concatenate([np.ones(len(logs)), posteriors]))
        return means[slot, :, None].copy(), logs + densities.constants

    def explanations(self) -> tuple[Codes, Floats, Floats]:
        densities = self._densities()
        best, logs = self._discrete.row_explanations(self._rows, densities.extra)
        return best.codes, self._completed(best.codes), logs + densities.constants

    def statistics(self) -> tuple[list[Floats], Floats, Floats]:
        """Discrete counts, flat moments and log-likelihoods. The plan must want every variable."""
        what = "Combinations of discrete states behind the blank continuous variables of one row"
        check_limit(self._pieces.cells_by_row().max(initial=0), _LEARNING_CELLS, what)
        densities = self._densities()
        rows = self._rows.reweighted(self._rows.weights * (densities.constants > -np.inf))
        counts, posteriors, logs = self._discrete.expected_counts(rows, densities.extra)
        weights = np.concatenate([rows.weights * (logs > -np.inf), posteriors])
        return counts, self._pieces.statistics(weights), logs + densities.constants

    def draws(self, seed: int) -> tuple[Codes, Floats]:
        rng = np.random.default_rng([seed, self._rows.start])
        codes = self._discrete.row_draws(self._rows, rng, self._densities().extra).codes
        return codes, self._completed(codes, rng)

    def _log_likelihoods(self, densities: Densities) -> Floats:
        return densities.constants + self._discrete.row_log_likelihoods(self._rows, densities.extra)

    def _completed(self, codes: Codes, rng: np.random.Generator | None = None) -> Floats:
        system, rows = self._parts.system, Rows(codes, self._rows.numbers, self._rows.weights)
        if not np.isnan(rows.numbers).any():
            return rows.numbers
        return Pieces(system, rows, system.everything, wanted_only=True).completed(rng)

    def _densities(self) -> Densities:
        return Densities.of(
            self._pieces, lambda tables: self._discrete.row_posteriors(self._rows, tables)[0]
        )
