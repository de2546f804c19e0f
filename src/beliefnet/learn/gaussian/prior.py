"""Imaginary continuous cases: the expert's moments in a region, else each column's own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import prod

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.kernels.linear_leaves import column_moments
from beliefnet.learn.gaussian.leaf import LinearPrior
from beliefnet.learn.gaussian.scenarios import Scenarios
from beliefnet.local.leaves import Linear, cell_of
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.models.network import Network

_LEAST_SHARE = 1e-9  # of the uniform share: keeps a region that the expert rules out usable
_WIDEST = 1e75  # products of four such differences stay within floating point
_TINY = 1e-250
_MOST_LISTED_CELLS = 100_000


class GaussianPrior:
    """`expert` has numbers in all its tables; a continuous variable may lack them, or be absent."""

    def __init__(self, cases: Cases, ess: float, expert: Network | None = None) -> None:
        self.schema, self._ess = cases.schema, ess
        # An expert's weight says nothing of a variable that the expert gave no numbers for.
        self._unstated_ess = ess if expert is None else min(ess, 1.0)
        nodes = () if expert is None else expert.nodes
        self._stated = {n.name: n for n in nodes if n.variable.is_continuous and n.has_numbers}
        self._expert = expert if self._stated else None
        columns = cases.sum(_column_moments, self.schema)
        self._means, variances = columns.means[:, 0], columns.covariances[:, 0, 0]
        self.scales: Floats = np.where(variances > 0, variances, 1.0)
        self._variances = self.scales
        if self._expert is not None:
            self.scales = np.where(variances > 0, variances, self._scenarios.variances())
            self.scales[self.scales == 0] = 1.0

    def of_node(self, node: PartitionedNode) -> LinearPrior:
        """For each leaf of a bound node."""
        parents = [self.schema.positions[name] for name in node.parents]
        slots = self.schema.slots_of((*node.regressors, node.name))
        child = self.schema.positions[node.name]
        prior = self._of_partition(child, slots, parents, node.leaf_of, node.leaf_count)
        own = self._stated.get(node.name)
        if isinstance(own, PartitionedNode) and _same_partition(own, node):
            assert isinstance(own.leaves, Linear)
            return replace(prior, regions=_following(own.leaves, prior.regions))
        return prior

    def of_family(self, child: int, parents: Sequence[int]) -> LinearPrior:
        """For each combination of the discrete parents' states, the last one fastest."""
        discrete = [parent for parent in parents if self.schema.sizes[parent]]
        regressors = [parent for parent in parents if not self.schema.sizes[parent]]
        return self.of_cells(child, discrete, self.schema.slots[[*regressors, child]])

    def of_cells(self, child: int, parents: Sequence[int], slots: Indexes) -> LinearPrior:
        """Like `of_family` with these discrete parents, but over any continuous variables."""
        sizes = self.schema.sizes[list(parents)].tolist()
        return self._of_partition(child, slots, list(parents), partial(cell_of, sizes), prod(sizes))

    def ess_of(self, child: int) -> float:
        return self._ess if self.schema.names[child] in self._stated else self._unstated_ess

    def _of_partition(
        self,
        child: int,
        slots: Indexes,
        parents: list[int],
        leaf_of: Callable[[Codes], Indexes],
        count: int,
    ) -> LinearPrior:
        shares = np.maximum(self._shares(parents, leaf_of, count), _LEAST_SHARE / count)
        if self._expert is None:
            scatters = shares[:, None, None] * np.diag(self._variances[slots])
            regions = Moments(shares, self._means[None, slots].repeat(count, axis=0), scatters)
        else:
            scenarios = self._scenarios
            leaf = leaf_of(scenarios.codes[self.schema.slots[parents]])
            regions = scenarios.moments(slots, leaf, count)
            if (is_unreached := regions.weights < _TINY).any():
                regions += regions.merged()[np.zeros(count, np.int64)] * is_unreached.astype(
                    np.float64
                )
            regions *= shares / regions.weights
        informed = self.schema.names[child] in self._stated
        return LinearPrior(regions, self.scales[slots], self.ess_of(child), informed)

    def _shares(
        self, parents: list[int], leaf_of: Callable[[Codes], Indexes], count: int
    ) -> Floats:
        """The prior probability of each leaf; estimated where the parents have too many states."""
        sizes = [self.schema[parent].size for parent in parents]
        if not parents or (self._expert is None and count == prod(sizes)):
            return np.full(count, 1 / count)
        if prod(sizes) <= max(count, _MOST_LISTED_CELLS):
            codes = np.indices(sizes, dtype=np.int16).reshape(len(sizes), -1)
            weights = self._scenarios.joint(parents).ravel()
        else:
            codes = self._scenarios.codes[self.schema.slots[parents]]
            weights = self._scenarios.weights
        return np.bincount(leaf_of(codes), weights, count).astype(np.float64)

    @cached_property
    def _scenarios(self) -> Scenarios:
        return Scenarios(self.schema, self._expert, self._means, self._variances)


def _column_moments(rows: Rows, schema: Schema) -> Moments:
    """A group for each continuous column, holding its observed values."""
    column_moments(rows.numbers, rows.weights, found := np.empty((4, len(rows.numbers))))
    totals, means, scatters, reaches = found
    for position, reach in zip(schema.continuous.tolist(), reaches.tolist(), strict=True):
        if reach and not 1 / _WIDEST < reach < _WIDEST:
            raise InputError(
                f"The values of {schema.names[position]!r} differ by about {reach:.0e}. "
                f"Change its units, to between {1 / _WIDEST:g} and {_WIDEST:g}."
            )
    return Moments(totals, means[:, None], scatters[:, None, None])


def _same_partition(one: PartitionedNode, other: PartitionedNode) -> bool:
    return (
        (one.parent_variables, one.regressors) == (other.parent_variables, other.regressors)
        and prod(one.parent_sizes) <= max(one.leaf_count, _MOST_LISTED_CELLS)
        and np.array_equal(one.leaf_table(), other.leaf_table())
    )


def _following(leaves: Linear, regions: Moments) -> Moments:
    """The regions with their child made to follow `leaves`, even where no scenario reached."""
    means, scatters = regions.means.copy(), regions.scatters.copy()
    means[:, -1] = leaves.intercepts + (leaves.slopes * means[:, :-1]).sum(1)
    cross = np.einsum("lij,lj->li", scatters[:, :-1, :-1], leaves.slopes)
    scatters[:, -1, :-1] = scatters[:, :-1, -1] = cross
    scatters[:, -1, -1] = (cross * leaves.slopes).sum(1) + regions.weights * leaves.sds**2
    return Moments(regions.weights, means, scatters)
