"""The continuous nodes of a network as flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import children_of, topological_order
from beliefnet.core.moments import Moments
from beliefnet.core.types import Codes, Flags, Floats, Indexes, Structure
from beliefnet.kernels.gaussian_pieces import Arcs
from beliefnet.kernels.gaussian_solve import Parameters
from beliefnet.local.leaves import POINT_TOLERANCE, Linear, cell_of


class Equation(NamedTuple):
    """One continuous node. Variables are lines of `Rows`."""

    parents: tuple[int, ...]
    regressors: tuple[int, ...]
    leaf_table: Indexes  # flat, by the parents' states
    leaves: Linear


class LinearSystem:
    """Takes equations by slot. Inside, and in `arcs`, nodes are numbered with parents first."""

    def __init__(self, equations: Sequence[Equation], names: Sequence[str], sizes: Indexes):
        self.equations = equations
        self.slots = topological_order([one.regressors for one in equations], names)
        node_of = {slot: node for node, slot in enumerate(self.slots)}
        self._ordered = ordered = [equations[slot] for slot in self.slots]
        self.regressors: Structure = tuple(
            tuple(node_of[slot] for slot in one.regressors) for one in ordered
        )
        self.arcs = Arcs(
            np.array(self.slots, dtype=np.int64),
            *_end_to_end(self.regressors),
            *_end_to_end(children_of(self.regressors)),
            *_end_to_end([one.parents for one in ordered]),
            sizes,
        )

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def parameters(self) -> Parameters:
        ordered = self._ordered
        lengths = np.array([len(one.leaf_table) for one in ordered])
        leaf = np.concatenate([one.leaf_table for one in ordered])

        def starts(strides: Indexes) -> Indexes:
            blocks = strides * self._leaf_counts
            return (blocks.cumsum() - blocks).repeat(lengths) + strides.repeat(lengths) * leaf

        numbers = [
            np.column_stack([leaves.intercepts, leaves.sds, leaves.slopes]).ravel()
            for *_, leaves in ordered
        ]
        return Parameters(
            lengths.cumsum() - lengths,
            starts(self._widths + 1),
            starts(self._statistic_strides),
            np.concatenate(numbers),
            POINT_TOLERANCE,
        )

    def flags(self, slots: Iterable[int] | Indexes = ()) -> Flags:
        """By node: whether it is in one of these slots."""
        by_slot = np.zeros(len(self), dtype=np.bool_)
        by_slot[[*slots]] = True
        return by_slot[self.arcs.slots]

    def empty_statistics(self) -> Floats:
        return np.zeros(self._statistic_strides @ self._leaf_counts)

    def unpack_statistics(self, flat: Floats) -> list[Moments]:
        """By slot, from the layout of the kernels."""
        found, start = {}, 0
        for slot, width, count in zip(
            self.slots, self._widths.tolist(), self._leaf_counts.tolist(), strict=True
        ):
            block = flat[start : start + count * (1 + width + width * width)].reshape(count, -1)
            lower = block[:, 1 + width :].reshape(count, width, width)
            scatters = np.where(np.tri(width, dtype=np.bool_), lower, lower.transpose(0, 2, 1))
            found[slot] = Moments(block[:, 0].copy(), block[:, 1 : 1 + width].copy(), scatters)
            start += block.size
        return [found[slot] for slot in range(len(self))]

    def fill_forward(self, codes: Codes, numbers: Floats, rng: np.random.Generator | None) -> None:
        """Fill the wholly blank lines of `numbers` with draws, or means, given their parents."""
        for slot, one in zip(self.slots, self._ordered, strict=True):
            if np.isnan(numbers[slot, :1]).any():
                parents = list(one.parents)
                leaf = one.leaf_table[cell_of(self.arcs.sizes[parents], codes[parents])]
                numbers[slot] = one.leaves.centres(numbers[list(one.regressors)], leaf)
                if rng is not None:
                    numbers[slot] += one.leaves.sds[leaf] * rng.standard_normal(len(leaf))

    @cached_property
    def _widths(self) -> Indexes:
        return np.diff(self.arcs.regressor_starts) + 1

    @cached_property
    def _leaf_counts(self) -> Indexes:
        return np.array([len(one.leaves.sds) for one in self._ordered], dtype=np.int64)

    @property
    def _statistic_strides(self) -> Indexes:
        return 1 + self._widths + self._widths**2


def _end_to_end(lists: Sequence[Sequence[int]]) -> tuple[Indexes, Indexes]:
    starts = np.fromiter(accumulate(map(len, lists), initial=0), dtype=np.int64)
    return starts, np.fromiter(chain.from_iterable(lists), dtype=np.int64)
