"""Discrete rows kept sparse: only the cells that do not hold their column's commonest state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema

if TYPE_CHECKING:
    from scipy.sparse import csr_array


MAX_TALLY_CELLS = 50_000_000


def check_tally(terms: int, cells: int) -> None:
    """Refuse a child whose `terms` sums for each of `cells` candidate states would not fit."""
    way_out = "Ignore the columns with most states, or pool their rare states."
    check_limit(terms * cells, MAX_TALLY_CELLS, "Counts for the splits of one leaf", way_out)


@dataclass(frozen=True, eq=False)
class Features:
    """A variable has a feature for each uncommon state, in order. With three or more states it
    has one more, "not the commonest", whose entry in `states` is `~commonest`.
    """

    matrix: "csr_array[np.float32]"  # rows x features, ones
    sizes: Indexes  # of the variables
    commonest: Indexes
    owners: Indexes  # the variable of each feature
    states: Indexes

    @classmethod
    def of_choices(cls, matrix: Any) -> "Features":
        """From a sparse rows x variables matrix of two-state variables; an entry means state 1."""
        from scipy.sparse import csr_array

        ones = csr_array(matrix != 0, dtype=np.float32)
        count = ones.shape[1]
        usual = np.zeros(count, dtype=np.int64)
        return cls(ones, usual + 2, usual, np.arange(count), usual + 1)

    @classmethod
    def of_rows(cls, rows: Rows, schema: Schema) -> "Features":
        """Of the discrete variables, numbered by slot. A blank has no feature."""
        from scipy.sparse import csc_array

        sizes = schema.sizes[schema.discrete]
        commonest, owners, states = [], [], []
        members, lengths = [np.zeros(0, dtype=np.int32)], [0]
        for slot, (line, size) in enumerate(zip(rows.codes, sizes.tolist(), strict=True)):
            counts = np.bincount(line + 1, minlength=size + 1)[1:]
            usual = int(counts.argmax())
            own = [state for state in range(size) if state != usual]
            listed = np.flatnonzero((line != usual) & (line >= 0)).astype(np.int32)
            lengths += counts[own].tolist()
            if size > 2:
                members.append(listed[np.argsort(line[listed], kind="stable")])
                own.append(~usual)
                lengths.append(len(listed))
            members.append(listed)
            commonest.append(usual)
            owners += [slot] * len(own)
            states += own
        indexes = np.concatenate(members)
        entries = np.ones(len(indexes), dtype=np.float32), indexes, np.cumsum(lengths)
        matrix = csc_array(entries, shape=(len(rows), len(owners))).tocsr()
        return cls(
            matrix, sizes, *(np.array(a, dtype=np.int64) for a in (commonest, owners, states))
        )

    def state_counts(self, weights: Floats) -> Floats:
        """The weight of every variable's states, end to end; blanks count as the commonest."""
        starts = np.cumsum(self.sizes) - self.sizes
        plain = self.states >= 0
        totals = np.asarray(self.matrix.T @ weights)[plain]
        counts = np.zeros(self.sizes.sum())
        counts[starts[self.owners[plain]] + self.states[plain]] = totals
        uncommon = np.bincount(self.owners[plain], totals, len(self.sizes))
        counts[starts + self.commonest] = np.maximum(weights.sum() - uncommon, 0)
        return counts
