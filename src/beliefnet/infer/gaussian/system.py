"""The continuous nodes of a network as flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import children_of, topological_order
from beliefnet.core.moments import Moments
from beliefnet.core.parallel import spans
from beliefnet.core.rows import Rows
from beliefnet.core.types import Codes, Flags, Floats, Indexes, Structure, for_kernel
from beliefnet.infer.likelihoods import end_to_end
from beliefnet.kernels.gaussian_pieces import Arcs
from beliefnet.kernels.gaussian_solve import Parameters
from beliefnet.local.leaves import LOG_TWO_PI, POINT_TOLERANCE, Linear

_VALUES_AT_ONCE = 1 << 19
_ROWS_AT_ONCE = 4096
_ROWS_IN_CACHE = 1024


class Equation(NamedTuple):
    """One continuous node. Variables are lines of `Rows`."""

    parents: tuple[int, ...]
    regressors: tuple[int, ...]
    leaf_table: Indexes  # flat, by the parents' states
    leaves: Linear


class LinearSystem:
    """Takes equations by slot. Inside, and in `arcs`, nodes are numbered with parents first."""

    def __init__(self, equations: Sequence[Equation], names: Sequence[str], sizes: Indexes):
        self.slots = topological_order([one.regressors for one in equations], names)
        node_of = {slot: node for node, slot in enumerate(self.slots)}
        self._ordered = ordered = [equations[slot] for slot in self.slots]
        self.regressors: Structure = tuple(
            tuple(node_of[slot] for slot in one.regressors) for one in ordered
        )
        self.arcs = Arcs(
            np.array(self.slots, dtype=np.int64),
            *end_to_end(self.regressors),
            *end_to_end(children_of(self.regressors)),
            *end_to_end([one.parents for one in ordered]),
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

    @property
    def everything(self) -> Flags:
        return np.ones(len(self), dtype=np.bool_)

    def blocks(self, count: int) -> list[slice]:
        """Spans of rows whose plans are small; at least one."""
        width = len(self) + len(self.arcs.parents) + len(self.arcs.sizes)
        number = -(-count // min(1 + _VALUES_AT_ONCE // width, _ROWS_AT_ONCE))
        return spans(count, -(-count // number)) if count else [slice(0, 0)]

    def empty_statistics(self) -> Floats:
        return np.zeros(self._statistic_strides @ self._leaf_counts)

    def pooled_statistics(self, parts: Sequence[Floats]) -> list[Moments]:
        """By slot, from the kernels' layout. Nodes of one width are unpacked together."""
        found: dict[int, Moments] = {}
        widths = self._widths.repeat(self._statistic_strides * self._leaf_counts)
        for width in np.unique(self._widths).tolist():
            pooled = reduce(add, (_unpacked(part[widths == width], width) for part in parts))
            nodes = np.flatnonzero(self._widths == width)
            ends = self._leaf_counts[nodes].cumsum().tolist()
            for node, start, end in zip(nodes.tolist(), [0, *ends], ends, strict=False):
                found[self.slots[node]] = pooled[start:end]
        return [found[slot] for slot in range(len(self))]

    def fill_forward(self, codes: Codes, numbers: Floats, rng: np.random.Generator | None) -> None:
        """Fill the wholly blank lines of `numbers` with draws, or means, given their parents."""
        shape = np.count_nonzero(np.isnan(numbers[:, :1])), numbers.shape[1]
        noise = np.zeros(shape) if rng is None else rng.standard_normal(shape)
        self._walk(codes, numbers, noise, np.empty(0))

    def log_densities(self, rows: Rows) -> Floats:
        """Of rows with no blanks, where the system has no point masses."""
        self._walk(rows.codes, rows.numbers, np.empty((0, 0)), logs := np.zeros(len(rows)))
        return logs

    @cached_property
    def has_points(self) -> bool:
        return not all(one.leaves.sds.all() for one in self._ordered)

    def _walk(self, codes: Codes, numbers: Floats, noise: Floats, logs: Floats) -> None:
        from beliefnet.kernels.gaussian_forward import walk_forward

        room = np.empty(_ROWS_IN_CACHE, np.int64), np.empty(_ROWS_IN_CACHE)
        rows = for_kernel(codes), for_kernel(numbers)
        walk_forward(self.arcs, self.parameters, self._heights, *rows, noise, logs, *room)

    @cached_property
    def _heights(self) -> Floats:
        leaves = self.parameters.leaves
        return -np.log(np.where(leaves > 0, leaves, 1.0)) - 0.5 * LOG_TWO_PI

    @cached_property
    def _widths(self) -> Indexes:
        return np.diff(self.arcs.regressor_starts) + 1

    @cached_property
    def _leaf_counts(self) -> Indexes:
        return np.array([len(one.leaves.sds) for one in self._ordered], dtype=np.int64)

    @property
    def _statistic_strides(self) -> Indexes:
        return 1 + self._widths + self._widths**2


def _unpacked(flat: Floats, width: int) -> Moments:
    leaves = flat.reshape(-1, 1 + width + width * width)
    lower = leaves[:, 1 + width :].reshape(-1, width, width)
    scatters = np.where(np.tri(width, dtype=np.bool_), lower, lower.transpose(0, 2, 1))
    return Moments(leaves[:, 0].copy(), leaves[:, 1 : 1 + width].copy(), scatters)
