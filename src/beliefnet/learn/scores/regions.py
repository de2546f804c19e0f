"""The priors of the leaves of many continuous families at once, in units of each column's scale."""

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.types import Indexes
from beliefnet.learn.prior import Prior

_FEW_CONTINUOUS = 12  # then the moments of all, kept for a set of parents, serve many families
_MOST_KEPT_NUMBERS = 8_000_000


class Regions:
    def __init__(self, prior: Prior) -> None:
        assert prior.gaussian is not None
        self._prior, self._sizes = prior.gaussian, np.append(prior.schema.sizes, 0)
        self._has_expert = prior.informed[prior.schema.continuous].any()
        self.units = 1 / np.sqrt(self._prior.scales)  # by slot
        self._every = np.arange(len(self.units))
        self._kept: dict[tuple[int, ...], Moments] = {}
        self._kept_numbers = 0

    def of(self, families: Indexes, slots: Indexes) -> Moments:
        """Of each line of `slots`, in the cells of the discrete variables of that of `families`."""
        sizes = self._sizes[families]
        if self._has_expert:
            lines = zip(families, sizes > 0, slots, strict=True)
            return Moments.stacked(
                [self._in_cells(tuple(line[kept].tolist()), own) for line, kept, own in lines]
            )
        leaves = np.maximum(sizes, 1).prod(1)  # each has an even share of the same cases
        overall, shares = self._of_all(()), 1 / leaves
        scatters = overall.scatters[0][slots[:, :, None], slots[:, None]] * shares[:, None, None]
        each = (shares, overall.means[0][slots], scatters)
        return Moments(*(one.repeat(leaves, axis=0) for one in each))

    def _in_cells(self, parents: tuple[int, ...], slots: Indexes) -> Moments:
        if len(self.units) > _FEW_CONTINUOUS:
            return self._scaled(parents, slots)
        axes = sorted(parents)
        cells = np.arange(len(regions := self._of_all(tuple(axes)))).reshape(self._sizes[axes])
        return regions[cells.transpose([*map(axes.index, parents)]).ravel()].select(slots)

    def _of_all(self, parents: tuple[int, ...]) -> Moments:
        if (regions := self._kept.get(parents)) is None:
            if self._kept_numbers > _MOST_KEPT_NUMBERS:
                self._kept, self._kept_numbers = {}, 0
            regions = self._kept[parents] = self._scaled(parents, self._every)
            self._kept_numbers += regions.scatters.size
        return regions

    def _scaled(self, parents: tuple[int, ...], slots: Indexes) -> Moments:
        regions, units = self._prior.of_cells(0, parents, slots).regions, self.units[slots]
        scatters = regions.scatters * (units[:, None] * units)
        return Moments(regions.weights, regions.means * units, scatters)
