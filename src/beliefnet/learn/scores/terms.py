"""The terms that a score has worked out, and the tables that a batch of families still needs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from beliefnet.core.limits import MAX_TABLE_CELLS
from beliefnet.core.types import Flags, Indexes
from beliefnet.kernels.family_cache import fill_slots
from beliefnet.kernels.terms import Directory, plan_tables
from beliefnet.learn.scores.family import Families, grown

_MOST_TERMS = 1 << 20  # then all are forgotten


class Plan(NamedTuple):
    """Laid out as in `kernels/terms.py`, with one more table whose start is the end of the last."""

    members: Indexes
    tables: Indexes
    entries: Indexes
    largest_family: int  # in cells


class KnownTerms:
    """`words` make the keys, as in `kernels/terms.py`. The caller fills in the new `values`."""

    def __init__(self, words: Indexes, sizes: Indexes) -> None:
        self._sizes, self.values = sizes, np.empty(1)
        self._directory = Directory(
            words, np.empty(1, np.int64), np.empty(0, np.int32), np.ones(1, np.int64)
        )

    def plan(self, families: Families, wanted: Flags, most_added_cells: float) -> Plan:
        count, (children, parents) = int(np.count_nonzero(wanted)), families
        self._reserve(2 * count)
        lines = np.empty((10, count + 1), dtype=np.int64)
        members = np.empty((len(children), parents.shape[1] + 1), dtype=np.int64)
        tables, entries, largest = plan_tables(
            self._directory,
            self._sizes,
            np.ascontiguousarray(children),
            np.ascontiguousarray(parents),
            np.ascontiguousarray(wanted),
            float(MAX_TABLE_CELLS),
            most_added_cells,
            members,
            lines[:6],
            lines[6:],
        )
        return Plan(members, lines[:6, : tables + 1], lines[6:, :entries], largest)

    def _reserve(self, count: int) -> None:
        words, keys, _, known = self._directory
        if known[0] + count <= len(keys):
            return
        kept = known[0] = int(known[0]) if known[0] + count < _MOST_TERMS else 1
        room = 1 << max((kept + count).bit_length(), 12)
        self.values, keys = grown(self.values[:kept], room), grown(keys[:kept], room)
        self._directory = Directory(words, keys, np.full(2 * room, -1, np.int32), known)
        fill_slots(self._directory.slots, keys, 1, kept)


def groups(starts: Indexes, cells: int) -> list[slice]:
    """Runs of tables with about `cells` cells each."""
    if starts[-1] <= cells:
        return [slice(0, len(starts) - 1)]
    band = starts[:-1] // cells
    cuts = np.flatnonzero(band[1:] != band[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(band)])]
