"""Linked Gaussians as one system, filtered and smoothed in blocks from checkpoints."""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np

from beliefnet.core.parallel import spans
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.infer.dynamic.parts import GaussianPart, Parts
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.kernels.kalman import System, Trace, filter_runs, smooth_runs

_BLOCK_BYTES = 1 << 21


class Normal(NamedTuple):
    means: Floats
    covariance: Floats


class Runs(NamedTuple):
    """Steps in the order of filtering, each with a leaf, or -1, for every variable."""

    steps: Indexes
    leaves: Indexes
    restarts: Flags

    def part(self, block: slice) -> "Runs":
        return Runs(self.steps[block], self.leaves[block], self.restarts[block])


class LinearSystem:
    """Its variables are the `lines` that `members` mention. Leaves are numbered across members."""

    def __init__(
        self,
        model: Parts,
        members: Sequence[GaussianPart],
        steps: Steps,
        opening: Normal | None = None,
    ) -> None:
        self.members, self._firsts = members, steps.firsts
        self.lines = sorted({line for part in members for line, _ in part.family})
        self.columns = {line: column for column, line in enumerate(self.lines)}
        self.starts = np.cumsum([0, *(part.node.leaf_count for part in members)]).tolist()
        self.numbers = steps.numbers[self.lines]
        count = len(self.lines)
        slopes = np.zeros((self.starts[-1], 2 * count))
        for part, start, end in zip(members, self.starts, self.starts[1:], strict=False):
            slopes[start:end, self.places(part)[:-1]] = part.leaves.slopes
        covariance = np.zeros((count, count))
        if opening:
            self.numbers[:, 0] = opening.means[self.lines]
            covariance[:] = opening.covariance[np.ix_(self.lines, self.lines)]
        orders = [
            [self.columns[part.line] for part in ordered if part.line in self.columns]
            for ordered in map(model.gaussians_in_order, (False, True))
        ]
        intercepts = np.concatenate([part.leaves.intercepts for part in members])
        variances = np.concatenate([part.leaves.sds for part in members]) ** 2
        self.arrays = System(np.array(orders), intercepts, slopes, variances, covariance)

    def places(self, part: GaussianPart) -> list[int]:
        """Where the part's regressors and child are in the state."""
        return [self.columns[line] + lag * len(self.lines) for line, lag in part.family]

    def filter(self, runs: Runs) -> tuple[Floats, Indexes, list[Normal]]:
        """Each run's log-likelihood given those before, how many of its observed values had no
        variance left, and the state around each block.
        """
        size = 2 * len(self.lines)
        logs, points = np.empty(len(runs.steps)), np.zeros(len(runs.steps), dtype=np.int64)
        states = [Normal(np.zeros(size), np.zeros((size, size)))]
        for block in self._blocks(runs):
            state, trace = self._filter_block(runs, block, states[-1], logs)
            states.append(state)
            if not self.arrays.variances.all():
                is_seen = (runs.leaves[block] >= 0) & ~np.isnan(self.numbers.T[runs.steps[block]])
                points[block] = (is_seen & (trace.precisions == 0)).sum(axis=1)
        return logs, points, states

    def moments(
        self, runs: Runs, states: Sequence[Normal], smooths: bool
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each block of runs, last first, the means and covariances of the state."""
        size = 2 * len(self.lines)
        future = np.zeros(size), np.zeros((size, size)), np.empty((2, size, size))
        logs = np.empty(len(runs.steps))
        for block, state in reversed([*zip(self._blocks(runs), states, strict=False)]):
            trace = self._filter_block(runs, block, state, logs)[1]
            if smooths:
                smooth_runs(self.arrays, self._firsts, *runs.part(block), *future, trace)
            yield block, trace.means, trace.covariances

    def _blocks(self, runs: Runs) -> list[slice]:
        run_bytes = 48 * len(self.lines) ** 2 + 32 * len(self.lines)
        return spans(len(runs.steps), max(_BLOCK_BYTES // run_bytes, isqrt(len(runs.steps)), 1))

    def _filter_block(
        self, runs: Runs, block: slice, before: Normal, logs: Floats
    ) -> tuple[Normal, Trace]:
        length, count = block.stop - block.start, len(self.lines)
        shapes = (2 * count,), (2 * count, 2 * count), (count, 2 * count), (count,), (count,)
        trace = Trace(*(np.empty((length, *shape)) for shape in shapes))
        state = Normal(before.means.copy(), before.covariance.copy())
        known = self.arrays, self.numbers, self._firsts, *runs.part(block)
        filter_runs(*known, *state, np.empty(2 * count), trace, logs[block])
        return state, trace
