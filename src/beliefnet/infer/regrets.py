"""A bound on the best assignment, and the cells that no assignment near that bound can use.

The sum of the factors' best logs bounds every assignment, and shifting logs between factors lowers
it. A cell's regret is how far it lies below the best of its factor. An assignment falls short of
the bound by the sum of its cells' regrets.
"""

import numpy as np

from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.infer.product import Product
from beliefnet.kernels.shifting import LEAST_LOG, shift_there_and_back

_MOMENTUM = 0.8  # the bound falls in a long drift, which this shortens about five times
_ROUNDING = 1e-7


class Regrets:
    """For a reduced product, whose tables lie in the order of its factors."""

    def __init__(self, product: Product) -> None:
        self._product = product
        sizes, factors, terms, _ = product.graph
        lengths = np.diff(factors["start"], append=len(product.tables))
        self._is_log = (product.floors == 0).repeat(lengths)
        self._cells = np.flatnonzero(product.tables > np.where(self._is_log, -np.inf, 0))
        self._logs = product.tables[self._cells]
        np.log(self._logs, out=self._logs, where=~self._is_log[self._cells])
        np.maximum(self._logs, LEAST_LOG, out=self._logs)  # raising keeps a bound, and precision
        self._drift, self._rounds = np.zeros_like(self._logs), 0
        self._firsts = self._cells.searchsorted(factors["start"])
        self._counts = np.diff(self._firsts, append=len(self._cells))

        # A variable's rank is where it first appears, which puts parents before children.
        owners = np.arange(len(factors)).repeat(factors["last"] - factors["first"])
        _, appearances, own = np.unique(terms["variable"], return_index=True, return_inverse=True)
        ranks = appearances[own]
        links = ranks.argsort(kind="stable")
        owners, ranks, terms = owners[links], ranks[links], terms[links]
        groups = np.flatnonzero(np.diff(ranks, prepend=-1, append=-1))
        counts, states = self._counts[owners], sizes[terms["variable"]]
        starts = np.append(0, counts.cumsum())
        places = (self._cells - factors["start"].repeat(self._counts)).astype(np.uint32)
        slots = places[np.arange(starts[-1]) + (self._firsts[owners] - starts[:-1]).repeat(counts)]
        slots //= terms["stride"].astype(np.uint32).repeat(counts)
        slots %= states.astype(np.uint32).repeat(counts)
        shares = np.array([_shares(way * ranks, owners, groups) for way in (1, -1)])
        self._links = groups, states[groups[:-1]], self._firsts[owners], starts, slots, shares
        self._scratch = np.empty(((np.diff(groups) + 1) * states[groups[:-1]]).max())
        self.cells_per_round = 5 * len(slots)  # of inference that take as long

    def tighten(self, rounds: int) -> float:
        """Lower the bound, and return it."""
        for _ in range(rounds):
            logs = self._logs + self._drift
            shift_there_and_back(*self._links, logs, self._scratch)
            if self._rounds:  # the first round's move is no drift
                self._drift = _MOMENTUM * (logs - self._logs)
            self._logs, self._rounds = logs, self._rounds + 1
        # Some factors may be empty.
        bests = np.maximum.reduceat(np.append(self._logs, LEAST_LOG), self._firsts)
        self._regrets = bests.repeat(self._counts) - self._logs
        return float(bests.sum()) - _ROUNDING

    def within(self, slack: float) -> Product:
        """The product with zeros where no assignment within `slack` of the bound goes."""
        dropped = self._cells[self._regrets > slack + 2 * _ROUNDING]
        tables = self._product.tables.copy()
        tables[dropped] = np.where(self._is_log[dropped], -np.inf, 0)
        return self._product._replace(tables=tables)


def _shares(ranks: Indexes, owners: Indexes, groups: Indexes) -> Floats:
    """Equal among the factors that have a later variable; among all, where none has."""
    latest = np.full(owners.max() + 1, ranks.min())
    np.maximum.at(latest, owners, ranks)
    lengths = np.diff(groups)
    takes: Flags = latest[owners] > ranks
    takes |= ~np.logical_or.reduceat(takes, groups[:-1]).repeat(lengths)
    return takes / np.add.reduceat(takes, groups[:-1], dtype=np.float64).repeat(lengths)
